/* A map's class areas within each polygon of a layer. A pixel belongs to every zone that holds its centre. */
#pragma once

#include "cli/results/class_map.h"

typedef struct fn_zone {
    int64_t id;       /* of its feature */
    char *name;       /* from the field, else the id in writing */
    fn_window window; /* on the map */
    bool whole;       /* false if part of it lies beyond the raster */
    fn_tally tally;
} fn_zone;

/* Starts zeroed. */
typedef struct fn_zones {
    fn_zone *items; /* by id */
    size_t count, capacity;
} fn_zones;

/* Reads the map once, and only where the layer `name` has zones. Without `field`, one called "name" serves if
 * there is one. Warns of zones that the map does not cover. */
bool fn_zones_measure(fn_zones *zones, const char *name, const char *field, const fn_class_map *map,
                      bool quiet, fn_error *error);
void fn_zones_free(fn_zones *zones);
