/* The process's computed tiles. A tile's key is a hash of all that went into it, pixels included, so nothing
 * can make one stale. Tiles that do not fit in memory go to a temporary file, unless they are spent.
 * Call everything with fn_shared held. */
#pragma once

#include "engine/base/cache.h"
#include "engine/network.h"

typedef struct fn_tile {
    fn_device device;
    float *scores; /* of all views, in the device's memory */
    size_t score_bytes;
    unsigned char *mask; /* see fn_tile_input; null if every pixel is valid */
    size_t mask_bytes;
} fn_tile;

/* Its values are fn_tile. */
extern fn_cache fn_tiles;

/* Each user of the cache joins and leaves it. The latest sets its budget, and the folder for the temporary
 * file (null: the system's). When the last one leaves, the file goes and little stays in memory. */
void fn_tile_cache_join(size_t budget, const char *spill_folder);
void fn_tile_cache_leave(void);

/* Like fn_cache_find, but also brings a tile back from the temporary file. */
fn_entry *fn_tile_cache_find(fn_hash key, const fn_device *device);
/* Whether fn_tile_cache_find would find it. */
bool fn_tile_cache_has(fn_hash key);

/* A tile with room for its scores, which takes over the mask even if it fails. */
fn_tile *fn_tile_create(const fn_device *device, size_t score_bytes, unsigned char *mask, size_t mask_bytes,
                        fn_error *error);
void fn_tile_free(fn_tile *tile);

static inline size_t fn_tile_bytes(const fn_tile *tile) {
    return sizeof *tile + tile->score_bytes + tile->mask_bytes;
}
