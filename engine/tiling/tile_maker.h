/* Makes tiles: reads their imagery, and runs the network on those that no cache holds. */
#pragma once

#include "engine/tiling/tile_cache.h"
#include "engine/tiling/tile_input.h"

typedef struct fn_tile_maker {
    fn_grid grid;
    fn_source source;
    fn_network *network;
    fn_capacity capacity;
    fn_team *team;
    const char *archive; /* a folder, or null */
} fn_tile_maker;

typedef enum fn_tile_outcome {
    FN_TILE_FAILED,
    FN_TILE_EMPTY, /* all nodata */
    FN_TILE_READ,  /* and not yet made */
    FN_TILE_FOUND,
    FN_TILE_COMPUTED,
    FN_TILE_RETRY, /* another thread was making the same tile, and failed */
} fn_tile_outcome;

typedef struct fn_tile_order {
    int column, row;
    fn_tile_outcome outcome;
    fn_tile_input input;
    fn_hash key;
    fn_entry *entry; /* pinned in fn_tiles, if found or computed */
    fn_error error;
} fn_tile_order;

size_t fn_tile_score_bytes(const fn_grid *grid, const fn_model *model);
size_t fn_tile_pixel_bytes(const fn_tile_maker *maker);

/* The two steps of an order, which starts zeroed but for its place. Only the first touches the source. The
 * second takes orders that have been read, with at most FN_MAX_BATCH views together. Call without fn_shared.
 */
void fn_read_tile(const fn_tile_maker *maker, fn_tile_order *order);
void fn_make_tiles(const fn_tile_maker *maker, fn_tile_order *const *orders, int count);

void fn_tile_order_free(const fn_tile_maker *maker, fn_tile_order *order);
