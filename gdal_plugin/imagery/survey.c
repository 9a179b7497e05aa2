#include "gdal_plugin/imagery/survey.h"

#include "gdal_plugin/imagery/chunk.h"
#include "gdal_plugin/trap.h"

#include <math.h>
#include <stdlib.h>

enum {
    WINDOW_SIDE = 48,
    WINDOW_PIXELS = WINDOW_SIDE * WINDOW_SIDE,
    ALPHA_GRID = 6,
    VALUE_GRID = 8,
    OUTLIER_DIVISOR = 200
};

/* The middle of one cell of a grid, row by row. It is empty if the raster has fewer pixels than cells. */
static fn_window window_at(GDALDatasetH raster, int grid, int index) {
    const int width = GDALGetRasterXSize(raster), height = GDALGetRasterYSize(raster);
    const int left = fn_share(width, grid, index % grid), right = fn_share(width, grid, index % grid + 1);
    const int top = fn_share(height, grid, index / grid), bottom = fn_share(height, grid, index / grid + 1);
    const int across = fn_min(WINDOW_SIDE, right - left), down = fn_min(WINDOW_SIDE, bottom - top);
    return (fn_window){left + (right - left - across) / 2, top + (bottom - top - down) / 2, across, down};
}

/* The full scale of floats, or of 8 to 16 bits. */
static bool is_opaque(float alpha) {
    const unsigned whole = alpha >= UINT8_MAX && alpha <= UINT16_MAX ? (unsigned)alpha : 0;
    return alpha == 1 || (whole && (whole & (whole + 1)) == 0);
}

static bool read_window(GDALDatasetH raster, int band, fn_window w, float *values) {
    return !fn_area(w) || GDALRasterIO(GDALGetRasterBand(raster, band), GF_Read, w.x, w.y, w.width, w.height,
                                       values, w.width, w.height, GDT_Float32, 0, 0) == CE_None;
}

bool fn_survey_alpha(GDALDatasetH raster, int band, bool *is_real, fn_error *error) {
    size_t opaque = 0, between = 0;
    fn_trap trap;
    fn_trap_begin(&trap);
    bool ok = true;
    for (int index = 0; ok && index < ALPHA_GRID * ALPHA_GRID; index++) {
        const fn_window window = window_at(raster, ALPHA_GRID, index);
        float alpha[WINDOW_PIXELS], first[WINDOW_PIXELS];
        ok = read_window(raster, band, window, alpha) && read_window(raster, 1, window, first);
        /* A white collar or a cloud is full in every band, and says nothing. */
        for (size_t i = 0; ok && i < fn_area(window); i++)
            if (alpha[i] > 0 && alpha[i] != first[i])
                ++*(is_opaque(alpha[i]) ? &opaque : &between);
    }
    *is_real = opaque >= between;
    fn_forget_blocks(raster);
    return fn_trap_end(&trap, ok, "read", GDALGetDescription(raster), error);
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Many pixels of one value, further from all the others than those are from each other. */
static bool is_fill(const float *sorted, size_t count, bool at_top) {
    const float end = sorted[at_top ? count - 1 : 0], other_end = sorted[at_top ? 0 : count - 1];
    size_t same = 0;
    while (same < count && sorted[at_top ? count - 1 - same : same] == end)
        same++;
    const float next = same < count ? sorted[at_top ? count - 1 - same : same] : other_end;
    return end != 0 && same > count / OUTLIER_DIVISOR && next != other_end &&
           fabsf(end - next) > fabsf(next - other_end);
}

static fn_value_survey summarise(float *values, size_t count) {
    qsort(values, count, sizeof *values, compare_floats);
    const size_t outliers = count / OUTLIER_DIVISOR;
    const float lowest = values[0], highest = values[count - 1];
    const float fill = is_fill(values, count, false) ? lowest : is_fill(values, count, true) ? highest : NAN;
    return (fn_value_survey){true, lowest, highest, values[outliers], values[count - 1 - outliers], fill};
}

bool fn_survey_values(GDALDatasetH raster, const fn_recipe *recipe, fn_value_survey *survey,
                      fn_error *error) {
    static const fn_value_type FLOATS = {"Float32", 0, 1, false};
    fn_recipe unscaled = *recipe;
    unscaled.type = &FLOATS;
    unscaled.scales = unscaled.reads_bytes = false;
    float *values = malloc(sizeof(float) * VALUE_GRID * VALUE_GRID * WINDOW_PIXELS * recipe->model_bands);
    bool ok = values || fn_fail_memory(error, "a sample of the imagery");
    size_t count = 0;
    for (int index = 0; ok && index < VALUE_GRID * VALUE_GRID; index++) {
        const fn_window window = window_at(raster, VALUE_GRID, index);
        fn_chunk *chunk = fn_area(window) ? fn_chunk_read(raster, &unscaled, window, error) : nullptr;
        ok = chunk || !fn_area(window);
        for (size_t i = 0; chunk && chunk->values && i < fn_area(window) * recipe->model_bands; i++) {
            const float value = ((const float *)chunk->values)[i];
            if ((!chunk->states || chunk->states[i % fn_area(window)] == FN_PIXEL_VALID) &&
                !(recipe->has_nodata && value == recipe->nodata[0]))
                values[count++] = value;
        }
        fn_chunk_free(chunk);
    }
    *survey = ok && count ? summarise(values, count) : (fn_value_survey){.fill = NAN};
    free(values);
    fn_forget_blocks(raster);
    return ok;
}
