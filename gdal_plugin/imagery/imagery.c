#include "gdal_plugin/imagery/imagery.h"

#include "gdal_plugin/imagery/black_areas.h"

#include <math.h>
#include <stdlib.h>

/* A class map's palette would pass for a photograph. */
static bool check_not_a_map(const fn_imagery *imagery, const fn_imagery_options *options, fn_error *error) {
    return options->band_count ||
           !GDALGetMetadataItem(fn_imagery_raster(imagery), FN_MODEL_HASH_KEY, nullptr) ||
           fn_fail(error,
                   "%s is a map that FreDNet made, not imagery. gdalinfo and `frednet areas` describe it, "
                   "and gdal_translate copies it; to run a model on "
                   "it all the same, set BANDS",
                   imagery->handles.name);
}

bool fn_imagery_open(fn_imagery *imagery, const char *name, const fn_model *model,
                     const fn_imagery_options *options, fn_error *error) {
    fn_imagery_work_begin();
    const bool ok = fn_handles_open(&imagery->handles, name, error) &&
                    check_not_a_map(imagery, options, error) &&
                    fn_recipe_decide(&imagery->recipe, fn_imagery_raster(imagery), model, options, error);
    if (ok)
        fn_chunk_cache_open(&imagery->chunks, &imagery->handles, &imagery->recipe);
    fn_imagery_work_end();
    return ok;
}

void fn_imagery_close(fn_imagery *imagery) {
    fn_chunk_cache_close(&imagery->chunks);
    fn_recipe_free(&imagery->recipe);
    fn_handles_close(&imagery->handles);
}

static size_t index_in(fn_window window, int x, int y) {
    return (size_t)(y - window.y) * window.width + (x - window.x);
}

static void copy_values(const fn_chunk *chunk, size_t from, float *restrict to, size_t count) {
    const unsigned char *bytes = (const unsigned char *)chunk->values + from;
    if (chunk->holds_bytes)
        for (size_t i = 0; i < count; i++)
            to[i] = bytes[i];
    else
        memcpy(to, (const float *)chunk->values + from, count * sizeof *to);
}

static bool paint(fn_canvas *onto, const fn_chunk *chunk, int bands, fn_error *error) {
    const fn_window part = fn_intersect(onto->window, chunk->window);
    const size_t width = (size_t)part.width;
    if (!onto->states && (chunk->states || !chunk->values) &&
        !(onto->states = calloc(fn_area(onto->window), 1)))
        return fn_fail_memory(error, "the imagery's mask");
    for (int band = 0; onto->planes && chunk->values && band < bands; band++)
        for (int y = part.y; y < part.y + part.height; y++)
            copy_values(chunk, band * fn_area(chunk->window) + index_in(chunk->window, part.x, y),
                        onto->planes + band * fn_area(onto->window) + index_in(onto->window, part.x, y),
                        width);
    for (int y = part.y; onto->states && y < part.y + part.height; y++) {
        const size_t from = index_in(chunk->window, part.x, y), to = index_in(onto->window, part.x, y);
        if (chunk->states)
            memcpy(onto->states + to, chunk->states + from, width);
        else
            memset(onto->states + to, chunk->values ? FN_PIXEL_VALID : FN_PIXEL_NODATA, width);
    }
    return true;
}

bool fn_imagery_paint(void *context, fn_canvas *onto, fn_error *error) {
    fn_imagery *imagery = context;
    const fn_shape size = imagery->chunks.chunk, raster = imagery->chunks.raster;
    const fn_window inside = fn_intersect(onto->window, (fn_window){0, 0, raster.width, raster.height});
    bool ok = true;
    for (int row = inside.y / size.height; ok && row <= (inside.y + inside.height - 1) / size.height; row++)
        for (int column = inside.x / size.width; ok && column <= (inside.x + inside.width - 1) / size.width;
             column++) {
            fn_entry *entry = fn_chunk_cache_take(&imagery->chunks, column, row, error);
            ok = entry && paint(onto, entry->value, imagery->recipe.model_bands, error);
            if (entry)
                fn_chunk_cache_return(entry);
        }
    return ok;
}

/* Decides for each black pixel whether it is valid or nodata. */
static bool settle_black(fn_painter painter, const fn_canvas *inner, fn_error *error) {
    const fn_window w = inner->window;
    fn_canvas outer = {.window = {w.x - FN_BLACK_MARGIN, w.y - FN_BLACK_MARGIN, w.width + 2 * FN_BLACK_MARGIN,
                                  w.height + 2 * FN_BLACK_MARGIN}};
    outer.states = malloc(fn_area(outer.window));
    if (!outer.states)
        return fn_fail_memory(error, "the imagery's mask");
    memset(outer.states, FN_PIXEL_BLACK, fn_area(outer.window));
    const bool ok =
        painter.paint(painter.context, &outer, error) &&
        (fn_find_black_squares(outer.states, (fn_shape){outer.window.height, outer.window.width}) ||
         fn_fail_memory(error, "the imagery's mask"));
    for (int y = w.y; ok && y < w.y + w.height; y++) {
        unsigned char *restrict states = inner->states + index_in(w, w.x, y);
        const unsigned char *large = outer.states + index_in(outer.window, w.x, y);
        for (int x = 0; x < w.width; x++)
            states[x] = states[x] == FN_PIXEL_NODATA || large[x];
    }
    free(outer.states);
    return ok;
}

static fn_coverage apply_states(const fn_canvas *from, int bands) {
    const size_t area = fn_area(from->window);
    const unsigned char *states = from->states;
    if (!states || !memchr(states, FN_PIXEL_NODATA, area))
        return FN_COVERS_ALL;
    if (!memchr(states, FN_PIXEL_VALID, area))
        return FN_COVERS_NONE;
    for (float *plane = from->planes; plane < from->planes + bands * area; plane += area)
        for (size_t i = 0; i < area; i++)
            plane[i] = states[i] ? NAN : plane[i];
    return FN_COVERS_SOME;
}

bool fn_read_painted(fn_painter painter, fn_window window, float *planes, fn_coverage *coverage,
                     fn_error *error) {
    fn_canvas result = {.window = window};
    result.planes = planes;
    const bool ok = painter.paint(painter.context, &result, error) &&
                    (!result.states || !memchr(result.states, FN_PIXEL_BLACK, fn_area(window)) ||
                     settle_black(painter, &result, error));
    if (ok)
        *coverage = apply_states(&result, painter.bands);
    free(result.states);
    return ok;
}

static bool read_window(void *context, fn_window window, float *planes, fn_coverage *coverage,
                        fn_error *error) {
    const fn_painter painter = {fn_imagery_paint, context, ((fn_imagery *)context)->recipe.model_bands};
    return fn_read_painted(painter, window, planes, coverage, error);
}

fn_source fn_imagery_source(fn_imagery *imagery) {
    return (fn_source){read_window, imagery, imagery->recipe.model_bands};
}
