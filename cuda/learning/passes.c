#include "cuda/learning/passes.h"

static const fn_cuda_affine UNCHANGED = {};

static const void *value_of(const fn_cuda_record *r, int input) {
    return r->in[input] ? r->in[input]->value.out : nullptr;
}

static void *gradient_of(const fn_cuda_record *r, int input) {
    return r->in[input] ? r->in[input]->gradient.out : nullptr;
}

static fn_cuda_affine normed(const fn_cuda_record *r) {
    return (fn_cuda_affine){r->norm.scale, r->norm.shift};
}

static bool convolve_directly(const fn_cuda_record *r, fn_cuda_direct c, int outputs, void *out,
                              fn_error *error) {
    fn_cuda_target target = r->value;
    target.items = nullptr; /* the statistics notice an overflow, or the gradient's norm */
    target.shape = c.input = r->size.input, target.channels = outputs, target.out = out;
    c.side = r->size.side;
    return fn_cuda_launched(fn_cuda_convolve(target, c), error);
}

static bool convolve_into(const fn_cuda_record *r, int input, int part, void *sums, fn_error *error) {
    const fn_cuda_part *p = &r->parts[part];
    const fn_cuda_direct c = {.inputs = r->size.inputs, .x = {value_of(r, input)}, .kernels = {p->packed}};
    return p->turned ? convolve_directly(r, c, r->size.outputs, sums, error)
                     : fn_convolve(r->convolver, r->convolution, c.x[0], p->packed, sums, error);
}

/* Nothing needs the gradient by the pixels. */
static bool back_to_input(const fn_cuda_record *r, int input, int part, const void *by_sums,
                          fn_error *error) {
    const fn_cuda_part *p = &r->parts[part];
    const bool adds = input == 0 && r->adds;
    const fn_cuda_direct c = {.finish = adds ? FN_FINISH_BLOCK : FN_FINISH_UNIT,
                              .inputs = r->size.outputs,
                              .x = {by_sums},
                              .kernels = {p->turned},
                              .bypass = {gradient_of(r, input), .mode = FN_FREQUENCY_NO_FDM}};
    return r->in[input]->op->kind == FN_OP_INPUT ||
           (p->turned ? convolve_directly(r, c, r->size.inputs, gradient_of(r, input), error)
                      : fn_convolve_to_input(r->convolver, r->convolution, by_sums, p->packed,
                                             gradient_of(r, input), adds, error));
}

/* The gradient by the kernel may be found at any time before the update, so `by_sums` must last until then.
 */
static bool convolve_back(const fn_cuda_record *r, int input, int part, const void *by_sums,
                          fn_error *error) {
    return back_to_input(r, input, part, by_sums, error) &&
           fn_cuda_queue_fork(r->queue, FN_BRANCH_KERNELS, error) &&
           fn_convolve_to_kernel(r->convolver, r->convolution, by_sums, value_of(r, input),
                                 r->parts[part].packed_gradient, error);
}

static fn_cuda_target on_branch(const fn_cuda_record *maps) {
    fn_cuda_target target = maps->value;
    target.stream = maps->queue->branches[FN_BRANCH_MAPS];
    return target;
}

static bool await_maps(const fn_cuda_record *r, fn_error *error) {
    return !r->in[2] || fn_cuda_queue_join(r->queue, FN_BRANCH_MAPS, error);
}

static bool measure(const fn_cuda_record *r, fn_error *error) {
    return fn_cuda_launched(fn_cuda_measure_norm(r->sums, r->norm), error);
}

static bool measure_and_activate(const fn_cuda_record *r, fn_error *error) {
    return measure(r, error) && fn_cuda_launched(fn_cuda_activate(r->value, r->sums.out, normed(r)), error);
}

static bool norm_back(const fn_cuda_record *r, fn_cuda_ending ending, void *by_sums, fn_error *error) {
    fn_cuda_target target = r->sums;
    target.out = by_sums;
    ending.gradient = r->gradient.out;
    ending.maps = value_of(r, 2);
    ending.map_gradients = gradient_of(r, 2);
    const fn_cuda_record *maps = r->in[2];
    return fn_cuda_launched(fn_cuda_norm_gradient(target, r->norm, ending), error) &&
           (!maps ||
            (fn_cuda_queue_fork(r->queue, FN_BRANCH_MAPS, error) &&
             fn_cuda_launched(fn_cuda_plane_gradients(on_branch(maps), maps->frequency, maps->flow), error)));
}

/* The pixels are scaled already. */
static bool input(const fn_cuda_record *r, fn_error *error) {
    fn_cuda_scaling scaling = {.bands = r->op->channels};
    for (int band = 0; band < scaling.bands; band++)
        scaling.gain[band] = 1;
    return fn_cuda_launched(fn_cuda_scale_input(r->value, &scaling), error);
}

static bool stem(const fn_cuda_record *r, fn_error *error) {
    return convolve_into(r, 0, 0, r->sums.out, error) && measure(r, error) &&
           fn_cuda_launched(fn_cuda_pool(r->value, r->sums.out, normed(r)), error);
}

/* It is the last on the way back, so its work memory lasts. */
static bool stem_back(const fn_cuda_record *r, fn_error *error) {
    return norm_back(r, (fn_cuda_ending){.pools = true}, r->work, error) &&
           convolve_back(r, 0, 0, r->work, error);
}

static bool unit(const fn_cuda_record *r, fn_error *error) {
    return convolve_into(r, 0, 0, r->sums.out, error) && measure_and_activate(r, error);
}

