/* Where an output's pixels come from: the map itself, or something that stands between the two. */
#pragma once

#include "cli/progress.h"
#include "gdal_plugin/map_reading.h"

typedef struct fn_piece {
    fn_window window;      /* in the map's pixels */
    void *pixels;          /* to fill: [bands][height][width], in the map's type */
    fn_intent intent;      /* what will be asked for after it */
    fn_progress *progress; /* for fn_progress_report, from 0 to 1 over this piece; may be null */
} fn_piece;

typedef struct fn_pixel_reader {
    bool (*read)(void *context, const fn_piece *piece, fn_error *error);
    void *context;
} fn_pixel_reader;

/* Computes the pixels that it is asked for. */
fn_pixel_reader fn_pixels_of(fn_map *map);
