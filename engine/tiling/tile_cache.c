#include "engine/tiling/tile_cache.h"

#include <stdio.h>
#include <stdlib.h>

enum { IDLE_DIVISOR = 8, DISK_DIVISOR = 4 };

typedef struct {
    uint64_t offset;
    size_t score_bytes, mask_bytes;
} spilled_tile;

static void evict_tile(const fn_entry *entry);
static void forget_spilled(const fn_entry *entry) {
    free(entry->value);
}

fn_cache fn_tiles = {.evict = evict_tile};

static struct {
    int users;
    char folder[FN_MAX_PATH];
    long process; /* that opened the file, or 0 */
    int file;
    uint64_t used, room;
    fn_cache index;
} spill = {.index = {.budget = SIZE_MAX, .evict = forget_spilled}};

fn_tile *fn_tile_create(const fn_device *device, size_t score_bytes, unsigned char *mask, size_t mask_bytes,
                        fn_error *error) {
    float *scores = fn_device_allocate(device, FN_MEMORY_SCORES, score_bytes, error);
    fn_tile *tile = scores ? malloc(sizeof *tile) : nullptr;
    if (tile) {
        *tile = (fn_tile){*device, scores, score_bytes, mask, mask ? mask_bytes : 0};
        return tile;
    }
    if (scores)
        fn_error_set(error, "out of memory for a tile");
    fn_device_release(device, FN_MEMORY_SCORES, scores, score_bytes);
    free(mask);
    return nullptr;
}

void fn_tile_free(fn_tile *tile) {
    if (!tile)
        return;
    fn_device_release(&tile->device, FN_MEMORY_SCORES, tile->scores, tile->score_bytes);
    free(tile->mask);
    free(tile);
}

static void close_spill(void) {
    if (spill.process && spill.file >= 0)
        fn_file_close(spill.file);
    spill.process = 0;
    fn_cache_shrink(&spill.index, 0);
}

/* A forked child starts its own file, since it would write over what its parent adds. */
static bool has_room(size_t bytes) {
    if (spill.process != fn_process_id()) {
        close_spill();
        uint64_t free_bytes = 0;
        spill.file = fn_scratch_file_open(spill.folder[0] ? spill.folder : nullptr, &free_bytes);
        spill.process = fn_process_id();
        spill.used = 0;
        spill.room = free_bytes / DISK_DIVISOR;
    }
    return spill.used + bytes <= spill.room;
}

static const spilled_tile *find_spilled(fn_hash key) {
    fn_entry *entry = fn_cache_find(&spill.index, key);
    const spilled_tile *place = entry ? entry->value : nullptr;
    if (entry)
        fn_cache_unpin(&spill.index, entry);
    return place;
}

/* A tile that cannot be kept is computed again when needed, so failing here is no error. */
static void spill_tile(fn_hash key, const fn_tile *tile) {
    const size_t bytes = tile->score_bytes + tile->mask_bytes;
    if (!has_room(bytes) || find_spilled(key))
        return;
    fn_error ignored;
    void *scores = malloc(tile->score_bytes);
    spilled_tile *place = malloc(sizeof *place);
    const bool written =
        scores && place && fn_device_copy(&tile->device, scores, tile->scores, tile->score_bytes, &ignored) &&
        fn_scratch_file_write(spill.file, spill.used, scores, tile->score_bytes) &&
        (!tile->mask ||
         fn_scratch_file_write(spill.file, spill.used + tile->score_bytes, tile->mask, tile->mask_bytes));
    free(scores);
    fn_entry *entry = written ? fn_cache_claim(&spill.index, key) : nullptr;
    if (!entry) {
        free(place);
        return;
    }
    *place = (spilled_tile){spill.used, tile->score_bytes, tile->mask_bytes};
    spill.used += bytes;
    fn_cache_fill(&spill.index, entry, place, sizeof *place);
    fn_cache_unpin(&spill.index, entry);
}

static void evict_tile(const fn_entry *entry) {
    if (!entry->spent && spill.users)
        spill_tile(entry->key, entry->value);
    fn_tile_free(entry->value);
}

static fn_tile *read_spilled(const spilled_tile *place, const fn_device *device) {
    fn_error ignored;
    void *scores = malloc(place->score_bytes);
    unsigned char *mask = place->mask_bytes ? malloc(place->mask_bytes) : nullptr;
    fn_tile *tile = fn_tile_create(device, place->score_bytes, mask, place->mask_bytes, &ignored);
    const bool ok = scores && tile && tile->mask_bytes == place->mask_bytes &&
                    fn_file_read(spill.file, place->offset, scores, place->score_bytes) &&
                    (!tile->mask || fn_file_read(spill.file, place->offset + place->score_bytes, tile->mask,
                                                 tile->mask_bytes)) &&
                    fn_device_copy(device, tile->scores, scores, place->score_bytes, &ignored);
    free(scores);
    if (!ok)
        fn_tile_free(tile);
    return ok ? tile : nullptr;
}

fn_entry *fn_tile_cache_find(fn_hash key, const fn_device *device) {
    fn_entry *entry = fn_cache_find(&fn_tiles, key);
    const spilled_tile *place = entry ? nullptr : find_spilled(key);
    fn_tile *tile = place ? read_spilled(place, device) : nullptr;
    if (tile && (entry = fn_cache_claim(&fn_tiles, key)))
        fn_cache_fill(&fn_tiles, entry, tile, fn_tile_bytes(tile));
    else
        fn_tile_free(tile);
    if (entry)
        entry->spent = false;
    return entry;
}

bool fn_tile_cache_has(fn_hash key) {
    fn_entry *entry = fn_cache_find(&fn_tiles, key);
    if (!entry)
        return find_spilled(key) != nullptr;
    entry->spent = false;
    fn_cache_unpin(&fn_tiles, entry);
    return true;
}

void fn_tile_cache_join(size_t budget, const char *spill_folder) {
    spill.users++;
    fn_tiles.budget = budget;
    snprintf(spill.folder, sizeof spill.folder, "%s", spill_folder ? spill_folder : "");
}

void fn_tile_cache_leave(void) {
    if (--spill.users)
        return;
    fn_cache_shrink(&fn_tiles, fn_tiles.budget / IDLE_DIVISOR);
    close_spill();
}
