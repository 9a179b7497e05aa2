/* The CUDA back end's table. */
#include "cuda/kernels.h"
#include "cuda/lane.h"
#include "cuda/learning/learner.h"

#include <stdlib.h>

/* While one lane copies its next batch in, two compute, and one's small kernels fill the other's gaps. */
enum { LANES = 3 };
/* For the tile cache, blending, and cuDNN's own needs. */
#define SPARE_BYTES (512 * FN_MEGABYTE)

static void close_weights(void *handle) {
    fn_cuda_weights *weights = handle;
    fn_error ignored;
    if (!fn_cuda_enter(weights->device, &ignored))
        return;
    fn_cuda_weights_free(weights);
    fn_cuda_release_recycled();
}

/* Asked before any tile is run, so that DEVICE=AUTO can still turn to the CPU. */
static bool check_room(const fn_cuda_weights *weights, fn_error *error) {
    const int side = weights->model->metadata.tile;
    const size_t needed = LANES * fn_cuda_lane_bytes(weights, (fn_shape){side, side}) + SPARE_BYTES;
    size_t available = 0, total = 0;
    return fn_cuda_check(cudaMemGetInfo(&available, &total), "query the GPU's memory", error) &&
           (available >= needed ||
            fn_fail(error, "the GPU has too little memory: this model needs %zu MB, and %zu of %zu are free",
                    needed / FN_MEGABYTE, available / FN_MEGABYTE, total / FN_MEGABYTE));
}

static bool upload(fn_cuda_weights *weights, fn_error *error) {
    const fn_cuda_weight_set *set = fn_cuda_weights_in(weights, weights->half, error);
    weights->half = set && set->half && !set->overflows;
    return set && fn_cuda_weights_in(weights, weights->half, error);
}

static void *open_weights(const fn_device *device, const fn_model *model, fn_team *team, fn_error *error) {
    (void)team;
    int multiprocessors = 0;
    if (!fn_cuda_enter(device->index, error) ||
        !fn_cuda_check(
            cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device->index),
            "query the GPU", error))
        return nullptr;
    fn_cuda_weights *weights = malloc(sizeof *weights);
    if (!weights) {
        fn_error_set(error, "out of memory for the weights");
        return nullptr;
    }
    *weights = (fn_cuda_weights){model, device->index, multiprocessors, .half = !device->fp32};
    fn_monitor_reset(&weights->monitor);
    if (upload(weights, error) && check_room(weights, error))
        return weights;
    close_weights(weights);
    return nullptr;
}

static fn_capacity capacity(const void *weights, fn_shape tile, int threads) {
    return (fn_capacity){
        .batch = fn_cuda_batch_size(weights, tile), .lanes = LANES, .jobs = threads, .pads = true};
}

static void *open_lane(void *weights, fn_shape tile, fn_error *error) {
    return fn_cuda_lane_open(weights, tile, ((const fn_cuda_weights *)weights)->half, error);
}

static void close_lane(void *lane) {
    fn_cuda_lane_close(lane);
}

static bool run(void *lane, const fn_batch *batch, fn_team *team, fn_error *error) {
    (void)team;
    return fn_cuda_lane_run(lane, batch, error);
}

static bool read_value(void *lane, int op, int item, float *planes, fn_error *error) {
    return fn_cuda_lane_read(lane, op, item, planes, error);
}

/* Few sizes, so that the blocks get recycled. */
static size_t power_of_two_above(size_t bytes) {
    size_t size = FN_MEGABYTE;
    while (size < bytes)
        size *= 2;
    return size;
}

static bool render(void *weights, const fn_patch *patch, fn_team *team, void *pixels, fn_error *error) {
    (void)team;
    const int device = ((const fn_cuda_weights *)weights)->device;
    const fn_window window = patch->window;
    const fn_span across = fn_span_before(patch->grid.x.to_source, (fn_span){window.x, window.width});
    const fn_span down = fn_span_before(patch->grid.y.to_source, (fn_span){window.y, window.height});
    const fn_window model = {across.first, down.first, across.count, down.count};
    const size_t blended = fn_area(model) * patch->classes,
                 result = fn_area(window) * fn_product_bytes(patch->product);
    const size_t bytes = power_of_two_above(blended * sizeof(float) + result);
    float *memory = fn_cuda_allocate(device, FN_MEMORY_SCORES, bytes, error);
    const bool ok = memory &&
                    fn_cuda_check(fn_cuda_render(cudaStreamPerThread, patch, model, memory, memory + blended),
                                  "blend", error) &&
                    fn_cuda_copy(device, pixels, memory + blended, result, error);
    fn_cuda_release(device, FN_MEMORY_SCORES, memory, bytes);
    return ok;
}

const fn_backend FN_CUDA_BACKEND = {.identify = fn_cuda_identify,
                                    .open_weights = open_weights,
                                    .close_weights = close_weights,
                                    .capacity = capacity,
                                    .open_lane = open_lane,
                                    .close_lane = close_lane,
                                    .run = run,
                                    .read_value = read_value,
                                    .render = render,
                                    .allocate = fn_cuda_allocate,
                                    .release = fn_cuda_release,
                                    .copy = fn_cuda_copy,
                                    .learning = &fn_cuda_learning};
