/* A new GeoPackage with one layer, and the style in which QGIS opens it. */
#pragma once

#include "cli/output/delivery.h"

#include <cpl_minixml.h>
#include <ogr_api.h>

enum { FN_MOST_FIELDS = 4 };

typedef struct fn_layer_plan {
    const char *name;
    OGRwkbGeometryType geometry;
    struct {
        const char *name;
        OGRFieldType type;
    } fields[FN_MOST_FIELDS];
} fn_layer_plan;

typedef struct fn_geopackage {
    const char *target;
    GDALDatasetH file;
    OGRLayerH layer;
    OGRFeatureH feature; /* the next to be added; the caller sets its fields */
} fn_geopackage;

/* Fails if SQLite's journal lies beside `target`: it would be played into the new file. */
bool fn_geopackage_may_replace(const char *target, fn_error *error);

/* `package` starts zeroed, and is closed after a failure too. `crs` may be null. */
bool fn_geopackage_create(fn_geopackage *package, const fn_delivery *delivery, const fn_layer_plan *plan,
                          OGRSpatialReferenceH crs, fn_error *error);
/* Adds package->feature with this geometry, which it takes. */
bool fn_geopackage_add(const fn_geopackage *package, OGRGeometryH geometry, fn_error *error);
/* Stores the style, which it takes, and writes all out. */
bool fn_geopackage_finish(fn_geopackage *package, CPLXMLNode *style, fn_error *error);
void fn_geopackage_close(fn_geopackage *package);
