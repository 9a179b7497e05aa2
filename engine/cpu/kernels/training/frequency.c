/* The gradient of the frequency maps. Forward is inference's kernel, whose planes are kept. The way back runs
 * through the guided filter on planes, and then makes one pass over the features. */
#include "engine/cpu/enlarge.h"
#include "engine/cpu/kernels/frequency_planes.h"
#include "engine/cpu/kernels/training/units.h"

extern const fn_cpu_operation KERNEL(frequency);

/* More planes, for gradients. The first two end as those by the measured energy and guide. */
enum { BY_ENERGY = PLANES, BY_GUIDE, BY_FILTERED, BY_SLOPE, BY_OFFSET, PRODUCTS, SQUARES, ALL_PLANES };
/* An image's tallies: the gradients of the scalars, and from FN_BLOCK on those of the gate. */
enum { OF_S0, OF_ALPHA, OF_INTENSITY };

INLINE int input_channels(const fn_cpu_step *step) {
    return step->model->graph.ops[step->op->inputs[0]].channels;
}

INLINE size_t image_tallies(const fn_cpu_step *step) {
    return (size_t)FN_BLOCK + input_channels(step);
}

/* `count` is a multiple of 16. null stands for ones. */
static float dot(const float *a, const float *b, size_t count) {
    vec sums[BLOCK_VECTORS] = {};
    for (size_t i = 0; i < count;)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, i += LANES) sums[v] =
            fused(load(a + i), b ? load(b + i) : splat(1), sums[v]);
    return add_block_lanes(sums);
}

static void multiply_plane(float *plane, float factor, small_planes p) {
    for (size_t i = 0; i < p.length; i += LANES)
        store(plane + i, factor * load(plane + i));
}

static void shrink_map(const float *map, small_planes p, float *line, float *plane) {
    for (int y = 0; y < 2 * p.shape.height; y++)
        fn_shrink_line(map + (size_t)2 * y * p.shape.width, p.shape, p.pitch, y, line, plane);
}

/* The transpose of window_mean, in place. The frames stay zero, but not the gaps between lines. */
static void spread_windows(float *const *planes, small_planes p, int plane) {
    for (size_t i = 0; i < p.length; i += LANES)
        store(planes[plane] + i, load(planes[plane] + i) * load(planes[SHARES] + i));
    for (size_t i = 0; i < p.length; i += LANES)
        store(planes[ROW_SUMS] + i, window_sum(planes[plane] + i, 1));
    for (size_t i = 0; i < p.length; i += LANES)
        store(planes[plane] + i, window_sum(planes[ROW_SUMS] + i, (ptrdiff_t)p.pitch));
}

/* filtered = mean(slope) * guide + mean(offset), where offset = mean(energy) - slope * mean(guide). */
static void reverse_filter(float *const *planes, small_planes p) {
    for (size_t i = 0; i < p.length; i += LANES) {
        store(planes[BY_OFFSET] + i, load(planes[BY_FILTERED] + i));
        store(planes[BY_SLOPE] + i, load(planes[BY_FILTERED] + i) * load(planes[GUIDE] + i));
    }
    spread_windows(planes, p, BY_SLOPE);
    spread_windows(planes, p, BY_OFFSET);
    measure_windows(planes, p, PRODUCTS, SQUARES);
    /* Each of the four means gives way to the gradient by it. */
    for (size_t i = 0; i < p.length; i += LANES) {
        const window_fit fit = fit_window(planes, i, PRODUCTS, SQUARES);
        const vec guide = load(planes[MEAN_GUIDE] + i), energy = load(planes[MEAN_ENERGY] + i),
                  by_offset = load(planes[BY_OFFSET] + i);
        const vec by_covariance = fused(-by_offset, guide, load(planes[BY_SLOPE] + i)) / fit.divisor,
                  by_variance = -by_covariance * fit.slope;
        store(planes[PRODUCTS] + i, by_covariance);
        store(planes[SQUARES] + i, by_variance);
        store(planes[MEAN_ENERGY] + i, fused(-by_covariance, guide, by_offset));
        store(planes[MEAN_GUIDE] + i,
              -fused(by_offset, fit.slope, fused(by_covariance, energy, 2 * by_variance * guide)));
    }
    static const int MEANS[] = {PRODUCTS, SQUARES, MEAN_ENERGY, MEAN_GUIDE};
    for (int i = 0; i < FN_COUNT(MEANS); i++)
        spread_windows(planes, p, MEANS[i]);
    for (size_t i = 0; i < p.length; i += LANES) {
        const vec guide = load(planes[GUIDE] + i), by_product = load(planes[PRODUCTS] + i);
        const vec by_energy =
            fused(by_product, guide, load(planes[BY_ENERGY] + i) + load(planes[MEAN_ENERGY] + i));
        const vec direct =
            fused(load(planes[BY_FILTERED] + i), load(planes[SLOPE] + i), load(planes[MEAN_GUIDE] + i));
        store(planes[BY_ENERGY] + i, where_active(load(planes[SHARES] + i), by_energy));
        store(planes[BY_GUIDE] + i, fused(by_product, load(planes[ENERGY] + i),
                                          fused(2 * guide, load(planes[SQUARES] + i), direct)));
    }
}

