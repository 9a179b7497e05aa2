/* The encoder's 3x3 convolutions of stride 2: each pixel's nine neighbours are gathered, then multiplied. */
#include "engine/cpu/kernels/pairs/pairs.h"
#include "engine/cpu/kernels/resizing.h"

enum { BLOCK_TAPS = TAPS * FN_BLOCK, CHUNK_PIXELS = 64, GROUP_PIXELS = 8 };

typedef struct {
    const fn_cpu_step *step;
    int chunks, groups; /* of one image */
} convolution;

/* The kernel is ordered as [block][tap][16]. */
static void copy_tap(const fn_unit *unit, int first, int index, float *weights) {
    KERNEL(pack_panel)(unit, first, index / TAPS * BLOCK_TAPS + index % TAPS, FN_BLOCK, TAPS, weights);
}

static void pack(const fn_unit *unit, int first, float *kernel) {
    const size_t length = (size_t)kernel_length(unit);
    for (size_t from = 0; from < length; from += FN_BLOCK)
        copy_tap(unit, first, (int)(from / FN_BLOCK),
                 kernel + first * length + from * panel_width(unit, first));
}

static fn_cpu_needs needs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input, (void)shape;
    return (fn_cpu_needs){.kernel = kernel_floats(&op->unit),
                          .scratch = (size_t)kernel_length(&op->unit) * (CHUNK_PIXELS + 1)};
}

/* Returns the floats between taps. */
static size_t gather(const fn_cpu_step *step, const float *features, fn_span pixels, float *taps) {
    const size_t tap_step = (size_t)(pixels.count + 1) * FN_BLOCK, area = fn_shape_area(step->shape);
    for (int channel = 0; channel < step->op->unit.inputs; channel += FN_BLOCK)
        gather_neighbours(features + 4 * area * channel, step->shape.width, pixels, tap_step,
                          taps + tap_step * TAPS * (channel / FN_BLOCK));
    return tap_step;
}

/* Only a group of pixels waits as floats, which stay in the first-level cache. */
INLINE void convolve_in_pairs(const fn_cpu_step *step, const float *features, fn_span pixels, fn_span outputs,
                              float *out, float *matrix) {
    const int length = kernel_length(&step->op->unit), depth = length / 2 / FN_BLOCK;
    float *taps = matrix + paired_input_floats(pixels.count, length);
    for (int first = 0; first < pixels.count; first += GROUP_PIXELS) {
        const fn_span group = {pixels.first + first, fn_min(GROUP_PIXELS, pixels.count - first)};
        const size_t tap_step = gather(step, features, group, taps);
        const float_rows rows = {{taps, taps + depth * tap_step}, FN_BLOCK, tap_step, depth, group.count};
        const paired_rows pairs = rows_of(matrix, pixels.count, depth, first);
        KERNEL(pair_rows)(&rows, &pairs, step->products);
    }
    const size_t area = fn_shape_area(step->shape), next = (size_t)pixels.first + pixels.count;
    wish_list wishes;
    clear_wishes(&wishes);
    for (size_t channel = 0; channel < (size_t)step->op->unit.inputs; channel += FN_BLOCK)
        wish_for_pixels(&wishes, features + 4 * (channel * area + next * FN_BLOCK),
                        4 * fn_min(CHUNK_PIXELS, (int)(area - next)));
    KERNEL(project_pairs)(step, matrix, pixels.count, nullptr, outputs, out, &wishes);
}

static void convolve_chunk(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_cpu_step *step = conv->step;
    const fn_unit *unit = &step->op->unit;
    const int group = index % conv->groups, part = index / conv->groups % conv->chunks;
    const size_t image = (size_t)index / conv->groups / conv->chunks, area = fn_shape_area(step->shape);
    const fn_span pixels = {part * CHUNK_PIXELS, fn_min(CHUNK_PIXELS, (int)area - part * CHUNK_PIXELS)};
    const float *features = step->in[0] + image * unit->inputs * 4 * area;
    const int start = group_start(unit, conv->groups, group),
              end = group_start(unit, conv->groups, group + 1);
    float *out = step->out + image * unit->outputs * area + (size_t)pixels.first * FN_BLOCK;
    if (IS_IN_PAIRS(step)) {
        convolve_in_pairs(step, features, pixels, (fn_span){start, end - start}, out, scratch);
        return;
    }
    const size_t tap_step = gather(step, features, pixels, scratch), length = (size_t)kernel_length(unit);
    for (int first = start; first < end; first += PANEL) {
        matrix_product product = {.a = scratch,
                                  .a_step = tap_step,
                                  .b = step->unit.kernel + first * length,
                                  .c = out + first * area,
                                  .c_step = area * FN_BLOCK,
                                  .rows = pixels.count,
                                  .depth = TAPS,
                                  .width = panel_width(unit, first)};
        /* One block of channels at a time, so that its weights stay in the first-level cache. */
        product.upcoming_floats = (size_t)BLOCK_TAPS * product.width;
        for (int channel = 0; channel < unit->inputs; channel += FN_BLOCK) {
            product.upcoming = product.b + product.upcoming_floats;
            KERNEL(multiply)(&product);
            product.a += TAPS * tap_step;
            product.b = product.upcoming;
            product.add = true;
        }
        activate(&product, step->unit.shift + first, nullptr);
    }
}

static void down(const fn_cpu_step *step) {
    convolution conv = {step, fn_divide_up((int)fn_shape_area(step->shape), CHUNK_PIXELS), 1};
    conv.groups = panel_groups(step, step->count * conv.chunks);
    fn_cpu_loop(step, step->count * conv.chunks * conv.groups, convolve_chunk, &conv);
}

const fn_cpu_operation KERNEL(down) = {down, needs, pack};

#if HAS_PAIRS
static void pack_in_pairs(const fn_unit *unit, int first, float *kernel) {
    KERNEL(pack_pairs)(unit, first, copy_tap, 1, kernel_length(unit), kernel);
}

static fn_cpu_needs needs_in_pairs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input, (void)shape;
    return (fn_cpu_needs){.kernel = paired_kernel_floats(&op->unit),
                          .scratch = (size_t)kernel_length(&op->unit) * (GROUP_PIXELS + 1) +
                                     paired_input_floats(CHUNK_PIXELS, kernel_length(&op->unit))};
}

const fn_cpu_operation KERNEL(down_in_pairs) = {down, needs_in_pairs, pack_in_pairs};
#endif
