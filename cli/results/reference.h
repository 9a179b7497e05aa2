/* Labelled points, and how they compare with a map. */
#pragma once

#include "cli/results/class_map.h"
#include "cli/results/estimator.h"

#define FN_MAP_VALUE_FIELD "map_value"
#define FN_REFERENCE_FIELD "reference"

typedef struct fn_reference_point {
    int64_t id;
    int x, y;
    int label;  /* a class value */
    int drawn;  /* the value in which it was drawn; FN_NO_CLASS if the file does not say */
    int mapped; /* the map's value there */
} fn_reference_point;

/* Starts zeroed. */
typedef struct fn_reference {
    const char *name;
    fn_reference_point *points; /* the labelled ones */
    size_t count, capacity;
    int unlabelled, off_map;
    fn_error_matrix matrix; /* over the map's list of classes, in square metres */
} fn_reference;

/* Reads the points of a vector file in any coordinate system. A label in `field`, or in the field of
 * `frednet sample` if that is null, is a class's value or its name in any letter case. */
bool fn_reference_read(fn_reference *reference, const char *name, const char *field, const fn_class_map *map,
                       fn_error *error);
/* Notes the map's value at the points in a window. */
bool fn_reference_look_up(const fn_reference *reference, fn_class_format format, fn_window window,
                          const void *pixels, fn_error *error);
/* Makes the matrix once all of the map has been looked up, and warns of what weakens it. Fails if the sample
 * was drawn from another map, or leaves a class of this one without a point. */
bool fn_reference_compare(fn_reference *reference, fn_class_map *map, const fn_tally *tally, fn_error *error);
void fn_reference_free(fn_reference *reference);
