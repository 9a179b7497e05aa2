/* The classes that a raster names. */
#pragma once

#include "engine/model/metadata.h"

#include <gdal.h>

/* Starts zeroed. */
typedef struct fn_class_names {
    int count;
    fn_class *items; /* in rising order of value */
    bool named;      /* false if the names are only the values in writing */
} fn_class_names;

/* From the attribute table, else the category names. */
void fn_class_names_read(fn_class_names *list, GDALRasterBandH band);
/* Takes the names of a class file, in place of any that its values had. `path` may be null. */
bool fn_class_names_read_file(fn_class_names *list, const char *path, fn_error *error);
/* Does nothing if the value is there. Without a name, the value in writing serves. */
void fn_class_names_add(fn_class_names *list, int value, const char *name);
/* From the band's colour table; a class that it lacks gets a colour of its own. */
void fn_class_names_color(fn_class_names *list, GDALRasterBandH band);
/* The index of a value, or -1. */
int fn_class_names_find(const fn_class_names *list, int value);
void fn_class_names_free(fn_class_names *list);

/* Whether it is what MIN_CONFIDENCE leaves: a value on the map, and nothing on the ground. */
bool fn_is_uncertain(const fn_class *entry);
/* In characters. */
int fn_longest_name(const fn_class_names *list);
