#include "training/data/label_polygons.h"

#include "gdal_plugin/options.h"
#include "training/data/label_tally.h"

static const char *const USUAL_FIELDS[] = {"class",      "classe",    "klasse",     "clase",
                                           "label",      "class_id",  "class_name", "classname",
                                           "classvalue", "landcover", "land_cover", nullptr};

static const char *field_name(OGRFeatureDefnH fields, int index) {
    return OGR_Fld_GetNameRef(OGR_FD_GetFieldDefn(fields, index));
}

/* -1 unless exactly one suggests itself. */
static int usual_field(OGRFeatureDefnH fields, bool may_be_one_class) {
    const int count = OGR_FD_GetFieldCount(fields);
    int found = -1, candidates = 0;
    for (int i = 0; i < count; i++)
        if (fn_find_word(USUAL_FIELDS, field_name(fields, i)) >= 0 ||
            (count == 1 && !may_be_one_class && OGR_Fld_GetType(OGR_FD_GetFieldDefn(fields, i)) == OFTString))
            found = i, candidates++;
    return candidates == 1 ? found : -1;
}

static bool choose_field(fn_label_layer *layer, const char *name, const char *field, bool may_be_one_class,
                         fn_error *error) {
    OGRFeatureDefnH fields = OGR_L_GetLayerDefn(layer->source.layer);
    const int count = OGR_FD_GetFieldCount(fields);
    layer->field = field ? OGR_FD_GetFieldIndex(fields, field) : usual_field(fields, may_be_one_class);
    if (layer->field >= 0)
        CPLStrlcpy(layer->field_name, field_name(fields, layer->field), sizeof layer->field_name);
    if (layer->field >= 0 || (!field && (!count || may_be_one_class)))
        return true;
    char names[512] = "";
    for (int i = 0; i < count; i++) {
        CPLStrlcat(names, i ? ", " : "", sizeof names);
        CPLStrlcat(names, field_name(fields, i), sizeof names);
    }
    return field
               ? fn_fail(error, "%s has no field %s. Its fields are: %s", name, field, count ? names : "none")
               : fn_fail(error,
                         "say with --label-field which field of %s holds the class: %s. If all polygons "
                         "are of one class, name the class of the rest with --background",
                         name, names);
}

fn_label_layer *fn_label_layer_open(const char *name, const char *field, bool may_be_one_class,
                                    fn_error *error) {
    fn_label_layer *layer = CPLCalloc(1, sizeof *layer);
    fn_monitor_reset(&layer->lock);
    if (fn_polygon_layer_open(&layer->source, name, "the labels", error) &&
        choose_field(layer, name, field, may_be_one_class, error)) {
        fn_label_from(OGR_L_GetName(layer->source.layer), layer->name);
        return layer;
    }
    fn_label_layer_close(layer);
    return nullptr;
}

/* null unless the file has one layer, and that is empty. */
static GDALDatasetH open_empty(const char *path) {
    CPLPushErrorHandler(CPLQuietErrorHandler);
    CPLErrorReset();
    GDALDatasetH file = GDALOpenEx(path, GDAL_OF_VECTOR, nullptr, nullptr, nullptr);
    const bool is_empty = file && GDALDatasetGetLayerCount(file) == 1 &&
                          !OGR_L_GetFeatureCount(GDALDatasetGetLayer(file, 0), TRUE) &&
                          CPLGetLastErrorType() < CE_Failure;
    if (file && !is_empty)
        GDALClose(file);
    CPLPopErrorHandler();
    CPLErrorReset();
    return is_empty ? file : nullptr;
}

bool fn_is_empty_vector(const char *path) {
    GDALDatasetH file = open_empty(path);
    if (file)
        GDALClose(file);
    return file != nullptr;
}

fn_label_layer *fn_label_layer_open_like(const fn_label_layer *first, const char *path, fn_error *error) {
    fn_label_layer *layer = CPLMalloc(sizeof *layer);
    *layer = (fn_label_layer){.source.file = open_empty(path), .field = -1, .lock = FN_MONITOR_INIT};
    memcpy(layer->name, first->name, sizeof layer->name);
    if (layer->source.file) {
        layer->source.layer = GDALDatasetGetLayer(layer->source.file, 0);
        return layer;
    }
    if (fn_polygon_layer_open(&layer->source, path, "the labels", error) &&
        (first->field < 0 || choose_field(layer, path, first->field_name, false, error)))
        return layer;
    fn_label_layer_close(layer);
    return nullptr;
}

bool fn_label_layer_classify(const fn_label_layer *layer, fn_class_list *classes, int background,
                             fn_error *error) {
    if (!fn_is_one_class(layer) || fn_class_of_label(classes, layer->name) >= 0)
        return true;
    return classes->count == 2 && background >= 0
               ? fn_class_list_add_label(classes, !background, layer->name, error)
               : fn_fail(error,
                         "say with --label-field which field of the layer %s holds the class, or list '%s' "
                         "among a class's labels in the class file",
                         layer->name, layer->name);
}

void fn_label_layer_close(fn_label_layer *layer) {
    if (layer)
        fn_polygon_layer_close(&layer->source);
    CPLFree(layer);
}

typedef struct {
    const fn_label_layer *layer;
    fn_placed_labels *placed;
} placing;

static bool read_label(void *context, OGRFeatureH feature, int *value, fn_error *error) {
    const placing *p = context;
    const int field = p->layer->field;
    char label[FN_LABEL_SIZE];
    fn_label_from(field < 0 ? p->layer->name : OGR_F_GetFieldAsString(feature, field), label);
    *value = CSLFindStringCaseSensitive(p->placed->labels, label) + 1;
    if (!*value) {
        p->placed->labels = CSLAddString(p->placed->labels, label);
        *value = CSLCount(p->placed->labels);
    }
    return *value <= FN_MOST_LABELS ||
           fn_fail(error,
                   "the field %s has more than %d different values, so it holds no classes. Choose another "
                   "with --label-field",
                   field_name(OGR_F_GetDefnRef(feature), field), FN_MOST_LABELS);
}

bool fn_label_layer_place(fn_label_layer *layer, GDALDatasetH raster, fn_placed_labels *placed,
                          fn_error *error) {
    fn_lock(&layer->lock);
    placing p = {layer, placed};
    placed->polygons = fn_polygons_read(&layer->source, raster, read_label, &p, error);
    fn_unlock(&layer->lock);
    return placed->polygons != nullptr;
}

void fn_placed_labels_free(fn_placed_labels *placed) {
    fn_polygons_free(placed->polygons);
    CSLDestroy(placed->labels);
}
