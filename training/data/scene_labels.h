/* A scene's labels on its prepared grid, within the area of interest. */
#pragma once

#include "training/data/job.h"

/* Threads may read at once. */
typedef struct fn_scene_labels {
    const fn_source_scene *scene;
    fn_labels *labels;
    fn_polygons *area;        /* null for all of the scene */
    fn_label_tally *unlisted; /* one for each worker */
    int workers;
} fn_scene_labels;

/* `labels` starts zeroed, and is closed after a failure too. */
bool fn_scene_labels_open(fn_scene_labels *labels, fn_data_job *job, int scene, GDALDatasetH raster,
                          int threads, fn_error *error);
/* Adds the labels that were no class's to `unlisted`, which the job's lock guards. */
void fn_scene_labels_close(fn_scene_labels *labels, fn_data_job *job, fn_label_tally *unlisted);

/* Fills [height][width] for a square, unless `found` says that none of it has a class. */
bool fn_scene_labels_read(fn_scene_labels *labels, int worker, fn_window square, unsigned char *classes,
                          bool *found, fn_error *error);
