/* Chooses the patches' side and their parts, and stores the index. */
#include "training/data/patch_survey.h"

#include <math.h>

enum { FEWEST_PATCHES = 16 }; /* with labels; fewer than this get smaller */

typedef struct {
    int labelled[FN_SPLITS]; /* patches */
    int64_t pixels[FN_SPLITS][FN_MAX_CLASSES];
} totals;

static totals add_up(const fn_patch_survey *survey) {
    totals sum = {};
    for (const fn_plot *plot = survey->plots; plot < survey->plots + survey->count; plot++) {
        sum.labelled[plot->split] += plot->class_count > 0;
        for (int i = 0; i < plot->class_count; i++)
            sum.pixels[plot->split][plot->classes[i].index] += plot->classes[i].pixels;
    }
    return sum;
}

/* Before the split, all plots count as training. */
static bool check_classes(const fn_data_job *job, const totals *sum, fn_error *error) {
    int present = 0, last = 0;
    for (int class = 0; class < job->classes.count; class++)
        if (sum->pixels[FN_SPLIT_TRAIN][class])
            present++, last = class;
    if (!present)
        return fn_fail(error,
                       "no pixel of the imagery has a class. Check that the labels lie on it%s, and that the "
                       "class file lists what they hold",
                       job->asked->aoi ? " within --aoi" : "");
    return present > 1 || fn_refuse_one_class(job, last, error);
}

/* Chips that are small themselves get small patches. */
static int largest_useful_side(const fn_data_job *job) {
    int side = FN_TILE_MULTIPLE;
    for (const fn_source_scene *scene = job->scenes; scene < job->scenes + job->scene_count; scene++)
        while (fn_square_count(scene) && side < fn_max(scene->grid.x.tile, scene->grid.y.tile))
            side *= 2;
    return side;
}

static void divide(const fn_data_job *job, fn_patch_survey *survey) {
    const fn_preparation *asked = job->asked;
    if (!asked->val_images) {
        fn_split_plots(survey->plots, survey->count, job->classes.count, asked->shares, asked->seed);
        return;
    }
    for (fn_plot *plot = survey->plots; plot < survey->plots + survey->count; plot++)
        plot->split = job->scenes[plot->scene].is_val ? FN_SPLIT_VAL : FN_SPLIT_TRAIN;
    fn_separate_plots(survey->plots, survey->count);
}

static bool refuse_split(const fn_data_job *job, const totals *sum, fn_error *error) {
    if (!job->asked->val_images)
        return fn_fail(error,
                       "the labels cover too little ground to keep some apart for validation: that takes two "
                       "patches of %d pixels that do not overlap. Label more, or set a finer --gsd",
                       FN_TILE_MULTIPLE);
    return !sum->labelled[FN_SPLIT_VAL] ? fn_fail(error, "no pixel of --val-images has a class")
           : sum->labelled[FN_SPLIT_NONE]
               ? fn_fail(
                     error,
                     "--val-images show the same ground as all of --images, so nothing is left to train on")
               : fn_fail(error, "no pixel of --images has a class");
}

static bool survey_and_split(fn_data_job *job, fn_patch_survey *survey, fn_error *error) {
    const fn_preparation *asked = job->asked;
    for (int side = largest_useful_side(job);; side /= 2) {
        const bool is_smallest = side == FN_TILE_MULTIPLE;
        if (!fn_survey_patches(job, side, survey, error))
            return false;
        totals sum = add_up(survey);
        if (!check_classes(job, &sum, error))
            return false;
        if (!is_smallest && !asked->val_images && sum.labelled[FN_SPLIT_TRAIN] < FEWEST_PATCHES)
            continue;
        divide(job, survey);
        sum = add_up(survey);
        const bool can_train = sum.labelled[FN_SPLIT_TRAIN] && sum.labelled[FN_SPLIT_VAL];
        const bool can_test =
            sum.labelled[FN_SPLIT_TEST] || asked->val_images || asked->shares[FN_SPLIT_TEST] <= 0;
        if (is_smallest || (can_train && can_test))
            return can_train || refuse_split(job, &sum, error);
    }
}

static bool store_patch(fn_run *run, int id, const fn_plot *plot, fn_error *error) {
    char outline[256] = "POLYGON (";
    for (int i = 0; i <= 4; i++)
        CPLStrlcat(outline,
                   CPLSPrintf("%s%.9f %.9f%s", i ? ", " : "(", plot->corners[i % 4].x, plot->corners[i % 4].y,
                              i == 4 ? "))" : ""),
                   sizeof outline);
    const fn_window at = plot->window;
    const bool located = plot->frame == FN_FRAME_EARTH;
    bool ok = fn_run_execute(run, error, "INSERT INTO patches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "iiiiiitt",
                             id, plot->scene, at.x, at.y, at.width, at.height, located ? outline : nullptr,
                             fn_split_names[plot->split]);
    for (int i = 0; ok && i < plot->class_count; i++)
        ok = fn_run_execute(run, error, "INSERT INTO patch_pixels VALUES (?, ?, ?)", "iii", id,
                            plot->classes[i].index, plot->classes[i].pixels);
    return ok;
}

