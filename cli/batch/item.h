/* A map's STAC item. It is written after the map, and is also the record of what the map was made from. */
#pragma once

#include "cli/batch/context.h"
#include "cli/results/tally.h"

typedef struct fn_sheet_areas {
    bool measured;  /* else there are only counts of pixels */
    fn_tally whole; /* all of the map */
    fn_tally shown; /* what no later sheet covers, if the sheet overlaps others */
} fn_sheet_areas;

/* Writes, at `path`, the item of a map of that many bytes. */
bool fn_item_write(const fn_context *context, const fn_map *sheet, const fn_sheet_areas *areas, int64_t bytes,
                   const char *path, fn_error *error);

typedef enum fn_freshness {
    FN_STALE,      /* missing, or made from something else */
    FN_OTHER_GAPS, /* made when other neighbours were unreadable than are now */
    FN_FRESH
} fn_freshness;

typedef struct fn_batch_areas {
    fn_tally measured;
    fn_tally counted; /* of the sheets without georeferencing */
    int counted_sheets;
} fn_batch_areas;

/* Unless the map is stale, adds what it shows in the mosaic to `total`, which may be null. */
fn_freshness fn_item_check(const fn_plan *plan, const fn_context *context, fn_batch_areas *total);
