#include "cuda/learning/tape.h"

#include "engine/model/memory_plan.h"

#include <stdlib.h>

enum { MOST_ALLOCATIONS_OF_A_RECORD = 10, OTHER_ALLOCATIONS = 16, NORM_ARRAYS = 6, CLASS_FACTORS = 3 };
static const char PURPOSE[] = "training";

/* Goes on counting once the memory has run out, so that the error can say how much is needed. */
static void *take(fn_cuda_tape *tape, size_t bytes) {
    fn_error ignored;
    void *memory = tape->lacks_memory ? nullptr : fn_cuda_malloc(bytes, PURPOSE, &ignored);
    tape->bytes += bytes;
    tape->lacks_memory = !memory;
    if (memory)
        tape->allocations[tape->allocation_count++] = memory;
    return memory;
}

static float *take_floats(fn_cuda_tape *tape, size_t count) {
    return take(tape, count * sizeof(float));
}

/* Where a tensor of the graph, or null, lies in a state on the GPU. */
static float *in_state(const fn_cuda_tape *tape, fn_state state, const float *tensor) {
    return tensor ? tape->pupil.states[state] + fn_parameter_offset(tape->pupil.parameters, tensor) : nullptr;
}

static void prepare_norm(fn_cuda_tape *tape, fn_cuda_record *r) {
    const fn_unit *unit = &r->op->unit;
    fn_cuda_norm *norm = &r->norm;
    *norm = (fn_cuda_norm){.weight = in_state(tape, FN_STATE_VALUES, unit->weight),
                           .bias = in_state(tape, FN_STATE_VALUES, unit->bias),
                           .weight_gradient = in_state(tape, FN_STATE_GRADIENTS, unit->weight),
                           .bias_gradient = in_state(tape, FN_STATE_GRADIENTS, unit->bias),
                           .running_mean = in_state(tape, FN_STATE_VALUES, unit->mean),
                           .running_variance = in_state(tape, FN_STATE_VALUES, unit->variance),
                           .partials = tape->optimiser.partials};
    if (!unit->weight)
        return;
    r->sums = r->value;
    if (r->op->kind == FN_OP_STEM)
        r->sums.shape = tape->course.patch;
    norm->sums = r->sums.out = take(tape, fn_cuda_target_bytes(r->sums));
    float **const arrays[NORM_ARRAYS] = {
        &norm->mean, &norm->inverse_deviation, &norm->scale, &norm->shift, &norm->slope, &norm->offset};
    float *block = take_floats(tape, (size_t)NORM_ARRAYS * unit->outputs);
    for (int i = 0; block && i < NORM_ARRAYS; i++)
        *arrays[i] = block + (size_t)i * unit->outputs;
}

static void prepare_parts(fn_cuda_tape *tape, fn_cuda_record *r) {
    const fn_unit *unit = &r->op->unit;
    const int count = fn_cuda_kernel_parts(r->op), inputs = unit->inputs / count,
              taps = unit->side * unit->side;
    const bool is_direct = fn_cuda_is_direct(r->op, tape->pupil.half);
    const int multiple = is_direct ? FN_OUTPUT_GROUP : FN_PACK;
    const size_t bytes = (size_t)fn_round_up(unit->outputs, multiple) * taps * fn_round_up(inputs, multiple) *
                         fn_cuda_element_bytes(tape->pupil.half);
    r->parts = tape->parts + tape->optimiser.part_count;
    for (int i = 0; i < count; i++) {
        fn_cuda_part *part = &tape->parts[tape->optimiser.part_count++];
        *part = (fn_cuda_part){fn_parameter_offset(tape->pupil.parameters, unit->kernel) +
                                   (size_t)i * inputs * taps,
                               unit->outputs,
                               inputs,
                               unit->inputs,
                               taps,
                               .packed = take(tape, bytes)};
        part->packed_gradient = take(tape, bytes);
        part->turned = is_direct ? take(tape, bytes) : nullptr;
    }
}

static void prepare_maps(fn_cuda_tape *tape, fn_cuda_record *r) {
    const fn_cuda_map_weights host = fn_cuda_map_weights_of(&tape->pupil.parameters->graph, r->op);
    const size_t batch = (size_t)tape->course.batch;
    r->frequency = (fn_cuda_frequency){
        .features = r->in[0]->value.out,
        .channels = r->in[0]->op->channels,
        .weights = {in_state(tape, FN_STATE_VALUES, host.gate),
                    in_state(tape, FN_STATE_VALUES, host.intensity), in_state(tape, FN_STATE_VALUES, host.s0),
                    in_state(tape, FN_STATE_VALUES, host.alpha), host.ceiling},
        .work = take_floats(tape, batch * fn_cuda_frequency_work(r->value.shape))};
    r->frequency.fits = take_floats(tape, batch * fn_cuda_frequency_fits(r->value.shape));
    r->flow = (fn_cuda_frequency_flow){
        .map_gradients = r->gradient.out,
        .feature_gradient = r->in[0]->gradient.out,
        .gate = in_state(tape, FN_STATE_GRADIENTS, host.gate),
        .intensity = in_state(tape, FN_STATE_GRADIENTS, host.intensity),
        .s0 = in_state(tape, FN_STATE_GRADIENTS, host.s0),
        .alpha = in_state(tape, FN_STATE_GRADIENTS, host.alpha),
        .work = take_floats(tape, batch * fn_cuda_frequency_flow_work(r->value.shape)),
        .partials = tape->optimiser.partials};
}

