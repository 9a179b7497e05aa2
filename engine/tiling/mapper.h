/* The map of one raster, computed where it is read. A pixel's bits depend on imagery, model, settings and
 * device alone: not on the window, the order of reads or the number of threads. */
#pragma once

#include "engine/network.h"
#include "engine/tiling/schedule.h"

typedef struct fn_mapper fn_mapper;

/* What this points to must outlast the mapper. */
typedef struct fn_mapper_settings {
    const fn_model *model;
    fn_device_request device;
    fn_grid grid;
    fn_source source;
    int threads;
    size_t cache_bytes;
    const char *spill_folder, *archive_folder; /* either may be null */
    bool reads_freely; /* the pool may read the source until the mapper closes, not only during a read */
} fn_mapper_settings;

typedef struct fn_read {
    fn_window window;
    fn_product product;
    /* What the caller is working through from the top, window included. Its tiles are made ahead of need. */
    fn_window region;
    bool single_pass; /* the region is read only once, so tiles that are behind can be dropped */
    /* Gets the window patch by patch, as [planes][height][width], with FN_NODATA or NaN where the source has
     * none. Returning false stops the read. */
    bool (*deliver)(void *context, fn_window patch, const void *pixels, fn_error *error);
    void *context;
    /* The regions that follow, in order. Their tiles are made ahead too, and kept. */
    const fn_window *later;
    int later_count;
} fn_read;

/* The tiles that contribute to a window. */
fn_tile_range fn_tiles_under_window(const fn_grid *grid, fn_window window);

/* Touches neither the imagery nor the device. */
fn_mapper *fn_mapper_open(const fn_mapper_settings *settings, fn_error *error);

void fn_mapper_close(fn_mapper *mapper);

/* Chooses the device and readies the network, unless that is done. */
const fn_device_choice *fn_mapper_start(fn_mapper *mapper, fn_error *error);
/* Threads may read at the same time. The source is read only during these calls, by the pool's threads. */
bool fn_mapper_read(fn_mapper *mapper, const fn_read *read, fn_error *error);

/* How many tiles the network has run on for this mapper. */
long fn_mapper_computed(fn_mapper *mapper);
