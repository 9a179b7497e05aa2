/* A map of classes to take figures from: any raster of whole numbers, or a .frednet file or FREDNET: name,
 * which is computed as it is read. */
#pragma once

#include "cli/results/class_names.h"
#include "cli/results/pixels.h"
#include "cli/results/tally.h"
#include "gdal_plugin/map.h"

typedef struct fn_class_map {
    const char *name;
    GDALDatasetH raster; /* of a computed map, the imagery: only its size and georeferencing count */
    fn_map *computed;
    fn_window whole;
    fn_class_format format;
    bool masked; /* by a mask or alpha band */
    fn_ground ground;
    fn_class_names classes;
} fn_class_map;

/* `map` starts zeroed, and is closed after a failure too. */
bool fn_class_map_open(fn_class_map *map, const char *name, fn_error *error);
/* The same, without its ground. */
bool fn_class_map_open_unmeasured(fn_class_map *map, const char *name, fn_error *error);
void fn_class_map_close(fn_class_map *map);

/* Fills `pixels` with the window's rows, packed, in the map's format. */
bool fn_class_map_read(const fn_class_map *map, fn_window window, void *pixels, fn_error *error);
/* The same, telling a computed map what follows. */
bool fn_class_map_read_piece(const fn_class_map *map, fn_piece piece, fn_error *error);

/* Whether the map is made of this file. */
bool fn_class_map_uses_file(const fn_class_map *map, const char *path);
/* Gives a class to each value of the tally that has none. */
void fn_class_map_adopt(fn_class_map *map, const fn_tally *tally);
