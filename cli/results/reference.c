#include "cli/results/reference.h"

#include "cli/results/vector_frame.h"
#include "engine/base/growth.h"
#include "gdal_plugin/polygon_layer.h"
#include "gdal_plugin/trap.h"

#include <math.h>

#define BLANKS " \t\r\n"
enum { MOST_CLASSES = 512 };

typedef struct {
    fn_reference *reference;
    const fn_class_map *map;
    fn_vector_frame placement;
    OGRCoordinateTransformationH to_map; /* null if the systems are the same */
    int label_field, drawn_field;
} reader;

static int field_of(OGRLayerH layer, const char *name) {
    return OGR_FD_GetFieldIndex(OGR_L_GetLayerDefn(layer), name);
}

/* The named layer, or the only one with places and the field. */
static OGRLayerH choose_layer(GDALDatasetH file, const char *name, const char *field, fn_error *error) {
    OGRLayerH chosen = nullptr;
    bool has_table = false;
    for (int i = 0; i < GDALDatasetGetLayerCount(file); i++) {
        OGRLayerH layer = GDALDatasetGetLayer(file, i);
        const bool has_field = (!name || EQUAL(name, OGR_L_GetName(layer))) && field_of(layer, field) >= 0;
        has_table |= has_field;
        if (!has_field || OGR_L_GetGeomType(layer) == wkbNone)
            continue;
        if (chosen) {
            fn_error_set(error,
                         "its layers %s and %s both have the field \"%s\". Name one, as in '%s" FN_LAYER_MARK
                         "%s'",
                         OGR_L_GetName(chosen), OGR_L_GetName(layer), field, GDALGetDescription(file),
                         OGR_L_GetName(chosen));
            return nullptr;
        }
        chosen = layer;
    }
    if (!chosen && has_table)
        fn_error_set(
            error,
            "it is a table without geometry. Make points of it first, with their coordinate system: "
            "ogr2ogr -a_srs EPSG:... -oo X_POSSIBLE_NAMES=X -oo Y_POSSIBLE_NAMES=Y points.gpkg points.csv");
    else if (!chosen)
        fn_error_set(error,
                     "it has no layer of points%s with the field \"%s\". --reference-field names the field "
                     "with the labels",
                     name ? " of that name" : "", field);
    return chosen;
}

static bool is_named(const fn_class *entry, const char *label) {
    const char *name = entry->name + strspn(entry->name, BLANKS);
    const size_t length = strlen(label);
    return EQUALN(name, label, length) && !name[length + strspn(name + length, BLANKS)];
}

/* Of a map that names no classes, any whole number is one: the map may have missed it altogether. */
static bool read_label(const fn_class_map *map, const char *label, bool may_be_name, int *value,
                       fn_error *error) {
    const fn_class_names *classes = &map->classes;
    double number = NAN;
    const bool is_value =
        fn_parse_numbers(label, &number, 1) == 1 && fabs(number) <= INT_MAX && number == floor(number) &&
        (classes->named ? fn_class_names_find(classes, (int)number) >= 0 : number != map->format.nodata);
    *value = is_value ? (int)number : FN_NO_CLASS;
    for (const fn_class *entry = classes->items; may_be_name && entry < classes->items + classes->count;
         entry++) {
        if (!is_named(entry, label))
            continue;
        if (*value != FN_NO_CLASS && *value != entry->value)
            return fn_fail(error,
                           "its label '%s' may mean the class with the value %d or %d. Put the values in a "
                           "field of numbers",
                           label, *value, entry->value);
        *value = entry->value;
    }
    return *value != FN_NO_CLASS ||
           fn_fail(error, "its label '%s' is not the %s of a class. `frednet areas %s` lists them", label,
                   classes->named ? "value or name" : "value", map->name);
}

