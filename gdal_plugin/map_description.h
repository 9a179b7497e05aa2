/* All that a map's raster carries besides its pixels. */
#pragma once

#include "gdal_plugin/map.h"

enum { FN_SETTING_TEXT = 256 };

/* The value that an option has in effect, or null if it has none or does not affect the pixels. */
const char *fn_map_setting(const fn_map *map, fn_option_id id, char text[FN_SETTING_TEXT]);

/* Gives georeferencing, legend, nodata and provenance to a raster that has the map's bands, and holds the
 * window of it that starts at this pixel. */
void fn_map_describe(const fn_map *map, int x, int y, GDALDatasetH raster);
/* Only the legend and nodata, which a blank map knows too. */
void fn_map_describe_bands(const fn_map *map, GDALDatasetH raster);