static bool store_band(const fn_data_job *job, const fn_patch_survey *survey, int band, fn_error *error) {
    double count = 0, sum = 0, squares = 0;
    for (const fn_plot *plot = survey->plots; plot < survey->plots + survey->count; plot++)
        if (plot->split == FN_SPLIT_TRAIN)
            count += plot->valid, sum += plot->bands[band].sum, squares += plot->bands[band].squares;
    const double mean = sum / count, variance = squares / count - mean * mean;
    /* A constant band has nothing to scale. */
    const bool varies = variance > 1e-12 * mean * mean;
    return fn_run_execute(job->run, error, "INSERT INTO bands VALUES (?, ?, ?, ?)", "itdd", band,
                          job->band_names[band], mean, varies ? sqrt(variance) : 1.0);
}

static bool store_class(const fn_data_job *job, int index, fn_error *error) {
    const fn_class *class = &job->classes.classes[index];
    char color[FN_COLOR_TEXT], *labels = fn_class_labels(&job->classes, index);
    const bool ok =
        fn_run_execute(job->run, error, "INSERT INTO classes VALUES (?, ?, ?, ?, ?)", "iittt", index,
                       class->value, class->name, fn_color_text(class->color, color), labels);
    CPLFree(labels);
    return ok;
}

static bool store_index(const fn_data_job *job, const fn_patch_survey *survey, fn_error *error) {
    fn_run *run = job->run;
    bool ok = true;
    for (int i = 0; ok && i < job->classes.count; i++)
        ok = store_class(job, i, error);
    for (int i = 0; ok && i < job->model.graph.bands; i++)
        ok = store_band(job, survey, i, error);
    for (int i = 0; ok && i < survey->count; i++)
        ok = store_patch(run, i, &survey->plots[i], error);
    return ok &&
           fn_run_execute(run, error,
                          "UPDATE scenes SET located = 1 WHERE id IN (SELECT scene FROM patches WHERE "
                          "footprint NOT NULL)",
                          "") &&
           fn_run_execute(run, error, "DELETE FROM settings WHERE name = '" FN_LAYOUT_SETTING "'", "") &&
           fn_run_execute(
               run, error,
               "UPDATE run SET state = 'prepared', data_type = ?, gsd = nullif(?, 0), patch_side = ?", "tdi",
               job->model.metadata.type->name, job->gsd, survey->side);
}

static void tell_split(const fn_data_job *job, const fn_patch_survey *survey) {
    const totals sum = add_up(survey);
    const int *patches = sum.labelled;
    char resolution[32] = "";
    if (job->gsd > 0)
        CPLsnprintf(resolution, sizeof resolution, " of %g m", job->gsd);
    fn_job_say(job, "%d classes, in patches of %d x %d pixels%s: %d to train, %d to validate and %d to test.",
               job->classes.count, survey->side, survey->side, resolution, patches[FN_SPLIT_TRAIN],
               patches[FN_SPLIT_VAL], patches[FN_SPLIT_TEST]);
    if (patches[FN_SPLIT_NONE])
        fn_job_say(job, "Patches left out, since they share ground with another part: %d.",
                   patches[FN_SPLIT_NONE]);
    static const char *const GAPS[] = {"Not in the training part, so never learned",
                                       "Not in the validation part", "Not in the test part"};
    for (fn_split part = 0; part < FN_SPLIT_NONE && patches[part]; part++) {
        char names[512] = "";
        for (int class = 0; class < job->classes.count; class++)
            if (!sum.pixels[part][class] && (part == FN_SPLIT_TRAIN || sum.pixels[FN_SPLIT_TRAIN][class]))
                CPLStrlcat(names, CPLSPrintf("%s%s", *names ? ", " : "", job->classes.classes[class].name),
                           sizeof names);
        if (*names)
            fn_job_say(job, "%s: %s.", GAPS[part], names);
    }
}

bool fn_index_scenes(fn_data_job *job, fn_error *error) {
    fn_patch_survey survey = {};
    const bool ok = survey_and_split(job, &survey, error) && fn_run_begin(job->run, error) &&
                    fn_run_end(job->run, store_index(job, &survey, error), error);
    if (ok)
        tell_split(job, &survey);
    fn_patch_survey_free(&survey);
    return ok;
}
