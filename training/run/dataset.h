/* A prepared data set: its index in memory, and its pixels on the disk. */
#pragma once

#include "engine/learning.h"
#include "training/run/database.h"

typedef enum fn_split { FN_SPLIT_TRAIN, FN_SPLIT_VAL, FN_SPLIT_TEST, FN_SPLIT_NONE, FN_SPLITS } fn_split;
/* As the database has them. */
extern const char *const fn_split_names[FN_SPLITS];
/* FN_SPLIT_NONE for any other text, or null. */
fn_split fn_split_named(const char *name);

/* As a sentence names it. */
static inline const char *fn_part_name(fn_split split) {
    static const char *const NAMES[FN_SPLITS] = {"training", "validation", "test", "unused"};
    return NAMES[split];
}

typedef struct fn_class_pixels {
    int index, pixels;
} fn_class_pixels;

typedef struct fn_indexed_patch {
    int id, scene;
    fn_window window;
    fn_split split;
    int labelled; /* pixels */
    int class_count;
    const fn_class_pixels *classes;
} fn_indexed_patch;

typedef struct fn_scene {
    const char *name;
    fn_shape shape;
} fn_scene;

typedef struct fn_dataset {
    /* The type, resolution, bands and classes, as a model of this data has them. */
    fn_metadata about;
    int bands, classes, patch_side;
    fn_scene *scenes; /* by id */
    int scene_count;
    fn_indexed_patch *patches; /* by scene, row and column */
    int patch_count;
    struct fn_dataset_storage *storage;
} fn_dataset;

/* The run must be prepared, and outlast the data set. */
fn_dataset *fn_dataset_open(fn_run *run, fn_error *error);
void fn_dataset_close(fn_dataset *data);

/* The patch that holds a pixel; null if there is none, as outside the scene. */
const fn_indexed_patch *fn_dataset_patch_at(const fn_dataset *data, int scene, int x, int y);

/* Fills [bands][height][width] with unscaled values, NaN for nodata, and [height][width] with class indices,
 * FN_UNLABELLED or FN_NODATA. Either may be null. Outside the scene is nodata. Threads may read at once. A
 * bounded cache holds what was read lately. */
bool fn_dataset_read(const fn_dataset *data, int scene, fn_window window, float *planes,
                     unsigned char *labels, fn_error *error);

/* Where a scene's prepared files are. */
const char *fn_scene_path(const fn_run *run, int scene, bool of_labels, char path[FN_MAX_PATH]);
