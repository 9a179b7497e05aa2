/* A map as a cloud-optimised GeoTIFF. GDAL's COG writer reads its source twice, so the map is computed into a
 * plain GeoTIFF first. */
#include "cli/output/delivery.h"
#include "cli/output/style.h"
#include "cli/progress.h"
#include "gdal_plugin/checked_files.h"
#include "gdal_plugin/map_description.h"
#include "gdal_plugin/trap.h"

#include <stdlib.h>

enum { BLOCK = 512 };
#define PIECE_BYTES (32 * FN_MEGABYTE)
#define SMALL_BYTES (4 * FN_MEGABYTE)

typedef struct {
    const fn_job *job;
    GDALDatasetH draft;
    int piece_width;
    size_t value_bytes;
    char *pixels;
    unsigned char *inside; /* for one row of blocks; null without polygons */
    fn_progress progress;
    double pixels_done, pixels_wanted;
} writer;

static bool has_classes(const fn_map *map) {
    return map->options.output == FN_OUTPUT_CLASSES;
}

static fn_window block_row(fn_window whole, int top) {
    return fn_intersect(whole, (fn_window){whole.x, top, whole.width, BLOCK});
}

static bool is_wanted(const writer *w, fn_window row, int left) {
    bool wanted = !w->inside;
    for (size_t y = 0; !wanted && y < (size_t)row.height; y++)
        wanted = memchr(w->inside + y * row.width + left, 1, (size_t)fn_min(BLOCK, row.width - left));
    return wanted;
}

static bool mask_row(const writer *w, fn_window row, fn_error *error) {
    return (!w->inside ||
            fn_area_mask(w->job->area, row, (fn_shape){row.height, row.width}, w->inside, error)) &&
           fn_check_interruption(error);
}

static void clear_outside(const writer *w, fn_window row, fn_window piece) {
    const fn_map *map = w->job->map;
    char nodata[sizeof(double)], *value = w->pixels;
    GDALCopyWords(&map->nodata, GDT_Float64, 0, nodata, map->type, 0, 1);
    for (int band = 0; band < map->bands; band++)
        for (size_t y = 0; y < (size_t)piece.height; y++)
            for (int x = 0; x < piece.width; x++, value += w->value_bytes)
                if (!w->inside[y * row.width + (piece.x - row.x) + x])
                    memcpy(value, nodata, w->value_bytes);
}

static bool write_piece(writer *w, fn_window row, fn_window piece, fn_intent intent, fn_error *error) {
    const fn_map *map = w->job->map;
    const fn_window whole = w->job->area->window;
    w->progress.from = w->pixels_done / w->pixels_wanted;
    w->pixels_done += (double)fn_area(piece);
    w->progress.to = w->pixels_done / w->pixels_wanted;
    const fn_pixel_reader reader = w->job->pixels;
    if (!reader.read(reader.context, &(fn_piece){piece, w->pixels, intent, &w->progress}, error))
        return false;
    if (w->inside)
        clear_outside(w, row, piece);
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = GDALDatasetRasterIO(w->draft, GF_Write, piece.x - whole.x, piece.y - whole.y, piece.width,
                                        piece.height, w->pixels, piece.width, piece.height, map->type,
                                        map->bands, nullptr, 0, 0, 0) == CE_None;
    /* Compresses now, while the pool computes. */
    for (int band = 1; band <= map->bands; band++)
        GDALFlushRasterCache(GDALGetRasterBand(w->draft, band));
    return fn_trap_end(&trap, ok, "write", w->job->delivery->target, error);
}

