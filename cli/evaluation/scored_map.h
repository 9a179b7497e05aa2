/* A map that is being scored, read as class indices. */
#pragma once

#include "engine/base/arithmetic.h"
#include "engine/base/platform.h"
#include "engine/model/metadata.h"

#include <gdal.h>

typedef struct fn_scored_map {
    GDALDatasetH raster; /* for its size and place */
    fn_class *legend;    /* the classes that it names, without "uncertain" */
    int legend_count;
    struct fn_class_map *source;
    fn_monitor lock; /* of the source */
} fn_scored_map;

/* `map` starts zeroed, and is closed after a failure too. */
bool fn_scored_map_open(fn_scored_map *map, const char *name, fn_error *error);
void fn_scored_map_close(fn_scored_map *map);

/* From any thread. Fills `indices`, in lines of `pitch`, with `index_of[value]`, which covers all values that
 * a class can have. Nodata becomes FN_NODATA, and any other value FN_UNCERTAIN. */
bool fn_scored_map_read(fn_scored_map *map, fn_window window, const unsigned char *index_of,
                        unsigned char *indices, size_t pitch, fn_error *error);
