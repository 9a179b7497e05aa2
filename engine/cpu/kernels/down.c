/* The encoder's 3x3 convolutions of stride 2: each pixel's nine neighbours are gathered, then multiplied. */
#include "engine/cpu/kernels/pairs.h"
#include "engine/cpu/kernels/resizing.h"

enum { BLOCK_TAPS = TAPS * FN_BLOCK, CHUNK_PIXELS = 64 };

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

static void pack_in_pairs(const fn_unit *unit, int first, float *kernel) {
    KERNEL(pack_pairs)(unit, first, copy_tap, 1, kernel_length(unit), kernel);
}

static fn_cpu_needs needs_in_pairs(const fn_op *op, const fn_op *input, fn_shape shape) {
    return (fn_cpu_needs){.kernel = paired_kernel_floats(&op->unit),
                          .scratch = needs(op, input, shape).scratch +
                                     paired_input_floats(CHUNK_PIXELS, kernel_length(&op->unit))};
}

static void convolve_chunk(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_cpu_step *step = conv->step;
    const fn_unit *unit = &step->op->unit;
    const int group = index % conv->groups, part = index / conv->groups % conv->chunks;
    const size_t image = (size_t)index / conv->groups / conv->chunks, area = fn_shape_area(step->shape);
    const fn_span pixels = {part * CHUNK_PIXELS, fn_min(CHUNK_PIXELS, (int)area - part * CHUNK_PIXELS)};
    const size_t tap_step = (size_t)(pixels.count + 1) * FN_BLOCK, length = (size_t)kernel_length(unit);
    for (int channel = 0; channel < unit->inputs; channel += FN_BLOCK)
        gather_neighbours(step->in[0] + (image * unit->inputs + channel) * 4 * area, step->shape.width,
                          pixels, tap_step, (float *)scratch + tap_step * TAPS * (channel / FN_BLOCK));

    const int start = group_start(unit, conv->groups, group),
              end = group_start(unit, conv->groups, group + 1);
    float *out = step->out + image * unit->outputs * area + (size_t)pixels.first * FN_BLOCK;
    if (step->products != FN_FLOATS) {
        const int depth = (int)length / 2 / FN_BLOCK;
        float *taps = scratch;
        const float_rows rows = {{taps, taps + depth * tap_step}, tap_step, depth};
        KERNEL(project_in_pairs)
        (step, rows, pixels.count, NULL, (fn_span){start, end - start}, out, taps + 2 * tap_step * depth);
        return;
    }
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
        activate(&product, step->unit.shift + first, NULL);
    }
}

static void down(const fn_cpu_step *step) {
    convolution conv = {step, fn_divide_up((int)fn_shape_area(step->shape), CHUNK_PIXELS), 1};
    conv.groups = panel_groups(step, step->count * conv.chunks);
    fn_cpu_loop(step, step->count * conv.chunks * conv.groups, convolve_chunk, &conv);
}

const fn_cpu_operation KERNEL(down) = {down, needs, pack};
const fn_cpu_operation KERNEL(down_in_pairs) = {down, needs_in_pairs, pack_in_pairs};
