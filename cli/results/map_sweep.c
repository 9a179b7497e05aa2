#include "cli/results/map_sweep.h"

#include "gdal_plugin/imagery/handles.h"
#include "gdal_plugin/trap.h"
#include "training/data/crew.h"

#include <stdckdint.h>
#include <stdlib.h>

/* Threads decode side by side and visit in turns, so more would only wait. */
enum { WINDOW_WIDTH = 4096, WINDOW_HEIGHT = 512, MOST_READERS = 4 };

typedef struct {
    fn_class_map map; /* a copy, whose raster is this reader's own if there are several */
    void *pixels;
} reader;

typedef struct {
    const fn_class_map *map;
    fn_sweep sweep;
    int across, windows, threads;
    fn_progress progress;
    reader readers[MOST_READERS];
    fn_monitor turns;
    int visited;
    bool failed;
} pass;

/* Other threads would decode the same strips, or compute the same tiles. */
static bool has_separate_blocks(const fn_class_map *map) {
    if (map->computed || !fn_has_driver(map->raster, (const char *[]){"GTiff", nullptr}))
        return false;
    int width, height;
    GDALGetBlockSize(GDALGetRasterBand(map->raster, 1), &width, &height);
    return WINDOW_WIDTH % width == 0 && WINDOW_HEIGHT % height == 0;
}

static bool equip(const pass *p, reader *r, fn_error *error) {
    r->pixels = malloc((size_t)WINDOW_WIDTH * WINDOW_HEIGHT * GDALGetDataTypeSizeBytes(p->map->format.type));
    if (!r->pixels)
        return fn_fail_memory(error, "the map's pixels");
    r->map = *p->map;
    if (!p->threads)
        return true;
    fn_trap trap;
    fn_trap_begin(&trap);
    r->map.raster =
        GDALOpenEx(p->map->name, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR, nullptr, nullptr, nullptr);
    return fn_trap_end(&trap, r->map.raster != nullptr, "open", p->map->name, error);
}

static bool read_window(pass *p, reader *r, fn_window window, fn_error *error) {
    const bool narrowed = p->sweep.narrow;
    const fn_intent intent = {narrowed ? window : p->map->whole, .single_pass = !narrowed};
    if ((!r->pixels && !equip(p, r, error)) ||
        !fn_class_map_read_piece(
            &r->map, (fn_piece){window, r->pixels, intent, p->threads ? nullptr : &p->progress}, error))
        return false;
    /* No other window has these blocks, and their memory is warm for the next. */
    if (p->threads)
        GDALFlushRasterCache(GDALGetRasterBand(r->map.raster, 1));
    return true;
}

static bool visit(pass *p, fn_window window, const void *pixels, fn_error *error) {
    if (p->sweep.visit(p->sweep.context, window, pixels, error))
        return fn_progress_step(&p->progress, error);
    fn_error_prefix(error, p->map->name);
    return false;
}

static void begin_window(pass *p, fn_window full) {
    p->progress.from = p->progress.to;
    p->progress.to += (double)fn_area(full) / (double)fn_area(p->map->whole);
}

static bool take_window(void *context, int thread, int index, fn_error *error) {
    pass *p = context;
    reader *r = &p->readers[thread];
    const int x = index % p->across * WINDOW_WIDTH, y = index / p->across * WINDOW_HEIGHT;
    const fn_window full = {x, y, fn_min(WINDOW_WIDTH, p->map->whole.width - x),
                            fn_min(WINDOW_HEIGHT, p->map->whole.height - y)};
    const fn_window window = p->sweep.narrow ? p->sweep.narrow(p->sweep.context, full) : full;
    if (!p->threads)
        begin_window(p, full);
    bool ok = !fn_area(window) || read_window(p, r, window, error);
    fn_lock(&p->turns);
    while (p->visited < index)
        fn_wait(&p->turns);
    if (p->threads)
        begin_window(p, full);
    ok = ok && (p->failed || !fn_area(window) || visit(p, window, r->pixels, error));
    p->failed |= !ok;
    p->visited++;
    fn_notify(&p->turns);
    fn_unlock(&p->turns);
    return ok;
}

bool fn_class_map_sweep(const fn_class_map *map, fn_sweep sweep, fn_error *error) {
    pass p = {map, sweep, fn_divide_up(map->whole.width, WINDOW_WIDTH), .turns = FN_MONITOR_INIT};
    if (ckd_mul(&p.windows, p.across, fn_divide_up(map->whole.height, WINDOW_HEIGHT)))
        return fn_fail(error, "%s is too large to read through", map->name);
    if (!sweep.narrow && p.windows > MOST_READERS && has_separate_blocks(map))
        p.threads = fn_min(fn_crew_usual_threads(), MOST_READERS);
    p.progress = fn_progress_begin(sweep.task, sweep.quiet);
    p.progress.to = 0;
    const bool ok = fn_crew_run(p.threads, p.windows, take_window, &p, error);
    fn_progress_end(&p.progress);
    for (reader *r = p.readers; r < p.readers + MOST_READERS; r++) {
        if (p.threads && r->map.raster)
            GDALClose(r->map.raster);
        free(r->pixels);
    }
    return ok;
}