/* A point that is off the map gets the column -1. */
static bool locate(const reader *r, OGRGeometryH geometry, fn_reference_point *point, fn_error *error) {
    if (geometry && wkbFlatten(OGR_G_GetGeometryType(geometry)) == wkbMultiPoint &&
        OGR_G_GetGeometryCount(geometry) == 1)
        geometry = OGR_G_GetGeometryRef(geometry, 0);
    if (!geometry || wkbFlatten(OGR_G_GetGeometryType(geometry)) != wkbPoint || OGR_G_IsEmpty(geometry))
        return fn_fail(error, "it has a label, but its geometry is not one point");
    double x = OGR_G_GetX(geometry, 0), y = OGR_G_GetY(geometry, 0);
    CPLPushErrorHandler(CPLQuietErrorHandler);
    const bool on_map = (!r->to_map || OCTTransform(r->to_map, 1, &x, &y, nullptr)) &&
                        fn_place_in_pixels(&r->placement, &x, &y) && x >= 0 && x < r->map->whole.width &&
                        y >= 0 && y < r->map->whole.height;
    CPLPopErrorHandler();
    point->x = on_map ? (int)x : -1;
    point->y = on_map ? (int)y : -1;
    return true;
}

static bool read_point(const reader *r, OGRFeatureH feature, fn_error *error) {
    fn_reference *all = r->reference;
    fn_reference_point point = {OGR_F_GetFID(feature), .label = FN_NO_CLASS, .drawn = FN_NO_CLASS,
                                .mapped = FN_NO_CLASS};
    const char *text = OGR_F_GetFieldAsString(feature, r->label_field);
    char *label = CPLStrdup(text + strspn(text, BLANKS));
    for (size_t length = strlen(label); length && strchr(BLANKS, label[length - 1]);)
        label[--length] = '\0';
    const bool is_text = OGR_Fld_GetType(OGR_F_GetFieldDefnRef(feature, r->label_field)) == OFTString;
    const bool understood = !*label || read_label(r->map, label, is_text, &point.label, error);
    CPLFree(label);
    if (!understood)
        return false;
    const int known = fn_class_names_find(&r->map->classes, point.label);
    if (point.label == FN_NO_CLASS || (known >= 0 && fn_is_uncertain(&r->map->classes.items[known]))) {
        all->unlabelled++;
        return true;
    }
    if (r->drawn_field >= 0 && OGR_F_IsFieldSetAndNotNull(feature, r->drawn_field))
        point.drawn = OGR_F_GetFieldAsInteger(feature, r->drawn_field);
    if (!locate(r, OGR_F_GetGeometryRef(feature), &point, error))
        return false;
    if (!fn_reserve(&all->points, &all->capacity, all->count + 1, sizeof point))
        return fn_fail_memory(error, "the points");
    all->points[all->count++] = point;
    return true;
}

static bool read_layer(reader *r, OGRLayerH layer, const char *field, fn_error *error) {
    OGRSpatialReferenceH own = OGR_L_GetSpatialRef(layer), maps = r->placement.locator.crs;
    r->label_field = field_of(layer, field);
    r->drawn_field = field_of(layer, FN_MAP_VALUE_FIELD);
    if (fn_is_on_earth(own) && fn_is_on_earth(maps) && !OSRIsSame(own, maps) &&
        !(r->to_map = OCTNewCoordinateTransformation(own, maps)))
        return fn_fail(error, "its coordinate system cannot be turned into the map's");
    bool ok = true;
    for (OGRFeatureH feature; ok && (feature = OGR_L_GetNextFeature(layer));) {
        ok = read_point(r, feature, error);
        if (!ok)
            fn_error_prefix(error, CPLSPrintf("point " CPL_FRMT_GIB, OGR_F_GetFID(feature)));
        OGR_F_Destroy(feature);
    }
    return ok &&
           (r->reference->count || fn_fail(error, "no point has a label in the field \"%s\" yet", field));
}

bool fn_reference_read(fn_reference *reference, const char *name, const char *field, const fn_class_map *map,
                       fn_error *error) {
    reference->name = name;
    field = field ? field : FN_REFERENCE_FIELD;
    reader r = {reference, map, .placement = fn_vector_frame_open(map->raster)};
    const char *layer_name = nullptr;
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH file = fn_vector_open(name, &layer_name);
    OGRLayerH layer = file ? choose_layer(file, layer_name, field, error) : nullptr;
    const bool ok = layer && read_layer(&r, layer, field, error);
    if (file && !ok)
        fn_error_prefix(error, name);
    if (r.to_map)
        OCTDestroyCoordinateTransformation(r.to_map);
    fn_vector_frame_close(r.placement);
    if (file)
        GDALClose(file);
    return fn_trap_end(&trap, file != nullptr, "read", name, error) && ok;
}