/* The lowest and the highest energy move all the others. Equal ones share that. */
static void reverse_stretch(float *const *planes, small_planes p, float stretch) {
    const float *energy = planes[ENERGY], *shares = planes[SHARES];
    float *by_energy = planes[BY_ENERGY];
    const float by_high = -dot(by_energy, energy, p.length),
                by_low = -by_high - dot(by_energy, nullptr, p.length);
    vec highest = splat(0);
    for (size_t i = 0; i < p.length; i += LANES)
        highest = larger(highest, load(energy + i));
    float high = 0;
    for (int lane = 0; lane < LANES; lane++)
        high = fmaxf(high, highest[lane]);
    int lows = 0, highs = 0;
    for (size_t i = 0; i < p.length; i++) {
        lows += (shares[i] > 0) & (energy[i] == 0);
        highs += (shares[i] > 0) & (energy[i] == high);
    }
    const vec each_low = splat(by_low / (float)lows), each_high = splat(by_high / (float)highs);
    for (size_t i = 0; i < p.length; i += LANES) {
        const vec value = load(energy + i),
                  extra = choose(value == 0, each_low, splat(0)) + choose(value == high, each_high, splat(0));
        store(by_energy + i, (load(by_energy + i) + extra) * stretch);
    }
}

/* A pixel's part in the energy is its distance from the mean of its 2x2, over the norm of the four distances.
 */
INLINE void reverse_block(const fn_cpu_pass *pass, float *const *planes, size_t image, int channel,
                          const float *by_gates, float *by_gate) {
    const fn_cpu_step *step = &pass->step;
    const small_planes p = planes_under(step->shape);
    const ptrdiff_t width = step->shape.width, corners[] = {0, 1, width, width + 1};
    const size_t block = (image * input_channels(step) + channel) * fn_shape_area(step->shape);
    const float *features = step->in[0] + block, *gate = by_gates ? step->op->gate + channel : nullptr,
                share = 1 / (float)input_channels(step);
    float *gradient = pass->inputs[0]->gradient + block;
    vec sums[BLOCK_VECTORS] = {};
    for (ptrdiff_t y = 0; y < p.shape.height; y++)
        for (ptrdiff_t x = 0; x < p.shape.width; x++) {
            const ptrdiff_t pixel = 2 * (y * width + x);
            const float by_energy = planes[BY_ENERGY][y * p.pitch + x] * share,
                        by_guide = planes[BY_GUIDE][y * p.pitch + x] * (0.25F * share);
            UNROLL for (ptrdiff_t v = 0; v < BLOCK_VECTORS; v++) {
                vec quad[4], detail = splat(ENERGY_EPSILON);
                UNROLL for (int k = 0; k < 4; k++) quad[k] =
                    load(features + (pixel + corners[k]) * FN_BLOCK + v * LANES);
                const vec mean = ((quad[0] + quad[1]) + (quad[2] + quad[3])) * 0.25F;
                UNROLL for (int k = 0; k < 4; k++) detail = fused(quad[k] - mean, quad[k] - mean, detail);
                const vec factor = by_energy / square_root(detail);
                UNROLL for (int k = 0; k < 4; k++) {
                    float *to = gradient + (pixel + corners[k]) * FN_BLOCK + v * LANES;
                    vec total = fused(factor, quad[k] - mean, load(to) + by_guide);
                    if (by_gates) {
                        total = scale_add(by_gates[pixel + corners[k]], load(gate + v * LANES), total);
                        sums[v] = scale_add(by_gates[pixel + corners[k]], quad[k], sums[v]);
                    }
                    store(to, total);
                }
            }
        }
    memcpy(by_gate, sums, sizeof sums);
}

