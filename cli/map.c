/* frednet map */
#include "cli/arguments.h"
#include "cli/estimate.h"
#include "cli/output/classes.h"
#include "cli/output/geopackage.h"
#include "cli/output/overwriting.h"
#include "cli/output/polygons.h"
#include "cli/output/style.h"
#include "cli/progress.h"
#include "gdal_plugin/driver.h"
#include "gdal_plugin/map_reading.h"
#include "gdal_plugin/paths.h"

#include <math.h>

enum { AOI, MIN_AREA, TRACE, VIEW_SECONDS, OVERWRITE, QUIET };
enum { LEAST_VIEW_PIXELS = 70000 };

typedef struct {
    const char *extension;
    bool (*write)(const fn_job *job, fn_error *error);
    bool computes, removes_specks, has_style;
    const char *companion; /* a suffix */
} format;

static const format FORMATS[] = {
    {"tif", fn_write_filtered_geotiff, .computes = true, .removes_specks = true, .has_style = true},
    {"tiff", fn_write_filtered_geotiff, .computes = true, .removes_specks = true, .has_style = true},
    {"gpkg", fn_write_polygons, .computes = true, .removes_specks = true},
    {"png", fn_write_preview, .computes = true},
    {"frednet", .write = fn_write_descriptor},
    {"vrt", fn_write_vrt, .companion = FN_VRT_DESCRIPTOR_SUFFIX}};

static const format *format_of(const char *path) {
    for (int i = 0; i < FN_COUNT(FORMATS); i++)
        if (EQUAL(CPLGetExtension(path), FORMATS[i].extension))
            return &FORMATS[i];
    return nullptr;
}

/* One of the two: a map to compute, or one that was made before. */
typedef struct {
    fn_map *map;
    fn_class_map *stored;
} input;

static bool check_file(const char *path, bool disposable, const fn_arguments *arguments, input from,
                       fn_error *error) {
    char *area = arguments->flags[AOI] ? fn_vector_file_of(arguments->flags[AOI]) : nullptr;
    const bool is_input =
        (from.map ? fn_map_uses_file(from.map, path) : fn_class_map_uses_file(from.stored, path)) ||
        fn_same_file(path, arguments->operands[0]) || (area && fn_same_file(path, area));
    CPLFree(area);
    return fn_check_replacing(path, is_input, disposable || arguments->flags[OVERWRITE], error);
}

static bool check_outputs(const format *kind, const fn_arguments *arguments, input from, fn_error *error) {
    const char *target = arguments->operands[1];
    char *style = kind->has_style && fn_style_is_safe(from.map, target) ? fn_style_path(target) : nullptr;
    char *companion = kind->companion ? CPLStrdup(CPLSPrintf("%s%s", target, kind->companion)) : nullptr;
    const bool ok = check_file(target, false, arguments, from, error) &&
                    (!style || check_file(style, fn_style_is_ours(style), arguments, from, error)) &&
                    (!companion || check_file(companion, false, arguments, from, error)) &&
                    (kind->write != fn_write_polygons || fn_geopackage_may_replace(target, error));
    CPLFree(style);
    CPLFree(companion);
    return ok;
}

static bool deliver(const format *kind, const fn_arguments *arguments, input from, fn_job job,
                    fn_error *error) {
    fn_delivery delivery;
    job.delivery = &delivery;
    fn_catch_interruptions();
    /* The outputs are checked again, since hours may have passed. */
    const bool ok =
        fn_delivery_begin(&delivery, arguments->operands[1], error) &&
        (from.stored ? fn_write_stored_polygons(&job, from.stored, error) : kind->write(&job, error)) &&
        fn_check_interruption(error) && check_outputs(kind, arguments, from, error) &&
        fn_delivery_commit(&delivery, error);
    fn_delivery_end(&delivery);
    return ok;
}

