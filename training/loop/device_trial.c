/* Chooses the device to train on. */
#include "training/loop/trainer.h"

#include "engine/base/random.h"

#include <math.h>
#include <stdlib.h>

enum {
    SIDE = FN_TILE_MULTIPLE,
    BATCH = 4,
    BANDS = 3,
    CLASSES = 3,
    PIXELS = BATCH * SIDE * SIDE,
    MOST_STEPS = 24
};
/* Relative to the gradient's norm. Half precision costs about a tenth; a fault costs about one. */
static constexpr double TOLERANCE = 0.4;

static void draw_lesson(float *pixels, unsigned char *labels) {
    fn_random random = {};
    for (int i = 0; i < PIXELS * BANDS; i++)
        pixels[i] = (float)(sin(0.0013 * i) + sin(0.11 * (i % SIDE)) + fn_random_between(&random, -0.5, 0.5));
    for (int i = 0; i < PIXELS; i++)
        labels[i] = (unsigned char)(i % SIDE * CLASSES / SIDE);
}

/* The rate is zero. A GPU may need a few steps to find the scale of its loss. */
static bool find_gradient(const fn_device *device, const fn_parameters *parameters, fn_team *team,
                          float *gradient, fn_error *error) {
    const fn_backend *backend = device->backend;
    const size_t bytes = PIXELS * (BANDS * sizeof(float) + 1);
    float *pixels = backend->allocate(device->index, FN_MEMORY_PIXELS, bytes, error);
    void *learner = pixels ? backend->learning->open(device, parameters, team, error) : nullptr;
    bool ok =
        learner && backend->learning->plan(learner, &(fn_course){{SIDE, SIDE}, BATCH, {1, 2, 3}, 1}, error);
    fn_outcome outcome = {NAN, NAN};
    for (int step = 0; ok && step < MOST_STEPS && !isfinite(outcome.gradient_norm); step++) {
        unsigned char *labels = (unsigned char *)(pixels + (size_t)PIXELS * BANDS);
        draw_lesson(pixels, labels);
        ok = backend->learning->begin_step(
                 learner, &(fn_lesson){pixels, labels, .update = {1, .most_norm = INFINITY}}, error) &&
             backend->learning->end_step(learner, &outcome, error);
    }
    ok = ok && backend->learning->read_state(learner, FN_STATE_GRADIENTS, gradient, error);
    if (learner)
        backend->learning->close(learner);
    backend->release(device->index, FN_MEMORY_PIXELS, pixels, bytes);
    return ok;
}

static bool learns_as_the_cpu(const fn_device *gpu, const fn_device *cpu, const fn_parameters *parameters,
                              fn_team *team, fn_error *error) {
    const size_t count = parameters->count;
    float *gradients = calloc(2 * count, sizeof *gradients);
    const bool ran = (gradients || fn_fail_memory(error, "a trial step")) &&
                     find_gradient(gpu, parameters, team, gradients, error) &&
                     find_gradient(cpu, parameters, team, gradients + count, error);
    const double difference = ran ? fn_relative_difference(gradients, gradients + count, count) : 0;
    free(gradients);
    return ran && (difference <= TOLERANCE ||
                   fn_fail(error, "a trial step's gradient on %s differs from the CPU's by %.2g%%", gpu->name,
                           100 * difference));
}

static bool choose(fn_trainer *trainer, const fn_parameters *parameters, const fn_model *model,
                   fn_error *error) {
    fn_device_choice choice;
    fn_lock(&fn_shared);
    const bool ok = fn_device_choose(trainer->asked->device, model, trainer->team, &choice, error);
    fn_unlock(&fn_shared);
    if (!ok)
        return false;
    const bool has_gpu = choice.device.backend != &fn_cpu_backend;
    if (has_gpu && trainer->asked->device.kind == FN_DEVICE_AUTO)
        choice.passed_over_gpu =
            !learns_as_the_cpu(&choice.device, &trainer->device, parameters, trainer->team, &choice.reason);
    if (choice.passed_over_gpu)
        fn_trainer_say(trainer, "The GPU is not used: %s", choice.reason.message);
    else if (has_gpu)
        trainer->device = choice.device;
    return true;
}

/* On a small network of its own, since the run's depends on the device. */
static bool try_gpu(fn_trainer *trainer, fn_error *error) {
    const fn_graph architecture = {BANDS, CLASSES, 16, .depths = {1, 0, 0, 0, 0, 0, 0, 1}};
    fn_metadata about = {.type = fn_value_type_named("Float32"), .tile = SIDE};
    for (int i = 0; i < BANDS; i++) {
        about.bands[i] = (fn_band){"", 0, 1};
        about.classes[i] = (fn_class){.value = i, .name = ""};
    }
    fn_parameters parameters = {};
    bool ok = fn_parameters_create(&parameters, &architecture, error);
    if (ok)
        fn_parameters_randomise(&parameters, 0);
    fn_model *model = ok ? fn_model_of(&parameters, parameters.values, &about, error) : nullptr;
    ok = model && choose(trainer, &parameters, model, error);
    fn_model_release(model);
    fn_parameters_free(&parameters);
    return ok;
}

bool fn_choose_training_device(fn_trainer *trainer, fn_error *error) {
    fn_device *device = &trainer->device;
    *device = (fn_device){&fn_cpu_backend, .fp32 = true}; /* the CPU trains in nothing else */
    if (!fn_cpu_backend.identify(device, error) ||
        (trainer->asked->device.kind != FN_DEVICE_CPU && !try_gpu(trainer, error)))
        return false;
    trainer->request =
        (fn_device_request){.kind = device->backend == &fn_cpu_backend ? FN_DEVICE_CPU : FN_DEVICE_CUDA,
                            .index = device->index,
                            .fp32 = device->fp32};
    return true;
}
