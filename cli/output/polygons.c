#include "cli/output/polygons.h"

#include "cli/output/classes.h"
#include "cli/output/geopackage.h"
#include "cli/output/vector_style.h"
#include "cli/results/outlines.h"
#include "cli/results/vector_frame.h"
#include "engine/base/growth.h"
#include "gdal_plugin/map_description.h"

#include <math.h>

enum { VALUE, CLASS, AREA };
enum { BEND_STEP = 16 }; /* pixels between the points of an edge that bends */

static const fn_layer_plan PLAN = {
    "land_cover",
    wkbPolygon,
    {[VALUE] = {FN_VALUE_FIELD, OFTInteger}, [CLASS] = {"class", OFTString}, [AREA] = {"area_m2", OFTReal}}};

typedef struct {
    double x, y;
} point;

typedef struct {
    const fn_job *job;
    fn_job_classes classes;
    fn_class_names names;
    fn_vector_frame placement;
    bool reverses; /* so that outer rings run anticlockwise on the map */
    fn_geopackage package;
    point *points; /* of one ring */
    size_t count, capacity;
} writer;

static bool add_point(writer *w, fn_corner corner, fn_error *error) {
    if (!fn_reserve(&w->points, &w->capacity, w->count + 1, sizeof *w->points))
        return fn_fail_memory(error, "a polygon");
    point *p = &w->points[w->count++];
    *p = (point){corner.x + w->job->area->window.x, corner.y + w->job->area->window.y};
    return fn_place_on_map(&w->placement, &p->x, &p->y) ||
           fn_fail(error, "the imagery's georeferencing gives no place to pixel %d, %d", corner.x, corner.y);
}

/* The next multiple of the step, so that the polygons on both sides of an edge get the same points. */
static int step_towards(int from, int to) {
    return from < to ? fn_min(to, fn_round_up(from + 1, BEND_STEP))
                     : fn_max(to, (from - 1) / BEND_STEP * BEND_STEP);
}

static bool add_ring(writer *w, OGRGeometryH polygon, const fn_corner *corners, size_t count,
                     fn_error *error) {
    w->count = 0;
    fn_corner at = corners[0];
    bool ok = add_point(w, at, error);
    for (size_t i = 1; ok && i < count; i++) {
        const fn_corner to = corners[w->reverses ? count - 1 - i : i];
        while (ok && (at.x != to.x || at.y != to.y)) {
            at = w->placement.bends ? (fn_corner){step_towards(at.x, to.x), step_towards(at.y, to.y)} : to;
            ok = add_point(w, at, error);
        }
    }
    if (!ok)
        return false;
    OGRGeometryH ring = OGR_G_CreateGeometry(wkbLinearRing);
    OGR_G_SetPoints(ring, (int)w->count, &w->points->x, sizeof(point), &w->points->y, sizeof(point), nullptr,
                    0);
    ok =
        OGR_G_GetPointCount(ring) == (int)w->count && OGR_G_AddGeometryDirectly(polygon, ring) == OGRERR_NONE;
    if (!ok)
        OGR_G_DestroyGeometry(ring);
    return ok || fn_fail_memory(error, "a polygon");
}

static bool add_polygon(void *context, const fn_outline *outline, fn_error *error) {
    writer *w = context;
    fn_class_names_add(&w->names, outline->value, nullptr);
    if (w->names.count > FN_MOST_VALUES)
        return fn_fail(error, "the raster holds more than %d values, so it is not a map of classes",
                       FN_MOST_VALUES);
    const fn_class *entry = &w->names.items[fn_class_names_find(&w->names, outline->value)];
    OGR_F_SetFieldInteger(w->package.feature, VALUE, entry->value);
    OGR_F_SetFieldString(w->package.feature, CLASS, entry->name);
    if (w->classes.ground.known)
        OGR_F_SetFieldDouble(w->package.feature, AREA, outline->square_metres);
    OGRGeometryH polygon = OGR_G_CreateGeometry(wkbPolygon);
    for (size_t ring = 0, start = 0; ring < outline->ring_count; start = outline->ring_ends[ring++])
        if (!add_ring(w, polygon, outline->corners + start, outline->ring_ends[ring] - start, error)) {
            OGR_G_DestroyGeometry(polygon);
            return false;
        }
    return fn_geopackage_add(&w->package, polygon, error) && fn_check_interruption(error);
}

