/* From pixels to the first features: input scaling, and the stem's convolution with its max pool. */
#include "engine/cpu/kernels/stem_strips.h"

static void scale_band(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_step *step = context;
    const int image = index / step->op->channels, band = index % step->op->channels;
    const size_t area = fn_shape_area(step->shape);
    const fn_view view = fn_view_of(step->shape, step->items[image].view);
    const float mean = step->model->metadata.bands[band].mean,
                gain = 1 / step->model->metadata.bands[band].std;
    float *out = step->out + index * area;
    for (int y = 0; y < step->shape.height; y++) {
        const float *line = step->items[image].pixels + band * area + view.origin + (ptrdiff_t)y * view.down;
        for (int x = 0; x < step->shape.width; x += LANES, out += LANES) {
            vec pixels = {};
            if (view.across == 1)
                pixels = load(line + x);
            else
                for (int lane = 0; lane < LANES; lane++)
                    pixels[lane] = line[(ptrdiff_t)(x + lane) * view.across];
            store(out, choose(pixels <= INFINITY, (pixels - mean) * gain, splat(0)));
        }
    }
}

static void scale_input(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * step->op->channels, scale_band, step);
}

const fn_cpu_operation KERNEL(input) = {.run = scale_input};

/* Orders the kernel as [y][band][x], which is how a strip of lines is laid out. */
static void pack(const fn_unit *unit, int first, float *kernel) {
    const size_t width = (size_t)panel_width(unit, first);
    float *packed = kernel + (size_t)first * kernel_length(unit);
    for (int y = 0; y < 3; y++)
        for (int band = 0; band < unit->inputs; band++, packed += 3 * width)
            KERNEL(pack_panel)(unit, first, band * TAPS + 3 * y, 3, 1, packed);
}

static fn_cpu_needs needs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)shape;
    return (fn_cpu_needs){.kernel = kernel_floats(&op->unit), .scratch = strip_floats(input->channels)};
}

INLINE void pool(const float *upper, const float *lower, const float *shift, int length, float *out) {
    for (int x = 0; x < length;
         x += 2, upper += (size_t)2 * FN_BLOCK, lower += (size_t)2 * FN_BLOCK, out += FN_BLOCK)
        UNROLL for (int lane = 0; lane < FN_BLOCK; lane += LANES) {
            const vec most = larger(larger(load(upper + lane), load(upper + FN_BLOCK + lane)),
                                    larger(load(lower + lane), load(lower + FN_BLOCK + lane)));
            store(out + lane, relu(most + load(shift + lane)));
        }
}

static void stem_line(const void *context, int index, void *scratch) {
    const fn_cpu_step *step = context;
    const fn_unit *unit = &step->op->unit;
    const fn_shape tile = {2 * step->shape.height, 2 * step->shape.width};
    const int image = index / step->shape.height, y = index % step->shape.height, bands = unit->inputs;
    const size_t area = fn_shape_area(step->shape);
    float *sums = scratch, *strip = sums + (size_t)2 * LINE_FLOATS;
    for (int left = 0; left < tile.width; left += STRIP) {
        const int length = fn_min(STRIP, tile.width - left);
        gather_strip(step->in[0] + fn_shape_area(tile) * image * bands, tile, bands, 2 * y, left, length,
                     strip);
        float *out =
            step->out + area * image * unit->outputs + ((size_t)y * step->shape.width + left / 2) * FN_BLOCK;
        for (int first = 0; first < unit->outputs; first += PANEL) {
            const int width = panel_width(unit, first);
            convolve_strip(unit, step->unit.kernel, first, strip, length, sums);
            for (int channel = 0; channel < width; channel += FN_BLOCK)
                pool(sums + (size_t)channel * STRIP, sums + LINE_FLOATS + (size_t)channel * STRIP,
                     step->unit.shift + first + channel, length, out + (first + channel) * area);
        }
    }
}

static void stem(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * step->shape.height, stem_line, step);
}

const fn_cpu_operation KERNEL(stem) = {stem, needs, pack};
