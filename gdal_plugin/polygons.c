#include "gdal_plugin/polygons.h"

#include "gdal_plugin/georeferencing.h"
#include "gdal_plugin/pruning.h"
#include "gdal_plugin/trap.h"

#include <cpl_conv.h>
#include <gdal_alg.h>
#include <math.h>

/* A straight edge bends in another coordinate system, so edges are cut into this many across the raster. */
enum { EDGE_PIECES = 128, BOUNDS_POINTS = 21 };
/* Of a pixel: an outline that was snapped to the grid comes back from PROJ slightly off it. */
static constexpr double SNAP = 0.05;
static constexpr double BOUNDS_MARGIN = 0.1;

typedef struct {
    OGRGeometryH geometry;
    CPLRectObj bounds;
    double area;
    int value;
} placed_polygon;

struct fn_polygons {
    fn_shape raster;
    placed_polygon *items; /* by value */
    size_t count, capacity;
    CPLQuadTree *index;
};

/* The raster's surroundings in a layer's coordinates. Nothing beyond them is transformed, since a projection
 * may fail far from its zone. */
typedef struct {
    OGRCoordinateTransformationH to_raster; /* null if the systems are the same */
    OGREnvelope bounds;
    OGRGeometryH box; /* null if the bounds wrap around the antimeridian */
} layer_frame;

typedef struct {
    fn_polygons *polygons;
    fn_locator locator;
    layer_frame frame;
    fn_feature_reader read;
    void *context;
    int value;    /* of the feature at hand */
    bool refused; /* by `read`, which has filled in the error */
    fn_error *error;
} collector;

static OGREnvelope raster_bounds(const collector *c) {
    const double width = c->polygons->raster.width, height = c->polygons->raster.height;
    double x[] = {0, width, 0, width}, y[] = {0, 0, height, height}, z[4] = {};
    int located[4];
    GDALGenImgProjTransform(c->locator.transformer, FALSE, 4, x, y, z, located);
    const OGREnvelope tight = {
        fmin(fmin(x[0], x[1]), fmin(x[2], x[3])), fmax(fmax(x[0], x[1]), fmax(x[2], x[3])),
        fmin(fmin(y[0], y[1]), fmin(y[2], y[3])), fmax(fmax(y[0], y[1]), fmax(y[2], y[3]))};
    const double margin = BOUNDS_MARGIN * fmax(tight.MaxX - tight.MinX, tight.MaxY - tight.MinY);
    return (OGREnvelope){tight.MinX - margin, tight.MaxX + margin, tight.MinY - margin, tight.MaxY + margin};
}

static OGRGeometryH box_of(OGREnvelope b) {
    OGRGeometryH ring = OGR_G_CreateGeometry(wkbLinearRing), box = OGR_G_CreateGeometry(wkbPolygon);
    const double x[] = {b.MinX, b.MaxX, b.MaxX, b.MinX, b.MinX},
                 y[] = {b.MinY, b.MinY, b.MaxY, b.MaxY, b.MinY};
    OGR_G_SetPoints(ring, FN_COUNT(x), x, sizeof *x, y, sizeof *y, nullptr, 0);
    OGR_G_AddGeometryDirectly(box, ring);
    return box;
}

static bool frame_layer(collector *c, OGRLayerH layer) {
    layer_frame *frame = &c->frame;
    OGRSpatialReferenceH crs = OGR_L_GetSpatialRef(layer);
    OGREnvelope *b = &frame->bounds;
    *b = raster_bounds(c);
    if (fn_is_on_earth(crs) && fn_is_on_earth(c->locator.crs) && !OSRIsSame(crs, c->locator.crs)) {
        OGRCoordinateTransformationH to_layer = OCTNewCoordinateTransformation(c->locator.crs, crs);
        const bool found =
            to_layer && OCTTransformBounds(to_layer, b->MinX, b->MinY, b->MaxX, b->MaxY, &b->MinX, &b->MinY,
                                           &b->MaxX, &b->MaxY, BOUNDS_POINTS);
        if (to_layer)
            OCTDestroyCoordinateTransformation(to_layer);
        if (!found || !(frame->to_raster = OCTNewCoordinateTransformation(crs, c->locator.crs)))
            return false;
    }
    frame->box = b->MinX < b->MaxX && b->MinY < b->MaxY ? box_of(*b) : nullptr;
    return true;
}

static bool move_to_pixels(const collector *c, OGRGeometryH polygon) {
    bool ok = true;
    for (int r = 0; ok && r < OGR_G_GetGeometryCount(polygon); r++) {
        OGRGeometryH ring = OGR_G_GetGeometryRef(polygon, r);
        for (int i = 0; ok && i < OGR_G_GetPointCount(ring); i++) {
            double x = OGR_G_GetX(ring, i), y = OGR_G_GetY(ring, i), z = 0;
            int located = 0;
            ok = GDALGenImgProjTransform(c->locator.transformer, TRUE, 1, &x, &y, &z, &located) && located;
            OGR_G_SetPoint_2D(ring, i, x, y);
        }
    }
    return ok;
}

