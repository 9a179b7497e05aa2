#include "cuda/lane.h"

#include "cuda/operations.h"
#include "cuda/queue.h"
#include "engine/model/memory_plan.h"

#include <stdlib.h>

/* A batch has 256 x 256 pixels for every four multiprocessors, which keeps them busy in the deepest stage
 * too. */
enum { REFERENCE_AREA = 256 * 256, MULTIPROCESSORS_EACH = 4 };

struct fn_cuda_lane {
    fn_cuda_weights *weights;
    const fn_cuda_weight_set *set;
    fn_shape tile;
    int batch;
    fn_cuda_queue queue;
    fn_convolver *convolver;
    char *memory;
    float *pixels;
    fn_cuda_item *items, *pinned_items;
    fn_cuda_lane *in_fp32;
    fn_cuda_step steps[];
};

int fn_cuda_batch_size(const fn_cuda_weights *weights, fn_shape tile) {
    const int most = fn_clamp(weights->multiprocessors / MULTIPROCESSORS_EACH, 1, FN_MAX_BATCH);
    return fn_clamp((int)((size_t)most * REFERENCE_AREA / fn_shape_area(tile)), 1, most);
}

static size_t pixel_bytes(const fn_cuda_weights *weights, fn_shape tile) {
    return fn_shape_area(tile) * weights->model->graph.bands * sizeof(float);
}

static fn_placement *plan(const fn_cuda_weights *weights, fn_shape tile, bool half, size_t *bytes) {
    const fn_graph *graph = &weights->model->graph;
    const size_t batch = (size_t)fn_cuda_batch_size(weights, tile);
    fn_placement *places = calloc((size_t)graph->count, sizeof *places);
    if (!places)
        return nullptr;
    for (int i = 0; i < graph->count; i++) {
        places[i].value_bytes = batch * fn_cuda_value_bytes(&graph->ops[i], tile, half);
        if (!fn_cuda_is_one_kernel(&graph->ops[i], half))
            places[i].work_bytes = batch * fn_cuda_work_bytes(&graph->ops[i], tile, half);
    }
    fn_find_last_uses(graph, places);
    *bytes = fn_plan_memory(graph, places);
    return places;
}

size_t fn_cuda_lane_bytes(const fn_cuda_weights *weights, fn_shape tile) {
    size_t bytes = 0;
    free(plan(weights, tile, weights->half, &bytes));
    return bytes + fn_cuda_batch_size(weights, tile) * pixel_bytes(weights, tile);
}

static bool prepare_step(fn_cuda_lane *lane, int index, const fn_placement *places, fn_error *error) {
    const fn_model *model = lane->weights->model;
    const fn_op *op = &model->graph.ops[index];
    fn_cuda_step *step = &lane->steps[index];
    *step = (fn_cuda_step){.model = model,
                           .op = op,
                           .unit = &lane->set->units[index],
                           .convolver = lane->convolver,
                           .target = {lane->queue.stream, lane->set->half, lane->batch, lane->items,
                                      fn_op_shape(op, lane->tile), fn_cuda_padded(op->channels),
                                      lane->memory + places[index].value},
                           .work = lane->memory + places[index].work};
    for (int k = 0; k < FN_COUNT(op->inputs); k++)
        if (op->inputs[k] != FN_NO_INPUT)
            step->in[k] = lane->steps[op->inputs[k]].target.out;
    step->size = fn_cuda_convolution_size(op, lane->tile, lane->batch, lane->set->half);
    return !op->unit.outputs || fn_cuda_is_direct(op, lane->set->half) ||
           (step->convolution = fn_convolver_describe(lane->convolver, step->size, error));
}

static size_t item_bytes(const fn_cuda_lane *lane) {
    return (size_t)lane->batch * sizeof(fn_cuda_item);
}

static bool prepare(fn_cuda_lane *lane, fn_error *error) {
    const fn_cuda_weights *weights = lane->weights;
    const char *purpose = "a batch of tiles";
    size_t bytes = 0;
    fn_placement *places = plan(weights, lane->tile, lane->set->half, &bytes);
    bool ok =
        (places || fn_fail_memory(error, purpose)) && fn_cuda_queue_open(&lane->queue, error) &&
        (lane->memory = fn_cuda_malloc(bytes, purpose, error)) &&
        (lane->pixels = fn_cuda_malloc(lane->batch * pixel_bytes(weights, lane->tile), purpose, error)) &&
        (lane->items = fn_cuda_malloc(item_bytes(lane), purpose, error)) &&
        (lane->pinned_items = fn_cuda_allocate(weights->device, FN_MEMORY_PIXELS, item_bytes(lane), error)) &&
        (lane->convolver = fn_convolver_open(error));
    for (int i = 0; ok && i < weights->model->graph.count; i++)
        ok = prepare_step(lane, i, places, error);
    free(places);
    return ok && fn_convolver_start(lane->convolver, lane->queue.stream, nullptr, error);
}

