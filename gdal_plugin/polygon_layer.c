#include "gdal_plugin/polygon_layer.h"

#include "gdal_plugin/trap.h"

#include <cpl_string.h>
#include <stdint.h>

static bool is_area(OGRGeometryH geometry) {
    return geometry && OGR_G_GetDimension(geometry) == 2;
}

static bool has_polygons(OGRLayerH layer) {
    bool found = false;
    for (OGRFeatureH feature;
         !found && OGR_L_GetGeomType(layer) != wkbNone && (feature = OGR_L_GetNextFeature(layer));) {
        found = is_area(OGR_F_GetGeometryRef(feature));
        OGR_F_Destroy(feature);
    }
    OGR_L_ResetReading(layer);
    return found;
}

/* The named layer, or the only one with polygons. Reports through GDAL. */
static OGRLayerH choose_layer(GDALDatasetH file, const char *name) {
    OGRLayerH chosen = nullptr;
    for (int i = 0; i < GDALDatasetGetLayerCount(file); i++) {
        OGRLayerH layer = GDALDatasetGetLayer(file, i);
        if ((name && !EQUAL(name, OGR_L_GetName(layer))) || !has_polygons(layer))
            continue;
        if (chosen) {
            CPLError(CE_Failure, CPLE_AppDefined,
                     "its layers %s and %s both have polygons. Name one, as in '%s" FN_LAYER_MARK "%s'",
                     OGR_L_GetName(chosen), OGR_L_GetName(layer), GDALGetDescription(file),
                     OGR_L_GetName(chosen));
            return nullptr;
        }
        chosen = layer;
    }
    if (!chosen)
        CPLError(CE_Failure, CPLE_AppDefined, "it holds no polygons%s",
                 name ? " in a layer of that name" : "");
    return chosen;
}

char *fn_vector_file_of(const char *name) {
    const char *mark = strstr(name, FN_LAYER_MARK);
    char *path = CPLStrdup(name);
    path[mark ? (size_t)(mark - name) : strlen(name)] = '\0';
    return path;
}

GDALDatasetH fn_vector_open(const char *name, const char **layer_name) {
    char *path = fn_vector_file_of(name);
    *layer_name = name[strlen(path)] ? name + strlen(path) + strlen(FN_LAYER_MARK) : nullptr;
    const bool zipped = EQUAL(CPLGetExtension(path), "zip") && !STARTS_WITH(path, "/vsi");
    GDALDatasetH file = GDALOpenEx(zipped ? CPLSPrintf("/vsizip/%s", path) : path,
                                   GDAL_OF_VECTOR | GDAL_OF_VERBOSE_ERROR, nullptr, nullptr, nullptr);
    CPLFree(path);
    return file;
}

bool fn_polygon_layer_open(fn_polygon_layer *layer, const char *name, const char *what, fn_error *error) {
    const char *layer_name = nullptr;
    char action[64];
    fn_trap trap;
    fn_trap_begin(&trap);
    layer->file = fn_vector_open(name, &layer_name);
    layer->layer = layer->file ? choose_layer(layer->file, layer_name) : nullptr;
    snprintf(action, sizeof action, "use %s", what);
    return fn_trap_end(&trap, layer->layer != nullptr, action, name, error);
}

void fn_polygon_layer_close(fn_polygon_layer *layer) {
    if (layer->index)
        CPLQuadTreeDestroy(layer->index);
    if (layer->copy)
        GDALClose(layer->copy);
    if (layer->file)
        GDALClose(layer->file);
}

static bool take_all(OGRLayerH layer, bool (*take)(void *, OGRFeatureH), void *context) {
    bool ok = true;
    OGR_L_ResetReading(layer);
    for (OGRFeatureH feature; ok && (feature = OGR_L_GetNextFeature(layer));) {
        ok = !is_area(OGR_F_GetGeometryRef(feature)) || take(context, feature);
        OGR_F_Destroy(feature);
    }
    return ok;
}

static bool add_to_index(void *index, OGRFeatureH feature) {
    OGREnvelope envelope;
    OGR_G_GetEnvelope(OGR_F_GetGeometryRef(feature), &envelope);
    const CPLRectObj bounds = fn_rectangle_of(envelope);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the tree holds only pointers
    CPLQuadTreeInsertWithBounds(index, (void *)(intptr_t)OGR_F_GetFID(feature), &bounds);
    return true;
}

/* A format that can only be read from the top is copied to memory. */
static bool make_index(fn_polygon_layer *layer) {
    if (!OGR_L_TestCapability(layer->layer, OLCRandomRead)) {
        GDALDriverH memory = GDALGetDriverByName("MEM");
        if (!GDALGetMetadataItem(memory, GDAL_DCAP_VECTOR, nullptr))
            memory = GDALGetDriverByName("Memory");
        layer->copy = GDALCreate(memory, "", 0, 0, 0, GDT_Unknown, nullptr);
        OGRLayerH copied = layer->copy ? GDALDatasetCopyLayer(layer->copy, layer->layer,
                                                              OGR_L_GetName(layer->layer), nullptr)
                                       : nullptr;
        if (!copied)
            return false;
        layer->layer = copied;
    }
    OGREnvelope extent;
    if (OGR_L_GetExtent(layer->layer, &extent, TRUE) != OGRERR_NONE)
        return false;
    const CPLRectObj bounds = fn_rectangle_of(extent);
    layer->index = CPLQuadTreeCreate(&bounds, nullptr);
    return take_all(layer->layer, add_to_index, layer->index);
}

static bool take_indexed(const fn_polygon_layer *layer, CPLRectObj bounds, bool (*take)(void *, OGRFeatureH),
                         void *context) {
    int count = 0;
    void **found = CPLQuadTreeSearch(layer->index, &bounds, &count);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        OGRFeatureH feature = OGR_L_GetFeature(layer->layer, (intptr_t)found[i]);
        ok = feature && take(context, feature);
        OGR_F_Destroy(feature);
    }
    CPLFree(found);
    return ok;
}

bool fn_polygon_layer_search(fn_polygon_layer *layer, const OGREnvelope *bounds,
                             bool (*take)(void *context, OGRFeatureH feature), void *context) {
    if (!bounds)
        return take_all(layer->layer, take, context);
    if (!layer->index && layer->searches++ && !OGR_L_TestCapability(layer->layer, OLCFastSpatialFilter) &&
        !make_index(layer))
        return false;
    if (layer->index)
        return take_indexed(layer, fn_rectangle_of(*bounds), take, context);
    OGR_L_SetSpatialFilterRect(layer->layer, bounds->MinX, bounds->MinY, bounds->MaxX, bounds->MaxY);
    const bool ok = take_all(layer->layer, take, context);
    OGR_L_SetSpatialFilter(layer->layer, nullptr);
    return ok;
}