static bool keep(const collector *c, OGRGeometryH geometry) {
    fn_polygons *all = c->polygons;
    if (all->count == all->capacity) {
        const size_t capacity = 2 * all->capacity + 16;
        placed_polygon *items = VSI_REALLOC_VERBOSE(all->items, capacity * sizeof *items);
        if (!items)
            return false;
        all->items = items;
        all->capacity = capacity;
    }
    OGREnvelope envelope;
    OGR_G_GetEnvelope(geometry, &envelope);
    OGR_G_AssignSpatialReference(geometry, nullptr);
    all->items[all->count++] =
        (placed_polygon){OGR_G_Clone(geometry), fn_rectangle_of(envelope), OGR_G_Area(geometry), c->value};
    return true;
}

/* Takes the polygons out of a geometry of straight lines, which it may change. */
static bool collect_parts(collector *c, OGRGeometryH geometry) {
    if (wkbFlatten(OGR_G_GetGeometryType(geometry)) != wkbPolygon) {
        bool ok = true;
        for (int i = 0; ok && i < OGR_G_GetGeometryCount(geometry); i++)
            ok = collect_parts(c, OGR_G_GetGeometryRef(geometry, i));
        return ok;
    }
    const layer_frame *frame = &c->frame;
    const OGREnvelope b = frame->bounds;
    if (OGR_G_IsEmpty(geometry))
        return true;
    OGR_G_Segmentize(geometry, fmin(fabs(b.MaxX - b.MinX), fabs(b.MaxY - b.MinY)) / EDGE_PIECES);
    return (!frame->to_raster || OGR_G_Transform(geometry, frame->to_raster) == OGRERR_NONE) &&
           move_to_pixels(c, geometry) && keep(c, geometry);
}

static bool collect_feature(void *context, OGRFeatureH feature) {
    collector *c = context;
    OGRGeometryH stored = OGR_F_GetGeometryRef(feature), box = c->frame.box;
    c->value = 1;
    c->refused = c->read && !c->read(c->context, feature, &c->value, c->error);
    if (c->refused || !c->value)
        return !c->refused;
    OGREnvelope e;
    OGR_G_GetEnvelope(stored, &e);
    const OGREnvelope b = c->frame.bounds;
    OGRGeometryH geometry = OGR_G_GetLinearGeometry(stored, 0, nullptr);
    if (geometry && box && (e.MinX < b.MinX || e.MaxX > b.MaxX || e.MinY < b.MinY || e.MaxY > b.MaxY)) {
        OGR_G_CloseRings(geometry);
        OGRGeometryH valid = OGR_G_MakeValid(geometry);
        OGR_G_DestroyGeometry(geometry);
        geometry = valid ? OGR_G_Intersection(valid, box) : nullptr;
        OGR_G_DestroyGeometry(valid);
    }
    const bool ok = geometry && collect_parts(c, geometry);
    OGR_G_DestroyGeometry(geometry);
    return ok;
}

static int compare_values(const void *first, const void *second) {
    const placed_polygon *a = first, *b = second;
    return (a->value > b->value) - (a->value < b->value);
}

static int compare_largest_first(const void *first, const void *second) {
    const placed_polygon *a = *(placed_polygon *const *)first, *b = *(placed_polygon *const *)second;
    return a->area != b->area ? (a->area < b->area ? 1 : -1) : compare_values(a, b);
}

static void bounds_of(const void *item, CPLRectObj *bounds) {
    *bounds = ((const placed_polygon *)item)->bounds;
}

fn_polygons *fn_polygons_read(fn_polygon_layer *layer, GDALDatasetH raster, fn_feature_reader read,
                              void *context, fn_error *error) {
    fn_polygons *polygons = CPLCalloc(1, sizeof *polygons);
    polygons->raster = (fn_shape){GDALGetRasterYSize(raster), GDALGetRasterXSize(raster)};
    fn_trap trap;
    fn_trap_begin(&trap);
    collector c = {polygons, fn_locator_open(raster), .read = read, .context = context, .error = error};
    if (!c.locator.transformer)
        CPLError(CE_Failure, CPLE_AppDefined, "that needs imagery that is georeferenced, and %s is not",
                 GDALGetDescription(raster));
    const bool ok =
        c.locator.transformer && frame_layer(&c, layer->layer) &&
        fn_polygon_layer_search(layer, c.frame.box ? &c.frame.bounds : nullptr, collect_feature, &c);
    if (c.frame.to_raster)
        OCTDestroyCoordinateTransformation(c.frame.to_raster);
    OGR_G_DestroyGeometry(c.frame.box);
    fn_locator_close(c.locator);
    fn_error unheard;
    if (!fn_trap_end(&trap, ok, "place the polygons of", GDALGetDescription(layer->file),
                     c.refused ? &unheard : error)) {
        fn_polygons_free(polygons);
        return nullptr;
    }
    if (polygons->count)
        qsort(polygons->items, polygons->count, sizeof *polygons->items, compare_values);
    polygons->index =
        CPLQuadTreeCreate(&(CPLRectObj){0, 0, polygons->raster.width, polygons->raster.height}, bounds_of);
    for (size_t i = 0; i < polygons->count; i++)
        CPLQuadTreeInsert(polygons->index, &polygons->items[i]);
    return polygons;
}

