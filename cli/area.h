/* The part of a map that is wanted: all of it, or what the polygons of a vector file cover. */
#pragma once

#include "gdal_plugin/map.h"
#include "gdal_plugin/polygons.h"

typedef struct fn_area_of_interest {
    fn_window window;
    fn_polygons *polygons; /* null for the whole map */
} fn_area_of_interest;

/* `path` may be null. `area` starts zeroed, and is freed after a failure too. */
bool fn_area_read(const char *path, const fn_map *map, fn_area_of_interest *area, fn_error *error);
bool fn_area_read_on(const char *path, GDALDatasetH raster, fn_area_of_interest *area, fn_error *error);
void fn_area_free(fn_area_of_interest *area);

/* Fills `inside`, which shows `window` at `size`, with 1 where a pixel's centre is in the area, else 0. */
bool fn_area_mask(const fn_area_of_interest *area, fn_window window, fn_shape size, unsigned char *inside,
                  fn_error *error);
