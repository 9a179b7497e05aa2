/* Which labels belong to which raster. */
#pragma once

#include "gdal_plugin/raster_search.h"
#include "training/data/label_polygons.h"
#include "training/watcher.h"

typedef struct fn_pair {
    int count, *labels; /* indices of label files; none if the image has no labels, or one layer serves all */
    bool by_name;       /* else by footprint */
} fn_pair;

typedef struct fn_pairing {
    fn_raster_list images, labels;
    bool of_vector_files;  /* else `labels` are rasters */
    fn_pair *pairs;        /* one for each image */
    fn_label_layer *layer; /* if the labels are polygons; of the first file, if each image has its own */
    bool *used;            /* for each label file */
    /* The caller may set these beforehand, for opening many files. */
    int threads;
    fn_watcher watcher;
} fn_pairing;

/* `images` and `labels` are files or folders, and may be one folder: names such as "masks" or "a_label.tif"
 * then tell which is which. Files are paired by name, and other rasters by footprint. `field` and
 * `may_be_one_class` are for polygons, as in fn_label_layer_open. It fails if no image has labels. `pairing`
 * starts zeroed, and is freed after a failure too. */
bool fn_pair_labels(const char *images, const char *labels, const char *field, bool may_be_one_class,
                    fn_pairing *pairing, fn_error *error);
void fn_pairing_free(fn_pairing *pairing);

/* The polygons that serve all images, or null. */
static inline fn_label_layer *fn_common_layer(const fn_pairing *pairing) {
    return pairing->of_vector_files ? nullptr : pairing->layer;
}
static inline bool fn_has_labels(const fn_pairing *pairing, int image) {
    return fn_common_layer(pairing) || pairing->pairs[image].count;
}

/* The two steps of fn_pair_labels. Each pairs only images and labels that are still free. */
void fn_pair_by_name(fn_pairing *pairing);
bool fn_pair_by_footprint(fn_pairing *pairing, fn_error *error);
bool fn_has_pairs(const fn_pairing *pairing);
/* How strongly a file's name, with its folders, says that it holds labels: above 0 if it does. */
int fn_label_likeness(const char *name);
