#include "engine/device.h"

#include "engine/base/installation.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { TRIAL_SIDE = FN_TILE_MULTIPLE, MAX_GPUS = 64 };
/* Relative to the scores' norm. fp16 costs about a thousandth; a fault costs about one. */
static constexpr double TRIAL_TOLERANCE = 0.02;

bool fn_device_parse(const char *device, const char *precision, fn_device_request *request, fn_error *error) {
    *request = (fn_device_request){.fp32 = !strcasecmp(precision, "FP32")};
    if (!request->fp32 && strcasecmp(precision, "AUTO") != 0)
        return fn_fail(error, "PRECISION must be AUTO or FP32, not '%s'", precision);
    const size_t prefix = strlen("CUDA:");
    char *end = nullptr;
    const long index = strncasecmp(device, "CUDA:", prefix) ? -1 : strtol(device + prefix, &end, 10);
    if (index >= 0 && index < MAX_GPUS && end > device + prefix && !*end)
        request->kind = FN_DEVICE_CUDA, request->index = (int)index;
    else if (!strcasecmp(device, "CUDA"))
        request->kind = FN_DEVICE_CUDA;
    else if (!strcasecmp(device, "CPU"))
        request->kind = FN_DEVICE_CPU;
    else if (strcasecmp(device, "AUTO") != 0)
        return fn_fail(error, "DEVICE must be AUTO, CPU, CUDA or CUDA:n, not '%s'", device);
    return true;
}

/* Asking for the driver first spares machines without one the loading of cuDNN. */
static const fn_backend *load_module(bool *has_driver, fn_error *error) {
    const char *module = getenv("FREDNET_CUDA_MODULE");
    char installed[FN_MAX_PATH];
    *has_driver = module || fn_module_symbol("libcuda.so.1", "cuInit", error);
    if (!*has_driver)
        fn_error_set(error, "no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)");
    if (!*has_driver || (!module && !fn_cuda_module_path(installed, error)))
        return nullptr;
    const fn_backend *backend = fn_module_symbol(module ? module : installed, FN_CUDA_BACKEND_SYMBOL, error);
    if (!backend)
        fn_error_prefix(error,
                        "cannot load the CUDA module, which must be built with CUDA and needs cuDNN 9");
    return backend;
}

static bool open_gpu(fn_device_request request, fn_device *device, bool *has_driver, fn_error *error) {
    *device =
        (fn_device){.backend = load_module(has_driver, error), .index = request.index, .fp32 = request.fp32};
    return device->backend && device->backend->identify(device, error);
}

static bool as_asked(bool ok, fn_error *error) {
    if (!ok)
        fn_error_prefix(error, "DEVICE=CUDA");
    return ok;
}

bool fn_device_check(fn_device_request request, fn_error *error) {
    bool has_driver;
    return request.kind != FN_DEVICE_CUDA || as_asked(load_module(&has_driver, error) != nullptr, error);
}

/* Waves of several lengths around each band's mean, so that every operation has something to work on. */
static void draw_trial_tile(const fn_model *model, float *pixels) {
    for (int band = 0; band < model->graph.bands; band++)
        for (int y = 0; y < TRIAL_SIDE; y++)
            for (int x = 0; x < TRIAL_SIDE; x++) {
                const double wave =
                    sin(0.11 * x + band) * cos(0.07 * y) + 0.5 * sin(0.013 * x * y + 2 * band);
                *pixels++ = model->metadata.bands[band].mean + model->metadata.bands[band].std * (float)wave;
            }
}

