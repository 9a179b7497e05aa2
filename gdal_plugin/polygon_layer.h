/* A vector file's layer of polygons. */
#pragma once

#include "engine/base/error.h"

#include <cpl_quad_tree.h>
#include <gdal.h>
#include <math.h>
#include <ogr_api.h>

#define FN_LAYER_MARK "|layername=" /* as QGIS writes it */

/* The file in "FILE|layername=NAME". Free it with CPLFree. */
char *fn_vector_file_of(const char *name);
/* Opens that file, and points at the layer's name, or gives null for it. GDAL reports a failure. */
GDALDatasetH fn_vector_open(const char *name, const char **layer_name);

/* Serves one thread at a time. */
typedef struct fn_polygon_layer {
    GDALDatasetH file, copy;
    OGRLayerH layer;
    int searches;
    CPLQuadTree *index; /* of feature ids, for a format that has none of its own */
} fn_polygon_layer;

/* Opens "FILE|layername=NAME", or the only layer of a file that has polygons. `what` is for messages: "the
 * labels". `layer` starts zeroed, and is closed after a failure too. */
bool fn_polygon_layer_open(fn_polygon_layer *layer, const char *name, const char *what, fn_error *error);
void fn_polygon_layer_close(fn_polygon_layer *layer);

/* Calls `take` for each feature with polygons that may touch `bounds`, or for all of them if that is null,
 * until it returns false. Many searches cost little more than one. GDAL reports any failure to read. */
bool fn_polygon_layer_search(fn_polygon_layer *layer, const OGREnvelope *bounds,
                             bool (*take)(void *context, OGRFeatureH feature), void *context);

#define FN_NO_RECTANGLE ((CPLRectObj){INFINITY, INFINITY, -INFINITY, -INFINITY})

static inline CPLRectObj fn_rectangle_around(CPLRectObj a, CPLRectObj b) {
    return (CPLRectObj){fmin(a.minx, b.minx), fmin(a.miny, b.miny), fmax(a.maxx, b.maxx),
                        fmax(a.maxy, b.maxy)};
}

static inline CPLRectObj fn_rectangle_of(OGREnvelope e) {
    return (CPLRectObj){e.MinX, e.MinY, e.MaxX, e.MaxY};
}
