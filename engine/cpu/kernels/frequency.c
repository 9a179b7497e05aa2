/* The frequency maps. One pass over the features gives each pixel's gate and each 2x2's Haar energy and mean;
 * the guided filter and the rest work on one-channel planes. */
#include "engine/cpu/enlarge.h"
#include "engine/cpu/kernels/frequency_planes.h"

enum { LINES_PER_TASK = 2, PREFETCH_PIXELS = 16 };

static fn_cpu_needs needs(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)op, (void)input;
    return (fn_cpu_needs){.work = image_floats(planes_under(shape)), .scratch = 2 * (size_t)shape.width + 2};
}

/* The map that gets the sigmoid, and until then the gate's dot products. */
static float *last_map(const fn_cpu_step *step, size_t image) {
    return step->out + ((image + 1) * step->op->channels - 1) * fn_cpu_plane(step->shape);
}

INLINE void measure_line(const fn_cpu_step *step, size_t image, int y, bool gated) {
    const small_planes p = planes_under(step->shape);
    const int channels = step->model->graph.ops[step->op->inputs[0]].channels, width = step->shape.width;
    const size_t area = fn_shape_area(step->shape), pitch = (size_t)width * FN_BLOCK;
    const float *features = step->in[0] + image * channels * area + 2 * pitch * y, *const gate =
                                                                                       step->op->gate;
    float *energies = plane_of(step, p, image, ENERGY) + y * p.pitch,
          *guides = plane_of(step, p, image, GUIDE) + y * p.pitch;
    float *dots = last_map(step, image) + (size_t)2 * y * width;
    const float share = 1 / (float)channels;
    for (int x = 0; x < p.shape.width; x++, features += (size_t)2 * FN_BLOCK, dots += 2) {
        vec energy[BLOCK_VECTORS], total[BLOCK_VECTORS], dot[4][BLOCK_VECTORS];
        UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            energy[v] = total[v] = dot[0][v] = dot[1][v] = dot[2][v] = dot[3][v] = splat(0);
            const float *at = features + v * LANES;
            for (int channel = 0; channel < channels; channel += FN_BLOCK, at += area * FN_BLOCK) {
                const vec quad[4] = {load(at), load(at + FN_BLOCK), load(at + pitch),
                                     load(at + pitch + FN_BLOCK)};
                UNROLL for (size_t k = 0; k < 4; k++) {
                    if (v == 0)
                        __builtin_prefetch(at + (PREFETCH_PIXELS + k % 2) * FN_BLOCK + k / 2 * pitch);
                }
                /* 4 (LH² + HL² + HH²) = (top - bottom)² + 2 (across_top² + across_bottom²) */
                const vec top = quad[0] + quad[1], bottom = quad[2] + quad[3], down = top - bottom;
                const vec across_top = quad[0] - quad[1], across_bottom = quad[2] - quad[3];
                const vec across = fused(across_top, across_top, across_bottom * across_bottom);
                energy[v] += square_root(scale_add(2, across, fused(down, down, splat(4 * ENERGY_EPSILON))));
                total[v] += top + bottom;
                UNROLL for (int k = 0; k < 4; k++) {
                    if (gated)
                        dot[k][v] = fused(quad[k], load(gate + channel + v * LANES), dot[k][v]);
                }
            }
        }
        const vec4 sums = add_lanes(add_quarters(energy), add_quarters(total), (vec4){}, (vec4){});
        energies[x] = sums[0] * (0.5F * share);
        guides[x] = sums[1] * (0.25F * share);
        const vec4 products =
            add_lanes(add_quarters(dot[0]), add_quarters(dot[1]), add_quarters(dot[2]), add_quarters(dot[3]));
        dots[0] = products[0], dots[1] = products[1], dots[width] = products[2],
        dots[width + 1] = products[3];
    }
}

static int tasks_in(fn_shape features) {
    return fn_divide_up(features.height / 2, LINES_PER_TASK);
}

static void measure(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_step *step = context;
    const int tasks = tasks_in(step->shape), first = index % tasks * LINES_PER_TASK;
    for (int y = first; y < fn_min(first + LINES_PER_TASK, step->shape.height / 2); y++)
        if (step->op->gate)
            measure_line(step, (size_t)(index / tasks), y, true);
        else
            measure_line(step, (size_t)(index / tasks), y, false);
}

static int window_length(int at, int length) {
    return fn_min(at + RADIUS, length - 1) - fn_max(at - RADIUS, 0) + 1;
}

/* Zeroes all but the pixels of the measured planes, and gives each pixel's share of its clipped window. */
static void frame_planes(float *const planes[PLANES], small_planes p) {
    const size_t width = (size_t)p.shape.width, used = p.shape.height * p.pitch;
    for (int plane = 0; plane < PLANES; plane++) {
        memset(planes[plane] - p.frame, 0, p.frame * sizeof(float));
        memset(planes[plane] + used, 0, (p.length + p.frame - used) * sizeof(float));
    }
    for (int y = 0; y < p.shape.height; y++) {
        float *shares = planes[SHARES] + y * p.pitch;
        const int rows = window_length(y, p.shape.height);
        for (int x = 0; x < p.shape.width; x++)
            shares[x] = 1 / (float)(rows * window_length(x, p.shape.width));
        for (size_t gap = y * p.pitch + width; gap < (y + 1) * p.pitch; gap++)
            planes[SHARES][gap] = planes[ENERGY][gap] = planes[GUIDE][gap] = 0;
    }
}

