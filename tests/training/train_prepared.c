/* Trains a run that `frednet train --prepare-only` has made, on a machine without GDAL.
 *
 *   train_prepared RUN DEVICE [preset=NAME] [recipe=NAME] [minutes=N] [epochs=N] [set=NAME=N,...]
 *       [credit=TEXT]
 *   train_prepared RUN batches STEPS FILE [recipe=NAME] [set=NAME=N,...]
 *       Writes those steps' pixels and labels to FILE in place of training, and prints each batch's size.
 */
#include "training/loop/sampler.h"
#include "training/loop/training.h"

#include <stdio.h>
#include <stdlib.h>

static const char *value_of(char **words, const char *name, const char *otherwise) {
    for (; *words; words++)
        if (!strncmp(*words, name, strlen(name)))
            return *words + strlen(name);
    return otherwise;
}

static bool go_on(void *context, const char *task, double share) {
    (void)context, (void)task, (void)share;
    return true;
}

static void say(void *context, const char *line) {
    (void)context;
    puts(line);
}

static bool write_batch(fn_sampler *sampler, int step, double done, FILE *file, fn_error *error) {
    const fn_course course = fn_sampler_course(sampler, step, done);
    const size_t area = fn_shape_area(course.patch) * course.batch, floats = area * sampler->data->bands,
                 bytes = floats * sizeof(float) + area;
    float *pixels = malloc(bytes);
    const bool ok =
        pixels &&
        fn_sampler_fill(sampler, step, &course, pixels, (unsigned char *)(pixels + floats), error) &&
        fwrite(pixels, 1, bytes, file) == bytes;
    printf("%d %d\n", course.batch, course.patch.width);
    free(pixels);
    return ok;
}

static bool write_batches(const fn_dataset *data, const fn_training *asked, int steps, const char *path,
                          fn_error *error) {
    fn_method method;
    fn_sampler sampler = {data, &method, .team = fn_team_open(asked->threads, error)};
    FILE *file = fopen(path, "wb");
    bool ok =
        file && sampler.team &&
        fn_method_choose((fn_method_choice){asked->recipe, .changes = asked->changes}, &method, error) &&
        fn_sampler_open(&sampler, error);
    for (int step = 1; ok && step <= steps; step++)
        ok = write_batch(&sampler, step, (step - 1.0) / steps, file, error);
    if (file)
        fclose(file);
    fn_sampler_close(&sampler);
    fn_team_close(sampler.team);
    return ok;
}

int main(int argc, char **argv) {
    fn_error error = {"see the head of train_prepared.c for the arguments"};
    fn_training training = {.preset = value_of(argv, "preset=", nullptr),
                            .recipe = value_of(argv, "recipe=", "default"),
                            .changes = value_of(argv, "set=", ""),
                            .credit = value_of(argv, "credit=", nullptr),
                            .minutes = strtod(value_of(argv, "minutes=", "0"), nullptr),
                            .started = fn_seconds(),
                            .epochs = (int)strtol(value_of(argv, "epochs=", "0"), nullptr, 10),
                            .threads = fn_core_count(),
                            .watcher = {go_on, say, nullptr}};
    fn_run *run = argc > 2 ? fn_run_open(argv[1], true, &error) : nullptr;
    fn_dataset *data = run ? fn_dataset_open(run, &error) : nullptr;
    const bool ok =
        data && (argc > 4 && !strcmp(argv[2], "batches")
                     ? write_batches(data, &training, (int)strtol(argv[3], nullptr, 10), argv[4], &error)
                     : fn_device_parse(argv[2], "AUTO", &training.device, &error) &&
                           fn_train(run, data, &training, &error));
    fn_dataset_close(data);
    fn_run_close(run);
    if (!ok)
        fprintf(stderr, "train_prepared: %s\n", error.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
