#include "cli/estimate.h"

#include <math.h>

/* The timed tiles have this many source pixels to one of the model's at most; resampling more is cheap. */
enum { MOST_TIMED_RATIO = 4, DECODED_SIDE = 1024 };
#define TIMING_CACHE_BYTES (256 * FN_MEGABYTE)

/* No two tiles are alike, or the cache would answer for them. */
static bool read_noise(void *context, fn_window window, float *planes, fn_coverage *coverage,
                       fn_error *error) {
    (void)error;
    const fn_model *model = context;
    const uint32_t seed = (uint32_t)window.x * 7919 + (uint32_t)window.y * 104729;
    for (int band = 0; band < model->graph.bands; band++) {
        const fn_band statistics = model->metadata.bands[band];
        for (uint32_t i = 0; i < fn_area(window); i++)
            *planes++ = statistics.mean +
                        statistics.std * ((float)(int)((seed + i) * 2654435761U >> 16) * 0x1p-15F - 1);
    }
    *coverage = FN_COVERS_ALL;
    return true;
}

static bool discard(void *context, fn_window patch, const void *pixels, fn_error *error) {
    (void)context, (void)patch, (void)pixels, (void)error;
    return true;
}

static fn_ratio timed_ratio(const fn_axis *axis) {
    const fn_ratio ratio = {axis->to_model.in, axis->to_model.out};
    return ratio.source > MOST_TIMED_RATIO * ratio.model ? (fn_ratio){MOST_TIMED_RATIO, 1} : ratio;
}

/* Two rows of tiles that do not overlap: the first wakes the device, and the second is timed. */
bool fn_time_tile(fn_mapper_settings settings, double *seconds, fn_error *error) {
    const fn_ratio across = timed_ratio(&settings.grid.x), down = timed_ratio(&settings.grid.y);
    const int side = fn_max(settings.grid.x.tile, settings.grid.y.tile), columns = 2 * settings.threads;
    const double share =
        (double)fn_shape_area(fn_grid_tile(&settings.grid)) / side / side * settings.grid.views;
    const fn_shape size = {2 * side * down.source / down.model,
                           columns * side * across.source / across.model};
    settings.source = (fn_source){read_noise, (void *)settings.model, settings.model->graph.bands};
    settings.cache_bytes = TIMING_CACHE_BYTES;
    settings.archive_folder = nullptr;
    fn_mapper *mapper = fn_grid_plan(&settings.grid, size, across, down, (fn_tiling){side, 0, 1}, error)
                            ? fn_mapper_open(&settings, error)
                            : nullptr;
    const int boundary = mapper ? fn_next_tile_boundary(&settings.grid.y, 0) : 0;
    const fn_window rows[] = {{0, 0, size.width, boundary},
                              {0, boundary, size.width, size.height - boundary}};
    bool ok = mapper != nullptr;
    for (int i = 0; ok && i < FN_COUNT(rows); i++) {
        const double started = fn_seconds();
        ok = fn_mapper_read(mapper, &(fn_read){.window = rows[i], .region = rows[i], .deliver = discard},
                            error);
        *seconds = (fn_seconds() - started) / columns * share;
    }
    fn_mapper_close(mapper);
    return ok;
}

static bool time_decoding(const fn_map *map, double *seconds, fn_error *error) {
    const fn_chunk_cache *layout = &map->imagery.chunks;
    const fn_shape chunk = layout->chunk;
    /* The middle, unless getting there is the work. */
    const int x = map->width / 2 / chunk.width * chunk.width,
              y = layout->sequential ? 0 : map->height / 2 / chunk.height * chunk.height;
    const fn_window window =
        fn_intersect((fn_window){x, y, fn_round_up(DECODED_SIDE, chunk.width), chunk.height},
                     (fn_window){0, 0, map->width, map->height});
    const double started = fn_seconds();
    fn_chunk *decoded = fn_chunk_read(fn_imagery_raster(&map->imagery), &map->imagery.recipe, window, error);
    *seconds = (fn_seconds() - started) * map->width * map->height / (double)fn_area(window);
    const bool ok = decoded != nullptr;
    fn_chunk_free(decoded);
    return ok;
}

bool fn_estimate_map(fn_map *map, double *seconds, fn_error *error) {
    const fn_mapper_settings settings = {map->model, map->options.device, map->grid,
                                         .threads = map->options.threads};
    double tile, decoding;
    if (!fn_time_tile(settings, &tile, error) || !time_decoding(map, &decoding, error))
        return false;
    const double shared = tile * map->grid.x.tiles * map->grid.y.tiles +
                          decoding / fn_min(map->options.threads, fn_core_count());
    *seconds = map->imagery.chunks.sequential ? fmax(shared, decoding) : shared;
    return true;
}
