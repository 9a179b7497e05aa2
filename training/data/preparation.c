#include "training/data/preparation.h"

#include "training/data/job.h"

static bool pair_all(fn_data_job *job, fn_error *error) {
    const fn_preparation *asked = job->asked;
    job->pairings[0].threads = job->pairings[1].threads = asked->options->threads;
    job->pairings[0].watcher = job->pairings[1].watcher = asked->watcher;
    const bool may_be_one_class = asked->background != nullptr;
    if (!fn_pair_labels(asked->images, asked->labels, asked->label_field, may_be_one_class, &job->pairings[0],
                        error) ||
        (asked->val_images && !fn_pair_labels(asked->val_images, asked->val_labels, asked->label_field,
                                              may_be_one_class, &job->pairings[1], error)))
        return false;
    if (asked->label_field && !job->pairings[0].layer && !job->pairings[1].layer)
        return fn_fail(error, "--label-field is for polygons, and %s holds rasters", asked->labels);
    job->scenes =
        CPLCalloc((size_t)job->pairings[0].images.count + job->pairings[1].images.count, sizeof *job->scenes);
    for (int part = 0; part < FN_COUNT(job->pairings); part++)
        for (int i = 0; i < job->pairings[part].images.count; i++)
            job->scenes[job->scene_count++] = (fn_source_scene){&job->pairings[part], i, .is_val = part};
    return true;
}

static void tell_unpaired(const fn_data_job *job, const fn_pairing *pairing) {
    int images = 0, labels = 0;
    const char *image = nullptr, *label = nullptr;
    for (int i = pairing->images.count - 1; i >= 0; i--)
        if (!fn_has_labels(pairing, i))
            images++, image = pairing->images.items[i].path;
    for (int i = pairing->labels.count - 1; i >= 0; i--)
        if (!pairing->used[i])
            labels++, label = pairing->labels.items[i].path;
    if (images)
        fn_job_say(job, "Images without labels are left out: %d, such as %s.", images, image);
    if (labels)
        fn_job_say(job, "Labels without an image are left out: %d, such as %s.", labels, label);
}

static bool tell_line(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    const fn_data_job *job = context;
    const char *list = (const char *)sqlite3_column_text(row, 0);
    const int more = sqlite3_column_int(row, 1);
    if (list)
        fn_job_say(job, "Labels that the class file lacks are %s: %s%s.",
                   job->background < 0 ? "ignored" : "background", list,
                   more > 0 ? ", and more (see the table ignored_labels)" : "");
    return true;
}

static bool tell_ignored(fn_data_job *job, fn_error *error) {
    return fn_run_query(job->run, tell_line, job, error,
                        "SELECT group_concat(label || ' (' || pixels || ' pixels)', ', '), "
                        "(SELECT count(*) FROM ignored_labels) - count(*) "
                        "FROM (SELECT * FROM ignored_labels ORDER BY pixels DESC, label LIMIT 12)",
                        "");
}

static bool prepare(fn_data_job *job, fn_error *error) {
    const fn_preparation *asked = job->asked;
    double is_prepared;
    if (!fn_run_number(job->run, &is_prepared, error, "SELECT state != 'preparing' FROM run", "") ||
        (asked->classes && !fn_class_file_read(asked->classes, &job->classes, error)) ||
        (asked->aoi && !fn_polygon_layer_open(&job->aoi, asked->aoi, "the area of interest", error)) ||
        !pair_all(job, error) || !fn_settle_inputs(job, is_prepared == 1, error))
        return false;
    if (is_prepared == 1)
        return true;
    tell_unpaired(job, &job->pairings[0]);
    tell_unpaired(job, &job->pairings[1]);
    return fn_plan_scenes(job, error) && fn_decide_classes(job, error) && fn_write_scenes(job, error) &&
           tell_ignored(job, error) && fn_index_scenes(job, error);
}

bool fn_prepare(fn_run *run, const fn_preparation *preparation, fn_error *error) {
    fn_data_job job = {run, preparation, .lock = FN_MONITOR_INIT, .background = -1};
    const bool ok = prepare(&job, error);
    CPLFree(job.scenes);
    fn_class_list_free(&job.classes);
    fn_polygon_layer_close(&job.aoi);
    fn_pairing_free(&job.pairings[0]);
    fn_pairing_free(&job.pairings[1]);
    return ok;
}