/* MAX_READ protects a viewer. Exporting is what its message asks for. */
static char **options_for(const format *kind, const fn_arguments *arguments) {
    char **options = CSLDuplicate(arguments->options);
    const char *name = fn_option_table[FN_OPTION_MAX_READ].name;
    return kind->computes && !CSLFetchNameValue(options, name) ? CSLSetNameValue(options, name, "inf")
                                                               : options;
}

static bool check_format(const format *kind, const fn_arguments *arguments, fn_error *error) {
    if (!kind)
        return fn_fail(error,
                       "%s must end in .tif, .gpkg, .png, .frednet or .vrt; gdal_translate and ogr2ogr write "
                       "other formats",
                       arguments->operands[1]);
    if (arguments->flags[AOI] && !kind->computes)
        return fn_fail(error, "--aoi is for .tif, .gpkg and .png. A .%s file computes only what is read",
                       kind->extension);
    if (arguments->flags[TRACE] && kind->write != fn_write_polygons)
        return fn_fail(error, "--trace is for .gpkg");
    if (arguments->flags[VIEW_SECONDS] && kind->computes)
        return fn_fail(error, "--view-seconds is for .frednet and .vrt");
    return !arguments->flags[MIN_AREA] || kind->removes_specks ||
           fn_fail(error, "--min-area is for .tif and .gpkg");
}

static bool check_product(const format *kind, const fn_arguments *arguments, const fn_map *map,
                          fn_error *error) {
    return map->options.output == FN_OUTPUT_CLASSES ||
           (kind->write != fn_write_polygons && !arguments->flags[MIN_AREA]) ||
           fn_fail(error, "%s needs classes, and --output asks for %s",
                   arguments->flags[MIN_AREA] ? "--min-area" : "a .gpkg",
                   map->options.text[FN_OPTION_OUTPUT]);
}

/* Adds the MAX_READ that --view-seconds asks for. */
static bool limit_views(const fn_arguments *arguments, char ***options, fn_error *error) {
    const char *text = arguments->flags[VIEW_SECONDS], *name = fn_option_table[FN_OPTION_MAX_READ].name;
    double allowed, whole;
    if (!text)
        return true;
    if (fn_parse_numbers(text, &allowed, 1) != 1 || !(allowed > 0))
        return fn_fail(error, "--view-seconds must be a number above 0, not '%s'", text);
    if (CSLFetchNameValue(*options, name))
        return fn_fail(error, "give either --view-seconds or --max-read");
    /* Its warnings come when the map is opened again. */
    CPLPushErrorHandler(CPLQuietErrorHandler);
    fn_map *map = fn_open_input(arguments->operands[0], *options, error);
    CPLPopErrorHandler();
    const bool ok = map && fn_estimate_map(map, &whole, error);
    if (ok) {
        /* No less than a block, which is what GDAL's readers ask for. */
        const double pixels = fmax(allowed / whole * map->width * map->height, LEAST_VIEW_PIXELS);
        *options = CSLSetNameValue(*options, name, CPLSPrintf("%.3g", pixels / 1e6));
    }
    fn_map_release(map);
    return ok;
}

static bool compute(const format *kind, const fn_arguments *arguments, fn_job job, fn_error *error) {
    char **options = options_for(kind, arguments);
    fn_map *map = job.map = limit_views(arguments, &options, error)
                                ? fn_open_input(arguments->operands[0], options, error)
                                : nullptr;
    CSLDestroy(options);
    const input from = {.map = map};
    fn_area_of_interest area = {};
    job.area = &area;
    job.pixels = fn_pixels_of(map);
    const bool ok =
        map && check_product(kind, arguments, map, error) && check_outputs(kind, arguments, from, error) &&
        fn_area_read(arguments->flags[AOI], map, &area, error) &&
        (!kind->computes || (fn_map_admit(map, area.window, error) && fn_map_start(map, error))) &&
        deliver(kind, arguments, from, job, error);
    fn_area_free(&area);
    fn_map_release(map);
    return ok;
}