/* Stretches the energy over 0 to 1. Also centres the guide, which changes nothing in exact arithmetic and
 * keeps its variance from cancelling in floats. Returns the factor of the stretch. */
static float normalise(float *const planes[PLANES], small_planes p) {
    const float *shares = planes[SHARES];
    const vec first_energy = splat(planes[ENERGY][0]), first_guide = splat(planes[GUIDE][0]);
    vec low = first_energy, high = first_energy, darkest = first_guide, brightest = first_guide;
    for (size_t i = 0; i < p.length; i += LANES) {
        const ivec inside = load(shares + i) > 0;
        const vec energy = choose(inside, load(planes[ENERGY] + i), first_energy);
        const vec guide = choose(inside, load(planes[GUIDE] + i), first_guide);
        low = smaller(low, energy), high = larger(high, energy);
        darkest = smaller(darkest, guide), brightest = larger(brightest, guide);
    }
    for (int lane = 1; lane < LANES; lane++) {
        low = smaller(low, splat(low[lane])), high = larger(high, splat(high[lane]));
        darkest = smaller(darkest, splat(darkest[lane])),
        brightest = larger(brightest, splat(brightest[lane]));
    }
    const float gain = 1 / (high[0] - low[0] + ENERGY_EPSILON), centre = (darkest[0] + brightest[0]) / 2;
    for (size_t i = 0; i < p.length; i += LANES) {
        const ivec inside = load(shares + i) > 0;
        store(planes[ENERGY] + i, choose(inside, (load(planes[ENERGY] + i) - low[0]) * gain, splat(0)));
        store(planes[GUIDE] + i, choose(inside, load(planes[GUIDE] + i) - centre, splat(0)));
    }
    return gain;
}

static void guided_filter(const void *context, int image, void *scratch) {
    (void)scratch;
    const fn_cpu_step *step = context;
    const small_planes p = planes_under(step->shape);
    float *planes[PLANES];
    for (int plane = 0; plane < PLANES; plane++)
        planes[plane] = plane_of(step, p, (size_t)image, plane);
    frame_planes(planes, p);
    *stretch_of(step, p, (size_t)image) = normalise(planes, p);
    measure_windows(planes, p, SLOPE, FILTERED);
    for (size_t i = 0; i < p.length; i += LANES) {
        const vec slope = fit_window(planes, i, SLOPE, FILTERED).slope;
        store(planes[SLOPE] + i, slope);
        store(planes[FILTERED] + i,
              fused(-slope, load(planes[MEAN_GUIDE] + i), load(planes[MEAN_ENERGY] + i)));
    }
    window_mean(planes, p, SLOPE, SLOPE);
    window_mean(planes, p, FILTERED, FILTERED);
    for (size_t i = 0; i < p.length; i += LANES)
        store(planes[FILTERED] + i,
              fused(load(planes[SLOPE] + i), load(planes[GUIDE] + i), load(planes[FILTERED] + i)));
}

/* Eight lines of an even width are whole vectors, so no two tasks share one. */
enum { MAP_LINES = 8 };

static void finish_maps(const void *context, int index, void *scratch) {
    const fn_cpu_step *step = context;
    const fn_op *op = step->op;
    const small_planes p = planes_under(step->shape);
    const int tasks = fn_divide_up(step->shape.height, MAP_LINES), top = index % tasks * MAP_LINES;
    const size_t image = (size_t)(index / tasks), width = (size_t)step->shape.width;
    const int bottom = fn_min(top + MAP_LINES, step->shape.height);
    const bool modulates = op->kind == FN_OP_MODULATION;
    const fn_map_weights weights = fn_op_map_weights(op, step->model->graph.ops[op->inputs[0]].channels);
    const fn_span columns = {0, p.shape.width};
    float *restrict enlarged = scratch, *line = enlarged + width, *const map = last_map(step, image);
    for (int y = top; y < bottom; y++) {
        fn_enlarge_line(plane_of(step, p, image, FILTERED), p.shape, p.pitch, y, columns, line, enlarged);
        for (size_t x = 0; x < width; x++)
            map[y * width + x] += weights.intensity * enlarged[x];
        if (!modulates)
            continue;
        float *rates = map - fn_cpu_plane(step->shape) + y * width;
        const float s0 = *op->s0, alpha = *op->alpha;
        fn_enlarge_line(plane_of(step, p, image, ENERGY), p.shape, p.pitch, y, columns, line, enlarged);
        for (size_t x = 0; x < width; x++)
            rates[x] = s0 + alpha * enlarged[x];
    }
    for (size_t i = top * width; i < bottom * width; i += LANES)
        store(map + i, weights.ceiling * sigmoid(load(map + i)));
}

static void frequency_maps(const fn_cpu_step *step) {
    fn_cpu_loop(step, step->count * tasks_in(step->shape), measure, step);
    fn_cpu_loop(step, step->count, guided_filter, step);
    fn_cpu_loop(step, step->count * fn_divide_up(step->shape.height, MAP_LINES), finish_maps, step);
}

const fn_cpu_operation KERNEL(frequency) = {.run = frequency_maps, .needs = needs};