static bool unit_back(const fn_cuda_record *r, fn_error *error) {
    return norm_back(r, (fn_cuda_ending){}, r->sums.out, error) && convolve_back(r, 0, 0, r->sums.out, error);
}

static bool maps(const fn_cuda_record *r, fn_error *error) {
    return fn_cuda_queue_fork(r->queue, FN_BRANCH_MAPS, error) &&
           fn_cuda_launched(fn_cuda_frequency_maps(on_branch(r), r->frequency), error);
}

static bool maps_back(const fn_cuda_record *r, fn_error *error) {
    return fn_cuda_queue_join(r->queue, FN_BRANCH_MAPS, error) &&
           fn_cuda_launched(fn_cuda_frequency_gradient(r->value, r->frequency, r->flow), error);
}

static bool residual(const fn_cuda_record *r, fn_error *error) {
    return convolve_into(r, 1, 0, r->sums.out, error) && measure(r, error) && await_maps(r, error) &&
           fn_cuda_launched(fn_cuda_finish_block(r->value, r->sums.out, normed(r),
                                                 (fn_cuda_bypass){value_of(r, 0), value_of(r, 2), r->mode}),
                            error);
}

/* A block is the last to read its x, so it is the first to write the gradient by it. */
static bool residual_back(const fn_cuda_record *r, fn_error *error) {
    const fn_cuda_ending ending = {
        .value = r->value.out, .x = value_of(r, 0), .x_gradient = gradient_of(r, 0), .mode = r->mode};
    return norm_back(r, ending, r->sums.out, error) && convolve_back(r, 1, 0, r->sums.out, error);
}

/* The projection commutes with enlarging, but the batch norm's statistics do not. */
static bool up(const fn_cuda_record *r, fn_error *error) {
    return convolve_into(r, 0, 0, r->work, error) &&
           fn_cuda_launched(fn_cuda_enlarge(r->sums, r->work, UNCHANGED), error) &&
           measure_and_activate(r, error);
}

static bool up_back(const fn_cuda_record *r, fn_error *error) {
    fn_cuda_target small = r->gradient;
    small.shape = r->in[0]->value.shape;
    small.out = r->sums.out;
    return norm_back(r, (fn_cuda_ending){}, r->gradient.out, error) &&
           fn_cuda_launched(fn_cuda_shrink(small, r->gradient.out), error) &&
           convolve_back(r, 0, 0, small.out, error);
}

static bool fuse(const fn_cuda_record *r, fn_error *error) {
    return convolve_into(r, 0, 0, r->sums.out, error) && convolve_into(r, 1, 1, r->work, error) &&
           await_maps(r, error) &&
           fn_cuda_launched(fn_cuda_join(r->sums, r->sums.out, r->work, value_of(r, 2), UNCHANGED), error) &&
           measure_and_activate(r, error);
}

static bool fuse_back(const fn_cuda_record *r, fn_error *error) {
    return unit_back(r, error) && convolve_back(r, 1, 1, r->sums.out, error);
}

static bool add(const fn_cuda_record *r, fn_error *error) {
    return fn_cuda_launched(fn_cuda_join(r->value, value_of(r, 0), value_of(r, 1), nullptr, UNCHANGED),
                            error);
}

static bool pass_on(const fn_cuda_record *r, int input, fn_error *error) {
    return gradient_of(r, input) == r->gradient.out ||
           fn_cuda_check(cudaMemcpyAsync(gradient_of(r, input), r->gradient.out,
                                         fn_cuda_target_bytes(r->gradient), cudaMemcpyDefault,
                                         r->gradient.stream),
                         "copy a gradient", error);
}

static bool add_back(const fn_cuda_record *r, fn_error *error) {
    return pass_on(r, 0, error) && pass_on(r, 1, error);
}

static bool head(const fn_cuda_record *r, fn_error *error) {
    return convolve_into(r, 0, 0, r->work, error) &&
           fn_cuda_launched(fn_cuda_store_scores(r->value, r->work, r->norm.bias, r->op->channels), error);
}

/* The loss has found the gradient by the bias. That by the scores has memory of its own. */
static bool head_back(const fn_cuda_record *r, fn_error *error) {
    return convolve_back(r, 0, 0, r->gradient.out, error);
}

typedef bool (*pass)(const fn_cuda_record *, fn_error *);
static const struct {
    pass forward, back;
} PASSES[FN_OP_KINDS] = {
    [FN_OP_INPUT] = {input, nullptr},
    [FN_OP_STEM] = {stem, stem_back},
    [FN_OP_DOWN] = {unit, unit_back},
    [FN_OP_CONVOLVE] = {unit, unit_back},
    [FN_OP_MODULATION] = {maps, maps_back},
    [FN_OP_RESIDUAL] = {residual, residual_back},
    [FN_OP_UP] = {up, up_back},
    [FN_OP_ATTENTION] = {maps, maps_back},
    [FN_OP_FUSE] = {fuse, fuse_back},
    [FN_OP_ADD] = {add, add_back},
    [FN_OP_HEAD] = {head, head_back},
};

bool fn_cuda_pass_forward(const fn_cuda_record *record, fn_error *error) {
    return PASSES[record->op->kind].forward(record, error);
}

bool fn_cuda_pass_back(const fn_cuda_record *record, fn_error *error) {
    return PASSES[record->op->kind].back(record, error);
}
