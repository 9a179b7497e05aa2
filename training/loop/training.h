/* Trains a prepared run from where it stands to its model. It needs no GDAL. */
#pragma once

#include "training/scores/assessment.h"

/* Texts are the flags' values, and null if those were not given. */
typedef struct fn_training {
    const char *preset, *recipe, *changes, *skips, *credit;
    bool no_fdm, no_ffm;
    const fn_model *from;
    double minutes; /* 0 for no limit */
    double started; /* by fn_seconds: the minutes count from then */
    int epochs;     /* 0 for the recipe's */
    uint64_t seed;
    fn_device_request device;
    int threads;
    fn_watcher watcher;
} fn_training;

/* Checks what needs neither data nor a device, so that a typing error does not wait for the preparation. */
bool fn_check_training(const fn_training *training, fn_error *error);

/* Leaves the run 'finished' or 'diverged', with its best model written unless every validation overflowed.
 * On a run that is either already, it only checks the settings. After any failure the same call resumes. */
bool fn_train(fn_run *run, const fn_dataset *data, const fn_training *training, fn_error *error);