/* A gradient is needed from its value's last reader back to its maker. That is the value's own life in
 * inference, so the same plan places it. */
static size_t plan_gradients(const fn_cuda_tape *tape, fn_placement *places) {
    const fn_graph *graph = &tape->pupil.parameters->graph;
    const fn_shape patch = tape->course.patch;
    for (int i = 0; i < graph->count; i++) {
        const fn_op *op = &graph->ops[i];
        const size_t work = fn_cuda_makes_maps(op) ? 0 : fn_cuda_work_bytes(op, patch, tape->pupil.half);
        const size_t gradient =
            op->kind == FN_OP_INPUT ? 0 : fn_cuda_value_bytes(op, patch, tape->pupil.half);
        places[i].value_bytes = tape->course.batch * gradient;
        places[i].work_bytes = tape->course.batch * work;
    }
    fn_find_last_uses(graph, places);
    return fn_plan_memory(graph, places);
}

static void prepare_record(fn_cuda_tape *tape, int index, const fn_placement *places, char *planned) {
    const fn_graph *graph = &tape->pupil.parameters->graph;
    const fn_op *op = &graph->ops[index];
    const fn_course *course = &tape->course;
    const size_t bytes = op->kind == FN_OP_HEAD ? fn_score_count(op->channels, course->patch) * sizeof(float)
                                                : fn_cuda_value_bytes(op, course->patch, tape->pupil.half);
    fn_cuda_record *r = &tape->records[index];
    r->op = op;
    r->mode = graph->frequency;
    r->convolver = tape->convolver;
    r->queue = &tape->queue;
    r->value = r->gradient = (fn_cuda_target){tape->queue.stream,
                                              tape->pupil.half,
                                              course->batch,
                                              tape->optimiser.items,
                                              fn_op_shape(op, course->patch),
                                              fn_cuda_padded(op->channels),
                                              take(tape, course->batch * bytes)};
    r->gradient.out = planned ? planned + places[index].value : nullptr;
    if (op->kind == FN_OP_HEAD)
        r->gradient.out = take(tape, fn_cuda_target_bytes(r->gradient));
    r->work = planned ? planned + places[index].work : nullptr;
    r->adds = op->kind != FN_OP_INPUT && places[op->inputs[0]].last_use > index;
    for (int k = 0; k < FN_COUNT(op->inputs); k++)
        r->in[k] = op->inputs[k] == FN_NO_INPUT ? nullptr : &tape->records[op->inputs[k]];
    if (fn_cuda_makes_maps(op))
        prepare_maps(tape, r);
    if (op->unit.kernel) {
        prepare_parts(tape, r);
        prepare_norm(tape, r);
    }
}

static size_t pixel_count(const fn_cuda_tape *tape) {
    return fn_shape_area(tape->course.patch) * tape->pupil.parameters->graph.bands;
}

static void take_all(fn_cuda_tape *tape, fn_placement *places) {
    const fn_parameters *parameters = tape->pupil.parameters;
    const fn_graph *graph = &parameters->graph;
    const size_t batch = (size_t)tape->course.batch, labels = batch * fn_shape_area(tape->course.patch);
    int widest = 0;
    for (int i = 0; i < graph->count; i++)
        widest = fn_max(widest, fn_cuda_padded(graph->ops[i].channels));
    fn_cuda_optimiser *o = &tape->optimiser;
    *o = (fn_cuda_optimiser){
        tape->queue.stream,      tape->pupil.half,  .kernels_end = parameters->kernels_end,
        parameters->learned_end, parameters->count, .item_count = tape->course.batch};
    memcpy(o->states, tape->pupil.states, sizeof o->states);
    o->items = take(tape, batch * sizeof *o->items);
    o->partials = take_floats(tape, (size_t)2 * FN_MOST_SLICES * widest);
    o->settings = tape->settings = take(tape, sizeof *tape->settings);
    o->outcome = take(tape, sizeof *o->outcome);
    tape->pixels = take_floats(tape, batch * pixel_count(tape));
    tape->labels = take(tape, labels);

    char *planned = take(tape, plan_gradients(tape, places));
    for (int i = 0; i < graph->count; i++)
        prepare_record(tape, i, places, planned);
    o->parts = take(tape, o->part_count * sizeof *o->parts);

    const fn_cuda_record *head = &tape->records[graph->count - 1];
    tape->loss = (fn_cuda_loss){head->value.out,
                                tape->labels,
                                graph->classes,
                                .dice = tape->course.dice,
                                .partials = o->partials,
                                head->norm.bias_gradient,
                                o->settings,
                                o->outcome};
    tape->loss.class_weights = take_floats(tape, (size_t)graph->classes);
    tape->loss.log_totals = take_floats(tape, labels);
    tape->loss.dice_means = take_floats(tape, labels);
    tape->loss.factors = take_floats(tape, (size_t)CLASS_FACTORS * graph->classes);
}

