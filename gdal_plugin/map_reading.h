/* Reads a map into a caller's buffer, in any of GDAL's pixel types and layouts. */
#pragma once

#include "gdal_plugin/map.h"

/* What a reader has said or shown that it will go on to read, from the top. Zeroed: nothing. */
typedef struct fn_intent {
    fn_window region;
    bool single_pass;
    const fn_window *later; /* the regions after that one, in order */
    int later_count;
} fn_intent;

/* A buffer's pixels along one axis: consecutive ones from `first`, or those that `picks` lists in order. */
typedef struct fn_samples {
    int count, first;
    const int *picks;
} fn_samples;

typedef struct fn_request {
    fn_samples columns, rows;
    int band_count;
    const int *bands; /* from 1 */
    void *buffer;
    GDALDataType type;
    GSpacing pixel_space, line_space, band_space;
    GDALProgressFunc progress; /* may be null; returning false stops the read */
    void *progress_context;
    fn_intent intent;
} fn_request;

bool fn_map_read(fn_map *map, const fn_request *request, fn_error *error);

/* Fails if the window is larger than MAX_READ allows. */
bool fn_map_admit(const fn_map *map, fn_window window, fn_error *error);

/* The `count` nearest pixels that stand for a stretch of an axis, as GDAL picks them. Free with CPLFree. */
int *fn_pick_nearest(double start, double length, int limit, int count);

static inline int fn_sample_at(fn_samples samples, int index) {
    return samples.picks ? samples.picks[index] : samples.first + index;
}
