/* Reads and scores a prepared run, for the tests and the benchmarks:
 *   run_probe RUN read SCENE X Y WIDTH HEIGHT FILE    the planes and then the labels
 *   run_probe RUN crops COUNT SIDE THREADS            prints a checksum of random crops
 *   run_probe RUN validate MODEL EPOCH MOST_PATCHES   these three print their result
 *   run_probe RUN tiling MODEL
 *   run_probe RUN test MODEL EPOCH
 *   run_probe RUN scores                              each class's, then the overall ones
 *   run_probe RUN report [MODEL]
 */
#include "engine/base/random.h"
#include "training/report/report.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static int number(const char *word) {
    return (int)strtol(word, nullptr, 10);
}

static size_t crop_bytes(const fn_dataset *data, fn_window window) {
    return fn_area(window) * (data->bands * sizeof(float) + 1);
}

static bool read_crop(const fn_dataset *data, int scene, fn_window window, float *crop, fn_error *error) {
    return fn_dataset_read(data, scene, window, crop, (unsigned char *)(crop + fn_area(window) * data->bands),
                           error);
}

static bool read_window(const fn_dataset *data, char **words, fn_error *error) {
    const fn_window window = {number(words[1]), number(words[2]), number(words[3]), number(words[4])};
    float *crop = malloc(crop_bytes(data, window));
    const bool ok = crop && read_crop(data, number(words[0]), window, crop, error) &&
                    fn_write_whole_file(words[5], crop, crop_bytes(data, window));
    const fn_indexed_patch *patch = fn_dataset_patch_at(data, number(words[0]), window.x, window.y);
    printf("%d %d\n", patch ? patch->id : -1, patch ? patch->labelled : 0);
    free(crop);
    return ok;
}

typedef struct {
    const fn_dataset *data;
    int side;
    atomic_uint_fast64_t *sum;
    atomic_int *failures;
} crop_task;

static void read_random_crop(const void *context, int index, void *scratch) {
    const crop_task *task = context;
    fn_random random = fn_random_stream(0, (uint64_t)index);
    const int scene = (int)fn_random_below(&random, task->data->scene_count);
    const fn_shape shape = task->data->scenes[scene].shape;
    fn_window window = {.width = task->side, .height = task->side};
    window.x = (int)fn_random_below(&random, shape.width) - task->side / 2;
    window.y = (int)fn_random_below(&random, shape.height) - task->side / 2;
    fn_error error;
    if (read_crop(task->data, scene, window, scratch, &error))
        *task->sum += fn_hash_add((fn_hash){}, scratch, crop_bytes(task->data, window)).low;
    else
        ++*task->failures;
}

static bool read_crops(const fn_dataset *data, char **words, fn_error *error) {
    atomic_uint_fast64_t sum = 0;
    atomic_int failures = 0;
    const crop_task task = {data, number(words[1]), &sum, &failures};
    const size_t bytes = crop_bytes(data, (fn_window){0, 0, task.side, task.side});
    void *scratch = malloc(bytes);
    fn_team *team = scratch ? fn_team_open(number(words[2]), error) : nullptr;
    const bool ok = team;
    if (ok)
        fn_team_loop(team, (fn_loop){read_random_crop, &task, number(words[0]), scratch, bytes});
    printf("%llu %d\n", (unsigned long long)sum, failures);
    fn_team_close(team);
    free(scratch);
    return ok;
}

static bool assess(const fn_assessor *assessor, const char *verb, char **words, fn_error *error) {
    fn_model *model = fn_model_open(words[0], error);
    fn_tiling tiling = {};
    double miou = 0;
    const bool ok =
        model && (!strcmp(verb, "tiling") ? fn_choose_tiling(assessor, model, &tiling, error)
                  : !strcmp(verb, "test")
                      ? fn_score_test_part(assessor, model, number(words[1]), &miou, error)
                      : fn_validate(assessor, model, number(words[1]), number(words[2]), &miou, error));
    printf("%.17g %d %d\n", miou, tiling.tile, tiling.overlap);
    fn_model_release(model);
    return ok;
}

static bool print_scores(const fn_assessor *assessor, fn_error *error) {
    fn_recorded_scores scores;
    if (!fn_read_final_scores(assessor->run, assessor->data->classes, &scores, error) || !scores.matrix)
        return false;
    for (int index = 0; index < scores.matrix->classes; index++) {
        const fn_class_scores each = fn_score_class(scores.matrix, index);
        printf("%.17g %.17g %.17g %.17g\n", each.precision, each.recall, each.f1, each.iou);
    }
    const fn_overall_scores overall = fn_score_overall(scores.matrix);
    printf("%.17g %.17g %.17g\n", overall.oa, overall.af, overall.miou);
    free(scores.matrix);
    return true;
}

static bool report(const fn_assessor *assessor, const char *path, fn_error *error) {
    fn_model *model = path ? fn_model_open(path, error) : nullptr;
    const bool ok = (model || !path) && fn_write_report(assessor, model, error);
    fn_model_release(model);
    return ok;
}

int main(int argc, char **argv) {
    fn_error error = {"wrong arguments, or out of memory"};
    fn_run *run = argc > 2 ? fn_run_open(argv[1], true, &error) : nullptr;
    fn_dataset *data = run ? fn_dataset_open(run, &error) : nullptr;
    const fn_assessor assessor = {run, data, {.kind = FN_DEVICE_CPU}, .threads = 2};
    const bool ok = data && (!strcmp(argv[2], "read")     ? read_window(data, argv + 3, &error)
                             : !strcmp(argv[2], "crops")  ? read_crops(data, argv + 3, &error)
                             : !strcmp(argv[2], "scores") ? print_scores(&assessor, &error)
                             : !strcmp(argv[2], "report") ? report(&assessor, argv[3], &error)
                                                          : assess(&assessor, argv[2], argv + 3, &error));
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    fn_dataset_close(data);
    fn_run_close(run);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
