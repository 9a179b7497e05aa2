/* The loss of learning.h and its gradient by the scores, a line of logits at a time. Dice needs the whole
 * batch's sums first, and so a pass of its own. */
#include "engine/cpu/enlarge.h"
#include "engine/cpu/kernels/training/units.h"

typedef struct {
    const fn_cpu_pass *pass;
    int classes;
    size_t width;                 /* of the logits */
    float weights[UINT8_MAX + 1]; /* of a pixel with this label in the cross-entropy */
    /* Dice's gradient by a labelled pixel's probability of class k is any[k], less hit[k] if that is its
     * label. */
    float any[FN_MAX_CLASSES], hit[FN_MAX_CLASSES];
} objective;

/* Lines in the scratch. */
typedef struct {
    float *labels, *weights, *spare, *classes;
    tally *overlaps; /* for each class, its probabilities at labelled pixels, and at its own */
} lines;

static lines lines_in(const objective *goal, float *scratch) {
    const size_t width = goal->width;
    return (lines){scratch, scratch + width, scratch + 2 * width, scratch + 3 * width,
                   (tally *)(scratch + (3 + goal->classes) * width)};
}

/* Of a normal positive float, to 1e-7: twice the inverse hyperbolic tangent of (m - 1) / (m + 1). */
INLINE vec logarithm(vec x) {
    const int32_t root_of_half = 0x3f3504f3;
    const ivec power = ((ivec)x - root_of_half) >> 23;
    const vec mantissa = (vec)((uvec)x - ((uvec)power << 23)), ratio = (mantissa - 1) / (mantissa + 1),
              square = ratio * ratio;
    const vec series =
        fused(fused(scale_add(2.F / 7, square, splat(2.F / 5)), square, splat(2.F / 3)), square, splat(2));
    return scale_add(0.693147181F, __builtin_convertvector(power, vec), series * ratio);
}

/* Leaves a line's probabilities, zero where there is no label, and returns its cross-entropy. */
static float predict_line(const objective *goal, size_t image, int y, lines at) {
    const fn_shape half = goal->pass->step.shape;
    const size_t width = goal->width, area = fn_shape_area(half);
    const unsigned char *labels = goal->pass->labels + 4 * area * image + y * width;
    for (size_t x = 0; x < width; x++) {
        at.labels[x] = labels[x];
        at.weights[x] = goal->weights[labels[x]];
    }
    for (int k = 0; k < goal->classes; k++)
        fn_enlarge_line(goal->pass->node->value + (image * goal->classes + k) * area, half,
                        (size_t)half.width, y, (fn_span){0, half.width}, at.spare, at.classes + k * width);
    vec loss[BLOCK_VECTORS] = {};
    for (size_t x = 0; x < width; x += LANES) {
        const vec label = load(at.labels + x);
        float *logits = at.classes + x;
        vec most = load(logits), total = splat(0), own = splat(0);
        for (int k = 1; k < goal->classes; k++)
            most = larger(most, load(logits + k * width));
        for (int k = 0; k < goal->classes; k++) {
            const vec logit = load(logits + k * width) - most, power = exponential(logit);
            own = choose(label == (float)k, logit, own);
            total += power;
            store(logits + k * width, power);
        }
        const vec share = choose(label < (float)goal->classes, 1 / total, splat(0));
        for (int k = 0; k < goal->classes; k++)
            store(logits + k * width, load(logits + k * width) * share);
        /* A NaN reaches the loss through the share, where the logarithm would drop it. */
        loss[x / LANES % BLOCK_VECTORS] += load(at.weights + x) * (logarithm(total) - own) + 0 * share;
    }
    return add_block_lanes(loss);
}

/* Tallies two floats for each class. */
static void overlap_image(const void *context, int image, void *scratch) {
    const objective *goal = context;
    const lines at = lines_in(goal, scratch);
    memset(at.overlaps, 0, goal->classes * sizeof *at.overlaps);
    for (int y = 0; y < 2 * goal->pass->step.shape.height; y++) {
        predict_line(goal, (size_t)image, y, at);
        for (int k = 0; k < goal->classes; k++) {
            tally sums = {};
            for (size_t x = 0; x < goal->width;)
                UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, x += LANES) {
                    tally_add(&sums, v, load(at.classes + k * goal->width + x),
                              choose(load(at.labels + x) == (float)k, splat(1), splat(0)));
                }
            tally_merge(&at.overlaps[k], &sums);
        }
    }
    float *tallies = goal->pass->room[FN_ROOM_TALLIES] + tally_floats(goal->classes, image);
    for (int k = 0; k < goal->classes; k++) {
        *tallies++ = add_block_lanes(at.overlaps[k].first);
        *tallies++ = add_block_lanes(at.overlaps[k].second);
    }
}

