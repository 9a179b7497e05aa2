#include "cli/batch/footprint.h"

#include "cli/output/json.h"

#include <gdal_alg.h>
#include <math.h>

enum { POINTS_A_SIDE = 2, POINTS = 4 * POINTS_A_SIDE };

typedef struct {
    double x[POINTS], y[POINTS];
} outline;

static bool trace(GDALDatasetH raster, outline *o) {
    static const double CORNERS[][2] = {{0, 0}, {0, 1}, {1, 1}, {1, 0}, {0, 0}};
    for (int i = 0; i < POINTS; i++) {
        const double *from = CORNERS[i / POINTS_A_SIDE], *to = CORNERS[i / POINTS_A_SIDE + 1],
                     share = (double)(i % POINTS_A_SIDE) / POINTS_A_SIDE;
        o->x[i] = (from[0] + (to[0] - from[0]) * share) * GDALGetRasterXSize(raster);
        o->y[i] = (from[1] + (to[1] - from[1]) * share) * GDALGetRasterYSize(raster);
    }
    double z[POINTS] = {};
    int located[POINTS];
    const fn_locator locator = fn_locator_open(raster);
    const bool placed = locator.transformer &&
                        GDALGenImgProjTransform(locator.transformer, FALSE, POINTS, o->x, o->y, z, located);
    OGRCoordinateTransformationH unproject =
        placed ? fn_open_unprojection(locator.crs, o->x[0], o->y[0]) : nullptr;
    bool ok = unproject && OCTTransform(unproject, POINTS, o->x, o->y, nullptr);
    for (int i = 0; ok && i < POINTS; i++)
        ok = isfinite(o->x[i] + o->y[i]);
    if (unproject)
        OCTDestroyCoordinateTransformation(unproject);
    fn_locator_close(locator);
    return ok;
}

/* Makes the longitudes continuous, with the least of them from -180 to 180, and the ring anticlockwise. */
static void straighten(outline *o) {
    const outline given = *o;
    double west = INFINITY, area = 0;
    for (int i = 0; i < POINTS; i++) {
        o->x[i] = i ? o->x[i - 1] + remainder(given.x[i] - given.x[i - 1], 360) : given.x[0];
        west = fmin(west, o->x[i]);
    }
    const outline continuous = *o;
    for (int i = 0; i < POINTS; i++)
        area += (o->x[i] - o->x[(i + 1) % POINTS]) * (o->y[i] + o->y[(i + 1) % POINTS] - 2 * o->y[0]);
    for (int i = 0; i < POINTS; i++) {
        const int from = area >= 0 ? i : POINTS - 1 - i;
        o->x[i] = continuous.x[from] - 360 * floor((west + 180) / 360);
        o->y[i] = continuous.y[from];
    }
}

/* The rings of the polygon that lies on one side of the antimeridian. */
static json_object *polygon_of(const outline *o, bool beyond) {
    json_object *polygon = json_object_new_array(), *ring = fn_json_append(polygon, json_object_new_array());
    for (int i = 0; i < POINTS; i++) {
        const int next = (i + 1) % POINTS;
        if ((o->x[i] > 180) == beyond)
            fn_json_append(ring, fn_json_numbers((double[]){o->x[i] - 360 * beyond, o->y[i]}, 2));
        if ((o->x[i] > 180) != (o->x[next] > 180)) {
            const double latitude =
                o->y[i] + (o->y[next] - o->y[i]) * (180 - o->x[i]) / (o->x[next] - o->x[i]);
            fn_json_append(ring, fn_json_numbers((double[]){beyond ? -180 : 180, latitude}, 2));
        }
    }
    fn_json_append(ring, json_object_get(json_object_array_get_idx(ring, 0)));
    return polygon;
}

void fn_put_footprint(json_object *feature, GDALDatasetH raster) {
    outline o;
    CPLPushErrorHandler(CPLQuietErrorHandler);
    const bool placed = trace(raster, &o);
    CPLPopErrorHandler();
    json_object *geometry = fn_json_put(feature, "geometry", placed ? json_object_new_object() : nullptr);
    if (!placed)
        return;
    straighten(&o);
    double box[] = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (int i = 0; i < POINTS; i++) {
        box[0] = fmin(box[0], o.x[i]), box[2] = fmax(box[2], o.x[i]);
        box[1] = fmin(box[1], o.y[i]), box[3] = fmax(box[3], o.y[i]);
    }
    const bool crosses = box[2] > 180;
    box[2] -= 360 * crosses;
    fn_json_put(feature, "bbox", fn_json_numbers(box, 4));
    fn_json_put_text(geometry, "type", crosses ? "MultiPolygon" : "Polygon");
    json_object *coordinates =
        fn_json_put(geometry, "coordinates", crosses ? json_object_new_array() : polygon_of(&o, false));
    for (int beyond = 0; crosses && beyond < 2; beyond++)
        fn_json_append(coordinates, polygon_of(&o, beyond));
}
