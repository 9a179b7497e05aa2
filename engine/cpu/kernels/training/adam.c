/* The update of learning.h: two passes over the blocks of parameters. */
#include "engine/cpu/kernels/vector.h"
#include "engine/cpu/training.h"

enum { PARTS = 256 };

typedef struct {
    const fn_parameters *parameters;
    float *const *states;
    fn_update update;
    float shortening, step_size, second_correction;
    float *squares;
} optimiser;

INLINE size_t part_start(size_t count, int part) {
    return count / FN_BLOCK * part / PARTS * FN_BLOCK;
}

static void measure_part(const void *context, int part, void *scratch) {
    (void)scratch;
    const optimiser *adam = context;
    const float *gradients = adam->states[FN_STATE_GRADIENTS];
    const size_t count = adam->parameters->learned_end, end = part_start(count, part + 1);
    vec sums[BLOCK_VECTORS] = {};
    for (size_t i = part_start(count, part); i < end;)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, i += LANES) sums[v] =
            fused(load(gradients + i), load(gradients + i), sums[v]);
    adam->squares[part] = add_block_lanes(sums);
}

/* The running statistics have no gradient, so only their average moves. */
static void update_part(const void *context, int part, void *scratch) {
    (void)scratch;
    const optimiser adam = *(const optimiser *)context;
    const fn_update update = adam.update;
    const size_t end = part_start(adam.parameters->count, part + 1),
                 kernels_end = adam.parameters->kernels_end;
    const float *gradients = adam.states[FN_STATE_GRADIENTS];
    float *values = adam.states[FN_STATE_VALUES], *averages = adam.states[FN_STATE_AVERAGE];
    float *firsts = adam.states[FN_STATE_FIRST_MOMENT], *seconds = adam.states[FN_STATE_SECOND_MOMENT];
    for (size_t i = part_start(adam.parameters->count, part); i < end; i += LANES) {
        const vec gradient = load(gradients + i) * adam.shortening;
        const vec first = scale_add(update.beta1, load(firsts + i), (1 - update.beta1) * gradient);
        const vec second =
            scale_add(update.beta2, load(seconds + i), (1 - update.beta2) * gradient * gradient);
        const vec direction =
            first / scale_add(adam.second_correction, square_root(second), splat(FN_ADAM_EPSILON));
        const vec value =
            scale_add(-adam.step_size, direction,
                      load(values + i) * (i < kernels_end ? 1 - update.rate * update.decay : 1));
        store(firsts + i, first);
        store(seconds + i, second);
        store(values + i, value);
        store(averages + i, scale_add(1 - update.averaging, load(averages + i) - value, value));
    }
}

double KERNEL(update)(const fn_parameters *parameters, float *const states[FN_STATES], fn_update update,
                      fn_team *team) {
    float squares[PARTS];
    optimiser adam = {parameters, states, update, .squares = squares};
    fn_team_loop(team, (fn_loop){.body = measure_part, .context = &adam, .count = PARTS});
    double total = 0;
    for (int part = 0; part < PARTS; part++)
        total += squares[part];
    const double norm = sqrt(total);
    adam.shortening = norm > update.most_norm ? (float)(update.most_norm / norm) : 1;
    adam.step_size = (float)(update.rate / (1 - pow(update.beta1, update.step)));
    adam.second_correction = (float)(1 / sqrt(1 - pow(update.beta2, update.step)));
    if (isfinite(norm))
        fn_team_loop(team, (fn_loop){.body = update_part, .context = &adam, .count = PARTS});
    return norm;
}
