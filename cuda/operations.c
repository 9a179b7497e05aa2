#include "cuda/operations.h"

#include "engine/base/half.h"

#include <stdlib.h>

static size_t feature_bytes(fn_shape shape, int channels, bool half) {
    return fn_shape_area(shape) * fn_cuda_padded(channels) * fn_cuda_element_bytes(half);
}

size_t fn_cuda_value_bytes(const fn_op *op, fn_shape tile, bool half) {
    const fn_shape shape = fn_op_shape(op, tile);
    if (op->kind == FN_OP_HEAD)
        return 0; /* it goes straight to the items' scores */
    return fn_cuda_makes_maps(op) ? fn_shape_area(shape) * op->channels * sizeof(float)
                                  : feature_bytes(shape, op->channels, half);
}

/* The work memory takes a convolution's sums, unless they can be finished in the value's own place. */
size_t fn_cuda_work_bytes(const fn_op *op, fn_shape tile, bool half) {
    const size_t sums = feature_bytes(fn_op_shape(op, tile), op->channels, half);
    switch (op->kind) {
    case FN_OP_MODULATION:
    case FN_OP_ATTENTION:
        return fn_cuda_frequency_work(fn_op_shape(op, tile)) * sizeof(float);
    case FN_OP_STEM:
        return 4 * sums;
    case FN_OP_UP:
        return sums / 4;
    case FN_OP_RESIDUAL:
    case FN_OP_FUSE:
    case FN_OP_HEAD:
        return sums;
    default:
        return 0;
    }
}

bool fn_cuda_is_one_kernel(const fn_op *op, bool half) {
    return fn_cuda_is_direct(op, half) && op->kind != FN_OP_UP && op->kind != FN_OP_HEAD;
}

/* The decoder's projection commutes with enlarging, so it runs first. */
fn_convolution_size fn_cuda_convolution_size(const fn_op *op, fn_shape tile, int batch, bool half) {
    const int level = op->level + (op->kind == FN_OP_UP) - (op->kind == FN_OP_STEM || op->kind == FN_OP_DOWN);
    return (fn_convolution_size){.batch = batch,
                                 .input = {tile.height >> level, tile.width >> level},
                                 .inputs =
                                     fn_cuda_padded(op->kind == FN_OP_FUSE ? op->channels : op->unit.inputs),
                                 .outputs = fn_cuda_padded(op->unit.outputs),
                                 .side = op->unit.side,
                                 .stride = op->kind == FN_OP_DOWN ? 2 : 1,
                                 .half = half};
}

bool fn_cuda_read_planes(int device, fn_cuda_target value, int channels, bool is_planar, float *planes,
                         fn_error *error) {
    const size_t area = fn_shape_area(value.shape), count = area * channels * value.count;
    if (is_planar)
        return fn_cuda_copy(device, planes, value.out, count * sizeof(float), error);
    const size_t bytes = fn_cuda_target_bytes(value);
    void *stored = malloc(bytes);
    const bool ok =
        (stored || fn_fail_memory(error, "a value")) && fn_cuda_copy(device, stored, value.out, bytes, error);
    for (size_t i = 0; ok && i < count; i++) {
        const size_t plane = i / area,
                     from = (plane / channels * area + i % area) * value.channels + plane % channels;
        planes[i] =
            value.half ? fn_half_to_float(((const uint16_t *)stored)[from]) : ((const float *)stored)[from];
    }
    free(stored);
    return ok;
}

/* The batch norm's scale is in the kernel. */
static fn_cuda_affine shifted(const fn_cuda_step *s) {
    return (fn_cuda_affine){.shift = s->unit->shift};
}

static fn_cuda_bypass bypass(const fn_cuda_step *s) {
    return (fn_cuda_bypass){s->in[0], s->in[2], s->model->graph.frequency};
}

static fn_cuda_direct direct(const fn_cuda_step *s, const void *x) {
    return (fn_cuda_direct){.input = s->size.input,
                            .inputs = s->size.inputs,
                            .side = s->size.side,
                            .x = {x},
                            .kernels = {s->unit->kernels[0], s->unit->kernels[1]}};
}

static bool convolve_into(const fn_cuda_step *s, const void *x, int part, void *sums, fn_error *error) {
    fn_cuda_target target = s->target;
    target.shape = s->size.input, target.out = sums;
    if (!s->convolution)
        return fn_cuda_launched(fn_cuda_convolve(target, direct(s, x)), error);
    return fn_convolve(s->convolver, s->convolution, x, s->unit->kernels[part], sums, error);
}