fn_cuda_lane *fn_cuda_lane_open(fn_cuda_weights *weights, fn_shape tile, bool half, fn_error *error) {
    const fn_cuda_weight_set *set =
        fn_cuda_enter(weights->device, error) ? fn_cuda_weights_in(weights, half, error) : nullptr;
    if (!set)
        return nullptr;
    fn_cuda_lane *lane = calloc(1, sizeof *lane + (size_t)weights->model->graph.count * sizeof *lane->steps);
    if (!lane) {
        fn_error_set(error, "out of memory for a batch of tiles");
        return nullptr;
    }
    *lane = (fn_cuda_lane){weights, set, tile, .batch = fn_cuda_batch_size(weights, tile)};
    if (prepare(lane, error))
        return lane;
    fn_cuda_lane_close(lane);
    return nullptr;
}

static void release_on_gpu(const fn_cuda_lane *lane) {
    fn_convolver_close(lane->convolver);
    fn_cuda_release(lane->weights->device, FN_MEMORY_PIXELS, lane->pinned_items, item_bytes(lane));
    fn_cuda_free(lane->items);
    fn_cuda_free(lane->pixels);
    fn_cuda_free(lane->memory);
    fn_cuda_queue_close(&lane->queue);
}

void fn_cuda_lane_close(fn_cuda_lane *lane) {
    fn_error ignored;
    if (!lane)
        return;
    fn_cuda_lane_close(lane->in_fp32);
    if (fn_cuda_enter(lane->weights->device, &ignored))
        release_on_gpu(lane);
    free(lane);
}

/* A tile's views share one copy of its pixels. */
static bool upload(fn_cuda_lane *lane, const fn_batch *batch, fn_error *error) {
    const size_t bytes = pixel_bytes(lane->weights, lane->tile), floats = bytes / sizeof(float);
    memset(lane->pinned_items, 0, item_bytes(lane));
    float *pixels = nullptr;
    for (int i = 0; i < batch->count; i++) {
        const fn_batch_item *item = &batch->items[i];
        if (i == 0 || item->pixels != item[-1].pixels) {
            pixels = lane->pixels + i * floats;
            if (!fn_cuda_queue_copy(&lane->queue, pixels, item->pixels, bytes, error))
                return false;
        }
        lane->pinned_items[i] = (fn_cuda_item){pixels, item->scores, item->view, 0};
    }
    return fn_cuda_queue_copy(&lane->queue, lane->items, lane->pinned_items, item_bytes(lane), error);
}

/* `observed` is null, or a batch whose observer is to see each operation. */
static bool enqueue_all(fn_cuda_lane *lane, const fn_batch *observed, fn_error *error) {
    for (int i = 0; i < lane->weights->model->graph.count; i++) {
        if (!fn_cuda_enqueue(&lane->steps[i], error) ||
            (observed && !fn_cuda_queue_await(&lane->queue, error)))
            return false;
        for (int item = 0; observed && item < observed->count; item++)
            observed->observe(observed->context, lane, i, item);
    }
    return true;
}

static bool enqueue_unobserved(void *lane, fn_error *error) {
    return enqueue_all(lane, nullptr, error);
}

static bool forward(fn_cuda_lane *lane, const fn_batch *batch, fn_error *error) {
    return batch->observe ? enqueue_all(lane, batch, error)
                          : fn_cuda_queue_repeat(&lane->queue, enqueue_unobserved, lane, error);
}

static bool run(fn_cuda_lane *lane, const fn_batch *batch, fn_error *error) {
    fn_error later;
    const bool enqueued =
        upload(lane, batch, error) && forward(lane, batch, error) &&
        fn_cuda_queue_copy(&lane->queue, lane->pinned_items, lane->items, item_bytes(lane), error);
    /* After a failure too: the caller is about to free what the stream still uses. */
    if (!fn_cuda_queue_await(&lane->queue, enqueued ? error : &later) || !enqueued)
        return false;

    fn_batch again = {};
    for (int i = 0; i < batch->count; i++)
        if (lane->pinned_items[i].overflowed)
            again.items[again.count++] = batch->items[i];
    if (!again.count)
        return true;
    if (!lane->set->half)
        return fn_fail(error, FN_OVERFLOW_MESSAGE);
    if (!lane->in_fp32)
        lane->in_fp32 = fn_cuda_lane_open(lane->weights, lane->tile, false, error);
    return lane->in_fp32 && run(lane->in_fp32, &again, error);
}

bool fn_cuda_lane_run(fn_cuda_lane *lane, const fn_batch *batch, fn_error *error) {
    if (!fn_cuda_begin_batch(lane->weights->device, error))
        return false;
    const bool ok = run(lane, batch, error);
    fn_cuda_end_batch();
    return ok;
}

bool fn_cuda_lane_read(fn_cuda_lane *lane, int op, int item, float *planes, fn_error *error) {
    const fn_cuda_step *step = &lane->steps[op];
    const size_t bytes = fn_cuda_value_bytes(step->op, lane->tile, lane->set->half);
    const bool is_head = step->op->kind == FN_OP_HEAD;
    fn_cuda_target value = step->target;
    value.count = 1;
    value.out = is_head ? (char *)lane->pinned_items[item].scores : (char *)value.out + item * bytes;
    return fn_cuda_read_planes(lane->weights->device, value, step->op->channels,
                               is_head || fn_cuda_makes_maps(step->op), planes, error);
}
