/* Knows the state of each tile of one raster, and has the pool make those that readers hold or will soon. */
#pragma once

#include "engine/tiling/tile_maker.h"

typedef struct fn_schedule fn_schedule;

typedef struct fn_tile_range {
    fn_span columns, rows;
} fn_tile_range;

/* What a reader will go on to: the rest of `region`, row by row, and then the later ranges in order. */
typedef struct fn_outlook {
    fn_tile_range region;
    const fn_tile_range *later;
    int later_count;
} fn_outlook;

/* Becomes the job of the maker's team. Close the team before the schedule. */
fn_schedule *fn_schedule_open(const fn_tile_maker *maker, fn_error *error);
void fn_schedule_close(fn_schedule *schedule);

/* Readers hold tiles only between these two calls, and only then is the source read. While the caller has
 * control it may hold the locks of the source's library, or end the process; the pool then only computes
 * tiles that it has read ahead. */
void fn_schedule_enter(fn_schedule *schedule);
void fn_schedule_leave(fn_schedule *schedule);

/* Waits for the tiles of a patch, and keeps them in memory until they are let go. An empty tile is null. The
 * tiles that follow in the outlook are made meanwhile. After a failure nothing is held. */
bool fn_schedule_hold(fn_schedule *schedule, fn_tile_range patch, fn_outlook outlook,
                      const fn_tile *tiles[FN_PATCH_TILES][FN_PATCH_TILES], fn_error *error);

/* The first `spent_columns` tiles of the first `spent_rows` rows will not be needed again, unless a later
 * range has them. */
void fn_schedule_let_go(fn_schedule *schedule, fn_tile_range patch, fn_outlook outlook, int spent_columns,
                        int spent_rows);

/* How many tiles the network has run on. */
long fn_schedule_computed(const fn_schedule *schedule);
