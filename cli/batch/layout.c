/* Finds the sheets that share a grid, and makes the decisions that hold for a whole mosaic. */
#include "cli/batch/planning.h"
#include "gdal_plugin/georeferencing.h"
#include "gdal_plugin/trap.h"

#include <gdal_utils.h>
#include <math.h>
#include <ogr_srs_api.h>

/* Pixels by which a sheet's corner may miss the grid: world files round. */
static constexpr double TOLERANCE = 0.01;
/* From the anchor, so that a mosaic's side stays within the grid's limit. */
static constexpr double FARTHEST = FN_MAX_MODEL_LENGTH / 4.0;

/* Files word one coordinate system in many ways. Returns, for each wording, the first of the same system;
 * null without memory. */
static int *match_systems(char **systems) {
    const int count = CSLCount(systems);
    OGRSpatialReferenceH *parsed = calloc((size_t)count + 1, sizeof(OGRSpatialReferenceH));
    int *firsts = parsed ? calloc((size_t)count + 1, sizeof *firsts) : nullptr;
    const char *const loosely[] = {"IGNORE_DATA_AXIS_TO_SRS_AXIS_MAPPING=YES", nullptr};
    for (int i = 0; firsts && i < count; i++) {
        parsed[i] = count > 1 && *systems[i] ? OSRNewSpatialReference(systems[i]) : nullptr;
        int *first = &firsts[i];
        while (*first < i && !(firsts[*first] == *first && parsed[i] && parsed[*first] &&
                               OSRIsSameEx(parsed[i], parsed[*first], loosely)))
            ++*first;
    }
    for (int i = 0; firsts && i < count; i++)
        if (parsed[i])
            OSRRelease(parsed[i]);
    free(parsed);
    return firsts;
}

/* Moves `window` to its place if its three corners lie on the mosaic's grid. */
static bool fits(const fn_mosaic *mosaic, const fn_mosaic *own, fn_window *window) {
    const double *t = mosaic->transform, *o = own->transform, determinant = t[1] * t[5] - t[2] * t[4];
    double origin[2] = {};
    for (int corner = 0; corner < 3; corner++) {
        const double x = corner == 1 ? window->width : 0, y = corner == 2 ? window->height : 0;
        const double east = o[0] - t[0] + x * o[1] + y * o[2], north = o[3] - t[3] + x * o[4] + y * o[5];
        const double at[] = {(east * t[5] - north * t[2]) / determinant,
                             (north * t[1] - east * t[4]) / determinant};
        for (int axis = 0; axis < 2; axis++) {
            origin[axis] = corner ? origin[axis] : round(at[axis]);
            if (!(fabs(at[axis] - origin[axis] - (axis ? y : x)) <= TOLERANCE && fabs(at[axis]) <= FARTHEST))
                return false;
        }
    }
    *window = fn_window_moved(*window, (int)origin[0], (int)origin[1]);
    return true;
}

static bool place(fn_plan *plan, fn_sheet *sheet, fn_mosaic own, fn_error *error) {
    int index = own.joins ? 0 : plan->mosaic_count;
    for (; index < plan->mosaic_count; index++) {
        const fn_mosaic *mosaic = &plan->mosaics[index];
        if (mosaic->joins && mosaic->system == own.system && mosaic->type == own.type &&
            fits(mosaic, &own, &sheet->window))
            break;
    }
    if (index == plan->mosaic_count) {
        if (!fn_plan_add_mosaic(plan, error))
            return false;
        plan->mosaics[index] = own;
    }
    sheet->mosaic = index;
    plan->mosaics[index].extent = fn_window_around(plan->mosaics[index].extent, sheet->window);
    plan->mosaics[index].count++;
    return true;
}

static void set_aside(fn_sheet *sheet, const fn_error *cause) {
    sheet->mosaic = FN_NO_MOSAIC;
    sheet->fault = CPLStrdup(cause->message);
}

/* A new grid starts where that of the joined sheets would. */
static void anchor(fn_mosaic *mosaic, fn_sheet **sheets) {
    const fn_window extent = mosaic->extent;
    fn_move_geotransform(mosaic->transform, extent.x, extent.y, mosaic->transform);
    for (int i = 0; i < mosaic->count; i++)
        sheets[i]->window = fn_window_moved(sheets[i]->window, -extent.x, -extent.y);
    mosaic->extent.x = mosaic->extent.y = 0;
}

/* One that has the georeferencing of the joined sheets. */
static GDALDatasetH open_outline(const fn_plan *plan, const fn_mosaic *mosaic, const char *source) {
    if (!mosaic->joins)
        return GDALOpenEx(source, GDAL_OF_RASTER, nullptr, nullptr, nullptr);
    const fn_window extent = mosaic->extent;
    GDALDatasetH raster =
        GDALCreate(GDALGetDriverByName("VRT"), "", extent.width, extent.height, 0, GDT_Byte, nullptr);
    double t[6];
    fn_move_geotransform(mosaic->transform, extent.x, extent.y, t);
    if (raster) {
        GDALSetGeoTransform(raster, t);
        GDALSetProjection(raster, plan->systems[mosaic->system]);
    }
    return raster;
}