/* A raster that FreDNet made or that names its classes, unless --bands says that it is a model's input. */
static bool is_stored_map(const fn_arguments *arguments) {
    const char *name = arguments->operands[0];
    char head[FN_HEAD_BYTES + 1];
    fn_read_head(name, head);
    if (fn_driver_identify(name, head))
        return false;
    if (arguments->flags[TRACE] ||
        CSLFetchNameValue(arguments->options, fn_option_table[FN_OPTION_BANDS].name))
        return arguments->flags[TRACE] != nullptr;
    CPLPushErrorHandler(CPLQuietErrorHandler);
    GDALDatasetH raster = GDALOpenEx(name, GDAL_OF_RASTER, nullptr, nullptr, nullptr);
    fn_class_names names = {};
    const bool ours = raster && GDALGetMetadataItem(raster, FN_MODEL_HASH_KEY, nullptr);
    if (raster && GDALGetRasterCount(raster) == 1)
        fn_class_names_read(&names, GDALGetRasterBand(raster, 1));
    fn_class_names_free(&names);
    if (raster)
        GDALClose(raster);
    CPLPopErrorHandler();
    return ours || names.named;
}

static bool trace(const format *kind, const fn_arguments *arguments, fn_job job, fn_error *error) {
    if (arguments->options)
        return fn_fail(error, "%s is a map already, so only --aoi and --min-area can change its polygons",
                       arguments->operands[0]);
    fn_class_map map = {};
    const input from = {.stored = &map};
    fn_area_of_interest area = {};
    job.area = &area;
    const bool ok = fn_class_map_open(&map, arguments->operands[0], error) &&
                    check_outputs(kind, arguments, from, error) &&
                    fn_area_read_on(arguments->flags[AOI], map.raster, &area, error) &&
                    deliver(kind, arguments, from, job, error);
    fn_area_free(&area);
    fn_class_map_close(&map);
    return ok;
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    const double started = fn_seconds();
    const char *target = arguments->operands[1];
    const format *kind = format_of(target);
    fn_job job = {.quiet = arguments->flags[QUIET] != nullptr};
    const bool ok = check_format(kind, arguments, error) &&
                    fn_parse_min_area(arguments->flags[MIN_AREA], &job.min_area, error) &&
                    (kind->write == fn_write_polygons && is_stored_map(arguments) ? trace : compute)(
                        kind, arguments, job, error);
    char took[FN_DURATION_TEXT];
    if (ok && !job.quiet)
        printf("Wrote %s in %s\n", target, fn_duration_text(fn_seconds() - started, took));
    return ok;
}

const fn_command fn_map_command = {
    .name = "map",
    .summary = "Map the land cover of an orthophoto",
    .details =
        "INPUT is any raster that GDAL reads, or a .frednet file. OUTPUT's extension chooses the result:\n"
        "  .tif      a cloud-optimised GeoTIFF with a legend, overviews and a QGIS style\n"
        "  .gpkg     polygons with their class and area, and a QGIS style; INPUT may also be a finished map\n"
        "  .png      a picture of the imagery and the map, with a legend\n"
        "  .frednet  a few lines of XML that any GDAL program opens as the map; computes nothing\n"
        "  .vrt      the same as a VRT with the frednet pixel function\n",
    .operands = {"INPUT", "OUTPUT"},
    .flags =
        {[AOI] = {"aoi", "FILE", "Map only the polygons of this vector file, in any coordinate system"},
         [MIN_AREA] = {"min-area", "M2", "Merge patches of fewer square metres into their neighbours"},
         [TRACE] = {"trace", nullptr, "For .gpkg: INPUT is a finished map, even if it names no classes"},
         [VIEW_SECONDS] = {"view-seconds", "N",
                           "For .frednet and .vrt: set MAX_READ to what this machine computes in N seconds"},
         [OVERWRITE] = {"overwrite", nullptr, "Replace an output that exists"},
         [QUIET] = {"quiet", nullptr, "Show no progress"}},
    .options = FN_TAKES_ALL_OPTIONS,
    .run = run};
