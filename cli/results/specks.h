/* Removes specks from a class raster as it is read. A speck is a patch of one value, joined by pixel sides,
 * whose true area is under a minimum. It takes the value with which it shares the longest border, until the
 * patch that it is part of is large enough. Nodata neither changes nor spreads, so a speck with nothing else
 * around it stays.
 *
 * A speck's fate depends only on what borders it, and on the specks that it touches in turn. The filter keeps
 * only the rows that hold an unfinished speck. */
#pragma once

#include "cli/results/ground.h"
#include "cli/results/runs.h"

typedef struct fn_speck_filter fn_speck_filter;

/* Sides beyond which the map goes on, as with a window of a mosaic. A patch that touches one is kept. */
enum { FN_CUT_LEFT = 1, FN_CUT_RIGHT = 2, FN_CUT_TOP = 4, FN_CUT_BOTTOM = 8 };

/* The source is read once, from the top, in strips of its whole width. `ground` covers it, and outlives the
 * filter. Fails if the ground is not known. */
fn_speck_filter *fn_speck_filter_open(fn_class_source source, const fn_ground *ground, double square_metres,
                                      unsigned cut_sides, fn_error *error);
void fn_speck_filter_close(fn_speck_filter *filter); /* takes null too */

/* The filtered raster. No window may start above one that was read before it. */
fn_class_source fn_speck_filter_source(fn_speck_filter *filter);

/* Reads the value of --min-area. null gives 0. */
bool fn_parse_min_area(const char *text, double *square_metres, fn_error *error);