static void reverse_image(const void *context, int index, void *scratch) {
    const fn_cpu_pass *pass = context;
    const fn_cpu_step *step = &pass->step;
    const fn_op *op = step->op;
    const small_planes p = planes_under(step->shape);
    const size_t image = (size_t)index, plane = fn_cpu_plane(step->shape),
                 last = ((image + 1) * op->channels - 1) * plane;
    const fn_map_weights weights = fn_op_map_weights(op, input_channels(step));
    float *planes[ALL_PLANES], *line = (float *)scratch + (ALL_PLANES - PLANES) * p.floats;
    float *tallies = pass->room[FN_ROOM_TALLIES] + image * image_tallies(step),
          *by_gates = pass->node->gradient + last;
    memset(scratch, 0, (ALL_PLANES - PLANES) * p.floats * sizeof(float));
    for (int i = 0; i < ALL_PLANES; i++)
        planes[i] =
            i < PLANES ? plane_of(step, p, image, i) : (float *)scratch + (i - PLANES) * p.floats + p.frame;
    if (op->kind == FN_OP_MODULATION) {
        shrink_map(by_gates - plane, p, line, planes[BY_ENERGY]);
        tallies[OF_S0] = dot(planes[BY_ENERGY], nullptr, p.length);
        tallies[OF_ALPHA] = dot(planes[BY_ENERGY], planes[ENERGY], p.length);
        multiply_plane(planes[BY_ENERGY], *op->alpha, p);
    }
    if (weights.ceiling > 0) {
        const float *map = step->out + last;
        for (size_t i = 0; i < fn_shape_area(step->shape); i++)
            by_gates[i] *= map[i] * (1 - map[i] / weights.ceiling);
        shrink_map(by_gates, p, line, planes[BY_FILTERED]);
        tallies[OF_INTENSITY] = dot(planes[BY_FILTERED], planes[FILTERED], p.length);
        multiply_plane(planes[BY_FILTERED], weights.intensity, p);
        reverse_filter(planes, p);
    }
    reverse_stretch(planes, p, *stretch_of(step, p, image));
    for (int channel = 0; channel < input_channels(step); channel += FN_BLOCK)
        if (op->gate)
            reverse_block(pass, planes, image, channel, by_gates, tallies + FN_BLOCK + channel);
        else
            reverse_block(pass, planes, image, channel, nullptr, tallies + FN_BLOCK + channel);
}

static void add_images(const fn_cpu_pass *pass, const float *parameter, int index) {
    if (parameter)
        *fn_cpu_gradient_of(pass, parameter) = (float)KERNEL(total_of)(
            pass->room[FN_ROOM_TALLIES] + index, image_tallies(&pass->step), pass->step.count);
}

static void forward(const fn_cpu_pass *pass) {
    KERNEL(frequency).run(&pass->step);
}

static void backward(const fn_cpu_pass *pass) {
    const fn_op *op = pass->step.op;
    const int channels = input_channels(&pass->step);
    pass_loop(pass, pass->step.count, reverse_image);
    add_images(pass, op->s0, OF_S0);
    add_images(pass, op->alpha, OF_ALPHA);
    add_images(pass, op->gate ? op->gate + channels : op->attention, OF_INTENSITY);
    for (int channel = 0; op->gate && channel < channels; channel++)
        add_images(pass, op->gate + channel, FN_BLOCK + channel);
}

static fn_cpu_training_needs needs(const fn_cpu_step *step) {
    const fn_cpu_needs inference = KERNEL(frequency).needs(step->op, nullptr, step->shape);
    return (fn_cpu_training_needs){
        step->count * inference.work,
        {[FN_ROOM_TALLIES] = step->count * image_tallies(step),
         [FN_ROOM_SCRATCH] = (ALL_PLANES - PLANES) * planes_under(step->shape).floats + inference.scratch}};
}

const fn_cpu_gradient KERNEL(train_frequency) = {forward, backward, needs};