static bool run_trial(const fn_device *device, const fn_model *model, fn_team *team, float *result,
                      fn_error *error) {
    const fn_backend *backend = device->backend;
    const fn_shape tile = {TRIAL_SIDE, TRIAL_SIDE};
    const size_t score_bytes = fn_score_count(model->graph.classes, tile) * sizeof(float);
    const size_t pixel_bytes = fn_shape_area(tile) * (size_t)model->graph.bands * sizeof(float);
    void *weights = backend->open_weights(device, model, team, error);
    void *lane = weights ? backend->open_lane(weights, tile, error) : nullptr;
    float *pixels = lane ? backend->allocate(device->index, FN_MEMORY_PIXELS, pixel_bytes, error) : nullptr;
    float *scores = pixels ? backend->allocate(device->index, FN_MEMORY_SCORES, score_bytes, error) : nullptr;
    if (pixels)
        draw_trial_tile(model, pixels);
    const bool ok =
        scores && backend->run(lane, &(fn_batch){.count = 1, .items = {{pixels, 0, scores}}}, team, error) &&
        backend->copy(device->index, result, scores, score_bytes, error);
    backend->release(device->index, FN_MEMORY_SCORES, scores, score_bytes);
    backend->release(device->index, FN_MEMORY_PIXELS, pixels, pixel_bytes);
    if (lane)
        backend->close_lane(lane);
    if (weights)
        backend->close_weights(weights);
    return ok;
}

double fn_relative_difference(const float *found, const float *expected, size_t count) {
    double difference = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        difference += pow(found[i] - expected[i], 2);
        norm += pow(expected[i], 2);
    }
    return difference == 0 ? 0 : sqrt(difference / norm);
}

static bool agrees_with_cpu(const fn_device *gpu, const fn_device *cpu, const fn_model *model, fn_team *team,
                            fn_error *error) {
    const size_t count = fn_score_count(model->graph.classes, (fn_shape){TRIAL_SIDE, TRIAL_SIDE});
    float *scores = calloc(2 * count, sizeof *scores);
    if (!scores)
        return fn_fail_memory(error, "the trial tile");
    const bool ran =
        run_trial(gpu, model, team, scores, error) && run_trial(cpu, model, team, scores + count, error);
    const double difference = ran ? fn_relative_difference(scores, scores + count, count) : 0;
    free(scores);
    return ran && (difference <= TRIAL_TOLERANCE ||
                   fn_fail(error, "a trial tile on %s differs from the CPU's by %.2g%%", gpu->name,
                           100 * difference));
}

bool fn_device_choose(fn_device_request request, const fn_model *model, fn_team *team,
                      fn_device_choice *choice, fn_error *error) {
    /* The bare sine multiplies rounding errors in every block. */
    const bool fp32 = request.fp32 || model->graph.frequency == FN_FREQUENCY_NO_FFM;
    *choice = (fn_device_choice){.device = {&fn_cpu_backend, .fp32 = fp32}, .reason = {"DEVICE asks for it"}};
    bool has_driver;
    if (request.kind == FN_DEVICE_CUDA)
        return as_asked(open_gpu(request, &choice->device, &has_driver, error), error);
    if (!fn_cpu_backend.identify(&choice->device, error))
        return false;
    if (request.kind == FN_DEVICE_CPU)
        return true;
    fn_device gpu;
    bool agrees = false, usable = open_gpu(request, &gpu, &has_driver, &choice->reason);
    fn_device cpu = choice->device;
    cpu.fp32 = true;
    if (usable && (agrees = agrees_with_cpu(&gpu, &cpu, model, team, &choice->reason)))
        fn_error_set(&choice->reason, "a trial tile came out as it does on the CPU");
    /* Some networks multiply rounding errors too much for fp16. */
    if (usable && !agrees && !gpu.fp32) {
        fn_error also;
        gpu.fp32 = true;
        if ((agrees = gpu.backend->identify(&gpu, &also) && agrees_with_cpu(&gpu, &cpu, model, team, &also)))
            fn_error_prefix(&choice->reason, "a trial tile came out as on the CPU in fp32 only");
    }
    if (agrees)
        choice->device = gpu;
    choice->passed_over_gpu = has_driver && !agrees;
    return true;
}
