#include "training/scores/assessment.h"

#include "training/scores/prediction.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_TILE = 1024, USUAL_PATCH = 256, CPU_TRIAL_PIXELS = 4 << 20, GPU_TRIAL_PIXELS = 64 << 20 };

/* In order of preference. A later one must lead by the margin, which is about a sample's noise. */
static const fn_tiling TILINGS[] = {{512, 64, 1}, {256, 64, 1}, {LARGEST_TILE, 64, 1}, {128, 32, 1}};
static constexpr double MARGIN = 0.01;

typedef struct {
    const fn_dataset *data;
    fn_confusion *matrix;
    int *correct; /* by the patches' place in the index; may be null */
} tally;

static bool count_patch(void *context, const fn_indexed_patch *patch, const unsigned char *labels,
                        const unsigned char *predicted, fn_error *error) {
    (void)error;
    const tally *counts = context;
    const int64_t correct = fn_confusion_add(counts->matrix, labels, predicted, fn_area(patch->window));
    if (counts->correct)
        counts->correct[patch - counts->data->patches] = (int)correct;
    return true;
}

static bool overflowed(const fn_error *error) {
    return strstr(error->message, FN_OVERFLOW_MESSAGE);
}

/* Without a matrix, it only clears the epoch. */
static bool record_confusion(fn_run *run, fn_split split, int epoch, const fn_confusion *matrix,
                             fn_error *error) {
    bool ok =
        fn_run_execute(run, error, "DELETE FROM confusion WHERE split = ?1 AND (epoch = ?2 OR ?1 = 'test')",
                       "ti", fn_split_names[split], epoch);
    for (int reference = 0; ok && matrix && reference < matrix->classes; reference++)
        for (int predicted = 0; ok && predicted < matrix->classes; predicted++) {
            const int64_t pixels = matrix->pixels[fn_confusion_cell(matrix, reference, predicted)];
            ok =
                !pixels || fn_run_execute(run, error, "INSERT INTO confusion VALUES (?, ?, ?, ?, ?)", "tiiil",
                                          fn_split_names[split], epoch, reference, predicted, pixels);
        }
    return ok;
}

bool fn_validate(const fn_assessor *assessor, const fn_model *model, int epoch, int most_patches,
                 double *miou, fn_error *error) {
    fn_predictor predictor = {};
    fn_patch_list list = {};
    tally counts = {assessor->data, fn_confusion_create(assessor->data->classes, error), nullptr};
    const bool scored =
        counts.matrix && fn_list_patches(assessor->data, FN_SPLIT_VAL, most_patches, &list, error) &&
        fn_predictor_open(&predictor, assessor, model, error) &&
        fn_predict_alone(&predictor, list, (fn_predictions){"Validating", count_patch, &counts}, error);
    fn_predictor_close(&predictor);
    *miou = scored ? fn_score_overall(counts.matrix).miou : NAN;
    fn_run *run = assessor->run;
    const bool ok =
        (scored || overflowed(error)) && fn_run_begin(run, error) &&
        fn_run_end(run, record_confusion(run, FN_SPLIT_VAL, epoch, scored ? counts.matrix : nullptr, error),
                   error);
    free(list.patches);
    free(counts.matrix);
    return ok;
}

static int64_t labelled_pixels(fn_patch_list list) {
    int64_t pixels = 0;
    for (int i = 0; i < list.count; i++)
        pixels += list.patches[i]->labelled;
    return pixels;
}

/* Keeps cells of about `budget` pixels in all, drawn evenly from the labelled pixels of a sorted list.
 * Returns their longest side. */
static int keep_some_cells(const fn_dataset *data, fn_patch_list *list, int cell_side, double budget) {
    const fn_patch_list all = *list;
    const double labelled = (double)labelled_pixels(all);
    double area = 0, drawn_area = 0, passed = 0;
    for (int first = 0; first < all.count;) {
        const fn_patch_list cell = fn_cell_patches(all, first, cell_side);
        const double cell_area = (double)fn_area(fn_cell_of(data, cell.patches[0], cell_side));
        area += cell_area;
        drawn_area += cell_area * (double)labelled_pixels(cell) / labelled;
        first += cell.count;
    }
    const double draws = area <= budget ? labelled : ceil(budget / drawn_area);
    int longest = list->count = 0;
    for (int first = 0; first < all.count;) {
        const fn_patch_list cell = fn_cell_patches(all, first, cell_side);
        const fn_window window = fn_cell_of(data, cell.patches[0], cell_side);
        const double before = round(passed / labelled * draws);
        passed += (double)labelled_pixels(cell);
        first += cell.count;
        if (round(passed / labelled * draws) == before)
            continue;
        memmove(list->patches + list->count, cell.patches, (size_t)cell.count * sizeof(fn_indexed_patch *));
        list->count += cell.count;
        longest = fn_max(longest, fn_max(window.width, window.height));
    }
    return longest;
}

/* Scenes that fit in half a tile say nothing of that tile. */
static bool is_worth_trying(fn_tiling tiling, int patch_side, int longest_side) {
    return tiling.tile < USUAL_PATCH ? tiling.tile >= patch_side
                                     : tiling.tile == USUAL_PATCH || longest_side > tiling.tile / 2;
}

static bool try_tiling(const fn_predictor *predictor, fn_tiling tiling, int cell_side, fn_patch_list list,
                       double *miou, fn_error *error) {
    const fn_dataset *data = predictor->assessor->data;
    tally counts = {data, fn_confusion_create(data->classes, error), nullptr};
    char task[48];
    snprintf(task, sizeof task, "Trying tiles of %d", tiling.tile);
    const bool scored =
        counts.matrix && fn_predict_mapped(predictor, tiling, cell_side, list,
                                           (fn_predictions){task, count_patch, &counts}, error);
    *miou = scored ? fn_score_overall(counts.matrix).miou : NAN;
    free(counts.matrix);
    return scored || overflowed(error);
}

