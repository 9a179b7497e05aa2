#include "gdal_plugin/map.h"

#include "engine/base/installation.h"
#include "gdal_plugin/georeferencing.h"
#include "gdal_plugin/paths.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { DEFAULT_CACHE_MEGABYTES = 256, MAX_CACHE_MEGABYTES = 1 << 24 };

static bool read_file(fn_stream *stream, void *buffer, size_t bytes) {
    return VSIFReadL(buffer, 1, bytes, stream->context) == bytes;
}

fn_model *fn_load_model(const char *path, fn_error *error) {
    VSIStatBufL status;
    errno = 0;
    const bool found = VSIStatL(path, &status) == 0;
    if (found && VSI_ISREG(status.st_mode) && !STARTS_WITH(path, "/vsi"))
        return fn_model_open(path, error);
    VSILFILE *file = found && !VSI_ISDIR(status.st_mode) ? VSIFOpenL(path, "rb") : nullptr;
    if (!file) {
        const int cause = found && VSI_ISDIR(status.st_mode) ? EISDIR : errno ? errno : ENOENT;
        fn_error_set(error, "cannot open the model %s: %s", path, VSIStrerror(cause));
        return nullptr;
    }
    fn_model *model =
        fn_model_read((fn_stream){read_file, file, .size = (uint64_t)status.st_size}, path, error);
    VSIFCloseL(file);
    return model;
}

fn_model *fn_load_named_model(const char *name, fn_error *error) {
    char installed[FN_MAX_PATH];
    if (!EQUAL(name, FN_DEFAULT_MODEL_WORD))
        return fn_load_model(name, error);
    return fn_default_model_path(installed, error) ? fn_load_model(installed, error) : nullptr;
}

/* Absolute paths hold when the program changes its folder. */
static bool take_options(fn_map *map, CSLConstList list, fn_error *error) {
    if (!fn_options_parse(list, &map->options, error))
        return false;
    for (int id = 0; id < FN_OPTION_COUNT; id++) {
        const fn_option *option = &fn_option_table[id];
        const char *text = map->options.text[id];
        if (text == option->fallback)
            continue;
        char *value = option->is_path ? fn_absolute_name(text, nullptr) : CPLStrdup(text);
        map->option_list = CSLSetNameValue(map->option_list, option->name, value);
        CPLFree(value);
    }
    return fn_options_parse(map->option_list, &map->options, error);
}

static bool open_model(fn_map *map, fn_error *error) {
    const char *given = map->options.text[FN_OPTION_MODEL];
    char installed[FN_MAX_PATH];
    if (!given && !fn_default_model_path(installed, error))
        return false;
    map->model_path = CPLStrdup(given ? given : installed);
    map->model = fn_load_model(map->model_path, error);
    return map->model != nullptr;
}

static bool choose_tiling(fn_map *map, fn_error *error) {
    const fn_options *options = &map->options;
    const fn_metadata *model = &map->model->metadata;
    const int tile = options->tile > 0 ? options->tile : model->tile;
    const int usual_overlap = tile < model->tile ? fn_min(model->overlap, tile / 4) : model->overlap;
    map->tiling = (fn_tiling){tile, options->overlap >= 0 ? options->overlap : usual_overlap, options->views};
    return map->tiling.overlap <= tile / 2 ||
           fn_fail(error, "OVERLAP must be at most half of TILE (%d), not '%d'", tile, map->tiling.overlap);
}

double fn_map_wanted_gsd(const fn_map *map) {
    return map->options.gsd == FN_UNSET ? map->model->metadata.gsd : map->options.gsd_metres;
}

bool fn_map_choose_ratios(const fn_map *map, GDALDatasetH raster, const char *name, double ground[2],
                          fn_ratio ratios[2], fn_error *error) {
    ratios[0] = ratios[1] = (fn_ratio){1, 1};
    const double gsd = fn_map_wanted_gsd(map);
    if (gsd == 0)
        return true;
    bool assumed = false;
    if (raster && !fn_ground_resolution(raster, ground, &assumed, error))
        return false;
    if (assumed)
        CPLError(CE_Warning, CPLE_AppDefined,
                 "%s names no coordinate system, so its pixel size of %g is taken to be in metres", name,
                 ground[0]);
    if (raster && ground[0] == 0)
        CPLError(
            CE_Warning, CPLE_AppDefined,
            "%s has no georeferencing with a coordinate system, so its pixels are taken to be the %g m that "
            "the network expects",
            name, gsd);
    return ground[0] == 0 || fn_choose_ratios(name, ground, gsd, ratios, error);
}

