#include "engine/cpu/kernels/training/units.h"

extern const fn_cpu_kernels KERNEL(kernels);

double KERNEL(total_of)(const float *first, size_t step, int parts) {
    double total = 0;
    for (int part = 0; part < parts; part++)
        total += first[part * step];
    return total;
}

typedef struct {
    double first[FN_BLOCK], second[FN_BLOCK];
} block_totals;

static block_totals totals_of(const fn_cpu_pass *pass, int parts, int channel) {
    block_totals totals = {};
    for (int part = 0; part < parts; part++) {
        const float *sums = (const float *)tally_of(pass, pass->step.op->channels, part, channel);
        for (int lane = 0; lane < FN_BLOCK; lane++) {
            totals.first[lane] += sums[lane];
            totals.second[lane] += sums[FN_BLOCK + lane];
        }
    }
    return totals;
}

/* The stem's norm comes before its pooling. */
static double normalised_pixels(const fn_cpu_step *step) {
    return (double)fn_shape_area(step->shape) * step->count * (step->op->kind == FN_OP_STEM ? 4 : 1);
}

static void move_statistic(const fn_cpu_pass *pass, const float *statistic, double towards) {
    float *running = pass->parameters->values + fn_parameter_offset(pass->parameters, statistic);
    if (isfinite((float)towards))
        *running += FN_NORM_MOMENTUM * ((float)towards - *running);
}

void KERNEL(settle_norm)(const fn_cpu_pass *pass, int parts) {
    const fn_unit *unit = &pass->step.op->unit;
    const double pixels = normalised_pixels(&pass->step);
    for (int first = 0; first < unit->outputs; first += FN_BLOCK) {
        const block_totals totals = totals_of(pass, parts, first);
        fn_cpu_norm *norm = &pass->node->norm[first / FN_BLOCK];
        for (int lane = 0, channel = first; lane < FN_BLOCK; lane++, channel++) {
            const double mean = totals.first[lane] / pixels,
                         spread = totals.second[lane] / pixels - mean * mean;
            const double variance = spread < 0 ? 0 : spread,
                         inverse_std = 1 / sqrt(variance + FN_NORM_EPSILON);
            norm->mean[lane] = (float)mean;
            norm->inverse_std[lane] = (float)inverse_std;
            norm->scale[lane] = (float)(unit->weight[channel] * inverse_std);
            norm->shift[lane] = (float)(unit->bias[channel] - norm->scale[lane] * mean);
            move_statistic(pass, unit->mean + channel, mean);
            move_statistic(pass, unit->variance + channel, variance * pixels / (pixels - 1));
        }
    }
}

void KERNEL(settle_gradient)(const fn_cpu_pass *pass, const fn_op *op, fn_cpu_norm *norm, int parts) {
    const double pixels = normalised_pixels(&pass->step);
    float *by_weight = fn_cpu_gradient_of(pass, op->unit.weight),
          *by_bias = fn_cpu_gradient_of(pass, op->unit.bias);
    for (int first = 0; first < op->channels; first += FN_BLOCK, norm++) {
        const block_totals totals = totals_of(pass, parts, first);
        for (int lane = 0; lane < FN_BLOCK; lane++) {
            const double along = totals.second[lane] * norm->inverse_std[lane],
                         share = norm->scale[lane] / pixels;
            by_bias[first + lane] = (float)totals.first[lane];
            by_weight[first + lane] = (float)along;
            norm->slope[lane] = (float)(-share * along * norm->inverse_std[lane]);
            norm->offset[lane] =
                (float)(-share * totals.first[lane] - (double)norm->slope[lane] * norm->mean[lane]);
        }
    }
}

static void activate_run(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_pass *pass = context;
    const pixel_run run = run_at(&pass->step, index);
    const feature_source source = source_of(pass->node, nullptr);
    float *value = pass->node->value;
    for (int channel = 0, channels = pass->step.op->channels; channel < channels; channel += FN_BLOCK) {
        const block_reader reader = read_block(&source, ACTIVATED, channel);
        ptrdiff_t at = run_offset(run, pass->step.shape, channels, channel);
        for (int i = 0; i < run.count; i++, at += FN_BLOCK)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
                store(value + at + (ptrdiff_t)v * LANES, read_features(&reader, ACTIVATED, at, v));
            }
    }
}