/* Blocks that the polygons miss are neither computed nor written. */
static bool write_row(writer *w, fn_window row, fn_error *error) {
    const fn_window whole = w->job->area->window;
    bool ok = mask_row(w, row, error);
    for (int left = 0, right = 0; ok && left < row.width; left = right + BLOCK) {
        for (right = left; right < row.width && is_wanted(w, row, right);)
            right += BLOCK;
        const fn_window run = fn_intersect(whole, (fn_window){row.x + left, row.y, right - left, 2 * BLOCK});
        const fn_intent intent = {w->inside ? run : whole, .single_pass = !w->inside};
        for (int x = run.x; ok && x < run.x + run.width; x += w->piece_width)
            ok = write_piece(w, row, fn_intersect(run, (fn_window){x, row.y, w->piece_width, BLOCK}), intent,
                             error);
    }
    return ok;
}

static bool count_wanted(writer *w, fn_error *error) {
    const fn_window whole = w->job->area->window;
    for (int top = whole.y; top < whole.y + whole.height; top += BLOCK) {
        const fn_window row = block_row(whole, top);
        if (!mask_row(w, row, error))
            return false;
        for (int left = 0; left < row.width; left += BLOCK)
            w->pixels_wanted +=
                is_wanted(w, row, left) * (double)row.height * fn_min(BLOCK, row.width - left);
    }
    return w->pixels_wanted > 0 || fn_fail(error, "the area of interest covers no pixel of the imagery");
}

static bool fill_draft(const fn_job *job, GDALDatasetH draft, fn_error *error) {
    const fn_window whole = job->area->window;
    writer w = {job, draft, .value_bytes = (size_t)GDALGetDataTypeSizeBytes(job->map->type)};
    const size_t block_bytes = w.value_bytes * job->map->bands * BLOCK * BLOCK;
    const int blocks = fn_clamp((int)(PIECE_BYTES / block_bytes), 1, fn_divide_up(whole.width, BLOCK));
    w.piece_width = blocks * BLOCK;
    w.pixels = malloc(block_bytes * (size_t)blocks);
    w.inside = job->area->polygons ? malloc((size_t)whole.width * BLOCK) : nullptr;
    bool ok =
        ((w.pixels && (w.inside || !job->area->polygons)) || fn_fail_memory(error, "the map's pixels")) &&
        count_wanted(&w, error);
    w.progress = fn_progress_begin("Mapping", job->quiet);
    for (int top = whole.y; ok && top < whole.y + whole.height; top += BLOCK)
        ok = write_row(&w, block_row(whole, top), error);
    fn_progress_end(&w.progress);
    free(w.pixels);
    free(w.inside);
    return ok;
}

/* In memory if `path` is null. */
static GDALDatasetH create_draft(const fn_job *job, const char *path, fn_error *error) {
    const fn_map *map = job->map;
    const fn_window whole = job->area->window;
    const char *options[] = {"TILED=YES",
                             "BLOCKXSIZE=512",
                             "BLOCKYSIZE=512",
                             "SPARSE_OK=YES",
                             "BIGTIFF=YES",
                             "INTERLEAVE=BAND",
                             has_classes(map) ? "COMPRESS=PACKBITS" : "COMPRESS=NONE",
                             nullptr};
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH draft =
        GDALCreate(GDALGetDriverByName(path ? "GTiff" : "MEM"), path ? path : "", whole.width, whole.height,
                   map->bands, map->type, path ? (char **)options : nullptr);
    if (fn_trap_end(&trap, draft != nullptr, "write", job->delivery->target, error))
        return draft;
    if (draft)
        GDALClose(draft);
    return nullptr;
}

static bool describe(const fn_job *job, GDALDatasetH draft, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    fn_map_describe(job->map, job->area->window.x, job->area->window.y, draft);
    return fn_trap_end(&trap, true, "write", job->delivery->target, error);
}

/* A second file would cost such a map more than its pixels do. Only a file can leave blocks out. */
static bool is_small(const fn_job *job) {
    return !job->area->polygons &&
           fn_area(job->area->window) * job->map->bands * GDALGetDataTypeSizeBytes(job->map->type) <=
               SMALL_BYTES;
}

/* Every reader knows Deflate, but it would take most of the time for probabilities. Zstandard packs them as
 * tightly. */
