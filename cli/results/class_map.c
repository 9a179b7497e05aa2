#include "cli/results/class_map.h"

#include "cli/arguments.h"
#include "gdal_plugin/driver.h"
#include "gdal_plugin/paths.h"
#include "gdal_plugin/trap.h"

#include <math.h>
#include <stdlib.h>

static bool open_computed(fn_class_map *map, fn_error *error) {
    char **options = CSLSetNameValue(nullptr, fn_option_table[FN_OPTION_OUTPUT].name, "CLASSES");
    options = CSLSetNameValue(options, fn_option_table[FN_OPTION_MAX_READ].name, "inf");
    map->computed = fn_driver_open(map->name, options, error);
    CSLDestroy(options);
    if (!map->computed)
        return false;
    const fn_legend *legend = &map->computed->legend;
    map->raster = fn_imagery_raster(&map->computed->imagery);
    map->format = (fn_class_format){legend->type, legend->nodata};
    for (int i = 0; i < legend->count; i++)
        fn_class_names_add(&map->classes, legend->entries[i].value, legend->entries[i].name);
    return true;
}

static bool open_stored(fn_class_map *map, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    map->raster = GDALOpenEx(map->name, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR, nullptr, nullptr, nullptr);
    if (!fn_trap_end(&trap, map->raster != nullptr, "open", map->name, error))
        return false;
    const int bands = GDALGetRasterCount(map->raster);
    GDALRasterBandH band = bands ? GDALGetRasterBand(map->raster, 1) : nullptr;
    const int mask = band ? GDALGetMaskFlags(band) : 0;
    if (bands != (mask & GMF_ALPHA ? 2 : 1))
        return fn_fail(error,
                       "%s has %d bands, and a map of classes has one. `frednet map` makes one of imagery",
                       map->name, bands);
    const GDALDataType type = GDALGetRasterDataType(band);
    int has_nodata = 0;
    const double nodata = GDALGetRasterNoDataValue(band, &has_nodata);
    map->masked = !(mask & (GMF_ALL_VALID | GMF_NODATA));
    map->format.type = !map->masked && (type == GDT_Byte || type == GDT_UInt16) ? type : GDT_Float64;
    map->format.nodata = !has_nodata ? NAN : type == GDT_Float32 ? (float)nodata : nodata;
    fn_class_names_read(&map->classes, band);
    return true;
}

bool fn_class_map_open_unmeasured(fn_class_map *map, const char *name, fn_error *error) {
    char head[FN_HEAD_BYTES + 1];
    fn_read_head(name, head);
    map->name = name;
    if (!(fn_driver_identify(name, head) ? open_computed : open_stored)(map, error))
        return false;
    map->whole = (fn_window){0, 0, GDALGetRasterXSize(map->raster), GDALGetRasterYSize(map->raster)};
    return true;
}

bool fn_class_map_open(fn_class_map *map, const char *name, fn_error *error) {
    if (!fn_class_map_open_unmeasured(map, name, error) ||
        !fn_ground_measure(&map->ground, map->raster, map->whole, error))
        return false;
    if (!map->ground.known)
        CPLError(CE_Warning, CPLE_AppDefined, "%s is not georeferenced, so its hectares are not known", name);
    else if (map->ground.assumed)
        CPLError(CE_Warning, CPLE_AppDefined,
                 "%s names no coordinate system; its unit is taken for the metre", name);
    return true;
}

void fn_class_map_close(fn_class_map *map) {
    if (map->raster && !map->computed)
        GDALClose(map->raster);
    fn_map_release(map->computed);
    fn_ground_free(&map->ground);
    fn_class_names_free(&map->classes);
}

bool fn_class_map_uses_file(const fn_class_map *map, const char *path) {
    return fn_same_file(map->name, path) ||
           (map->computed ? fn_map_uses_file(map->computed, path) : fn_raster_uses_file(map->raster, path));
}

void fn_class_map_adopt(fn_class_map *map, const fn_tally *tally) {
    for (int i = 0; i < tally->count; i++)
        if (tally->classes[i].value != FN_NO_CLASS)
            fn_class_names_add(&map->classes, tally->classes[i].value, nullptr);
}

static bool read_band(GDALRasterBandH band, fn_window w, void *pixels, GDALDataType type) {
    return GDALRasterIO(band, GF_Read, w.x, w.y, w.width, w.height, pixels, w.width, w.height, type, 0, 0) ==
           CE_None;
}

static bool read_stored(const fn_class_map *map, fn_window window, void *pixels, unsigned char *mask,
                        fn_error *error) {
    GDALRasterBandH band = GDALGetRasterBand(map->raster, 1);
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = read_band(band, window, pixels, map->format.type) &&
                    (!map->masked || read_band(GDALGetMaskBand(band), window, mask, GDT_Byte));
    for (size_t i = 0; ok && map->masked && i < fn_area(window); i++)
        if (!mask[i])
            ((double *)pixels)[i] = NAN;
    return fn_trap_end(&trap, ok, "read", map->name, error);
}

bool fn_class_map_read_piece(const fn_class_map *map, fn_piece piece, fn_error *error) {
    const fn_pixel_reader network = fn_pixels_of(map->computed);
    if (map->computed)
        return network.read(network.context, &piece, error);
    unsigned char *mask = map->masked ? malloc(fn_area(piece.window)) : nullptr;
    const bool ok = (mask || !map->masked || fn_fail_memory(error, "the map's pixels")) &&
                    read_stored(map, piece.window, piece.pixels, mask, error);
    free(mask);
    return ok;
}

bool fn_class_map_read(const fn_class_map *map, fn_window window, void *pixels, fn_error *error) {
    return fn_class_map_read_piece(map, (fn_piece){window, pixels, {.region = window}, nullptr}, error);
}