static bool plan_grid(fn_map *map, fn_error *error) {
    const fn_shape size = map->imagery.chunks.raster;
    fn_ratio ratios[2];
    if (!fn_map_choose_ratios(map, fn_imagery_raster(&map->imagery), map->imagery.handles.name, map->ground,
                              ratios, error) ||
        !fn_grid_plan(&map->grid, size, ratios[0], ratios[1], map->tiling, error))
        return false;
    const fn_window tile = fn_tile_footprint(&map->grid, 0, 0);
    fn_chunk_cache_expect(&map->imagery.chunks, (fn_shape){tile.height, tile.width}, map->options.threads);
    map->gsd = map->ground[0] > 0 ? fn_map_wanted_gsd(map) : 0;
    map->width = size.width;
    map->height = size.height;
    return true;
}

static bool prepare_cache_folder(const char *folder, fn_error *error) {
    char inside[FN_MAX_PATH], probe[FN_MAX_PATH];
    snprintf(inside, sizeof inside, "%s/probe", folder);
    if (!STARTS_WITH(folder, "/vsi"))
        VSIMkdirRecursive(folder, 0777);
    if (!fn_unique_name(inside, probe) || !fn_write_cache_file(probe, "", 0))
        return fn_fail(
            error, "CACHE_DIR must be a local or mounted folder that can be written, and %s is not", folder);
    VSIUnlink(probe);
    return true;
}

static bool open_mapper(fn_map *map, fn_source source, bool reads_freely, fn_error *error) {
    const char *archive = map->options.text[FN_OPTION_CACHE_DIR],
               *budget = CPLGetConfigOption("FREDNET_CACHEMAX", nullptr);
    double megabytes = DEFAULT_CACHE_MEGABYTES;
    if (budget &&
        !(fn_parse_numbers(budget, &megabytes, 1) == 1 && megabytes >= 0 && megabytes <= MAX_CACHE_MEGABYTES))
        return fn_fail(error, "FREDNET_CACHEMAX must be a number of megabytes, not '%s'", budget);
    if (archive && !prepare_cache_folder(archive, error))
        return false;
    const fn_mapper_settings settings = {.model = map->model,
                                         .device = map->options.device,
                                         .grid = map->grid,
                                         .source = source,
                                         .threads = map->options.threads,
                                         .cache_bytes = (size_t)(megabytes * FN_MEGABYTE),
                                         .spill_folder = CPLGetConfigOption("CPL_TMPDIR", nullptr),
                                         .archive_folder = archive,
                                         .reads_freely = reads_freely};
    map->mapper = fn_mapper_open(&settings, error);
    return map->mapper != nullptr;
}

static void choose_bands(fn_map *map) {
    const fn_output output = map->options.output;
    fn_legend_make(&map->legend, map->model, map->options.min_confidence > 0);
    map->bands = output == FN_OUTPUT_PROBABILITIES ? map->model->graph.classes : 1;
    map->type = output == FN_OUTPUT_CLASSES ? map->legend.type : GDT_Float32;
    map->nodata = output == FN_OUTPUT_CLASSES ? (double)map->legend.nodata : NAN;
}

static fn_map *allocate(fn_error *error) {
    fn_map *map = calloc(1, sizeof *map);
    if (map)
        map->references = 1;
    else
        fn_error_set(error, "out of memory for the map");
    return map;
}

static fn_map *kept_if(bool ok, fn_map *map) {
    if (!ok)
        fn_map_release(map);
    return ok ? map : nullptr;
}

fn_map *fn_map_open_blank(CSLConstList options, fn_error *error) {
    fn_map *map = allocate(error);
    const bool ok =
        map && take_options(map, options, error) && open_model(map, error) && choose_tiling(map, error);
    if (ok)
        choose_bands(map);
    return kept_if(ok, map);
}

