/* Polygons as labels: a layer, and the field that holds each polygon's label. */
#pragma once

#include "engine/base/platform.h"
#include "gdal_plugin/polygons.h"
#include "training/data/classes.h"

/* Threads may place it at once. */
typedef struct fn_label_layer {
    fn_polygon_layer source;
    int field;                /* -1: every polygon has `name` for its label */
    char name[FN_LABEL_SIZE]; /* the layer's, or that of a folder of files */
    char field_name[FN_LABEL_SIZE];
    fn_monitor lock;
} fn_label_layer;

/* Without `field`, one that is called class, label or the like is taken. If there is none, that is an error,
 * unless the layer has no fields or `may_be_one_class`. */
fn_label_layer *fn_label_layer_open(const char *name, const char *field, bool may_be_one_class,
                                    fn_error *error);
/* Another file of the same folder, with the same field or name. It may be empty. */
fn_label_layer *fn_label_layer_open_like(const fn_label_layer *first, const char *path, fn_error *error);
void fn_label_layer_close(fn_label_layer *layer);

/* Whether a vector file opens, and holds no feature. */
bool fn_is_empty_vector(const char *path);

/* `layer` may be null in these two. */
static inline bool fn_is_one_class(const fn_label_layer *layer) {
    return layer && layer->field < 0;
}
/* Polygons without a field are the class that has their name, or else the only one besides the background. It
 * fails if there is neither. */
bool fn_label_layer_classify(const fn_label_layer *layer, fn_class_list *classes, int background,
                             fn_error *error);

/* The polygons on one raster. Value i stands for labels[i - 1], which is empty for a polygon without one. */
typedef struct fn_placed_labels {
    fn_polygons *polygons;
    char **labels;
} fn_placed_labels;

/* `placed` starts zeroed, and is freed after a failure too. */
bool fn_label_layer_place(fn_label_layer *layer, GDALDatasetH raster, fn_placed_labels *placed,
                          fn_error *error);
void fn_placed_labels_free(fn_placed_labels *placed);
