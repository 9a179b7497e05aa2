/* From an analyst's files to a run's prepared scenes and patch index. */
#pragma once

#include "gdal_plugin/options.h"
#include "training/run/dataset.h"
#include "training/watcher.h"

/* Texts are the flags' values, and null if those were not given. */
typedef struct fn_preparation {
    const char *images, *labels, *val_images, *val_labels;
    const char *classes, *label_field, *background, *aoi;
    double shares[FN_SPLIT_NONE]; /* of the three parts; they sum to one */
    uint64_t seed;
    const fn_options *options; /* BANDS, SCALE, NODATA, GSD and NUM_THREADS */
    const fn_model *from;      /* the model to fine-tune, or null */
    fn_watcher watcher;
} fn_preparation;

/* Fills the tables from `inputs` to `patch_pixels`, and moves the run to the state 'prepared'. On a run that
 * is past that, it only checks that the inputs and these settings are as they were. After a kill or a full
 * disk it carries on, to the same result. */
bool fn_prepare(fn_run *run, const fn_preparation *preparation, fn_error *error);
