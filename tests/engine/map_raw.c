/* map_raw MODEL DEVICE PRECISION HEIGHT WIDTH SOURCE_PIXELS MODEL_PIXELS VIEWS INPUT OUTPUT
 * Maps raw planes of floats to raw planes of probabilities, on a machine that has no GDAL. */
#include "engine/tiling/mapper.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    fn_window window;
    int planes;
    float *values;
} image;

static void copy_window(image to, image from, fn_window window) {
    for (size_t plane = 0; plane < (size_t)to.planes; plane++)
        for (int y = window.y; y < window.y + window.height; y++)
            memcpy(to.values + (plane * to.window.height + y - to.window.y) * to.window.width + window.x -
                       to.window.x,
                   from.values + (plane * from.window.height + y - from.window.y) * from.window.width +
                       window.x - from.window.x,
                   window.width * sizeof(float));
}

static bool read_input(void *context, fn_window window, float *planes, fn_coverage *coverage,
                       fn_error *error) {
    (void)error;
    const image *input = context;
    copy_window((image){window, input->planes, planes}, *input, window);
    *coverage = FN_COVERS_ALL;
    return true;
}

static bool keep_output(void *context, fn_window patch, const void *pixels, fn_error *error) {
    (void)error;
    const image *output = context;
    copy_window(*output, (image){patch, output->planes, (float *)pixels}, patch);
    return true;
}

static bool transfer(const char *path, bool writes, image data, fn_error *error) {
    const size_t count = fn_area(data.window) * data.planes;
    FILE *file = data.values ? fopen(path, writes ? "wb" : "rb") : nullptr;
    const bool ok = file && (writes ? fwrite(data.values, sizeof(float), count, file)
                                    : fread(data.values, sizeof(float), count, file)) == count;
    return (file && fclose(file) == 0 && ok) || fn_fail(error, "cannot use %s", path);
}

static bool map(const fn_model *model, char **words, fn_error *error) {
    enum { DEVICE, PRECISION, HEIGHT, WIDTH, SOURCE_PIXELS, MODEL_PIXELS, VIEWS, INPUT, OUTPUT };
    int number[INPUT] = {};
    for (int i = HEIGHT; i < INPUT; i++)
        number[i] = (int)strtol(words[i], nullptr, 10);
    const fn_window whole = {0, 0, number[WIDTH], number[HEIGHT]};
    const fn_ratio ratio = {number[SOURCE_PIXELS], number[MODEL_PIXELS]};
    image input = {whole, model->graph.bands, calloc(fn_area(whole) * model->graph.bands, sizeof(float))};
    image output = {whole, model->graph.classes,
                    calloc(fn_area(whole) * model->graph.classes, sizeof(float))};
    fn_mapper_settings settings = {model, .source = {read_input, &input, input.planes},
                                   .threads = fn_core_count(), .cache_bytes = 256 * FN_MEGABYTE};
    const fn_read read = {whole,       {FN_OUTPUT_PROBABILITIES, {0, output.planes}, 0},
                          whole,       true,
                          keep_output, .context = &output};
    fn_mapper *mapper = nullptr;
    const bool ok =
        transfer(words[INPUT], false, input, error) &&
        fn_device_parse(words[DEVICE], words[PRECISION], &settings.device, error) &&
        fn_grid_plan(&settings.grid, (fn_shape){whole.height, whole.width}, ratio, ratio,
                     (fn_tiling){model->metadata.tile, model->metadata.overlap, number[VIEWS]}, error) &&
        (mapper = fn_mapper_open(&settings, error)) && fn_mapper_read(mapper, &read, error) &&
        transfer(words[OUTPUT], true, output, error);
    fn_mapper_close(mapper);
    free(input.values);
    free(output.values);
    return ok;
}

int main(int argc, char **argv) {
    fn_error error = {"see the head of map_raw.c for the arguments"};
    fn_model *model = argc == 11 ? fn_model_open(argv[1], &error) : nullptr;
    const bool ok = model && map(model, argv + 2, &error);
    if (!ok)
        fprintf(stderr, "map_raw: %s\n", error.message);
    fn_model_release(model);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
