/* The operations built on 1x1 convolutions: the decoder's step up, the joining of skips, and the head. */
#include "engine/cpu/kernels/pairs/pairs.h"
#include "engine/cpu/kernels/resizing.h"

enum { CHUNK_PIXELS = 48 };

typedef struct {
    size_t image, area, first;
    int count;
} pixel_chunk;

static int chunks_in(fn_shape shape) {
    return fn_divide_up((int)fn_shape_area(shape), CHUNK_PIXELS);
}

static pixel_chunk chunk_at(fn_shape shape, int index) {
    const int chunks = chunks_in(shape), first = index % chunks * CHUNK_PIXELS;
    const size_t area = fn_shape_area(shape);
    return (pixel_chunk){(size_t)(index / chunks), area, (size_t)first,
                         fn_min(CHUNK_PIXELS, (int)area - first)};
}

/* Where a chunk starts in a feature map of `channels`, at `channel`. */
INLINE size_t chunk_offset(pixel_chunk chunk, int channels, int channel) {
    return (chunk.image * channels + channel) * chunk.area + chunk.first * FN_BLOCK;
}

/* The first input's `channels` times the panel at `first`, into that panel of `out`. */
static matrix_product project(const fn_cpu_step *step, pixel_chunk chunk, int channels, int first) {
    const fn_unit *unit = &step->op->unit;
    return (matrix_product){.a = step->in[0] + chunk_offset(chunk, channels, 0),
                            .a_step = chunk.area * FN_BLOCK,
                            .b = step->unit.kernel + (size_t)first * unit->inputs,
                            .c_step = chunk.area * FN_BLOCK,
                            .rows = chunk.count,
                            .depth = channels / FN_BLOCK,
                            .width = panel_width(unit, first),
                            .upcoming = step->unit.kernel + (size_t)(first + PANEL) * unit->inputs,
                            .upcoming_floats = (size_t)PANEL * unit->inputs};
}

static void pack(const fn_unit *unit, int first, float *kernel) {
    KERNEL(pack_panel)(unit, first, 0, unit->inputs, 1, kernel + (size_t)first * unit->inputs);
}

static fn_cpu_needs needs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input;
    return (fn_cpu_needs){.kernel = kernel_floats(&op->unit),
                          .work = op->kind == FN_OP_UP ? fn_shape_area(shape) / 4 * op->channels : 0,
                          .scratch = (size_t)CHUNK_PIXELS * PANEL};
}

static void project_before_up(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_step *step = context;
    const fn_unit *unit = &step->op->unit;
    const pixel_chunk chunk = chunk_at(halved(step->shape), index);
    for (int first = 0; first < unit->outputs; first += PANEL) {
        matrix_product product = project(step, chunk, unit->inputs, first);
        product.c = step->work + chunk_offset(chunk, unit->outputs, first);
        KERNEL(multiply)(&product);
    }
}

/* One line of output, in all blocks of channels. */
static void enlarge_line(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_step *step = context;
    const fn_shape small = halved(step->shape);
    const int channels = step->op->channels, y = index % step->shape.height;
    const size_t image = (size_t)index / step->shape.height, area = fn_shape_area(small);
    for (int channel = 0; channel < channels; channel += FN_BLOCK) {
        const size_t block = (image * channels + channel) * area;
        enlarge_block_line(step->work + block, small, y, step->unit.shift + channel,
                           step->out + 4 * block + (size_t)y * step->shape.width * FN_BLOCK);
    }
}

/* The projection commutes with enlarging, so it runs first, on a quarter of the pixels. */
static void up(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * chunks_in(halved(step->shape)), project_before_up, step);
    fn_cpu_loop(step, step->count * step->shape.height, enlarge_line, step);
}

const fn_cpu_operation KERNEL(up) = {up, needs, pack};

static_assert((int)CHUNK_PIXELS <= (int)MOST_PAIRED_ROWS, "a chunk is paired at once");

INLINE void fuse_in_pairs(const fn_cpu_step *step, pixel_chunk chunk, const float *attention, float *matrix) {
    const int channels = step->op->channels, left = (int)(chunk.area - chunk.first) - chunk.count;
    const size_t at = chunk_offset(chunk, channels, 0);
    const float_rows rows = {{step->in[0] + at, step->in[1] + at},
                             FN_BLOCK,
                             chunk.area * FN_BLOCK,
                             channels / FN_BLOCK,
                             chunk.count};
    const paired_rows pairs = rows_of(matrix, chunk.count, rows.depth, 0);
    KERNEL(pair_rows)(&rows, &pairs, step->products);
    wish_list wishes;
    clear_wishes(&wishes);
    for (size_t block = 0; block < (size_t)rows.depth; block++)
        for (int half = 0; half < 2; half++)
            wish_for_pixels(&wishes,
                            rows.halves[half] + block * rows.block_step + chunk.count * rows.row_step,
                            fn_min(CHUNK_PIXELS, left));
    KERNEL(project_pairs)
    (step, matrix, chunk.count, attention, (fn_span){0, channels}, step->out + at, &wishes);
}

