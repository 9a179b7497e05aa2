/* Training on the CPU: plans the memory, and walks the list of operations forward and back. */
#include "engine/cpu/isa.h"
#include "engine/cpu/training.h"
#include "engine/model/memory_plan.h"

#include <math.h>
#include <stdlib.h>

/* Between tensors, so that those whose sizes are powers of two start in different sets of the cache. */
enum { STAGGER = 21 * FN_BLOCK };

typedef struct {
    const fn_cpu_training *kernels;
    fn_team *team;
    fn_parameters parameters;
    fn_model model; /* only its graph, for the kernels that inference shares */
    float *states[FN_STATES];
    fn_course course;
    fn_cpu_node *nodes;
    fn_placement *places; /* of the gradients */
    float *memory, *room[FN_ROOMS];
    size_t memory_bytes, scratch_bytes;
    const unsigned char *labels;
    fn_outcome outcome;
} cpu_learner;

static size_t state_bytes(const cpu_learner *learner) {
    return learner->parameters.count * sizeof(float);
}

static void close_learner(void *handle) {
    cpu_learner *learner = handle;
    for (int state = FN_STATE_VALUES + 1; state < FN_STATES; state++)
        fn_free_large(learner->states[state]);
    fn_free_large(learner->memory);
    fn_parameters_free(&learner->parameters);
    free(learner->nodes);
    free(learner->places);
    free(learner);
}

static bool make_states(cpu_learner *learner, const float *values, fn_error *error) {
    const size_t ops = (size_t)learner->parameters.graph.count;
    learner->model.graph = learner->parameters.graph;
    learner->nodes = calloc(ops, sizeof *learner->nodes);
    learner->places = calloc(ops, sizeof *learner->places);
    for (int state = 0; state < FN_STATES; state++) {
        float *block = learner->states[state] =
            state == FN_STATE_VALUES ? learner->parameters.values : fn_alloc_large(state_bytes(learner));
        if (!block || !learner->nodes || !learner->places)
            return fn_fail_memory(error, "the optimiser");
        if (state <= FN_STATE_AVERAGE)
            memcpy(block, values, state_bytes(learner));
        else
            memset(block, 0, state_bytes(learner));
    }
    return true;
}

static void *open_learner(const fn_device *device, const fn_parameters *parameters, fn_team *team,
                          fn_error *error) {
    cpu_learner *learner = calloc(1, sizeof *learner);
    if (!learner) {
        fn_error_set(error, "out of memory for the optimiser");
        return nullptr;
    }
    learner->kernels = fn_isa_at(device->index)->kernels->training;
    learner->team = team;
    if (fn_parameters_create(&learner->parameters, &parameters->graph, error) &&
        make_states(learner, parameters->values, error))
        return learner;
    close_learner(learner);
    return nullptr;
}

static fn_cpu_pass pass_of(const cpu_learner *learner, int index) {
    const fn_op *op = &learner->model.graph.ops[index];
    const fn_cpu_node *node = &learner->nodes[index];
    fn_cpu_pass pass = {.step = {.model = &learner->model,
                                 .op = op,
                                 .shape = fn_op_shape(op, learner->course.patch),
                                 .count = learner->course.batch,
                                 .out = node->value,
                                 .work = node->sums,
                                 .team = learner->team,
                                 .scratch = learner->room[FN_ROOM_SCRATCH],
                                 .scratch_bytes = learner->scratch_bytes},
                        .node = node,
                        .parameters = &learner->parameters,
                        .gradients = learner->states[FN_STATE_GRADIENTS],
                        .course = &learner->course,
                        .labels = learner->labels};
    memcpy(pass.room, learner->room, sizeof pass.room);
    for (int k = 0; k < FN_COUNT(op->inputs); k++)
        if (op->inputs[k] != FN_NO_INPUT) {
            pass.inputs[k] = &learner->nodes[op->inputs[k]];
            pass.step.in[k] = pass.inputs[k]->value;
        }
    return pass;
}

/* Only counts, until there is memory. */
static float *take(const cpu_learner *learner, size_t *used, size_t floats) {
    float *start = learner->memory && floats ? learner->memory + *used : nullptr;
    *used += fn_align(floats, FN_BLOCK) + STAGGER;
    return start;
}

static void widen(size_t room[FN_ROOMS], fn_cpu_training_needs needs) {
    for (int i = 0; i < FN_ROOMS; i++)
        room[i] = fn_max_size(room[i], needs.room[i]);
}

/* A gradient lives between the same two operations as its value does in inference, so it has the same plan.
 */
