#include "cli/batch/open_sheets.h"

#include "cli/batch/faults.h"

#include <sys/resource.h>

/* The cache takes a small sheet for a megabyte. A large one counts as several, since each thread opens it
 * again. */
enum { SMALL_PIXELS = 512 * 512, HEAVIEST = 16, MOST_OPEN = 384, FILES_EACH = 8, WIDEST_KEPT = 20000 };

typedef struct open_sheet {
    fn_map *map;
    struct open_sheet *next;
} open_sheet;

/* Closing takes fn_shared, which the cache's caller holds. */
static open_sheet *to_close;

static void evict(const fn_entry *entry) {
    open_sheet *sheet = entry->value;
    sheet->next = to_close;
    to_close = sheet;
}

static fn_cache sheets = {.evict = evict};

static void unlock_and_close(void) {
    open_sheet *list = to_close;
    to_close = nullptr;
    fn_unlock(&fn_shared);
    for (open_sheet *next; list; list = next) {
        next = list->next;
        fn_map_release(list->map);
        CPLFree(list);
    }
}

void fn_open_sheets_begin(void) {
    struct rlimit files = {};
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    sheets.budget = FN_MEGABYTE * fn_min_size(MOST_OPEN, files.rlim_cur / FILES_EACH);
}

void fn_open_sheets_end(void) {
    fn_lock(&fn_shared);
    fn_cache_shrink(&sheets, 0);
    unlock_and_close();
}

/* Tiles pass through a low sheet as through a piece of one wide raster. */
static void expect_tiles(const fn_mosaic *mosaic, fn_map *map) {
    const int threads = map->options.threads;
    fn_shape tile = {map->tiling.tile * mosaic->ratios[1].source / mosaic->ratios[1].model,
                     map->tiling.tile * mosaic->ratios[0].source / mosaic->ratios[0].model};
    if (map->height < 2 * tile.height)
        tile.width += fn_min(fn_min(mosaic->band_width, mosaic->extent.width), WIDEST_KEPT) / threads;
    tile.height = fn_min(tile.height, mosaic->extent.height);
    fn_chunk_cache_expect(&map->imagery.chunks, tile, threads);
}

static open_sheet *open_one(const fn_plan *plan, fn_sheet *sheet, fn_error *error) {
    const fn_mosaic *mosaic = &plan->mosaics[sheet->mosaic];
    const fn_imagery_options options = fn_mosaic_reading(plan, mosaic);
    /* Listing a large folder in search of side-cars costs as much as decoding a small sheet. */
    CPLSetThreadLocalConfigOption("GDAL_DISABLE_READDIR_ON_OPEN", sheet->one_file ? "TRUE" : nullptr);
    fn_map *map = fn_map_open_sheet(plan->blank, sheet->source, &options, error);
    if (!map || !((map->width == sheet->window.width && map->height == sheet->window.height) ||
                  fn_fail(error, "%s has changed since the batch was planned", sheet->source))) {
        fn_map_release(map);
        fn_note_fault(plan, sheet, error);
        return nullptr;
    }
    map->gsd = mosaic->ground[0] > 0 ? fn_map_wanted_gsd(map) : 0;
    expect_tiles(mosaic, map);
    open_sheet *opened = CPLCalloc(1, sizeof *opened);
    opened->map = map;
    return opened;
}

fn_entry *fn_sheet_take(const fn_plan *plan, fn_sheet *sheet, fn_error *error) {
    const ptrdiff_t index = sheet - plan->sheets;
    const fn_hash key = fn_hash_add((fn_hash){}, &index, sizeof index);
    fn_lock(&fn_shared);
    fn_entry *entry;
    while ((entry = fn_cache_find(&sheets, key)) && !fn_cache_await(entry))
        fn_cache_unpin(&sheets, entry); /* it failed for another thread; find out why */
    if (!entry && !(entry = fn_cache_claim(&sheets, key)))
        fn_error_set(error, "out of memory for the open sheets");
    if (entry && entry->in_making) {
        fn_unlock(&fn_shared);
        open_sheet *opened = open_one(plan, sheet, error);
        fn_lock(&fn_shared);
        fn_cache_fill(&sheets, entry, opened,
                      opened ? FN_MEGABYTE *
                                   fn_min_size(HEAVIEST, 1 + (fn_area(sheet->window) - 1) / SMALL_PIXELS)
                             : 0);
        if (!opened) {
            fn_cache_unpin(&sheets, entry);
            entry = nullptr;
        }
    }
    unlock_and_close();
    return entry;
}

fn_map *fn_taken_sheet(const fn_entry *entry) {
    return ((const open_sheet *)entry->value)->map;
}

void fn_sheet_return(fn_entry *entry) {
    if (!entry)
        return;
    fn_lock(&fn_shared);
    fn_cache_unpin(&sheets, entry);
    unlock_and_close();
}
