/* Scores a model on the parts of a run's data, and records the result. Each call replaces what an earlier one
 * recorded for the same epoch, in one transaction. */
#pragma once

#include "engine/device.h"
#include "training/run/dataset.h"
#include "training/scores/confusion.h"
#include "training/watcher.h"

typedef struct fn_assessor {
    fn_run *run;
    const fn_dataset *data;
    fn_device_request device;
    int threads;
    fn_watcher watcher;
} fn_assessor;

/* Runs each labelled validation patch as a tile of its own; of more than `most_patches`, an even choice that
 * is the same each time. A model that overflows gets a `miou` of NaN, which is no failure. */
bool fn_validate(const fn_assessor *assessor, const fn_model *model, int epoch, int most_patches,
                 double *miou, fn_error *error);

/* Maps a bounded sample of the validation part with several tiles, and gives the best; among near equals, the
 * usual one. Without a validation part it gives the model's own. */
bool fn_choose_tiling(const fn_assessor *assessor, const fn_model *model, fn_tiling *tiling, fn_error *error);

/* Maps the test part with the model's own tile and overlap. `miou` is NaN if the run has no test part. */
bool fn_score_test_part(const fn_assessor *assessor, const fn_model *model, int epoch, double *miou,
                        fn_error *error);

typedef struct fn_recorded_scores {
    fn_split split;
    int epoch;
    fn_confusion *matrix; /* the caller frees it; null if nothing was scored yet */
} fn_recorded_scores;

/* What stands for the run: the test part's matrix, or else the validation's of the best epoch. */
bool fn_read_final_scores(fn_run *run, int classes, fn_recorded_scores *scores, fn_error *error);
