/* One land-cover map: imagery, model and options put together. The driver, the pixel function and the command
 * all work through this. */
#pragma once

#include "engine/tiling/mapper.h"
#include "gdal_plugin/imagery/imagery.h"
#include "gdal_plugin/legend.h"

#define FN_DRIVER_NAME "FreDNet"
#define FN_PREFIX "FREDNET:"

/* Nothing in it changes after opening, but for what fn_shared guards. */
typedef struct fn_map {
    char **option_list; /* as given, with absolute paths */
    fn_options options;
    char *model_path;
    fn_model *model;
    fn_imagery imagery;
    double gsd;       /* at which the network runs; 0 if that is the imagery's own */
    double ground[2]; /* metres across and down a source pixel; 0 if not measured */
    fn_tiling tiling;
    fn_grid grid;
    fn_legend legend;
    int width, height, bands;
    GDALDataType type;
    double nodata;
    fn_mapper *mapper;

    int references;           /* guarded by fn_shared */
    struct fn_recent *recent; /* the same; see map_reading.c */
} fn_map;

/* Checks everything and computes nothing. Warns through GDAL. */
fn_map *fn_map_open(const char *imagery, CSLConstList options, fn_error *error);
void fn_map_release(fn_map *map);

/* A map in three parts, for many sheets that are mapped as one. A blank has the model, the options and the
 * legend, and must outlast the other two. A sheet adds imagery, and can be described but not read. A joined
 * map can be read but not described, and reads its source at any time until it is released. */
fn_map *fn_map_open_blank(CSLConstList options, fn_error *error);
fn_map *fn_map_open_sheet(const fn_map *blank, const char *imagery, const fn_imagery_options *options,
                          fn_error *error);
fn_map *fn_map_open_joined(const fn_map *blank, const fn_grid *grid, fn_source source,
                           fn_device_request device, fn_error *error);

/* The metres per pixel at which the network should run, or 0 for the imagery's own. */
double fn_map_wanted_gsd(const fn_map *map);
/* How pixels of `ground` metres, zeros if unknown, are resampled across and down. If `raster` is given and
 * their size matters, it is measured there first. Warns through GDAL. */
bool fn_map_choose_ratios(const fn_map *map, GDALDatasetH raster, const char *name, double ground[2],
                          fn_ratio ratios[2], fn_error *error);

/* Reads a model from any of GDAL's file systems. */
fn_model *fn_load_model(const char *path, fn_error *error);
/* The same, but this word names the installed model. */
#define FN_DEFAULT_MODEL_WORD "default"
fn_model *fn_load_named_model(const char *name, fn_error *error);

/* Readies the device. Says once in a process why a GPU is not used. */
const fn_device_choice *fn_map_start(fn_map *map, fn_error *error);

/* Whether this is one of a raster's files, or of those that it is a mosaic of. */
bool fn_raster_uses_file(GDALDatasetH raster, const char *path);
/* Whether this is the model, or one of the imagery's files. */
bool fn_map_uses_file(const fn_map *map, const char *path);
