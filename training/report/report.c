#include "training/report/report.h"

#include "gdal_plugin/paths.h"
#include "training/report/sections.h"

#include <cpl_conv.h>
#include <math.h>

extern const char fn_report_style[];

static void put_head(const fn_page *page) {
    char path[FN_MAX_PATH];
    char *folder = fn_folder_of(fn_run_path(page->run, FN_RUN_DATABASE, path));
    fn_page_put(page,
                "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<meta name=\"generator\" content=\"FreDNet " FN_VERSION "\">\n<style>\n%s</style>\n<title>",
                fn_report_style);
    fn_page_text(page, CPLGetFilename(folder));
    fn_page_put(page,
                " &middot; FreDNet</title></head>\n<body><p class=\"kicker\">FreDNet training run</p><h1>");
    fn_page_text(page, CPLGetFilename(folder));
    fn_page_put(page, "</h1>\n");
    CPLFree(folder);
}

static void put_data_summary(const fn_page *page) {
    const fn_dataset *data = page->data;
    fn_page_put(page, "<p>");
    fn_page_count(page, data->scene_count);
    fn_page_put(page, " scene%s with %d band%s of %s", data->scene_count == 1 ? "" : "s", data->bands,
                data->bands == 1 ? "" : "s", data->about.type->name);
    if (data->about.gsd > 0)
        fn_page_put(page, " at %.3g m", data->about.gsd);
    fn_page_put(page, ", in patches of %d pixels; %d classes. ", data->patch_side, data->classes);
}

static bool put_progress(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    const fn_page *page = context;
    const int epochs = sqlite3_column_int(row, 1), best = sqlite3_column_int(row, 5);
    const double seconds = sqlite3_column_double(row, 3);
    if (epochs) {
        fn_page_put(page, "Trained for %d epoch%s (", epochs, epochs == 1 ? "" : "s");
        fn_page_count(page, sqlite3_column_int64(row, 2));
        fn_page_put(page, " steps, %.1f %s) on ", seconds < 7200 ? seconds / 60 : seconds / 3600,
                    seconds < 7200 ? "minutes" : "hours");
        fn_page_text(page, fn_text_at(row, 4));
        fn_page_put(page, ". ");
    }
    if (best)
        fn_page_put(page, "The model is that of epoch %d.", best);
    fn_page_put(page, "%s</p>\n", epochs ? "" : "Nothing has been trained yet.");
    if (sqlite3_column_int(row, 0))
        fn_page_put(page, "<p class=\"alert\">The run diverged. %s</p>\n",
                    best ? "The model is the best from before that." : "It left no model.");
    else if (sqlite3_column_int(row, 6) && !best)
        fn_page_put(page, "<p class=\"alert\">The run was too short to leave a model.</p>\n");
    return true;
}

static void put_headline(const fn_page *page, const fn_recorded_scores *scores) {
    const fn_overall_scores overall = fn_score_overall(scores->matrix);
    const struct {
        const char *name;
        double value;
    } figures[] = {{"mIoU", overall.miou}, {"mean F1 (AF)", overall.af}, {"overall accuracy", overall.oa}};
    fn_page_put(page, "<div class=\"figures\">");
    for (int i = 0; i < FN_COUNT(figures); i++)
        fn_page_put(page, "<div><b>%.1f%%</b>%s</div>", 100 * figures[i].value, figures[i].name);
    fn_page_put(
        page, "</div><p class=\"note\">%s</p>\n",
        scores->split == FN_SPLIT_TEST
            ? "On the test part, which had no say in training or in choosing the model. It comes from the "
              "same data, so expect less in other places and seasons."
            : "On the validation part, which chose the model and so flatters it. No test part was scored.");
}

static bool put_details(const fn_page *page, fn_error *error) {
    static const fn_page_column SETTINGS[] = {{"Flag", FN_CELL_TEXT}, {"Value", FN_CELL_TEXT}};
    static const fn_page_column TILINGS[] = {
        {"Tile", FN_CELL_TEXT}, {"Overlap", FN_CELL_COUNT}, {"mIoU", FN_CELL_PERCENT}, {"", FN_CELL_TEXT}};
    static const fn_page_column IGNORED[] = {{"Label", FN_CELL_TEXT}, {"Pixels", FN_CELL_COUNT}};
    fn_page_put(page, "<h2>Details</h2><div class=\"row\">\n");
    const bool ok =
        fn_page_table(page, "Settings", SETTINGS, FN_SETTINGS_QUERY, error) &&
        fn_page_table(page, "Tiles tried on the validation part", TILINGS,
                      "SELECT tile, overlap, miou, CASE WHEN chosen THEN 'chosen' END FROM tilings", error) &&
        fn_page_table(page, "Commonest labels that are no class's", IGNORED,
                      "SELECT label, pixels FROM ignored_labels ORDER BY pixels DESC LIMIT 20", error);
    fn_page_put(page, "</div><p class=\"note\">Among tiles that score nearly alike, the usual one is chosen. "
                      "All figures are in " FN_RUN_DATABASE ", beside this page.</p>\n");
    return ok;
}

static bool put_page(const fn_page *page, const fn_assessor *assessor, const fn_model *model,
                     const fn_recorded_scores *scores, fn_error *error) {
    put_head(page);
    put_data_summary(page);
    if (!fn_run_query(page->run, put_progress, (void *)page, error,
                      "SELECT state = 'diverged', epoch, step, seconds, device, best_epoch, "
                      "state = 'finished' FROM progress",
                      ""))
        return false;
    if (scores->matrix)
        put_headline(page, scores);
    fn_report_scores(page, scores);
    const bool ok = fn_report_curves(page, error) &&
                    (!model || fn_report_patches(page, assessor, model,
                                                 scores->matrix ? scores->split : FN_SPLIT_VAL, error)) &&
                    fn_report_split(page, error) && put_details(page, error);
    fn_page_put(page, "</body></html>\n");
    return ok;
}

bool fn_write_report(const fn_assessor *assessor, const fn_model *model, fn_error *error) {
    char *text = nullptr;
    size_t bytes = 0;
    const fn_page page = {open_memstream(&text, &bytes), assessor->run, assessor->data};
    if (!page.out)
        return fn_fail_memory(error, "the report");
    fn_recorded_scores scores;
    bool ok = fn_read_final_scores(page.run, page.data->classes, &scores, error) &&
              put_page(&page, assessor, model, &scores, error);
    const bool is_whole = !ferror(page.out);
    if ((fclose(page.out) || !is_whole) && ok)
        ok = fn_fail_memory(error, "the report");
    ok = ok && fn_run_write_file(page.run, FN_RUN_REPORT, text, bytes, error);
    free(scores.matrix);
    free(text);
    return ok;
}
