/* All that is counted when a map meets its reference, block by block. docs/scores.md defines the measures. */
#pragma once

#include "training/scores/confusion.h"

enum { FN_MAX_REACH = 64 }; /* of the tolerance and the erosion, in pixels */

/* Boundary pixels of one class, and how many have one of the other raster's within the tolerance. */
typedef struct fn_boundary_count {
    int64_t pixels, matched;
} fn_boundary_count;

/* Of the error map, in quarters. */
typedef struct fn_haar_energy {
    int64_t total, detail;
} fn_haar_energy;

typedef struct fn_comparison {
    int tolerance, erosion;
    fn_confusion *matrix;
    int64_t labelled, unmapped; /* pixels with a label, and those of them where the map has nodata */
    fn_boundary_count reference_boundaries[FN_MAX_CLASSES], map_boundaries[FN_MAX_CLASSES];
    fn_haar_energy near, away;
    unsigned char *scratch;
    struct fn_probe *probes; /* cover the disc of the tolerance */
    int probe_count;
} fn_comparison;

/* Class indices. In the reference, any other value is no label. In the map, FN_NODATA is nodata, and any
 * other value is wrong everywhere. */
typedef struct fn_compared_pixels {
    const unsigned char *reference, *map; /* both packed */
    fn_window held;                       /* what they hold of the raster */
} fn_compared_pixels;

/* `comparison` starts zeroed but for its tolerance and erosion, and is freed after a failure too. */
bool fn_comparison_start(fn_comparison *comparison, int classes, fn_error *error);
void fn_comparison_free(fn_comparison *comparison);

/* How far around a window its pixels' scores depend on others. */
int fn_comparison_margin(const fn_comparison *comparison);

/* Counts a window that starts on an even row and column. The pixels must cover it and its margin, as far as
 * the raster goes. */
void fn_comparison_add(fn_comparison *comparison, fn_compared_pixels pixels, fn_window window);
/* Adds all the counts of another that was started alike, and leaves that at zero. */
void fn_comparison_move(fn_comparison *comparison, fn_comparison *from);

/* NaN if neither raster has a boundary of this class. */
double fn_boundary_f1(const fn_comparison *comparison, int index);
/* Over the classes of the matrix's means that have one. */
double fn_mean_boundary_f1(const fn_comparison *comparison);
fn_haar_energy fn_whole_energy(const fn_comparison *comparison);
double fn_detail_share(fn_haar_energy energy);