void fn_polygons_free(fn_polygons *polygons) {
    if (!polygons)
        return;
    for (size_t i = 0; i < polygons->count; i++)
        OGR_G_DestroyGeometry(polygons->items[i].geometry);
    if (polygons->index)
        CPLQuadTreeDestroy(polygons->index);
    CPLFree(polygons->items);
    CPLFree(polygons);
}

static size_t first_with(const fn_polygons *polygons, int value) {
    size_t low = 0, high = polygons->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (polygons->items[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static CPLRectObj bounds_around(const fn_polygons *polygons, int value) {
    CPLRectObj all = FN_NO_RECTANGLE;
    for (size_t i = value ? first_with(polygons, value) : 0;
         i < polygons->count && (!value || polygons->items[i].value == value); i++)
        all = fn_rectangle_around(all, polygons->items[i].bounds);
    return all;
}

bool fn_polygons_reach_beyond(const fn_polygons *polygons, int value) {
    const CPLRectObj all = bounds_around(polygons, value);
    return fmin(all.minx, all.miny) < -0.5 || all.maxx > polygons->raster.width + 0.5 ||
           all.maxy > polygons->raster.height + 0.5;
}

fn_window fn_polygons_window(const fn_polygons *polygons, int value) {
    const CPLRectObj all = bounds_around(polygons, value);
    const double left = fmax(floor(all.minx + SNAP), 0),
                 right = fmin(ceil(all.maxx - SNAP), polygons->raster.width);
    const double top = fmax(floor(all.miny + SNAP), 0),
                 bottom = fmin(ceil(all.maxy - SNAP), polygons->raster.height);
    return left < right && top < bottom
               ? (fn_window){(int)left, (int)top, (int)(right - left), (int)(bottom - top)}
               : (fn_window){};
}

static void **find_near(const fn_polygons *polygons, fn_lattice at, int *count) {
    const CPLRectObj bounds = {at.x, at.y, at.x + at.cell_width * at.size.width,
                               at.y + at.cell_height * at.size.height};
    return CPLQuadTreeSearch(polygons->index, &bounds, count);
}

bool fn_polygons_may_touch(const fn_polygons *polygons, fn_lattice lattice) {
    int count = 0;
    CPLFree(find_near(polygons, lattice, &count));
    return count > 0;
}

static bool burn(fn_lattice at, int count, OGRGeometryH *geometries, double *values, GDALDataType type,
                 void *cells) {
    const fn_shape size = at.size;
    GDALDatasetH canvas =
        GDALCreate(GDALGetDriverByName("MEM"), "", size.width, size.height, 1, type, nullptr);
    double placement[] = {at.x, at.cell_width, 0, at.y, 0, at.cell_height};
    int band = 1;
    const CPLRectObj around = {at.x, at.y, at.x + at.cell_width * size.width,
                               at.y + at.cell_height * size.height};
    OGRGeometryH pruned = OGR_G_CreateGeometry(wkbGeometryCollection);
    for (int i = 0; i < count; i++) {
        OGRGeometryH lighter = fn_prune_polygon(geometries[i], around);
        if (lighter && OGR_G_AddGeometryDirectly(pruned, lighter) == OGRERR_NONE)
            geometries[i] = lighter;
    }
    const bool ok = canvas && GDALSetGeoTransform(canvas, placement) == CE_None &&
                    GDALRasterizeGeometries(canvas, 1, &band, count, geometries, nullptr, nullptr, values,
                                            nullptr, nullptr, nullptr) == CE_None &&
                    GDALRasterIO(GDALGetRasterBand(canvas, 1), GF_Read, 0, 0, size.width, size.height, cells,
                                 size.width, size.height, type, 0, 0) == CE_None;
    if (canvas)
        GDALClose(canvas);
    OGR_G_DestroyGeometry(pruned);
    return ok;
}

bool fn_polygons_rasterize(const fn_polygons *polygons, fn_lattice lattice, int only, GDALDataType type,
                           void *cells, fn_error *error) {
    int found = 0, count = 0;
    void **near = find_near(polygons, lattice, &found);
    if (found)
        qsort(near, (size_t)found, sizeof *near, compare_largest_first);
    OGRGeometryH *geometries = calloc((size_t)found + 1, sizeof(OGRGeometryH));
    double *values = calloc((size_t)found + 1, sizeof *values);
    const bool has_room = geometries && values;
    for (int i = 0; has_room && i < found; i++) {
        const placed_polygon *polygon = near[i];
        geometries[count] = polygon->geometry;
        values[count] = polygon->value;
        count += !only || polygon->value == only;
    }
    if (!count)
        memset(cells, 0, fn_shape_area(lattice.size) * GDALGetDataTypeSizeBytes(type));
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = !count || burn(lattice, count, geometries, values, type, cells);
    CPLFree(near);
    free(geometries);
    free(values);
    return fn_trap_end(&trap, ok, "rasterize", "the polygons", error) &&
           (has_room || fn_fail_memory(error, "the polygons"));
}
