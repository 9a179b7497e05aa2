/* The CPU back end: packs the weights, plans the memory, and walks the list of operations. */
#include "engine/base/recycler.h"
#include "engine/cpu/isa.h"
#include "engine/learning.h"
#include "engine/model/memory_plan.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With more cores than runs fit in this, the cores share runs. */
#define ACTIVATION_BUDGET (256 * FN_MEGABYTE)

/* The deep stages have few pixels and many weights, so small tiles go through them together, until they have
 * the area of one of 512 x 512. The other stages take one tile at a time, which keeps their values in the
 * cache. */
enum { DEEP_LEVEL = 4, JOINT_AREA = 512 * 512, MOST_JOINED = 4, NARROWEST_JOINED = 32 };

typedef struct {
    const fn_model *model;
    const fn_cpu_kernels *kernels;
    fn_products products;
    float *memory;
    fn_cpu_unit units[];
} cpu_weights;

typedef struct {
    const cpu_weights *weights;
    fn_shape tile;
    int batch;
    fn_span deep; /* the operations that run on the whole batch */
    size_t bytes, scratch_bytes;
    char *memory;
    void *scratch;
    const fn_batch *running;
    fn_placement places[];
} cpu_lane;

static fn_recycler tile_memory = {FN_MONITOR_INIT, 24 * FN_MEGABYTE, .destroy = fn_free_large};

static bool identify(fn_device *device, fn_error *error) {
    device->index = fn_isa_choose(error);
    if (device->index < 0)
        return false;
    const fn_isa *isa = fn_isa_at(device->index);
    device->fp32 = device->fp32 || isa->products == FN_FLOATS;
    snprintf(device->name, sizeof device->name, "CPU (%s, %s)", isa->name, device->fp32 ? "fp32" : "int16");
    return true;
}

static fn_products products_of(const cpu_weights *weights, const fn_op *op) {
    const bool is_even = op->unit.inputs % (2 * FN_BLOCK) == 0 && op->unit.outputs % (2 * FN_BLOCK) == 0;
    return weights->kernels->in_pairs[op->kind] && is_even ? weights->products : FN_FLOATS;
}

static const fn_cpu_operation *operation_of(const cpu_weights *weights, const fn_op *op) {
    return products_of(weights, op) == FN_FLOATS ? weights->kernels->operations[op->kind]
                                                 : weights->kernels->in_pairs[op->kind];
}

static fn_cpu_needs needs_of(const cpu_weights *weights, int index, fn_shape tile) {
    const fn_op *ops = weights->model->graph.ops, *op = &ops[index];
    const fn_cpu_operation *operation = operation_of(weights, op);
    return operation->needs ? operation->needs(op, &ops[op->inputs[0]], fn_op_shape(op, tile))
                            : (fn_cpu_needs){};
}

typedef struct {
    const cpu_weights *weights;
    atomic_bool failed;
    fn_error *error;
} packing;

static void pack_unit(const void *context, int index, void *scratch) {
    (void)scratch;
    packing *job = (packing *)context;
    const cpu_weights *weights = job->weights;
    const fn_op *op = &weights->model->graph.ops[index];
    const fn_cpu_unit packed = weights->units[index];
    if (!op->unit.outputs)
        return;
    fn_unit unit;
    fn_error error;
    if (!fn_model_load_unit(weights->model, op, &unit, &error)) {
        if (!atomic_exchange(&job->failed, true))
            *job->error = error;
        return;
    }
    for (int first = 0; first < unit.outputs; first += weights->kernels->panel)
        operation_of(weights, op)->pack(&unit, first, packed.kernel);
    for (int channel = 0; channel < unit.outputs; channel++) {
        float scale;
        fn_unit_fold(&unit, channel, &scale, &packed.shift[channel]);
    }
    fn_unit_free(&unit);
}

/* Returns the floats that all units take, and points them into the memory once there is some. */
static size_t lay_out_units(cpu_weights *weights) {
    const fn_graph *graph = &weights->model->graph;
    size_t total = 0;
    for (int i = 0; i < graph->count; i++) {
        const size_t kernel = needs_of(weights, i, (fn_shape){FN_TILE_MULTIPLE, FN_TILE_MULTIPLE}).kernel;
        if (weights->memory)
            weights->units[i] = (fn_cpu_unit){weights->memory + total, weights->memory + total + kernel};
        total += kernel + fn_align((size_t)graph->ops[i].unit.outputs, FN_BLOCK);
    }
    return total;
}

static void close_weights(void *handle) {
    cpu_weights *weights = handle;
    fn_free_large(weights->memory);
    fn_recycler_empty(&tile_memory);
    free(weights);
}

