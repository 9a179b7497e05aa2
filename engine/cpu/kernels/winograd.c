/* The DRB's two convolutions, by Winograd's F(4x4, 3x3). A chunk of tiles is transformed, multiplied and
 * transformed back while it is in the cache, and the block's frequency branch is applied on the way out. */
#include "engine/cpu/kernels/pairs/winograd.h"

enum { PREFETCH_PIXELS = 2 * OUTPUTS };

typedef enum { PLAIN, RESIDUAL_FULL, RESIDUAL_NO_FFM, RESIDUAL_NO_FDM } ending;

typedef struct {
    const fn_cpu_step *step;
    int channels, chunks, groups;
    size_t area; /* pixels */
} convolution;

static fn_cpu_needs needs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input, (void)shape;
    return (fn_cpu_needs){.kernel = packed_floats(op->channels, op->channels),
                          .scratch = chunk_floats(op->channels)};
}

/* Adds x + f to a line of a tile. Sides are even, so a tile that the edge cuts repeats its two columns. */
INLINE void add_bypass(const float *input, const float *rates, const float *gains, size_t right, ending end,
                       vec pixels[OUTPUTS]) {
    const size_t columns[OUTPUTS] = {0, 1, right, right + 1};
    vec waves[SINES];
    UNROLL for (int i = 0; i < OUTPUTS; i++) {
        const vec x = load(input + columns[i] * FN_BLOCK);
        pixels[i] = end == RESIDUAL_FULL ? scale_add(2, x, pixels[i]) : x + pixels[i];
        /* From 1 on, x is above any sine, so the full branch need not know its value. */
        if (end == RESIDUAL_FULL)
            waves[i] = rates[columns[i]] * smaller(splat(1), x);
        if (end == RESIDUAL_NO_FFM)
            waves[i] = smaller(splat(0x1p21F), larger(splat(-0x1p21F), rates[columns[i]] * x));
    }
    if (end == RESIDUAL_NO_FDM)
        return;
    sines_of_turns(waves);
    UNROLL for (int i = 0; i < OUTPUTS; i++) {
        const vec lift = relu(waves[i] - load(input + columns[i] * FN_BLOCK));
        pixels[i] =
            end == RESIDUAL_FULL ? fused(gains[columns[i]] * lift, lift, pixels[i]) : pixels[i] + waves[i];
    }
}

INLINE void finish_tile(const convolution *conv, const float *sums, size_t step, tile_place at, int channel,
                        ending end) {
    const fn_cpu_step *op = conv->step;
    const int width = op->shape.width;
    vec half[OUTPUTS][SIDE][BLOCK_VECTORS];
    transform_columns(sums, step, half);
    const int rows = fn_min(OUTPUTS, op->shape.height - at.y);
    const size_t right = at.x + OUTPUTS <= width ? 2 : 0, plane = fn_cpu_plane(op->shape);
    const size_t block = ((size_t)at.image * conv->channels + channel) * conv->area;
    const bool has_maps = end == RESIDUAL_FULL || end == RESIDUAL_NO_FFM;
    const float *const input = op->in[0] + block, *const shift = op->unit.shift + channel;
    const float *const rates = has_maps ? op->in[2] + 2 * plane * at.image : input;
    float *const output = op->out + block;
    size_t pixel = (size_t)at.y * width + at.x;
    for (int y = 0; y < rows; y++, pixel += width) {
        UNROLL for (size_t x = 0; x < OUTPUTS; x++) {
            __builtin_prefetch(output + (pixel + PREFETCH_PIXELS + x) * FN_BLOCK, 1);
        }
        UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            const size_t index = pixel * FN_BLOCK + v * LANES;
            vec line[SIDE], pixels[OUTPUTS];
            UNROLL for (int x = 0; x < SIDE; x++) line[x] = half[y][x][v];
            transform_output(line, pixels);
            if (end != PLAIN)
                add_bypass(input + index, rates + pixel, rates + plane + pixel, right, end, pixels);
            /* The left columns go last, over what a cut tile's right ones wrote there. */
            UNROLL for (int x = OUTPUTS - 1; x >= 0; x--) {
                store(output + index + (x < 2 ? (size_t)x : right + x - 2) * FN_BLOCK,
                      relu(pixels[x] + load(shift + v * LANES)));
            }
        }
    }
}

INLINE void finish_tiles(const convolution *conv, const chunk *work, int first, int width, ending end) {
    const float *sums = work->sums;
    for (int channel = first; channel < first + width; channel += FN_BLOCK)
        for (int row = 0; row < work->rows; row++, sums += FN_BLOCK)
            finish_tile(conv, sums, work->sum_step, work->tiles[row], channel, end);
}

[[gnu::noinline]] static void finish_panel(const convolution *conv, const chunk *work, int first, int width) {
    const fn_frequency_mode mode = conv->step->model->graph.frequency;
    if (conv->step->op->kind == FN_OP_CONVOLVE)
        finish_tiles(conv, work, first, width, PLAIN);
    else if (mode == FN_FREQUENCY_FULL)
        finish_tiles(conv, work, first, width, RESIDUAL_FULL);
    else if (mode == FN_FREQUENCY_NO_FFM)
        finish_tiles(conv, work, first, width, RESIDUAL_NO_FFM);
    else
        finish_tiles(conv, work, first, width, RESIDUAL_NO_FDM);
}

static void convolve_chunk(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_unit *unit = &conv->step->op->unit;
    const int part = index / conv->groups, group = index % conv->groups;
    const fn_cpu_step *step = conv->step;
    chunk work;
    KERNEL(place_chunk)(&work, step, conv->chunks, part, scratch);
    const float *features = step->in[step->op->kind == FN_OP_RESIDUAL];
    if (IS_IN_PAIRS(step))
        KERNEL(transform_to_pairs)(&work, features, step->products);
    else
        KERNEL(transform_tiles)(&work, &(feature_source){.values = features});
    const int end = group_start(unit, conv->groups, group + 1);
    for (int first = group_start(unit, conv->groups, group); first < end; first += PANEL) {
        const int width = panel_width(unit, first);
        if (IS_IN_PAIRS(step))
            KERNEL(multiply_point_pairs)(&work, step, first);
        else
            KERNEL(multiply_points)(&work, step->unit.kernel, first, width);
        finish_panel(conv, &work, first, width);
    }
}

static void convolve(const fn_cpu_step *step) {
    convolution conv = {.step = step, .channels = step->op->channels, .area = fn_shape_area(step->shape)};
    conv.chunks = chunk_count(step);
    conv.groups = panel_groups(step, conv.chunks);
    fn_cpu_loop(step, conv.chunks * conv.groups, convolve_chunk, &conv);
}

const fn_cpu_operation KERNEL(winograd) = {convolve, needs, KERNEL(pack_winograd)};
#if HAS_PAIRS
const fn_cpu_operation KERNEL(winograd_in_pairs) = {convolve, KERNEL(winograd_pair_needs),
                                                    KERNEL(pack_winograd_pairs)};
#endif