/* The attention is one number a pixel, so it follows the projection, and nothing is concatenated. */
static void fuse_chunk(const void *context, int index, void *scratch) {
    const fn_cpu_step *step = context;
    const int channels = step->op->channels;
    const pixel_chunk chunk = chunk_at(step->shape, index);
    const float *attention =
        step->in[2] ? step->in[2] + chunk.image * fn_cpu_plane(step->shape) + chunk.first : nullptr;
    if (IS_IN_PAIRS(step)) {
        fuse_in_pairs(step, chunk, attention, scratch);
        return;
    }
    for (int first = 0; first < channels; first += PANEL) {
        matrix_product product = project(step, chunk, channels, first);
        product.c = step->out + chunk_offset(chunk, channels, first);
        KERNEL(multiply)(&product);
        product.a = step->in[1] + chunk_offset(chunk, channels, 0);
        product.b += (size_t)channels * product.width;
        product.add = true;
        KERNEL(multiply)(&product);
        activate(&product, step->unit.shift + first, attention);
    }
}

static void fuse(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * chunks_in(step->shape), fuse_chunk, step);
}

const fn_cpu_operation KERNEL(fuse) = {fuse, needs, pack};

#if HAS_PAIRS
static void copy_block(const fn_unit *unit, int first, int block, float *weights) {
    KERNEL(pack_panel)(unit, first, block * FN_BLOCK, FN_BLOCK, 1, weights);
}

static void pack_in_pairs(const fn_unit *unit, int first, float *kernel) {
    KERNEL(pack_pairs)(unit, first, copy_block, 1, unit->inputs, kernel);
}

static fn_cpu_needs needs_in_pairs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input, (void)shape;
    return (fn_cpu_needs){.kernel = paired_kernel_floats(&op->unit),
                          .scratch = paired_input_floats(CHUNK_PIXELS, op->unit.inputs)};
}

const fn_cpu_operation KERNEL(fuse_in_pairs) = {fuse, needs_in_pairs, pack_in_pairs};
#endif

static void add_block(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_step *step = context;
    const size_t floats = fn_shape_area(step->shape) * FN_BLOCK;
    for (size_t i = index * floats; i < (index + 1) * floats; i += LANES)
        store(step->out + i, load(step->in[0] + i) + load(step->in[1] + i));
}

static void add(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * step->op->channels / FN_BLOCK, add_block, step);
}

const fn_cpu_operation KERNEL(add) = {.run = add};

/* Writes the scores of one line as planes, turned back from the view that the network saw. */
static void score_line(const void *context, int index, void *scratch) {
    const fn_cpu_step *step = context;
    const fn_unit *unit = &step->op->unit;
    const int y = index % step->shape.height, image = index / step->shape.height, width = step->shape.width;
    const fn_view view = fn_view_of(step->shape, step->items[image].view);
    for (int x = 0; x < width; x += CHUNK_PIXELS) {
        const pixel_chunk chunk = {(size_t)image, fn_shape_area(step->shape), (size_t)y * width + x,
                                   fn_min(CHUNK_PIXELS, width - x)};
        float *scores =
            step->items[image].scores + view.origin + (ptrdiff_t)y * view.down + (ptrdiff_t)x * view.across;
        for (int first = 0; first < unit->outputs; first += PANEL) {
            matrix_product product = project(step, chunk, unit->inputs, first);
            product.c = scratch;
            product.c_step = (size_t)CHUNK_PIXELS * FN_BLOCK;
            KERNEL(multiply)(&product);
            for (int k = 0; k < fn_min(PANEL, unit->outputs - first); k++) {
                const float *sums = product.c + k / FN_BLOCK * product.c_step + k % FN_BLOCK;
                const float shift = step->unit.shift[first + k];
                float *plane = scores + (first + k) * chunk.area;
                for (ptrdiff_t row = 0; row < chunk.count; row++)
                    plane[row * view.across] = sums[row * FN_BLOCK] + shift;
            }
        }
    }
}

static void head(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * step->shape.height, score_line, step);
}

const fn_cpu_operation KERNEL(head) = {head, needs, pack};