/* From probabilities to the gradient by their logits. */
static void differentiate_line(const objective *goal, lines at) {
    const size_t width = goal->width;
    for (size_t x = 0; x < width; x += LANES) {
        const vec label = load(at.labels + x), weight = load(at.weights + x);
        float *values = at.classes + x;
        vec common = weight;
        for (int k = 0; goal->pass->course->dice > 0 && k < goal->classes; k++)
            common = fused(choose(label == (float)k, splat(goal->hit[k]), splat(0)) - goal->any[k],
                           load(values + k * width), common);
        for (int k = 0; k < goal->classes; k++) {
            const vec probability = load(values + k * width);
            store(values + k * width,
                  fused(probability, common + goal->any[k],
                        choose(label == (float)k, -scale_add(goal->hit[k], probability, weight), splat(0))));
        }
    }
}

/* Tallies the image's cross-entropy. */
static void differentiate_image(const void *context, int image, void *scratch) {
    const objective *goal = context;
    const lines at = lines_in(goal, scratch);
    const fn_shape half = goal->pass->step.shape;
    const size_t area = fn_shape_area(half), floats = area * goal->classes;
    float *gradient = memset(goal->pass->node->gradient + image * floats, 0, floats * sizeof(float));
    double loss = 0;
    for (int y = 0; y < 2 * half.height; y++) {
        loss += predict_line(goal, (size_t)image, y, at);
        differentiate_line(goal, at);
        for (int k = 0; k < goal->classes; k++)
            fn_shrink_line(at.classes + k * goal->width, half, (size_t)half.width, y, at.spare,
                           gradient + k * area);
    }
    goal->pass->room[FN_ROOM_TALLIES][image] = (float)loss;
}

static double settle_dice(objective *goal, const size_t *counts) {
    const fn_cpu_pass *pass = goal->pass;
    int present = 0;
    for (int k = 0; k < goal->classes; k++)
        present += counts[k] > 0;
    fn_cpu_loop(&pass->step, pass->step.count, overlap_image, goal);
    double loss = 0;
    for (size_t k = 0, step = tally_floats(goal->classes, 1); k < (size_t)goal->classes; k++) {
        const float *tallies = pass->room[FN_ROOM_TALLIES] + 2 * k;
        const double share = counts[k] ? pass->course->dice / (double)present : 0;
        const double both =
            KERNEL(total_of)(tallies, step, pass->step.count) + (double)counts[k] + FN_DICE_SMOOTHING;
        const double score =
            (2 * KERNEL(total_of)(tallies + 1, step, pass->step.count) + FN_DICE_SMOOTHING) / both;
        goal->any[k] = (float)(share * score / both);
        goal->hit[k] = (float)(share * 2 / both);
        loss += share * (1 - score);
    }
    return loss;
}

double KERNEL(loss)(const fn_cpu_pass *pass) {
    const fn_cpu_step *step = &pass->step;
    objective goal = {pass, step->op->channels, .width = (size_t)2 * step->shape.width};
    /* Neighbours mostly have one label, and would wait for each other's count. */
    size_t counts[4][UINT8_MAX + 1] = {};
    for (size_t i = 0, pixels = 4 * fn_shape_area(step->shape) * step->count; i < pixels;)
        UNROLL for (int k = 0; k < 4; k++) counts[k][pass->labels[i++]]++;
    double total_weight = 0;
    for (int k = 0; k < goal.classes; k++) {
        counts[0][k] += counts[1][k] + counts[2][k] + counts[3][k];
        total_weight += (double)counts[0][k] * pass->course->class_weights[k];
    }
    for (int k = 0; total_weight > 0 && k < goal.classes; k++)
        goal.weights[k] = (float)(pass->course->class_weights[k] / total_weight);
    const double dice = pass->course->dice > 0 ? settle_dice(&goal, counts[0]) : 0;
    fn_cpu_loop(step, step->count, differentiate_image, &goal);
    return dice + KERNEL(total_of)(pass->room[FN_ROOM_TALLIES], 1, step->count);
}

fn_cpu_training_needs KERNEL(loss_needs)(const fn_cpu_step *step) {
    const int classes = step->op->channels;
    return (fn_cpu_training_needs){
        .room = {[FN_ROOM_TALLIES] = tally_floats(classes, step->count),
                 [FN_ROOM_SCRATCH] =
                     (size_t)(3 + classes) * 2 * step->shape.width + tally_floats(FN_BLOCK, classes)}};
}