bool fn_reference_look_up(const fn_reference *reference, fn_class_format format, fn_window window,
                          const void *pixels, fn_error *error) {
    const size_t pixel_bytes = (size_t)GDALGetDataTypeSizeBytes(format.type);
    for (size_t i = 0; i < reference->count; i++) {
        fn_reference_point *p = &reference->points[i];
        if (!fn_area(fn_intersect(window, (fn_window){p->x, p->y, 1, 1})))
            continue;
        const size_t at = (size_t)(p->y - window.y) * (size_t)window.width + (size_t)(p->x - window.x);
        fn_value_run runs[2];
        if (fn_find_runs(format, (const char *)pixels + at * pixel_bytes, p->x, 1, runs, error) < 0)
            return false;
        p->mapped = runs[0].value;
    }
    return true;
}

/* A stratum's points stand for that stratum alone, so those of another map would bias every figure. */
static bool check_points(fn_reference *reference, fn_class_map *map, fn_error *error) {
    for (const fn_reference_point *p = reference->points; p < reference->points + reference->count; p++) {
        if (p->drawn != FN_NO_CLASS && p->drawn != p->mapped)
            return fn_fail(error,
                           "point %lld of %s was drawn in the class %d, but %s has %s there. Either the "
                           "point was moved, or the sample is another map's",
                           (long long)p->id, reference->name, p->drawn, map->name,
                           p->mapped == FN_NO_CLASS ? "no data" : CPLSPrintf("%d", p->mapped));
        reference->off_map += p->mapped == FN_NO_CLASS;
        fn_class_names_add(&map->classes, p->label, nullptr);
        if (map->classes.count > MOST_CLASSES)
            return fn_fail(error, "%s and its labels have more than %d classes", map->name, MOST_CLASSES);
    }
    return (size_t)reference->off_map < reference->count ||
           fn_fail(error, "no labelled point of %s lies on the map", reference->name);
}

static bool check_strata(const fn_reference *reference, const fn_class_names *classes, fn_error *error) {
    const fn_error_matrix matrix = reference->matrix;
    for (int k = 0; k < classes->count; k++) {
        const int points = fn_points_mapped_as(matrix, k);
        if (matrix.areas[k] > 0 && !points)
            return fn_fail(error,
                           "no labelled point of %s lies where the map has '%s', so nothing is known of that "
                           "part. Label at least two there",
                           reference->name, classes->items[k].name);
        if (points == 1)
            CPLError(CE_Warning, CPLE_AppDefined,
                     "only one labelled point lies where the map has '%s', so the intervals allow for the "
                     "worst there",
                     classes->items[k].name);
    }
    if (reference->unlabelled)
        CPLError(CE_Warning, CPLE_AppDefined, "points without a label are left out: %d",
                 reference->unlabelled);
    if (reference->off_map)
        CPLError(CE_Warning, CPLE_AppDefined, "points off the map or on nodata are left out: %d",
                 reference->off_map);
    return true;
}

bool fn_reference_compare(fn_reference *reference, fn_class_map *map, const fn_tally *tally,
                          fn_error *error) {
    if (!check_points(reference, map, error))
        return false;
    const fn_class_names *classes = &map->classes;
    const size_t size = (size_t)classes->count;
    double *areas = CPLCalloc(size, sizeof *areas);
    int *counts = CPLCalloc(size * size, sizeof *counts);
    for (size_t k = 0; k < size; k++)
        areas[k] = fn_tally_of(tally, classes->items[k].value).square_metres;
    for (const fn_reference_point *p = reference->points; p < reference->points + reference->count; p++)
        if (p->mapped != FN_NO_CLASS)
            counts[fn_class_names_find(classes, p->mapped) * size + fn_class_names_find(classes, p->label)]++;
    reference->matrix = (fn_error_matrix){classes->count, areas, counts};
    return check_strata(reference, classes, error);
}

void fn_reference_free(fn_reference *reference) {
    free(reference->points);
    CPLFree((double *)reference->matrix.areas);
    CPLFree((int *)reference->matrix.counts);
}
