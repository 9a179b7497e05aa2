/* What the driver does, apart from GDAL's C++ classes: those are in dataset.cpp and register.cpp. */
#pragma once

#include "gdal_plugin/map.h"

/* Costs nothing: every GDAL program asks this about every file. `header` may be null. */
bool fn_driver_identify(const char *name, const char *header);

/* Opens FREDNET:name or a descriptor. Options that are given here override a descriptor's. */
fn_map *fn_driver_open(const char *name, CSLConstList options, fn_error *error);

/* Writes a descriptor for a raster, or for the map of it that `source_map` is. Computes nothing. */
bool fn_driver_create(const char *path, GDALDatasetH source, const fn_map *source_map, CSLConstList options,
                      fn_error *error);

/* These touch the descriptor alone, and keep its paths right. */
bool fn_driver_copy(const char *to, const char *from, fn_error *error);
bool fn_driver_delete(const char *path, fn_error *error);