fn_map *fn_map_open(const char *imagery, CSLConstList options, fn_error *error) {
    fn_map *map = fn_map_open_blank(options, error);
    return kept_if(map && fn_imagery_open(&map->imagery, imagery, map->model, &map->options.imagery, error) &&
                       plan_grid(map, error) &&
                       open_mapper(map, fn_imagery_source(&map->imagery), false, error) &&
                       fn_device_check(map->options.device, error),
                   map);
}

static fn_map *copy_blank(const fn_map *blank, fn_error *error) {
    fn_map *map = allocate(error);
    if (!map)
        return nullptr;
    fn_lock(&fn_shared);
    map->model = blank->model;
    map->model->references++;
    fn_unlock(&fn_shared);
    map->options = blank->options;
    map->model_path = CPLStrdup(blank->model_path);
    map->tiling = blank->tiling;
    choose_bands(map);
    return map;
}

fn_map *fn_map_open_sheet(const fn_map *blank, const char *imagery, const fn_imagery_options *options,
                          fn_error *error) {
    fn_map *map = copy_blank(blank, error);
    const bool ok = map && fn_imagery_open(&map->imagery, imagery, map->model, options, error);
    if (ok) {
        map->width = map->imagery.chunks.raster.width;
        map->height = map->imagery.chunks.raster.height;
    }
    return kept_if(ok, map);
}

fn_map *fn_map_open_joined(const fn_map *blank, const fn_grid *grid, fn_source source,
                           fn_device_request device, fn_error *error) {
    fn_map *map = copy_blank(blank, error);
    if (!map)
        return nullptr;
    map->imagery.handles.name = CPLStrdup("the mosaic");
    map->options.device = device;
    map->grid = *grid;
    map->width = grid->x.source_length;
    map->height = grid->y.source_length;
    return kept_if(open_mapper(map, source, true, error), map);
}

void fn_map_release(fn_map *map) {
    if (!map)
        return;
    fn_lock(&fn_shared);
    const bool last = --map->references == 0;
    fn_unlock(&fn_shared);
    if (!last)
        return;
    if (map->mapper)
        CPLDebug(FN_DRIVER_NAME, "%ld tiles computed", fn_mapper_computed(map->mapper));
    fn_mapper_close(map->mapper);
    fn_imagery_close(&map->imagery);
    fn_model_release(map->model);
    free(map->recent);
    CPLFree(map->model_path);
    CSLDestroy(map->option_list);
    free(map);
}

const fn_device_choice *fn_map_start(fn_map *map, fn_error *error) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    const fn_device_choice *choice = fn_mapper_start(map->mapper, error);
    if (choice && choice->passed_over_gpu && !atomic_flag_test_and_set(&told))
        CPLError(CE_Warning, CPLE_AppDefined, "FreDNet uses the CPU: %s", choice->reason.message);
    return choice;
}

/* Mosaics may hold mosaics. */
static bool raster_uses_file(GDALDatasetH raster, const char *path, int depth) {
    static const char *const VRT[] = {"VRT", nullptr};
    char **files = GDALGetFileList(raster);
    bool uses = false;
    for (int i = 0; !uses && files && files[i]; i++) {
        char *file = fn_file_in_name(files[i]);
        uses = fn_same_file(file, path);
        CPLFree(file);
        const bool nested = !uses && depth > 0 && strcmp(files[i], GDALGetDescription(raster)) != 0;
        GDALDatasetH inner = nested ? GDALOpenEx(files[i], GDAL_OF_RASTER, VRT, nullptr, nullptr) : nullptr;
        if (inner) {
            uses = raster_uses_file(inner, path, depth - 1);
            GDALClose(inner);
        }
    }
    CSLDestroy(files);
    return uses;
}

bool fn_raster_uses_file(GDALDatasetH raster, const char *path) {
    enum { DEEPEST_MOSAIC = 8 };
    return raster_uses_file(raster, path, DEEPEST_MOSAIC);
}

bool fn_map_uses_file(const fn_map *map, const char *path) {
    if (!fn_file_exists(path))
        return false;
    char *imagery = fn_file_in_name(map->imagery.handles.name), *model = fn_file_in_name(map->model_path);
    const bool uses = fn_same_file(imagery, path) || fn_same_file(model, path) ||
                      fn_raster_uses_file(fn_imagery_raster(&map->imagery), path);
    CPLFree(imagery);
    CPLFree(model);
    return uses;
}