static bool mirrors(const fn_vector_frame *placement) {
    point p[] = {{0, 0}, {1, 0}, {0, 1}};
    for (int i = 0; i < FN_COUNT(p); i++)
        fn_place_on_map(placement, &p[i].x, &p[i].y);
    return (p[1].x - p[0].x) * (p[2].y - p[0].y) < (p[1].y - p[0].y) * (p[2].x - p[0].x);
}

static void record_provenance(const writer *w, GDALDatasetH described) {
    for (CSLConstList item = GDALGetMetadata(described, nullptr); item && *item; item++) {
        char *key = nullptr;
        const char *value = CPLParseNameValue(*item, &key);
        if (key && STARTS_WITH(key, "FREDNET_"))
            GDALSetMetadataItem(w->package.layer, key, value, nullptr);
        CPLFree(key);
    }
    if (w->job->min_area > 0)
        GDALSetMetadataItem(w->package.layer, "FREDNET_MIN_AREA", CPLSPrintf("%.9g", w->job->min_area),
                            nullptr);
}

/* One raster gives the place, and the other the legend and the metadata. */
static bool write_layer(const fn_job *job, GDALDatasetH placed, GDALDatasetH described,
                        fn_class_format format, fn_error *error) {
    writer w = {job, .placement = fn_vector_frame_open(placed)};
    w.reverses = mirrors(&w.placement);
    GDALRasterBandH band = GDALGetRasterBand(described, 1);
    fn_class_names_read(&w.names, band);
    bool ok = fn_job_classes_open(&w.classes, job, placed, format, error) &&
              fn_geopackage_create(&w.package, job->delivery, &PLAN, w.placement.locator.crs, error);
    if (ok)
        record_provenance(&w, described);
    ok = ok && fn_trace_outlines(w.classes.source, &w.classes.ground, add_polygon, &w, error);
    fn_class_names_color(&w.names, band);
    ok = ok && fn_geopackage_finish(&w.package, fn_polygon_style(&w.names), error);
    fn_geopackage_close(&w.package);
    fn_job_classes_close(&w.classes);
    fn_class_names_free(&w.names);
    fn_vector_frame_close(w.placement);
    free(w.points);
    return ok;
}

bool fn_write_polygons(const fn_job *job, fn_error *error) {
    const fn_map *map = job->map;
    GDALDatasetH described = GDALCreate(GDALGetDriverByName("MEM"), "", 1, 1, 1, map->type, nullptr);
    if (!described)
        return fn_fail_memory(error, "the legend");
    fn_map_describe(map, 0, 0, described);
    const bool ok = write_layer(job, fn_imagery_raster(&map->imagery), described,
                                (fn_class_format){map->type, map->nodata}, error);
    GDALClose(described);
    return ok;
}

static bool read_stored(void *map, const fn_piece *piece, fn_error *error) {
    return fn_class_map_read(map, piece->window, piece->pixels, error) &&
           fn_progress_step(piece->progress, error);
}

bool fn_write_stored_polygons(const fn_job *job, fn_class_map *map, fn_error *error) {
    fn_job reading = *job;
    reading.pixels = (fn_pixel_reader){read_stored, map};
    /* What lies outside the area needs a value that no class can have. */
    const double nodata = map->format.nodata;
    if (job->area->polygons &&
        GDALAdjustValueToDataType(map->format.type, isnan(nodata) ? -1 : nodata, nullptr, nullptr) != nodata)
        map->format.type = GDT_Float64;
    return write_layer(&reading, map->raster, map->raster, map->format, error);
}