static bool input(const fn_cuda_step *s, fn_error *error) {
    fn_cuda_scaling scaling = {.bands = s->op->channels};
    for (int band = 0; band < scaling.bands; band++) {
        scaling.mean[band] = s->model->metadata.bands[band].mean;
        scaling.gain[band] = 1 / s->model->metadata.bands[band].std;
    }
    return fn_cuda_launched(fn_cuda_scale_input(s->target, &scaling), error);
}

static bool stem(const fn_cuda_step *s, fn_error *error) {
    return convolve_into(s, s->in[0], 0, s->work, error) &&
           fn_cuda_launched(fn_cuda_pool(s->target, s->work, shifted(s)), error);
}

static bool unit_in_two_steps(const fn_cuda_step *s, fn_error *error) {
    return convolve_into(s, s->in[0], 0, s->target.out, error) &&
           fn_cuda_launched(fn_cuda_activate(s->target, s->target.out, shifted(s)), error);
}

/* An infinity that the fused call writes spreads to the next convolution's sums, and is caught there. */
static bool convolve(const fn_cuda_step *s, fn_error *error) {
    bool done;
    return fn_convolve_and_activate(s->convolver, s->convolution, s->in[0], s->unit->kernels[0],
                                    s->unit->narrow_shift, s->target.out, &done, error) &&
           (done || unit_in_two_steps(s, error));
}

static bool frequency_maps(const fn_cuda_step *s, fn_error *error) {
    const fn_cuda_frequency frequency = {.features = s->in[0],
                                         .channels = s->model->graph.ops[s->op->inputs[0]].channels,
                                         .weights = s->unit->maps,
                                         .work = s->work};
    return fn_cuda_launched(fn_cuda_frequency_maps(s->target, frequency), error);
}

static bool residual(const fn_cuda_step *s, fn_error *error) {
    return convolve_into(s, s->in[1], 0, s->work, error) &&
           fn_cuda_launched(fn_cuda_finish_block(s->target, s->work, shifted(s), bypass(s)), error);
}

static bool up(const fn_cuda_step *s, fn_error *error) {
    return convolve_into(s, s->in[0], 0, s->work, error) &&
           fn_cuda_launched(fn_cuda_enlarge(s->target, s->work, shifted(s)), error);
}

/* The attention is one number a pixel, so it follows the projection, and nothing is concatenated. */
static bool fuse(const fn_cuda_step *s, fn_error *error) {
    return convolve_into(s, s->in[0], 0, s->target.out, error) &&
           convolve_into(s, s->in[1], 1, s->work, error) &&
           fn_cuda_launched(fn_cuda_join(s->target, s->target.out, s->work, s->in[2], shifted(s)), error);
}

static bool add(const fn_cuda_step *s, fn_error *error) {
    return fn_cuda_launched(fn_cuda_join(s->target, s->in[0], s->in[1], nullptr, (fn_cuda_affine){}), error);
}

static bool head(const fn_cuda_step *s, fn_error *error) {
    return convolve_into(s, s->in[0], 0, s->work, error) &&
           fn_cuda_launched(fn_cuda_store_scores(s->target, s->work, s->unit->shift, s->op->channels), error);
}

static bool in_one_kernel(const fn_cuda_step *s, fn_error *error) {
    const fn_op_kind kind = s->op->kind;
    fn_cuda_direct c = direct(s, s->in[kind == FN_OP_RESIDUAL]);
    c.shift = s->unit->shift;
    if (kind == FN_OP_STEM)
        c.finish = FN_FINISH_POOL;
    if (kind == FN_OP_RESIDUAL)
        c.finish = FN_FINISH_BLOCK, c.bypass = bypass(s);
    if (kind == FN_OP_FUSE)
        c.x[1] = s->in[1], c.attention = s->in[2];
    return fn_cuda_launched(fn_cuda_convolve(s->target, c), error);
}

bool fn_cuda_enqueue(const fn_cuda_step *step, fn_error *error) {
    static bool (*const OPERATIONS[FN_OP_KINDS])(const fn_cuda_step *, fn_error *) = {
        [FN_OP_INPUT] = input,
        [FN_OP_STEM] = stem,
        [FN_OP_DOWN] = unit_in_two_steps,
        [FN_OP_CONVOLVE] = convolve,
        [FN_OP_MODULATION] = frequency_maps,
        [FN_OP_RESIDUAL] = residual,
        [FN_OP_UP] = up,
        [FN_OP_ATTENTION] = frequency_maps,
        [FN_OP_FUSE] = fuse,
        [FN_OP_ADD] = add,
        [FN_OP_HEAD] = head,
    };
    if (fn_cuda_is_one_kernel(step->op, step->target.half))
        return in_one_kernel(step, error);
    return OPERATIONS[step->op->kind](step, error);
}