static bool record_tilings(fn_run *run, const double *scores, int chosen, fn_error *error) {
    bool ok = fn_run_execute(run, error, "DELETE FROM tilings", "");
    for (int i = 0; ok && i < FN_COUNT(TILINGS); i++)
        ok = isnan(scores[i]) || fn_run_execute(run, error, "INSERT INTO tilings VALUES (?, ?, ?, ?)", "iidi",
                                                TILINGS[i].tile, TILINGS[i].overlap, scores[i], i == chosen);
    return ok;
}

bool fn_choose_tiling(const fn_assessor *assessor, const fn_model *model, fn_tiling *tiling,
                      fn_error *error) {
    const fn_dataset *data = assessor->data;
    const int cell_side = fn_round_up(LARGEST_TILE, data->patch_side);
    fn_predictor predictor = {};
    fn_patch_list list = {};
    bool ok = fn_list_patches(data, FN_SPLIT_VAL, INT_MAX, &list, error) &&
              fn_sort_patches(list, cell_side, error) &&
              fn_predictor_open(&predictor, assessor, model, error);
    const bool on_cpu = ok && predictor.network->choice.device.backend == &fn_cpu_backend;
    const int longest_side =
        ok ? keep_some_cells(data, &list, cell_side, on_cpu ? CPU_TRIAL_PIXELS : GPU_TRIAL_PIXELS) : 0;
    double scores[FN_COUNT(TILINGS)];
    int chosen = -1;
    for (int i = 0; ok && i < FN_COUNT(TILINGS); i++) {
        scores[i] = NAN;
        if (is_worth_trying(TILINGS[i], data->patch_side, longest_side))
            ok = try_tiling(&predictor, TILINGS[i], cell_side, list, &scores[i], error);
        if (scores[i] > (chosen < 0 ? -1 : scores[chosen] + MARGIN))
            chosen = i;
    }
    fn_predictor_close(&predictor);
    free(list.patches);
    *tiling = chosen < 0 ? (fn_tiling){model->metadata.tile, model->metadata.overlap, 1} : TILINGS[chosen];
    return ok && fn_run_begin(assessor->run, error) &&
           fn_run_end(assessor->run, record_tilings(assessor->run, scores, chosen, error), error);
}

static bool record_test(fn_run *run, int epoch, const tally *counts, fn_patch_list list, fn_error *error) {
    bool ok = record_confusion(run, FN_SPLIT_TEST, epoch, counts->matrix, error) &&
              fn_run_execute(run, error, "DELETE FROM patch_scores", "");
    for (int i = 0; ok && i < list.count; i++)
        ok = fn_run_execute(run, error, "INSERT INTO patch_scores VALUES (?, ?, ?)", "iii",
                            list.patches[i]->id, list.patches[i]->labelled,
                            counts->correct[list.patches[i] - counts->data->patches]);
    return ok;
}

bool fn_score_test_part(const fn_assessor *assessor, const fn_model *model, int epoch, double *miou,
                        fn_error *error) {
    const fn_dataset *data = assessor->data;
    const fn_tiling tiling = {model->metadata.tile, model->metadata.overlap, 1};
    fn_predictor predictor = {};
    fn_patch_list list = {};
    tally counts = {data, fn_confusion_create(data->classes, error),
                    calloc((size_t)data->patch_count + 1, sizeof(int))};
    bool ok = ((counts.matrix && counts.correct) || fn_fail_memory(error, "the test part's scores")) &&
              fn_list_patches(data, FN_SPLIT_TEST, INT_MAX, &list, error) &&
              fn_predictor_open(&predictor, assessor, model, error) &&
              fn_predict_mapped(&predictor, tiling, 0, list,
                                (fn_predictions){"Testing", count_patch, &counts}, error);
    fn_predictor_close(&predictor);
    *miou = ok ? fn_score_overall(counts.matrix).miou : NAN;
    ok = ok && fn_run_begin(assessor->run, error) &&
         fn_run_end(assessor->run, record_test(assessor->run, epoch, &counts, list, error), error);
    free(list.patches);
    free(counts.matrix);
    free(counts.correct);
    return ok;
}

static bool read_cell(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    fn_recorded_scores *scores = context;
    fn_confusion *matrix = scores->matrix;
    scores->split = sqlite3_column_int(row, 0) ? FN_SPLIT_TEST : FN_SPLIT_VAL;
    scores->epoch = sqlite3_column_int(row, 1);
    matrix->pixels[fn_confusion_cell(matrix, sqlite3_column_int(row, 2), sqlite3_column_int(row, 3))] =
        sqlite3_column_int64(row, 4);
    return true;
}

bool fn_read_final_scores(fn_run *run, int classes, fn_recorded_scores *scores, fn_error *error) {
    *scores = (fn_recorded_scores){FN_SPLIT_NONE, 0, fn_confusion_create(classes, error)};
    const bool ok =
        scores->matrix &&
        fn_run_query(
            run, read_cell, scores, error,
            "SELECT split = 'test', epoch, reference, predicted, pixels FROM confusion "
            "WHERE (split, epoch) = (SELECT split, epoch FROM confusion WHERE split = 'test' UNION ALL "
            "SELECT 'val', best_epoch FROM run LIMIT 1) "
            "AND min(reference, predicted) >= 0 AND max(reference, predicted) < ?",
            "i", classes);
    if (!ok || scores->split == FN_SPLIT_NONE) {
        free(scores->matrix);
        scores->matrix = nullptr;
    }
    return ok;
}