void KERNEL(activate_sums)(const fn_cpu_pass *pass) {
    pass_loop(pass, run_count(&pass->step), activate_run);
}

static void measure_run(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_pass *pass = context;
    const pixel_run run = run_at(&pass->step, index);
    const feature_source source = source_of(pass->node, pass->node->gradient);
    for (int channel = 0, channels = pass->step.op->channels; channel < channels; channel += FN_BLOCK) {
        const block_reader reader = read_block(&source, ACTIVATED, channel);
        const float *mean = source.norm[channel / FN_BLOCK].mean;
        ptrdiff_t at = run_offset(run, pass->step.shape, channels, channel);
        tally sums = {};
        for (int i = 0; i < run.count; i++)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, at += LANES) {
                const vec sum = load(source.sums + at);
                tally_add(&sums, v, where_active(normalised(&reader, sum, v), load(source.values + at)),
                          sum - load(mean + (ptrdiff_t)v * LANES));
            }
        *tally_of(pass, channels, index, channel) = sums;
    }
}

void KERNEL(measure_gradient)(const fn_cpu_pass *pass) {
    pass_loop(pass, run_count(&pass->step), measure_run);
    KERNEL(settle_gradient)(pass, pass->step.op, pass->node->norm, run_count(&pass->step));
}

typedef struct {
    fn_unit unit;
    void (*pack)(const fn_unit *unit, int first, float *kernel);
    float *packed;
} packing;

static void pack_one_panel(const void *context, int index, void *scratch) {
    (void)scratch;
    const packing *job = context;
    job->pack(&job->unit, index * PANEL, job->packed);
}

void KERNEL(pack_weights)(const fn_cpu_pass *pass,
                          void (*pack)(const fn_unit *unit, int first, float *kernel)) {
    const fn_op *op = pass->step.op;
    packing job = {op->unit, pack ? pack : KERNEL(kernels).operations[op->kind]->pack,
                   pass->room[FN_ROOM_PACKED]};
    job.unit.weight = nullptr; /* so that no batch norm is folded in */
    fn_cpu_loop(&pass->step, fn_divide_up(op->unit.outputs, PANEL), pack_one_panel, &job);
}

typedef struct {
    const fn_cpu_pass *pass;
    int parts;
} summing;

/* A block of outputs. */
static void add_block_partials(const void *context, int index, void *scratch) {
    (void)scratch;
    const summing *job = context;
    const fn_unit *unit = &job->pass->step.op->unit;
    const size_t taps = (size_t)unit->side * unit->side, outputs = (size_t)padded_outputs(unit),
                 part_floats = kernel_floats(unit);
    const size_t first = (size_t)index * FN_BLOCK, count = fn_min_size(FN_BLOCK, unit->outputs - first);
    float *gradient = fn_cpu_gradient_of(job->pass, unit->kernel);
    for (size_t input = 0; input < (size_t)unit->inputs; input += FN_BLOCK) {
        float totals[TAPS][FN_BLOCK * FN_BLOCK];
        for (size_t tap = 0; tap < taps; tap++) {
            const float *from = job->pass->room[FN_ROOM_PARTIALS] +
                                (input * taps + tap * FN_BLOCK) * outputs + first * FN_BLOCK;
            memcpy(totals[tap], from, sizeof totals[tap]);
            for (int part = 1; part < job->parts; part++)
                for (int i = 0; i < FN_BLOCK * FN_BLOCK; i += LANES)
                    store(totals[tap] + i, load(totals[tap] + i) + load(from + part * part_floats + i));
        }
        for (size_t row = 0; row < count; row++) {
            float *to = gradient + ((first + row) * unit->inputs + input) * taps;
            for (size_t tap = 0; tap < taps; tap++)
                UNROLL for (size_t lane = 0; lane < FN_BLOCK; lane++) to[lane * taps + tap] =
                    totals[tap][row * FN_BLOCK + lane];
        }
    }
}

void KERNEL(add_partials)(const fn_cpu_pass *pass, int parts) {
    fn_cpu_loop(&pass->step, padded_outputs(&pass->step.op->unit) / FN_BLOCK, add_block_partials,
                &(summing){pass, parts});
}