static bool allocate(fn_cuda_tape *tape, fn_placement *places, fn_error *error) {
    size_t available = 0, total = 0;
    if (!fn_cuda_check(cudaMemGetInfo(&available, &total), "query the GPU's memory", error))
        return false;
    take_all(tape, places);
    return !tape->lacks_memory || fn_fail(error,
                                          "the GPU has too little memory: a batch of %d patches needs %zu "
                                          "MB, and %zu of %zu are free. Use "
                                          "a smaller batch",
                                          tape->course.batch, tape->bytes / FN_MEGABYTE + 1,
                                          available / FN_MEGABYTE, total / FN_MEGABYTE);
}

static bool describe_convolutions(fn_cuda_tape *tape, fn_error *error) {
    const fn_graph *graph = &tape->pupil.parameters->graph;
    for (int i = 0; i < graph->count; i++) {
        if (!graph->ops[i].unit.kernel)
            continue;
        fn_convolution_size size = fn_cuda_convolution_size(&graph->ops[i], tape->course.patch,
                                                            tape->course.batch, tape->pupil.half);
        size.learns = true;
        tape->records[i].size = size;
        if (!(tape->records[i].convolution = fn_convolver_describe(tape->convolver, size, error)))
            return false;
    }
    return true;
}

static bool upload_tables(const fn_cuda_tape *tape, fn_cuda_item *items, fn_error *error) {
    const fn_cuda_optimiser *o = &tape->optimiser;
    const int device = tape->pupil.device, classes = tape->loss.classes;
    for (int i = 0; i < o->item_count; i++)
        items[i] = (fn_cuda_item){.pixels = tape->pixels + i * pixel_count(tape),
                                  .scores = (float *)tape->loss.scores +
                                            i * fn_score_count(classes, tape->course.patch)};
    return fn_cuda_copy(device, o->items, items, o->item_count * sizeof *items, error) &&
           fn_cuda_copy(device, (void *)o->parts, tape->parts, o->part_count * sizeof *o->parts, error) &&
           fn_cuda_copy(device, (void *)tape->loss.class_weights, tape->course.class_weights,
                        classes * sizeof(float), error);
}

fn_cuda_tape *fn_cuda_tape_open(fn_cuda_pupil pupil, const fn_course *course, fn_error *error) {
    const size_t count = (size_t)pupil.parameters->graph.count;
    fn_cuda_tape *tape = malloc(sizeof *tape);
    if (!tape) {
        fn_error_set(error, "out of memory for %s", PURPOSE);
        return nullptr;
    }
    *tape = (fn_cuda_tape){
        pupil, *course, .records = calloc(count, sizeof *tape->records),
        .parts = calloc(2 * count, sizeof *tape->parts),
        .allocations = calloc(MOST_ALLOCATIONS_OF_A_RECORD * count + OTHER_ALLOCATIONS, sizeof(void *))};
    fn_placement *places = calloc(count, sizeof *places);
    fn_cuda_item *items = calloc((size_t)course->batch, sizeof *items);
    const bool ok = ((tape->records && tape->parts && tape->allocations && places && items) ||
                     fn_fail_memory(error, PURPOSE)) &&
                    fn_cuda_queue_open(&tape->queue, error) && (tape->convolver = fn_convolver_open(error)) &&
                    describe_convolutions(tape, error) && allocate(tape, places, error) &&
                    upload_tables(tape, items, error) &&
                    fn_convolver_start(tape->convolver, tape->queue.stream,
                                       tape->queue.branches[FN_BRANCH_KERNELS], error);
    free(items);
    free(places);
    if (ok)
        return tape;
    fn_cuda_tape_close(tape, true);
    return nullptr;
}

void fn_cuda_tape_close(fn_cuda_tape *tape, bool on_gpu) {
    fn_error ignored;
    if (!tape)
        return;
    if (on_gpu) {
        if (tape->queue.finished)
            fn_cuda_queue_await(&tape->queue, &ignored); /* a step may still be under way */
        fn_convolver_close(tape->convolver);
        for (int i = 0; i < tape->allocation_count; i++)
            fn_cuda_free(tape->allocations[i]);
        fn_cuda_queue_close(&tape->queue);
    }
    free(tape->allocations);
    free(tape->parts);
    free(tape->records);
    free(tape);
}
