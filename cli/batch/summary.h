/* The outputs that cover the whole batch. */
#pragma once

#include "cli/batch/plan.h"
#include "cli/results/tally.h"

/* If every sheet has its map or a fault, writes the mosaics and the table. Otherwise only leaves `complete`
 * false. */
bool fn_write_summary(fn_plan *plan, bool *complete, fn_error *error);

/* mosaic_file.c: how deep each mosaic lies. The grid of the first VRT has 0 and the others in that VRT 1; the
 * second VRT has 2 and 3, and so on. Within a layer, the later input lies above. The caller frees the list,
 * which is null without memory.
 */
enum { FN_NO_LAYER = -1 };
int *fn_layer_mosaics(const fn_plan *plan);
/* A VRT of the maps for each coordinate system. `contents` changes whenever a map does. */
bool fn_write_mosaics(const fn_plan *plan, const int *layers, fn_hash contents, fn_error *error);

/* overlaps.c: takes from the sum of the sheets' areas what a sheet on another grid lies over. */
bool fn_subtract_overlaps(const fn_plan *plan, const int *layers, fn_tally *total, fn_error *error);

/* Puts what `write` prints into a file of the output folder, whole or not at all. */
bool fn_publish_text(const fn_plan *plan, const char *name, void (*write)(FILE *file, const void *context),
                     const void *context, fn_error *error);
