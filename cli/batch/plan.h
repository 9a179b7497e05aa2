/* A batch: its sheets, the mosaics that they form, and the order of the work. Every process that is given the
 * same inputs and output folder comes to the same plan. */
#pragma once

#include "cli/results/windows.h"
#include "gdal_plugin/map.h"
#include "gdal_plugin/raster_search.h"

#include <cpl_quad_tree.h>

/* In the output folder */
#define FN_OWN_FOLDER ".frednet"
#define FN_PLAN_FILE FN_OWN_FOLDER "/plan"
#define FN_WORK_FOLDER FN_OWN_FOLDER "/work"
#define FN_FAULT_FOLDER FN_OWN_FOLDER "/faults"
#define FN_TABLE_FILE "areas.csv"
#define FN_MOSAIC_STEM "mosaic"

enum { FN_MOST_SHEETS = 2000000, FN_NO_MOSAIC = -1 };

typedef struct fn_sheet {
    char *source;
    char *name;       /* of its outputs, without an extension */
    fn_hash stamp;    /* changes with its files, and with how they are read */
    fn_hash place;    /* changes with its size and georeferencing */
    int mosaic;       /* FN_NO_MOSAIC if it cannot be opened */
    fn_window window; /* in pixels from the mosaic's anchor */
    char *fault;      /* why it cannot be mapped, or null; guarded by fn_shared while sheets are mapped */
    bool left_out;    /* its fault was known before this round of work, so its neighbours do without it */
    bool searched;    /* found in a folder, and not named */
    bool one_file;    /* local, and without side-cars */
} fn_sheet;

/* A grid of pixels, and the sheets on it. */
typedef struct fn_mosaic {
    bool joins;          /* false for a sheet without a geotransform, which stays alone */
    int system;          /* an index into the plan's */
    int type;            /* with SCALE=AUTO, its sheets' pixel type */
    double transform[6]; /* its origin is the anchor, where the first tile starts */
    double ground[2];    /* as in fn_map */
    double scale[2];     /* what SCALE=AUTO came to */

    /* These follow from the rest; see fn_plan_arrange. */
    int count;
    fn_window extent;
    fn_ratio ratios[2];
    int band_width; /* sheets are mapped in bands this wide, each from the top */
    CPLQuadTree *index;
} fn_mosaic;

typedef struct fn_plan {
    const char *folder;
    const fn_map *blank;
    double min_area;
    fn_hash settings; /* of all options that affect the maps */
    int task_side;    /* a task for a cluster has about the pixels of such a square */
    bool quiet;
    bool for_tasks; /* other processes will open the sheets by the saved plan */

    char **systems; /* as WKT; "" stands for none */
    fn_mosaic *mosaics;
    int mosaic_count;
    /* The inputs in their order; then earlier runs' sheets, whose maps keep their names taken. */
    fn_sheet *sheets;
    int count, retired;
    size_t mosaic_capacity, sheet_capacity;

    int *order; /* the sheets that have a mosaic */
    int order_count;
} fn_plan;

/* These two complete a plan that has its first seven fields. It is freed after a failure too. */
bool fn_plan_make(fn_plan *plan, char **operands, bool overwrite, fn_error *error);
bool fn_plan_resume(fn_plan *plan, fn_error *error);
/* Saves a plan that was made for tasks again, without the secrets that they needed. */
bool fn_plan_forget_secrets(fn_plan *plan, fn_error *error);
void fn_plan_free(fn_plan *plan);

/* null without memory. */
fn_sheet *fn_plan_add_sheet(fn_plan *plan, fn_error *error);
fn_mosaic *fn_plan_add_mosaic(fn_plan *plan, fn_error *error);

/* A path in the output folder. Returns `path`. */
[[gnu::format(printf, 3, 4)]] const char *fn_plan_path(const fn_plan *plan, char path[FN_MAX_PATH],
                                                       const char *format, ...);
/* The options for reading a sheet of this mosaic. */
fn_imagery_options fn_mosaic_reading(const fn_plan *plan, const fn_mosaic *mosaic);

static inline fn_hash fn_hash_string(fn_hash previous, const char *text) {
    return fn_hash_add(previous, text ? text : "", text ? strlen(text) + 1 : 0);
}