static bool choose_resolution(const fn_plan *plan, fn_mosaic *mosaic, const char *source, fn_error *error) {
    GDALDatasetH raster = mosaic->ground[0] > 0 ? nullptr : open_outline(plan, mosaic, source);
    const char *name = mosaic->count > 1 ? CPLSPrintf("the mosaic with %.4000s", source) : source;
    char *kept_name = CPLStrdup(name);
    fn_grid grid;
    bool assumed;
    const bool needs_area = raster && plan->min_area > 0 && fn_map_wanted_gsd(plan->blank) == 0;
    const bool ok =
        fn_map_choose_ratios(plan->blank, raster, kept_name, mosaic->ground, mosaic->ratios, error) &&
        fn_grid_plan(&grid, (fn_shape){mosaic->extent.height, mosaic->extent.width}, mosaic->ratios[0],
                     mosaic->ratios[1], plan->blank->tiling, error) &&
        (!needs_area || fn_ground_resolution(raster, mosaic->ground, &assumed, error)) &&
        (plan->min_area == 0 || mosaic->ground[0] > 0 ||
         fn_fail(error, "--min-area needs georeferencing, and %s has none", kept_name));
    CPLFree(kept_name);
    if (raster)
        GDALClose(raster);
    return ok;
}

static bool survey_scale(const fn_plan *plan, const char *imagery, double scale[2], fn_error *error) {
    fn_map *map = fn_map_open_sheet(plan->blank, imagery, &plan->blank->options.imagery, error);
    if (map)
        memcpy(scale, map->imagery.recipe.scale_range, 2 * sizeof *scale);
    fn_map_release(map);
    return map != nullptr;
}

static bool survey_joined_scale(const fn_plan *plan, const char **sources, int count, double scale[2],
                                fn_error *error) {
    static const char PATH[] = "/vsimem/frednet/joined.vrt";
    if (count == 1)
        return survey_scale(plan, sources[0], scale, error);
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH joined = GDALBuildVRT(PATH, count, nullptr, sources, nullptr, nullptr);
    if (joined)
        GDALClose(joined);
    const bool ok = fn_trap_end(&trap, joined != nullptr, "join the sheets around", sources[0], error) &&
                    survey_scale(plan, PATH, scale, error);
    VSIUnlink(PATH);
    return ok;
}

/* SCALE=AUTO, from the joined sheets; if that fails, from those that can be surveyed alone, or the first of
 * them. */
static bool choose_scale(const fn_plan *plan, fn_mosaic *mosaic, fn_sheet **sheets, fn_error *error) {
    if (plan->blank->options.imagery.scale != FN_KEYWORD || mosaic->scale[0] < mosaic->scale[1])
        return true;
    const char **sources = calloc((size_t)mosaic->count + 1, sizeof(char *));
    if (!sources)
        return fn_fail_memory(error, "the list of sheets");
    for (int i = 0; i < mosaic->count; i++)
        sources[i] = sheets[i]->source;
    bool ok = survey_joined_scale(plan, sources, mosaic->count, mosaic->scale, error);
    int sound = 0;
    double own[2];
    for (int i = 0; !ok && i < mosaic->count; i++)
        if (survey_scale(plan, sheets[i]->source, own, error))
            sources[sound++] = sheets[i]->source;
    ok = ok || (sound && (survey_joined_scale(plan, sources, sound, mosaic->scale, error) ||
                          survey_scale(plan, sources[0], mosaic->scale, error)));
    free(sources);
    return ok;
}

static int compare_mosaics(const void *a, const void *b) {
    const fn_sheet *first = *(fn_sheet *const *)a, *second = *(fn_sheet *const *)b;
    return first->mosaic != second->mosaic ? first->mosaic - second->mosaic
                                           : (first > second) - (first < second);
}

static void decide(fn_plan *plan, fn_sheet **sheets, int count, int remembered) {
    qsort(sheets, (size_t)count, sizeof(fn_sheet *), compare_mosaics);
    for (fn_sheet **first = sheets; first < sheets + count;) {
        fn_mosaic *mosaic = &plan->mosaics[(*first)->mosaic];
        if ((*first)->mosaic >= remembered && mosaic->joins)
            anchor(mosaic, first);
        fn_error cause;
        const bool ok = choose_resolution(plan, mosaic, (*first)->source, &cause) &&
                        choose_scale(plan, mosaic, first, &cause);
        for (int i = 0; !ok && i < mosaic->count; i++)
            set_aside(first[i], &cause);
        first += mosaic->count;
    }
}

bool fn_lay_out_sheets(fn_plan *plan, const fn_mosaic *grids, fn_error *error) {
    const int remembered = plan->mosaic_count;
    int *systems = match_systems(plan->systems), count = 0;
    fn_sheet **placed = malloc((size_t)plan->count * sizeof(fn_sheet *));
    bool ok = (systems && placed) || fn_fail_memory(error, "the list of sheets");
    for (int i = 0; ok && i < plan->count; i++) {
        if (plan->sheets[i].fault)
            continue;
        fn_mosaic own = grids[i];
        own.system = systems[own.system];
        ok = place(plan, placed[count++] = &plan->sheets[i], own, error);
    }
    if (ok)
        decide(plan, placed, count, remembered);
    free(placed);
    free(systems);
    return ok;
}