static void *open_weights(const fn_device *device, const fn_model *model, fn_team *team, fn_error *error) {
    cpu_weights *weights = calloc(1, sizeof *weights + (size_t)model->graph.count * sizeof *weights->units);
    if (weights) {
        weights->model = model;
        weights->kernels = fn_isa_at(device->index)->kernels;
        weights->products = device->fp32 ? FN_FLOATS : fn_isa_at(device->index)->products;
        weights->memory = fn_alloc_large(lay_out_units(weights) * sizeof(float));
    }
    if (!weights || !weights->memory) {
        free(weights);
        fn_error_set(error, "out of memory for the weights");
        return nullptr;
    }
    lay_out_units(weights);
    packing job = {.weights = weights, .error = error};
    fn_team_loop(team, (fn_loop){.body = pack_unit, .context = &job, .count = model->graph.count});
    if (!job.failed)
        return weights;
    close_weights(weights);
    return nullptr;
}

static size_t value_floats(const fn_op *op, fn_shape tile) {
    const fn_shape shape = fn_op_shape(op, tile);
    if (op->kind == FN_OP_HEAD)
        return 0; /* it goes straight to the batch's scores */
    return fn_cpu_value_floats(op, shape);
}

static bool is_deep(const cpu_lane *lane, int index) {
    return index >= lane->deep.first && index < lane->deep.first + lane->deep.count;
}

static void plan_batch(cpu_lane *lane) {
    const fn_graph *graph = &lane->weights->model->graph;
    lane->batch = graph->width < NARROWEST_JOINED
                      ? 1
                      : fn_clamp((int)(JOINT_AREA / fn_shape_area(lane->tile)), 1, MOST_JOINED);
    for (int i = 0; lane->batch > 1 && i < graph->count; i++)
        if (graph->ops[i].level >= DEEP_LEVEL && lane->deep.count++ == 0)
            lane->deep.first = i;
}

/* A value that passes into the deep operations, out of them or around them waits there for the whole batch.
 */
static bool waits(const cpu_lane *lane, int index) {
    const int first = lane->deep.first, end = first + lane->deep.count,
              last_use = lane->places[index].last_use;
    return (index < first && last_use >= first) || (index < end && last_use >= end);
}

static size_t item_bytes(const cpu_lane *lane, int index) {
    return value_floats(&lane->weights->model->graph.ops[index], lane->tile) * sizeof(float);
}

static cpu_lane *plan_lane(const cpu_weights *weights, fn_shape tile) {
    const fn_graph *graph = &weights->model->graph;
    cpu_lane *lane = calloc(1, sizeof *lane + (size_t)graph->count * sizeof *lane->places);
    if (!lane)
        return nullptr;
    lane->weights = weights;
    lane->tile = tile;
    plan_batch(lane);
    fn_find_last_uses(graph, lane->places);
    for (int i = 0; i < graph->count; i++) {
        const fn_cpu_needs needs = needs_of(weights, i, tile);
        const size_t items = is_deep(lane, i) ? (size_t)lane->batch : 1;
        lane->places[i].value_bytes = waits(lane, i) ? 0 : items * item_bytes(lane, i);
        lane->places[i].work_bytes = items * needs.work * sizeof(float);
        lane->scratch_bytes = fn_max_size(lane->scratch_bytes, needs.scratch * sizeof(float));
    }
    lane->bytes = fn_plan_memory(graph, lane->places);
    for (int i = 0; i < graph->count; i++)
        if (waits(lane, i)) {
            lane->places[i].value = lane->bytes;
            lane->bytes += lane->batch * item_bytes(lane, i);
        }
    return lane;
}

static float *value_of(const cpu_lane *lane, int index, int item) {
    const bool holds_batch = is_deep(lane, index) || waits(lane, index);
    return (float *)(lane->memory + lane->places[index].value +
                     (holds_batch ? item * item_bytes(lane, index) : 0));
}

static fn_capacity capacity(const void *weights, fn_shape tile, int threads) {
    cpu_lane *lane = plan_lane(weights, tile);
    const int fit = lane ? (int)(ACTIVATION_BUDGET / (lane->bytes + lane->scratch_bytes)) : 1;
    const int lanes = fn_clamp(fit, 1, threads), batch = lane ? lane->batch : 1;
    free(lane);
    return (fn_capacity){.batch = batch, .lanes = lanes, .jobs = lanes};
}

static void close_lane(void *handle) {
    cpu_lane *lane = handle;
    fn_free_large(lane->memory);
    fn_free_large(lane->scratch);
    free(lane);
}

