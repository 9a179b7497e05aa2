/* The end of a block in training: relu(x + norm(sums) + f), with the frequency branch f of graph.h. */
#include "engine/cpu/kernels/training/winograd.h"

#define TURN 6.28318531F

/* From 1 on, x is above any sine, so the full branch need not know its value. */
INLINE vec turns_of(float rate, vec x, fn_frequency_mode mode) {
    return mode == FN_FREQUENCY_FULL ? rate * smaller(splat(1), x)
                                     : smaller(splat(0x1p21F), larger(splat(-0x1p21F), rate * x));
}

/* Where a run starts in the first of the two maps. */
INLINE size_t map_offset(const fn_cpu_step *step, pixel_run run) {
    return 2 * fn_cpu_plane(step->shape) * run.image + run.first;
}

INLINE void finish_run(const fn_cpu_pass *pass, pixel_run run, fn_frequency_mode mode) {
    const fn_cpu_step *step = &pass->step;
    const feature_source source = source_of(pass->node, nullptr);
    const float *input = step->in[0],
                *rates = mode == FN_FREQUENCY_NO_FDM ? input : step->in[2] + map_offset(step, run);
    const float *gains = rates + fn_cpu_plane(step->shape);
    float *out = step->out;
    for (int channel = 0; channel < step->op->channels; channel += FN_BLOCK) {
        const block_reader reader = read_block(&source, ACTIVATED, channel);
        const ptrdiff_t start = run_offset(run, step->shape, step->op->channels, channel);
        for (ptrdiff_t pixel = 0; pixel < run.count; pixel += SINES)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
                const ptrdiff_t at = start + pixel * FN_BLOCK + (ptrdiff_t)v * LANES;
                vec waves[SINES] = {};
                if (mode != FN_FREQUENCY_NO_FDM) {
                    UNROLL for (ptrdiff_t i = 0; i < SINES; i++) waves[i] =
                        turns_of(rates[pixel + i], load(input + at + i * FN_BLOCK), mode);
                    sines_of_turns(waves);
                }
                UNROLL for (ptrdiff_t i = 0; i < SINES; i++) {
                    const vec x = load(input + at + i * FN_BLOCK), lift = relu(waves[i] - x);
                    const vec bypass =
                        mode == FN_FREQUENCY_FULL ? fused(gains[pixel + i] * lift, lift, x) : waves[i];
                    store(out + at + i * FN_BLOCK,
                          relu(x + bypass + normalised(&reader, load(source.sums + at + i * FN_BLOCK), v)));
                }
            }
    }
}

/* Each pixel's sums over the blocks of channels. */
typedef struct {
    vec rate[BLOCK_VECTORS], gain[BLOCK_VECTORS];
} map_sums;

/* The gradient by x of x + f, given that by its result. Adds those by the maps to their sums. */
INLINE vec bypass_back(vec gradient, vec x, vec sine, vec cosine, float rate, const float *gain,
                       fn_frequency_mode mode, map_sums *sums, int v) {
    const vec lift = relu(sine - x), lifted = gradient * lift;
    const vec by_sine = mode == FN_FREQUENCY_FULL ? (2 * *gain) * lifted : gradient,
              by_turns = by_sine * cosine * TURN;
    sums->rate[v] = fused(by_turns, x, sums->rate[v]);
    if (mode == FN_FREQUENCY_FULL)
        sums->gain[v] = fused(lifted, lift, sums->gain[v]);
    return scale_add(rate, by_turns, mode == FN_FREQUENCY_FULL ? scale_add(2, gradient, -by_sine) : gradient);
}