static size_t lay_out(cpu_learner *learner) {
    const fn_graph *graph = &learner->model.graph;
    size_t used = 0, room[FN_ROOMS] = {};
    for (int i = 1; i < graph->count; i++) {
        const fn_cpu_step step = pass_of(learner, i).step;
        const fn_cpu_gradient *operation = learner->kernels->operations[step.op->kind];
        const fn_cpu_training_needs needs =
            operation->needs ? operation->needs(&step) : (fn_cpu_training_needs){};
        const size_t floats = fn_cpu_value_floats(step.op, step.shape) * step.count;
        fn_cpu_node *node = &learner->nodes[i];
        node->value = take(learner, &used, step.op->kind == FN_OP_CONVOLVE ? 0 : floats);
        node->sums = take(learner, &used, needs.sums);
        node->norm = (fn_cpu_norm *)take(
            learner, &used, (size_t)step.op->channels / FN_BLOCK * sizeof *node->norm / sizeof(float));
        learner->places[i].value_bytes = floats * sizeof(float);
        widen(room, needs);
        if (step.op->kind == FN_OP_HEAD)
            widen(room, learner->kernels->loss_needs(&step));
    }
    for (int i = 0; i < FN_ROOMS; i++)
        learner->room[i] = take(learner, &used, room[i]);
    learner->scratch_bytes = room[FN_ROOM_SCRATCH] * sizeof(float);
    fn_find_last_uses(graph, learner->places);
    float *gradients = take(learner, &used, fn_plan_memory(graph, learner->places) / sizeof(float));
    for (int i = 1; gradients && i < graph->count; i++)
        learner->nodes[i].gradient = (float *)((char *)gradients + learner->places[i].value);
    return used * sizeof(float);
}

static bool plan(void *handle, const fn_course *course, fn_error *error) {
    cpu_learner *learner = handle;
    learner->course = *course;
    float *memory = learner->memory;
    learner->memory = nullptr;
    const size_t bytes = lay_out(learner), total = bytes + FN_STATES * state_bytes(learner);
    if (bytes > learner->memory_bytes) {
        fn_free_large(memory);
        /* The system would grant more than it has, and then end the process. */
        memory = total > fn_memory_limit() ? nullptr : fn_alloc_large(bytes);
        learner->memory_bytes = memory ? bytes : 0;
    }
    if (!(learner->memory = memory))
        return fn_fail(
            error,
            "out of memory: a batch of %d patches of %d x %d needs %zu MB. Try a smaller batch or preset",
            course->batch, course->patch.width, course->patch.height, total / FN_MEGABYTE);
    lay_out(learner);
    return true;
}

static bool begin_step(void *handle, const fn_lesson *lesson, fn_error *error) {
    (void)error;
    cpu_learner *learner = handle;
    const int last = learner->model.graph.count - 1;
    const uint64_t mode = fn_flush_denormals();
    learner->nodes[0].value = (float *)lesson->pixels;
    learner->labels = lesson->labels;
    for (int index = 0; index <= last; index++) {
        const fn_cpu_pass pass = pass_of(learner, index);
        if (index > 0)
            learner->kernels->operations[pass.step.op->kind]->forward(&pass);
        if (lesson->observe)
            lesson->observe(lesson->context, learner, index, false);
        if (index == last)
            learner->outcome = (fn_outcome){learner->kernels->loss(&pass), NAN};
    }
    for (int index = last; index > 0 && isfinite(learner->outcome.loss); index--) {
        const fn_cpu_pass pass = pass_of(learner, index);
        if (lesson->observe)
            lesson->observe(lesson->context, learner, index, true);
        learner->kernels->operations[pass.step.op->kind]->backward(&pass);
    }
    if (isfinite(learner->outcome.loss))
        learner->outcome.gradient_norm =
            learner->kernels->update(&learner->parameters, learner->states, lesson->update, learner->team);
    fn_restore_float_mode(mode);
    return true;
}

static bool end_step(void *learner, fn_outcome *outcome, fn_error *error) {
    (void)error;
    *outcome = ((const cpu_learner *)learner)->outcome;
    return true;
}

static bool read_state(void *learner, fn_state state, float *block, fn_error *error) {
    (void)error;
    memcpy(block, ((const cpu_learner *)learner)->states[state], state_bytes(learner));
    return true;
}

static bool write_state(void *learner, fn_state state, const float *block, fn_error *error) {
    (void)error;
    memcpy(((const cpu_learner *)learner)->states[state], block, state_bytes(learner));
    return true;
}

static bool read_value(void *learner, int index, bool backward, float *planes, fn_error *error) {
    (void)error;
    const fn_cpu_pass pass = pass_of(learner, index);
    const fn_cpu_node *node = pass.node;
    const fn_op *op = pass.step.op;
    const float *from = backward ? node->gradient : node->value ? node->value : node->sums;
    for (int image = 0; image < pass.step.count; image++, from += fn_cpu_value_floats(op, pass.step.shape))
        for (size_t channel = 0; channel < (size_t)op->channels; channel++)
            for (size_t pixel = 0; pixel < fn_shape_area(pass.step.shape); pixel++, planes++) {
                *planes = from[fn_cpu_index(op, pass.step.shape, channel, pixel)];
                const fn_cpu_norm *norm = backward || node->value ? nullptr : &node->norm[channel / FN_BLOCK];
                if (norm)
                    *planes = fmaxf(
                        0, fmaf(norm->scale[channel % FN_BLOCK], *planes, norm->shift[channel % FN_BLOCK]));
            }
    return true;
}

const fn_learning fn_cpu_learning = {open_learner, close_learner, plan,        begin_step,
                                     end_step,     read_state,    write_state, read_value};
