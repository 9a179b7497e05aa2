/* Opens every sheet once, on all cores, to learn where it lies and whether it has changed. */
#include "cli/batch/planning.h"
#include "cli/batch/secrets.h"
#include "cli/progress.h"
#include "gdal_plugin/paths.h"

#include <math.h>
#include <ogr_srs_api.h>

/* Programs that only look at a raster write these. What they say about its pixels is hashed as GDAL reads it.
 */
static const char *const UNSTAMPED[] = {"xml", "ovr", "aux", "rrd", nullptr};

typedef struct {
    fn_plan *plan;
    fn_mosaic *grids;
    fn_monitor monitor; /* guards the rest, and the plan's systems */
    char *misplaced;    /* an input in the output folder */
    fn_progress progress;
    int done;
} survey;

static bool is_web_address(const char *name) {
    return STARTS_WITH_CI(name, "http://") || STARTS_WITH_CI(name, "https://");
}

/* `dated` may be null. It tells whether the file has a time, which would show a change. */
static fn_hash stamp_file(survey *s, fn_hash stamp, const char *name, bool *dated) {
    char *file = fn_file_in_name(name), *real = realpath(file, nullptr);
    if (real && (fn_same_file(CPLGetDirname(real), s->plan->folder) ||
                 fn_same_file(CPLGetDirname(file), s->plan->folder))) {
        fn_lock(&s->monitor);
        s->misplaced = s->misplaced ? s->misplaced : CPLStrdup(file);
        fn_unlock(&s->monitor);
    }
    VSIStatBufL status = {};
    const bool found = VSIStatL(is_web_address(name) ? CPLSPrintf("/vsicurl/%s", name)
                                : real               ? real
                                                     : name,
                                &status) == 0;
    if (dated)
        *dated = found && status.st_mtime;
    const int64_t facts[] = {found, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    free(real);
    CPLFree(file);
    return fn_hash_add(stamp, facts, sizeof facts);
}

/* The query of a dated file on the web is a signature, which may change. Any other may choose the pixels. */
static fn_hash stamp_source(survey *s, const char *source) {
    bool dated;
    const fn_hash stamp = stamp_file(s, (fn_hash){}, source, &dated);
    const bool has_query = strcmp(fn_source_without_query(source), fn_public_source(source)) != 0;
    return dated && (!has_query || is_web_address(source) || STARTS_WITH(source, "/vsi"))
               ? stamp
               : fn_hash_string(stamp, fn_public_source(source));
}

static fn_hash stamp_recipe(fn_hash stamp, const fn_recipe *r) {
    const int choices[] = {r->has_nodata, r->has_mask, r->alpha_band, r->drops_black};
    stamp = fn_hash_add(stamp, choices, sizeof choices);
    stamp = fn_hash_add(stamp, r->components, (size_t)r->model_bands * sizeof *r->components);
    stamp = fn_hash_add(stamp, r->palette, (size_t)r->palette_size * sizeof *r->palette);
    return fn_hash_add(stamp, r->nodata, r->has_nodata * (size_t)r->band_count * sizeof *r->nodata);
}

static fn_hash stamp_sheet(survey *s, fn_sheet *sheet, const fn_map *map) {
    fn_hash stamp = sheet->stamp;
    char **files = GDALGetFileList(fn_imagery_raster(&map->imagery));
    sheet->one_file = CSLCount(files) == 1 && !strstr(sheet->source, "/vsi");
    for (char **file = files; file && *file; file++)
        if (strcmp(*file, map->imagery.handles.name) != 0 &&
            fn_find_word(UNSTAMPED, CPLGetExtension(*file)) < 0)
            stamp = stamp_file(s, stamp, *file, nullptr);
    CSLDestroy(files);
    return stamp_recipe(stamp, &map->imagery.recipe);
}

static int find_system(survey *s, const char *wkt) {
    fn_lock(&s->monitor);
    int index = CSLFindStringCaseSensitive(s->plan->systems, wkt);
    if (index < 0) {
        index = CSLCount(s->plan->systems);
        s->plan->systems = CSLAddString(s->plan->systems, wkt);
    }
    fn_unlock(&s->monitor);
    return index;
}

/* A plain picture's grid of whole numbers says nothing about its neighbours. */
static bool read_grid(GDALDatasetH raster, double t[6]) {
    double inverse[6];
    return GDALGetGeoTransform(raster, t) == CE_None && isfinite(t[0] + t[1] + t[2] + t[3] + t[4] + t[5]) &&
           GDALInvGeoTransform(t, inverse) && (GDALGetSpatialRef(raster) || t[0] != 0 || fabs(t[1]) != 1);
}

static void locate(survey *s, fn_sheet *sheet, fn_mosaic *grid, const fn_map *map) {
    GDALDatasetH raster = fn_imagery_raster(&map->imagery);
    sheet->window = (fn_window){0, 0, map->width, map->height};
    grid->joins = read_grid(raster, grid->transform);
    if (!grid->joins)
        memset(grid->transform, 0, sizeof grid->transform);
    if (s->plan->blank->options.imagery.scale == FN_KEYWORD)
        grid->type = GDALGetRasterDataType(GDALGetRasterBand(raster, 1));
    char *wkt = nullptr;
    if (GDALGetSpatialRef(raster))
        OSRExportToWktEx(GDALGetSpatialRef(raster), &wkt, (const char *[]){"FORMAT=WKT2_2019", nullptr});
    grid->system = find_system(s, wkt ? wkt : "");
    fn_hash place = fn_hash_add((fn_hash){}, &sheet->window, sizeof sheet->window);
    place = fn_hash_add(place, grid->transform, sizeof grid->transform);
    const GDAL_GCP *points = GDALGetGCPs(raster);
    for (int i = 0; i < GDALGetGCPCount(raster); i++) {
        const double point[] = {points[i].dfGCPPixel, points[i].dfGCPLine, points[i].dfGCPX,
                                points[i].dfGCPY};
        place = fn_hash_add(place, point, sizeof point);
    }
    /* The system's code, since machines with other releases of PROJ word the rest differently. */
    const char *code = wkt ? OSRGetAuthorityCode(GDALGetSpatialRef(raster), nullptr) : nullptr;
    sheet->place = fn_hash_string(place, code ? code : wkt);
    CPLFree(wkt);
}

static bool is_a_map(const char *source) {
    CPLPushErrorHandler(CPLQuietErrorHandler);
    GDALDatasetH raster = GDALOpenEx(source, GDAL_OF_RASTER, nullptr, nullptr, nullptr);
    const bool is_map = raster && GDALGetMetadataItem(raster, FN_MODEL_HASH_KEY, nullptr);
    if (raster)
        GDALClose(raster);
    CPLPopErrorHandler();
    return is_map;
}

static void survey_sheet(const void *context, int index, void *scratch) {
    (void)scratch;
    survey *s = (survey *)context;
    fn_sheet *sheet = &s->plan->sheets[index];
    if (fn_interruption())
        return;
    sheet->stamp = stamp_source(s, sheet->source);
    const fn_imagery_options options = fn_mosaic_reading(s->plan, &(fn_mosaic){.scale = {0, 1}});
    fn_error error;
    fn_map *map = fn_map_open_sheet(s->plan->blank, sheet->source, &options, &error);
    if (map) {
        locate(s, sheet, &s->grids[index], map);
        sheet->stamp = stamp_sheet(s, sheet, map);
    } else if (sheet->searched && is_a_map(sheet->source)) {
        CPLFree(sheet->source);
        sheet->source = nullptr;
    } else {
        sheet->fault = CPLStrdup(error.message);
    }
    fn_map_release(map);
    fn_lock(&s->monitor);
    fn_progress_report((double)++s->done / s->plan->count, "", &s->progress);
    fn_unlock(&s->monitor);
}

/* Closes the ranks, and returns how many sheets remain. */
static int drop_maps(fn_plan *plan, fn_mosaic *grids) {
    int kept = 0;
    for (int i = 0; i < plan->count; i++)
        if (plan->sheets[i].source) {
            grids[kept] = grids[i];
            plan->sheets[kept++] = plan->sheets[i];
        }
    return plan->count = kept;
}

fn_mosaic *fn_survey_sheets(fn_plan *plan, fn_error *error) {
    survey s = {plan, calloc((size_t)plan->count, sizeof *s.grids), FN_MONITOR_INIT,
                .progress = fn_progress_begin("Planning", plan->quiet)};
    fn_team *team = s.grids ? fn_team_open(plan->blank->options.threads, error) : nullptr;
    if (team)
        fn_team_loop(team, (fn_loop){survey_sheet, &s, .count = plan->count});
    fn_team_close(team);
    fn_progress_end(&s.progress);
    const bool ok = (s.grids || fn_fail_memory(error, "the list of sheets")) && team &&
                    fn_check_interruption(error) &&
                    (!s.misplaced ||
                     fn_fail(error, "the input %s lies in the output folder: give --out a folder of its own",
                             s.misplaced)) &&
                    (drop_maps(plan, s.grids) ||
                     fn_fail(error, "the inputs hold only maps that FreDNet made, and no imagery"));
    CPLFree(s.misplaced);
    if (!ok)
        free(s.grids);
    return ok ? s.grids : nullptr;
}