/* The input's gradient may lie where the output's does, so that goes to the spare room, through the ReLU. */
INLINE void reverse_run(const fn_cpu_pass *pass, int index, fn_frequency_mode mode, map_sums *maps) {
    enum { PAIR = SINES / 2 };
    const fn_cpu_step *step = &pass->step;
    const pixel_run run = run_at(step, index);
    const bool has_maps = mode != FN_FREQUENCY_NO_FDM;
    const size_t plane = fn_cpu_plane(step->shape);
    const float *input = step->in[0], *rates = has_maps ? step->in[2] + map_offset(step, run) : input;
    const float *out = step->out, *sums = pass->node->sums, *by_out = pass->node->gradient;
    float *by_input = pass->inputs[0]->gradient, *by_norm = pass->room[FN_ROOM_SPARE];
    memset(maps, 0, run.count * sizeof *maps);
    for (int channel = 0; channel < step->op->channels; channel += FN_BLOCK) {
        const ptrdiff_t start = run_offset(run, step->shape, step->op->channels, channel);
        const float *mean = pass->node->norm[channel / FN_BLOCK].mean;
        tally total = {};
        for (ptrdiff_t pixel = 0; pixel < run.count; pixel += PAIR)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
                ptrdiff_t at = start + pixel * FN_BLOCK + (ptrdiff_t)v * LANES;
                vec waves[SINES] = {};
                if (has_maps) {
                    UNROLL for (ptrdiff_t i = 0; i < PAIR; i++) {
                        waves[i] = turns_of(rates[pixel + i], load(input + at + i * FN_BLOCK), mode);
                        waves[PAIR + i] = waves[i] + 0.25F;
                    }
                    sines_of_turns(waves);
                }
                UNROLL for (ptrdiff_t i = 0; i < PAIR; i++, at += FN_BLOCK) {
                    const vec gradient = where_active(load(out + at), load(by_out + at));
                    tally_add(&total, v, gradient, load(sums + at) - load(mean + (ptrdiff_t)v * LANES));
                    store(by_norm + at, gradient);
                    store(by_input + at,
                          has_maps ? bypass_back(gradient, load(input + at), waves[i], waves[PAIR + i],
                                                 rates[pixel + i], rates + plane + pixel + i, mode,
                                                 &maps[pixel + i], v)
                                   : gradient);
                }
            }
        *tally_of(pass, step->op->channels, index, channel) = total;
    }
    for (int pixel = 0; has_maps && pixel < run.count; pixel++) {
        float *by_rate = pass->inputs[2]->gradient + map_offset(step, run) + pixel;
        by_rate[0] = add_block_lanes(maps[pixel].rate);
        by_rate[plane] = add_block_lanes(maps[pixel].gain);
    }
}

static void forward_task(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_pass *pass = context;
    UNROLL for (int mode = FN_FREQUENCY_FULL; mode <= FN_FREQUENCY_NO_FDM; mode++) {
        if (mode == (int)pass->step.model->graph.frequency)
            finish_run(pass, run_at(&pass->step, index), mode);
    }
}

static void backward_task(const void *context, int index, void *scratch) {
    const fn_cpu_pass *pass = context;
    UNROLL for (int mode = FN_FREQUENCY_FULL; mode <= FN_FREQUENCY_NO_FDM; mode++) {
        if (mode == (int)pass->step.model->graph.frequency)
            reverse_run(pass, index, mode, scratch);
    }
}

static void forward(const fn_cpu_pass *pass) {
    KERNEL(winograd_forward)(pass);
    pass_loop(pass, run_count(&pass->step), forward_task);
}

static void backward(const fn_cpu_pass *pass) {
    pass_loop(pass, run_count(&pass->step), backward_task);
    KERNEL(settle_gradient)(pass, pass->step.op, pass->node->norm, run_count(&pass->step));
    KERNEL(winograd_backward)(pass, pass->room[FN_ROOM_SPARE]);
}

static fn_cpu_training_needs needs(const fn_cpu_step *step) {
    fn_cpu_training_needs all = KERNEL(winograd_needs)(step);
    all.room[FN_ROOM_SPARE] = feature_floats(step);
    all.room[FN_ROOM_TALLIES] =
        fn_max_size(all.room[FN_ROOM_TALLIES], tally_floats(step->op->channels, run_count(step)));
    all.room[FN_ROOM_SCRATCH] =
        fn_max_size(all.room[FN_ROOM_SCRATCH], RUN_PIXELS * sizeof(map_sums) / sizeof(float));
    return all;
}

const fn_cpu_gradient KERNEL(train_residual) = {forward, backward, needs};
