#include "cuda/learning/learner.h"

#include "cuda/learning/passes.h"

#include <math.h>
#include <stdlib.h>

/* In fp16 the loss is scaled, so that small gradients do not vanish. The scale is a power of two, which
 * rounds nothing. It starts where a logit's gradient is about FIRST_GRADIENT, halves when a gradient
 * overflows, and doubles after CALM_STEPS without that. */
enum { CALM_STEPS = 500 };
static constexpr float FIRST_GRADIENT = 0x1p-7F;
static constexpr float LEAST_SCALE = 0x1p-10F;
static constexpr float MOST_SCALE = 0x1p24F;

/* Pinned, so that copying it does not wait for the GPU. */
typedef struct {
    fn_cuda_settings settings;
    fn_cuda_outcome outcome;
} messages;

typedef struct {
    fn_cuda_pupil pupil;
    fn_cuda_tape *tape, *spare;
    messages *pinned;
    float loss_scale;
    int calm_steps;
} learner;

static size_t state_bytes(const learner *l) {
    return l->pupil.parameters->count * sizeof(float);
}

static void close_learner(void *handle) {
    learner *l = handle;
    fn_error ignored;
    const bool on_gpu = fn_cuda_enter(l->pupil.device, &ignored);
    fn_cuda_tape_close(l->tape, on_gpu);
    fn_cuda_tape_close(l->spare, on_gpu);
    if (on_gpu) {
        for (int state = 0; state < FN_STATES; state++)
            fn_cuda_free(l->pupil.states[state]);
        fn_cuda_release(l->pupil.device, FN_MEMORY_PIXELS, l->pinned, sizeof *l->pinned);
        fn_cuda_release_recycled();
    }
    free(l);
}

static bool read_state(void *handle, fn_state state, float *block, fn_error *error) {
    const learner *l = handle;
    return fn_cuda_copy(l->pupil.device, block, l->pupil.states[state], state_bytes(l), error);
}

static bool write_state(void *handle, fn_state state, const float *block, fn_error *error) {
    const learner *l = handle;
    return fn_cuda_copy(l->pupil.device, l->pupil.states[state], block, state_bytes(l), error);
}

static void *open_learner(const fn_device *device, const fn_parameters *parameters, fn_team *team,
                          fn_error *error) {
    (void)team;
    learner *l = malloc(sizeof *l);
    float *zeros = calloc(parameters->count, sizeof *zeros);
    if (l)
        *l = (learner){.pupil = {parameters, device->index, .half = !device->fp32}};
    bool ok = ((l && zeros) || fn_fail_memory(error, "training")) &&
              (l->pinned = fn_cuda_allocate(device->index, FN_MEMORY_PIXELS, sizeof *l->pinned, error));
    for (fn_state state = 0; ok && state < FN_STATES; state++)
        ok = (l->pupil.states[state] = fn_cuda_malloc(state_bytes(l), "the weights", error)) &&
             write_state(l, state, state <= FN_STATE_AVERAGE ? parameters->values : zeros, error);
    free(zeros);
    if (!ok && l)
        close_learner(l);
    return ok ? l : nullptr;
}

static bool differs_in_batch_alone(const fn_course *a, const fn_course *b) {
    bool same = a->patch.height == b->patch.height && a->patch.width == b->patch.width && a->dice == b->dice;
    for (int k = 0; k < FN_MAX_CLASSES; k++)
        same = same && a->class_weights[k] == b->class_weights[k];
    return same;
}

/* An epoch may end in a short batch, and planning takes as long as many steps. So both tapes are kept, if
 * that leaves a quarter of the GPU for validation. */
static bool is_worth_keeping(const fn_cuda_tape *tape, const fn_course *next) {
    size_t available = 0, total = 0;
    fn_error ignored;
    return tape && differs_in_batch_alone(&tape->course, next) && next->batch < tape->course.batch &&
           fn_cuda_check(cudaMemGetInfo(&available, &total), "query the GPU's memory", &ignored) &&
           available >= tape->bytes + total / 4;
}

static bool plan(void *handle, const fn_course *course, fn_error *error) {
    learner *l = handle;
    if (!fn_cuda_enter(l->pupil.device, error))
        return false;
    const float labels = (float)course->batch * (float)fn_shape_area(course->patch);
    if (!l->loss_scale)
        l->loss_scale = l->pupil.half ? exp2f(floorf(log2f(FIRST_GRADIENT * labels))) : 1;
    fn_cuda_tape *const last = l->tape, *const spare = l->spare;
    if (spare && spare->course.batch == course->batch && differs_in_batch_alone(&spare->course, course)) {
        l->tape = spare, l->spare = last;
        return true;
    }
    fn_cuda_tape_close(spare, true);
    l->spare = is_worth_keeping(last, course) ? last : nullptr;
    if (!l->spare)
        fn_cuda_tape_close(last, true);
    l->tape = fn_cuda_tape_open(l->pupil, course, error);
    return l->tape != nullptr;
}