static void *open_lane(void *weights, fn_shape tile, fn_error *error) {
    cpu_lane *lane = plan_lane(weights, tile);
    if (lane) {
        lane->memory = fn_alloc_large(lane->bytes);
        lane->scratch = fn_alloc_large(lane->scratch_bytes);
        if (lane->memory && lane->scratch)
            return lane;
        close_lane(lane);
    }
    fn_error_set(error, "out of memory for a tile of %d x %d: try a smaller TILE", tile.width, tile.height);
    return nullptr;
}

static void run_op(cpu_lane *lane, int index, fn_span items, fn_team *team) {
    const cpu_weights *weights = lane->weights;
    const fn_batch *batch = lane->running;
    const fn_op *op = &weights->model->graph.ops[index];
    fn_cpu_step step = {.model = weights->model,
                        .op = op,
                        .unit = weights->units[index],
                        .shape = fn_op_shape(op, lane->tile),
                        .count = items.count,
                        .items = &batch->items[items.first],
                        .out = value_of(lane, index, items.first),
                        .work = (float *)(lane->memory + lane->places[index].work),
                        .team = team,
                        .scratch = lane->scratch,
                        .scratch_bytes = lane->scratch_bytes,
                        .products = products_of(weights, op)};
    for (int k = 0; k < FN_COUNT(op->inputs); k++)
        if (op->inputs[k] != FN_NO_INPUT)
            step.in[k] = value_of(lane, op->inputs[k], items.first);
    operation_of(weights, op)->run(&step);
    for (int item = items.first; batch->observe && item < items.first + items.count; item++)
        batch->observe(batch->context, lane, index, item);
}

static void run_ops(cpu_lane *lane, int first, int end, fn_span items, fn_team *team) {
    for (int index = first; index < end; index++)
        run_op(lane, index, items, team);
}

static bool run(void *handle, const fn_batch *batch, fn_team *team, fn_error *error) {
    cpu_lane *lane = handle;
    const fn_graph *graph = &lane->weights->model->graph;
    const int deep_end = lane->deep.first + lane->deep.count;
    lane->running = batch;
    for (int item = 0; item < batch->count; item++)
        run_ops(lane, 0, lane->deep.first, (fn_span){item, 1}, team);
    run_ops(lane, lane->deep.first, deep_end, (fn_span){0, batch->count}, team);
    for (int item = 0; item < batch->count; item++) {
        run_ops(lane, deep_end, graph->count, (fn_span){item, 1}, team);
        if (!fn_all_finite(batch->items[item].scores, fn_score_count(graph->classes, lane->tile)))
            return fn_fail(error, FN_OVERFLOW_MESSAGE);
    }
    return true;
}

static bool read_value(void *handle, int index, int item, float *planes, fn_error *error) {
    (void)error;
    const cpu_lane *lane = handle;
    const fn_op *op = &lane->weights->model->graph.ops[index];
    const fn_shape shape = fn_op_shape(op, lane->tile);
    const size_t area = fn_shape_area(shape);
    const float *value = value_of(lane, index, item);
    for (size_t c = 0; c < (size_t)op->channels; c++)
        for (size_t i = 0; i < area; i++)
            planes[c * area + i] = op->kind == FN_OP_HEAD ? lane->running->items[item].scores[c * area + i]
                                                          : value[fn_cpu_index(op, shape, c, i)];
    return true;
}

static bool render(void *weights, const fn_patch *patch, fn_team *team, void *pixels, fn_error *error) {
    return ((const cpu_weights *)weights)->kernels->render(patch, team, pixels, error);
}

static void *allocate(int device, fn_memory kind, size_t bytes, fn_error *error) {
    (void)device, (void)kind;
    void *memory = fn_recycler_take(&tile_memory, bytes);
    if (!memory)
        memory = fn_alloc_large(bytes);
    if (!memory)
        fn_error_set(error, "out of memory for a tile");
    return memory;
}

static void release(int device, fn_memory kind, void *memory, size_t bytes) {
    (void)device, (void)kind;
    fn_recycler_give(&tile_memory, memory, bytes);
}

static bool copy(int device, void *to, const void *from, size_t bytes, fn_error *error) {
    (void)device, (void)error;
    memcpy(to, from, bytes);
    return true;
}

const fn_backend fn_cpu_backend = {.identify = identify,
                                   .open_weights = open_weights,
                                   .close_weights = close_weights,
                                   .capacity = capacity,
                                   .open_lane = open_lane,
                                   .close_lane = close_lane,
                                   .run = run,
                                   .read_value = read_value,
                                   .render = render,
                                   .allocate = allocate,
                                   .release = release,
                                   .copy = copy,
                                   .learning = &fn_cpu_learning};
