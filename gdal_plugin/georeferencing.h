/* Where a raster lies, and how large its pixels are on the ground. */
#pragma once

#include "engine/base/arithmetic.h"
#include "engine/base/error.h"
#include "engine/tiling/grid.h"

#include <gdal.h>
#include <ogr_srs_api.h>

/* Between a raster's pixels and its coordinate system, by its geotransform, control points or RPCs. */
typedef struct fn_locator {
    void *transformer;        /* for GDALGenImgProjTransform; null if the raster has none of these */
    OGRSpatialReferenceH crs; /* null if the raster names none */
} fn_locator;

fn_locator fn_locator_open(GDALDatasetH raster);
void fn_locator_close(fn_locator locator);

/* False too for the grid of whole numbers from zero that some writers give a plain picture. */
bool fn_is_located(GDALDatasetH raster, fn_locator locator);

/* A missing or a local system cannot be transformed to another. */
static inline bool fn_is_on_earth(OGRSpatialReferenceH crs) {
    return crs && !OSRIsLocal(crs);
}

/* To longitude and latitude on WGS 84, for outlines near (x, y). null for a system that is not on the earth.
 * Where the datum's shift needs a grid that PROJ cannot fetch, an outline does without it. */
OGRCoordinateTransformationH fn_open_unprojection(OGRSpatialReferenceH crs, double x, double y);

/* Measures between places in a raster, along geodesics. */
typedef struct fn_surveyor fn_surveyor;

typedef struct fn_ground_step {
    double metres, azimuth; /* in degrees */
} fn_ground_step;

/* null if the raster is not located. `assumed` is as below. */
fn_surveyor *fn_surveyor_open(GDALDatasetH raster, bool *assumed);
void fn_surveyor_close(fn_surveyor *surveyor);
/* The step from a place to the one that many pixels across and down. False if either is off the globe. */
bool fn_survey(const fn_surveyor *surveyor, double column, double row, double across, double down,
               fn_ground_step *step);

/* The geodesic length of a pixel's two sides at the raster's centre; zeros if the raster is not located.
 * `assumed` says that it has a world file but no coordinate system, and that its unit was taken for the
 * metre. */
bool fn_ground_resolution(GDALDatasetH raster, double metres[2], bool *assumed, fn_error *error);

/* How a raster with pixels of `ground` metres is resampled for a network that runs at `gsd`. */
bool fn_choose_ratios(const char *name, const double ground[2], double gsd, fn_ratio ratios[2],
                      fn_error *error);

/* The geotransform of a grid's window that starts at this pixel. `to` may be `from`. */
void fn_move_geotransform(const double from[6], double x, double y, double to[6]);
/* Gives `to` the georeferencing of the window of `from` that starts at this pixel. */
void fn_copy_georeferencing(GDALDatasetH from, int x, int y, GDALDatasetH to);