static bool show(learner *l, const fn_lesson *observed, int op, bool backward, fn_error *error) {
    if (!observed)
        return true;
    /* The observer may read a map, which a branch makes. */
    if (!fn_cuda_queue_fork(&l->tape->queue, FN_BRANCH_MAPS, error) ||
        !fn_cuda_queue_join(&l->tape->queue, FN_BRANCH_MAPS, error) ||
        !fn_cuda_queue_await(&l->tape->queue, error))
        return false;
    observed->observe(observed->context, l, op, backward);
    return true;
}

/* `observed` is null, or a lesson whose observer is to see each operation. */
static bool enqueue_step(learner *l, const fn_lesson *observed, fn_error *error) {
    const fn_cuda_tape *tape = l->tape;
    const int last = l->pupil.parameters->graph.count - 1;
    bool ok = fn_cuda_launched(fn_cuda_pack_kernels(tape->optimiser), error);
    for (int i = 0; ok && i <= last; i++)
        ok = fn_cuda_pass_forward(&tape->records[i], error) && show(l, observed, i, false, error);
    ok = ok && fn_cuda_launched(fn_cuda_loss_gradient(tape->records[last].gradient, tape->loss), error);
    for (int i = last; ok && i > 0; i--)
        ok = show(l, observed, i, true, error) && fn_cuda_pass_back(&tape->records[i], error);
    return ok && fn_cuda_queue_join(&tape->queue, FN_BRANCH_KERNELS, error) &&
           fn_cuda_launched(fn_cuda_update(tape->optimiser), error);
}

static bool enqueue_unobserved(void *handle, fn_error *error) {
    return enqueue_step(handle, nullptr, error);
}

static bool begin_step(void *handle, const fn_lesson *lesson, fn_error *error) {
    learner *l = handle;
    fn_cuda_tape *tape = l->tape;
    if (!tape)
        return fn_fail(error, "a step was begun without a plan");
    if (!fn_cuda_enter(l->pupil.device, error))
        return false;
    fn_cuda_queue *queue = &tape->queue;
    const fn_update update = lesson->update;
    const size_t labels = tape->course.batch * fn_shape_area(tape->course.patch);
    l->pinned->settings = (fn_cuda_settings){update, (float)(1 - pow(update.beta1, update.step)),
                                             (float)(1 - pow(update.beta2, update.step)), l->loss_scale};
    const bool ok =
        fn_cuda_queue_copy(queue, tape->pixels, lesson->pixels,
                           labels * l->pupil.parameters->graph.bands * sizeof(float), error) &&
        fn_cuda_queue_copy(queue, tape->labels, lesson->labels, labels, error) &&
        fn_cuda_queue_copy(queue, tape->settings, &l->pinned->settings, sizeof *tape->settings, error) &&
        (lesson->observe ? enqueue_step(l, lesson, error)
                         : fn_cuda_queue_repeat(queue, enqueue_unobserved, l, error)) &&
        fn_cuda_queue_copy(queue, &l->pinned->outcome, tape->optimiser.outcome, sizeof l->pinned->outcome,
                           error);
    fn_error later;
    if (!ok)
        fn_cuda_queue_await(queue, &later); /* the caller is about to free what the stream still uses */
    return ok;
}

/* An overflow on the way forward is not the scale's doing. */
static void adapt_loss_scale(learner *l, fn_cuda_outcome outcome) {
    if (!l->pupil.half || !isfinite(outcome.loss))
        return;
    const bool overflowed = !isfinite(outcome.gradient_norm);
    if (overflowed || ++l->calm_steps == CALM_STEPS) {
        l->loss_scale =
            overflowed ? fmaxf(l->loss_scale / 2, LEAST_SCALE) : fminf(l->loss_scale * 2, MOST_SCALE);
        l->calm_steps = 0;
    }
}

static bool end_step(void *handle, fn_outcome *outcome, fn_error *error) {
    learner *l = handle;
    if (!fn_cuda_enter(l->pupil.device, error) || !fn_cuda_queue_await(&l->tape->queue, error))
        return false;
    *outcome = (fn_outcome){l->pinned->outcome.loss, l->pinned->outcome.gradient_norm};
    adapt_loss_scale(l, l->pinned->outcome);
    return true;
}

static bool read_value(void *handle, int op, bool backward, float *planes, fn_error *error) {
    const learner *l = handle;
    const fn_cuda_record *r = &l->tape->records[op];
    const bool is_planar = fn_cuda_makes_maps(r->op) || (r->op->kind == FN_OP_HEAD && !backward);
    if (!fn_cuda_read_planes(l->pupil.device, backward ? r->gradient : r->value, r->op->channels, is_planar,
                             planes, error))
        return false;
    const size_t count = fn_shape_area(r->value.shape) * r->op->channels * r->value.count;
    for (size_t i = 0; backward && i < count; i++)
        planes[i] /= l->loss_scale;
    return true;
}

const fn_learning fn_cuda_learning = {.open = open_learner,
                                      .close = close_learner,
                                      .plan = plan,
                                      .begin_step = begin_step,
                                      .end_step = end_step,
                                      .read_state = read_state,
                                      .write_state = write_state,
                                      .read_value = read_value};
