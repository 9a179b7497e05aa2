/* The rasters in a folder and below it. */
#pragma once

#include "engine/base/error.h"

#include <stddef.h>

typedef struct fn_found_raster {
    char *path;       /* for GDAL */
    const char *name; /* the end of `path`: from the folder that was searched, or a single file's own name */
} fn_found_raster;

typedef struct fn_raster_list {
    fn_found_raster *items;
    int count;
    size_t capacity;
} fn_raster_list;

/* Adds the rasters in a folder and below it, sorted by name; there may be none. It leaves out side-car files,
 * hidden ones, training runs and the folder `skipped`, which may be null. A file with a raster's extension
 * counts even if it is damaged, so that it is not passed over in silence. Any name that is no folder is added
 * as it is. `list` starts zeroed, and is freed after a failure too. */
bool fn_find_rasters(const char *place, const char *skipped, fn_raster_list *list, fn_error *error);
/* The same search, for other files. */
bool fn_find_files(const char *place, const char *skipped, bool (*is_wanted)(const char *path),
                   fn_raster_list *list, fn_error *error);
void fn_raster_list_free(fn_raster_list *list);

bool fn_is_folder(const char *path);

typedef enum fn_contents { FN_RASTER_BANDS, FN_VECTOR_LAYERS } fn_contents;
/* Whether GDAL opens the name and finds these in it. Nothing is reported. */
bool fn_holds(const char *name, fn_contents contents);
