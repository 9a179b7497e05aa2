#include "cli/evaluation/class_table.h"
#include "cli/info/describe.h"
#include "cli/progress.h"
#include "gdal_plugin/paths.h"
#include "training/report/report.h"

/* Each row holds a label and a text. A label is printed once for the rows that share it. */
static const char ROWS[] =
    "SELECT 'Data', printf('%d scene%s, %d band%s of %s, %s, patches of %d', scenes, substr('s', 1, scenes "
    "!= 1), "
    "       bands, substr('s', 1, bands != 1), data_type, "
    "       CASE WHEN gsd THEN printf('at %.3g m', gsd) ELSE 'at any resolution' END, patch_side) "
    "FROM run, (SELECT count(*) AS scenes FROM scenes), (SELECT count(*) AS bands FROM bands) "
    "WHERE state != 'preparing' "
    "UNION ALL SELECT * FROM ("
    "    SELECT 'Patches', printf('%,d %s, with %,d labelled pixels', patches, split, pixels) "
    "    FROM parts, run WHERE state != 'preparing' ORDER BY instr('train val test none', split)) "
    "UNION ALL SELECT 'Settings', flag || ' ' || value FROM (" FN_SETTINGS_QUERY ") "
    "UNION ALL SELECT 'Tiles', printf('%d with an overlap of %d', tile, overlap) FROM tilings WHERE chosen";

enum { LABEL_SIZE = 16 };

static bool print_labelled(void *last_label, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    fn_print_row(strcmp(last_label, fn_text_at(row, 0)) != 0 ? fn_text_at(row, 0) : "", "%s",
                 fn_text_at(row, 1));
    snprintf(last_label, LABEL_SIZE, "%s", fn_text_at(row, 0));
    return true;
}

static bool print_progress(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)context, (void)error;
    enum { STATE, EPOCH, STEP, SECONDS, DEVICE, LOSS, RATE, BEST, MIOU, WRITTEN };
    char duration[FN_DURATION_TEXT];
    fn_print_row("State", "%s", fn_text_at(row, STATE));
    if (sqlite3_column_int(row, STEP))
        fn_print_row("Progress", "epoch %d, step %d, after %s on %s", sqlite3_column_int(row, EPOCH),
                     sqlite3_column_int(row, STEP),
                     fn_duration_text(sqlite3_column_double(row, SECONDS), duration),
                     fn_text_at(row, DEVICE));
    if (sqlite3_column_type(row, LOSS) != SQLITE_NULL)
        fn_print_row("", "loss %.4g, learning rate %.3g", sqlite3_column_double(row, LOSS),
                     sqlite3_column_double(row, RATE));
    if (sqlite3_column_type(row, WRITTEN) != SQLITE_NULL)
        fn_print_row("Checkpoint", "%s UTC", fn_text_at(row, WRITTEN));
    if (sqlite3_column_type(row, MIOU) != SQLITE_NULL)
        fn_print_row("Best", "epoch %d, with a validation mIoU of %.2f%%", sqlite3_column_int(row, BEST),
                     100 * sqlite3_column_double(row, MIOU));
    return true;
}

static void print_file(const fn_run *run, const char *label, const char *name) {
    char path[FN_MAX_PATH];
    if (fn_file_exists(fn_run_path(run, name, path)))
        fn_print_row(label, "%s", path);
}

static bool print_classes(fn_run *run, fn_error *error) {
    fn_dataset *data = fn_dataset_open(run, error);
    fn_recorded_scores scores = {};
    const bool ok = data && fn_read_final_scores(run, data->classes, &scores, error);
    if (scores.matrix) {
        const fn_overall_scores overall = fn_score_overall(scores.matrix);
        fn_print_row("Scores", "mIoU %.2f%%, AF %.2f%%, OA %.2f%% on the %s part\n", 100 * overall.miou,
                     100 * overall.af, 100 * overall.oa, fn_part_name(scores.split));
        fn_print_class_table(scores.matrix, data->about.classes, nullptr);
    }
    for (int i = 0; ok && !scores.matrix && i < data->classes; i++)
        fn_print_row(i ? "" : "Classes", "%d %s", data->about.classes[i].value, data->about.classes[i].name);
    free(scores.matrix);
    fn_dataset_close(data);
    return ok;
}

bool fn_describe_run(const char *folder, fn_error *error) {
    fn_run *run = fn_run_open(folder, false, error);
    if (!run)
        return false;
    fn_print_row("Run", "%s", folder);
    print_file(run, "Model", FN_RUN_MODEL);
    print_file(run, "Report", FN_RUN_REPORT);
    char last_label[LABEL_SIZE] = "";
    double is_prepared;
    /* One transaction shows one moment of a run that goes on. Closing ends it. */
    const bool ok =
        fn_run_execute(run, error, "BEGIN", "") &&
        fn_run_query(run, print_progress, nullptr, error,
                     "SELECT state, epoch, step, seconds, device, loss, rate, best_epoch, val_miou, "
                     "checkpoint_written FROM progress",
                     "") &&
        fn_run_query(run, print_labelled, last_label, error, ROWS, "") &&
        fn_run_number(run, &is_prepared, error, "SELECT state != 'preparing' FROM run", "") &&
        (is_prepared == 0 || print_classes(run, error));
    fn_run_close(run);
    return ok;
}
