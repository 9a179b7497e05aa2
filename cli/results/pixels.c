#include "cli/results/pixels.h"

static bool read_map(void *context, const fn_piece *piece, fn_error *error) {
    fn_map *map = context;
    const fn_window window = piece->window;
    const GSpacing size = GDALGetDataTypeSizeBytes(map->type);
    int bands[FN_MAX_CLASSES];
    for (int band = 0; band < map->bands; band++)
        bands[band] = band + 1;
    const fn_request request = {{window.width, window.x, nullptr},
                                {window.height, window.y, nullptr},
                                map->bands,
                                bands,
                                piece->pixels,
                                map->type,
                                size,
                                size * window.width,
                                size * window.width * window.height,
                                piece->progress ? fn_progress_report : nullptr,
                                piece->progress,
                                piece->intent};
    return fn_map_read(map, &request, error);
}

fn_pixel_reader fn_pixels_of(fn_map *map) {
    return (fn_pixel_reader){read_map, map};
}