static bool takes_zstd(const fn_map *map, GDALDriverH driver) {
    const char *options =
        driver ? GDALGetMetadataItem(driver, GDAL_DMD_CREATIONOPTIONLIST, nullptr) : nullptr;
    return map->options.output == FN_OUTPUT_PROBABILITIES && options &&
           strstr(options, "<Value>ZSTD</Value>");
}

/* GDAL keeps the overviews in a draft of its own, which it would compress hard. */
static void hurry_overview_draft(bool hurries) {
    CPLSetThreadLocalConfigOption("ZSTD_LEVEL_OVERVIEW", hurries ? "1" : nullptr);
}

static bool write_cog(const fn_job *job, GDALDatasetH draft, const char *path, fn_error *error) {
    const bool classes = has_classes(job->map);
    GDALDriverH driver = GDALGetDriverByName("COG");
    char threads[32];
    snprintf(threads, sizeof threads, "NUM_THREADS=%d", is_small(job) ? 1 : job->map->options.threads);
    const char *options[] = {takes_zstd(job->map, driver) ? "COMPRESS=ZSTD" : "COMPRESS=DEFLATE",
                             "BIGTIFF=IF_SAFER",
                             threads,
                             classes ? "RESAMPLING=MODE" : "RESAMPLING=AVERAGE",
                             classes ? "PREDICTOR=NO" : "PREDICTOR=YES",
                             classes ? "LEVEL=4" : "LEVEL=1",
                             job->area->polygons ? "SPARSE_OK=YES" : "SPARSE_OK=NO",
                             nullptr};
    fn_progress progress = fn_progress_begin("Writing overviews", job->quiet);
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALFlushCache(draft);
    hurry_overview_draft(true);
    GDALDatasetH cog =
        GDALCreateCopy(driver, path, draft, FALSE, (char **)options, fn_progress_report, &progress);
    if (cog)
        GDALClose(cog);
    hurry_overview_draft(false);
    fn_progress_end(&progress);
    return fn_trap_end(&trap, cog != nullptr, "write", job->delivery->target, error);
}

/* The class names can only go into the .aux.xml. For this thread only, since others may be writing too. */
static void insist_on_side_car(bool insists) {
    CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", insists ? "YES" : nullptr);
}

bool fn_write_geotiff(const fn_job *job, fn_error *error) {
    char *path = fn_checked_name(fn_delivery_path(job->delivery, "")),
         *draft_path = is_small(job) ? nullptr : fn_checked_name(fn_delivery_path(job->delivery, ".draft"));
    insist_on_side_car(true);
    GDALDatasetH draft = create_draft(job, draft_path, error);
    bool ok = draft && describe(job, draft, error) && fill_draft(job, draft, error);
    insist_on_side_car(true); /* reading imagery on this thread replaces its configuration */
    ok = ok && write_cog(job, draft, path, error) &&
         (!fn_style_is_safe(job->map, job->delivery->target) || fn_write_style(job->map, path, error));
    CPLPushErrorHandler(CPLQuietErrorHandler);
    if (draft)
        GDALClose(draft);
    if (draft_path)
        GDALDeleteDataset(GDALGetDriverByName("GTiff"), draft_path);
    CPLPopErrorHandler();
    insist_on_side_car(false);
    CPLFree(path);
    CPLFree(draft_path);
    return ok;
}

bool fn_write_bare_geotiff(const fn_job *job, fn_error *error) {
    char *path = fn_checked_name(fn_delivery_path(job->delivery, ""));
    GDALDatasetH draft = create_draft(job, path, error);
    const bool ok = draft && fill_draft(job, draft, error);
    fn_error later;
    fn_trap trap;
    fn_trap_begin(&trap);
    if (draft)
        GDALClose(draft);
    CPLFree(path);
    return fn_trap_end(&trap, ok, "write", job->delivery->target, ok ? error : &later);
}
