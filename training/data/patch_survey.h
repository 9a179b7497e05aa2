/* What each patch of the prepared scenes holds, and where it lies. */
#pragma once

#include "training/data/job.h"
#include "training/data/split.h"

/* Starts zeroed. */
typedef struct fn_patch_survey {
    int side;
    fn_plot *plots; /* those with imagery, by scene, row and column */
    int count;
    size_t capacity;
} fn_patch_survey;

/* `side` divides FN_LARGEST_PATCH. It replaces an earlier survey, and is freed after a failure too. */
bool fn_survey_patches(fn_data_job *job, int side, fn_patch_survey *survey, fn_error *error);
void fn_patch_survey_free(fn_patch_survey *survey);
