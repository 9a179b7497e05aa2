/* frednet train */
#include "cli/arguments.h"
#include "cli/progress.h"
#include "gdal_plugin/paths.h"
#include "training/data/preparation.h"
#include "training/loop/method.h"
#include "training/loop/training.h"
#include "training/report/report.h"

#include <math.h>

enum {
    IMAGES,
    LABELS,
    OUT,
    CLASSES,
    LABEL_FIELD,
    BACKGROUND,
    AOI,
    VAL_IMAGES,
    VAL_LABELS,
    SPLIT,
    PREPARE_ONLY,
    PRESET,
    RECIPE,
    FROM,
    MINUTES,
    EPOCHS,
    SEED,
    SET,
    NO_FDM,
    NO_FFM,
    SKIPS,
    CREDIT,
    QUIET
};

typedef struct {
    const char *const *flags;
    fn_options options;
    fn_preparation preparation;
    fn_training training;
} request;

static bool read_split(const char *text, double shares[FN_SPLIT_NONE], fn_error *error) {
    char **parts = CSLTokenizeString2(text, ":", CSLT_ALLOWEMPTYTOKENS);
    bool ok = CSLCount(parts) == FN_SPLIT_NONE;
    double total = 0;
    for (int i = 0; ok && i < FN_SPLIT_NONE; total += shares[i++])
        ok = fn_parse_numbers(parts[i], &shares[i], 1) == 1 && isfinite(shares[i]) &&
             (shares[i] > 0 || (shares[i] == 0 && i == FN_SPLIT_TEST));
    for (int i = 0; ok && i < FN_SPLIT_NONE; i++)
        shares[i] /= total;
    CSLDestroy(parts);
    return ok || fn_fail(error,
                         "--split must be the shares for training, validation and test, such as 6:2:2 or "
                         "9:1:0, not '%s'",
                         text);
}

static bool check_flags(const char *const *flags, fn_error *error) {
    for (int flag = IMAGES; flag <= OUT; flag++)
        if (!flags[flag] || !*flags[flag])
            return fn_fail(error, "--%s is missing; see `frednet train --help`",
                           fn_train_command.flags[flag].name);
    if (!flags[VAL_IMAGES] != !flags[VAL_LABELS])
        return fn_fail(error, "--val-images and --val-labels go together");
    if (flags[VAL_IMAGES] && flags[SPLIT])
        return fn_fail(error, "--val-images takes the place of --split");
    static const int SEARCHED[] = {IMAGES, LABELS, VAL_IMAGES, VAL_LABELS};
    for (int i = 0; i < FN_COUNT(SEARCHED); i++)
        if (flags[SEARCHED[i]] && fn_same_file(flags[SEARCHED[i]], flags[OUT]))
            return fn_fail(error,
                           "--out must not be --%s itself, where the run's files would be taken for data. A "
                           "new folder inside it is fine",
                           fn_train_command.flags[SEARCHED[i]].name);
    return !STARTS_WITH(flags[OUT], "/vsi") || fn_fail(error, "--out must be a local or mounted folder");
}

static bool read_request(const fn_arguments *arguments, request *asked, fn_error *error) {
    const char *const *flags = asked->flags = arguments->flags;
    double minutes = 0;
    int64_t epochs = 0, seed = 0;
    if (!check_flags(flags, error) || !fn_options_parse(arguments->options, &asked->options, error) ||
        !fn_flag_number(arguments, MINUTES, 0.01, 1e6, &minutes, error) ||
        !fn_flag_whole(arguments, EPOCHS, 1, FN_MOST_EPOCHS, &epochs, error) ||
        !fn_flag_whole(arguments, SEED, 0, UINT32_MAX, &seed, error))
        return false;
    asked->preparation = (fn_preparation){flags[IMAGES],          flags[LABELS],
                                          flags[VAL_IMAGES],      flags[VAL_LABELS],
                                          flags[CLASSES],         flags[LABEL_FIELD],
                                          flags[BACKGROUND],      flags[AOI],
                                          .seed = (uint64_t)seed, .options = &asked->options};
    asked->training = (fn_training){flags[PRESET],
                                    flags[RECIPE],
                                    flags[SET],
                                    flags[SKIPS],
                                    flags[CREDIT],
                                    flags[NO_FDM] != nullptr,
                                    flags[NO_FFM] != nullptr,
                                    .minutes = minutes,
                                    .started = fn_seconds(),
                                    .epochs = (int)epochs,
                                    .seed = (uint64_t)seed,
                                    .device = asked->options.device,
                                    .threads = asked->options.threads};
    return read_split(flags[SPLIT] ? flags[SPLIT] : "6:2:2", asked->preparation.shares, error);
}

/* Files of these names are the run's own only beside its database. */
static bool check_folder(const char *folder, fn_error *error) {
    static const char *const NAMES[] = {FN_RUN_MODEL, FN_RUN_CHECKPOINT, FN_RUN_PARTIAL, FN_RUN_REPORT,
                                        "scenes"};
    for (int i = 0; i < FN_COUNT(NAMES) && !fn_file_exists(CPLFormFilename(folder, FN_RUN_DATABASE, nullptr));
         i++)
        if (fn_file_exists(CPLFormFilename(folder, NAMES[i], nullptr)))
            return fn_fail(error, "%s is not a run's folder, and already holds %s: choose another --out",
                           folder, NAMES[i]);
    return true;
}

static bool report(fn_run *run, const fn_dataset *data, const fn_training *training, fn_error *error) {
    char path[FN_MAX_PATH];
    double best_epoch;
    if (!fn_run_number(run, &best_epoch, error, "SELECT best_epoch FROM run", ""))
        return false;
    fn_model *model = best_epoch > 0 ? fn_model_open(fn_run_path(run, FN_RUN_MODEL, path), error) : nullptr;
    const bool ok =
        (model || !(best_epoch > 0)) &&
        fn_write_report(&(fn_assessor){run, data, training->device, training->threads, training->watcher},
                        model, error);
    fn_model_release(model);
    if (ok)
        fn_say(training->watcher, "The report is %s%s", fn_run_path(run, FN_RUN_REPORT, path),
               best_epoch > 0 ? ", beside " FN_RUN_MODEL : "");
    return ok;
}

static bool refuse_outcome(void *run, sqlite3_stmt *row, fn_error *error) {
    char path[FN_MAX_PATH];
    const int steps = sqlite3_column_int(row, 1), best_epoch = sqlite3_column_int(row, 2);
    if (!sqlite3_column_int(row, 0))
        return fn_fail(
            error,
            "the run has no model: after only %d steps, the network still overflows in validation. "
            "Give it more --epochs or --minutes, with another --out",
            steps);
    return fn_fail(error,
                   "the run diverged by step %d. %s. Try a lower rate, as in --set rate=0.001, or on a GPU "
                   "--precision fp32, with another --out",
                   steps,
                   best_epoch ? CPLSPrintf("Its best model, of epoch %d, is kept as %s", best_epoch,
                                           fn_run_path(run, FN_RUN_MODEL, path))
                              : "It has no model");
}

static bool check_outcome(fn_run *run, fn_error *error) {
    return fn_run_query(run, refuse_outcome, run, error,
                        "SELECT state = 'diverged', (SELECT max(step) FROM steps), best_epoch FROM run "
                        "WHERE state = 'diverged' OR (state = 'finished' AND best_epoch IS NULL)",
                        "");
}

static bool carry_out(const request *asked, fn_error *error) {
    fn_run *run = fn_run_open(asked->flags[OUT], true, error);
    fn_dataset *data =
        run && fn_prepare(run, &asked->preparation, error) ? fn_dataset_open(run, error) : nullptr;
    const bool ok = data && (asked->flags[PREPARE_ONLY] || fn_train(run, data, &asked->training, error)) &&
                    report(run, data, &asked->training, error) && check_outcome(run, error);
    fn_dataset_close(data);
    fn_run_close(run);
    return ok;
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    request asked;
    if (!read_request(arguments, &asked, error) || !check_folder(asked.flags[OUT], error))
        return false;
    fn_model *from = asked.flags[FROM] ? fn_load_named_model(asked.flags[FROM], error) : nullptr;
    fn_progress progress = fn_progress_begin("", asked.flags[QUIET] != nullptr);
    asked.preparation.from = asked.training.from = from;
    asked.preparation.watcher = asked.training.watcher = fn_progress_watcher(&progress);
    fn_catch_interruptions();
    const bool ok =
        (from || !asked.flags[FROM]) && fn_check_training(&asked.training, error) && carry_out(&asked, error);
    fn_progress_end(&progress);
    fn_model_release(from);
    return ok;
}

const fn_command fn_train_command = {
    .name = "train",
    .summary = "Train a model on your own images and labels",
    .details = "The folder of --out gets " FN_RUN_MODEL ", " FN_RUN_REPORT " and " FN_RUN_DATABASE
               ". The same command again resumes.\n",
    .flags = {[IMAGES] = {"images", "PATH", "An image, or a folder of them"},
              [LABELS] = {"labels", "PATH", "Value rasters, colour masks or polygons: a file or a folder"},
              [OUT] = {"out", "FOLDER", "The run's folder"},
              [CLASSES] = {"classes", "FILE",
                           "A CSV of value, name, color and labels. Default: from the labels"},
              [LABEL_FIELD] = {"label-field", "NAME", "The polygons' field that holds the class"},
              [BACKGROUND] = {"background", "NAME", "A class for all that the labels leave out"},
              [AOI] = {"aoi", "FILE", "Use only the labels inside these polygons"},
              [VAL_IMAGES] = {"val-images", "PATH", "Validate on these, and train on all of --images"},
              [VAL_LABELS] = {"val-labels", "PATH", "Their labels"},
              [SPLIT] = {"split", "A:B:C", "The shares for training, validation and test. Default: 6:2:2"},
              [PREPARE_ONLY] = {"prepare-only", nullptr, "Stop before training, with a report of the data"},
              [PRESET] = {"preset", "NAME", "base, small or tiny. Default: base on a GPU, else small"},
              [RECIPE] = {"recipe", "NAME", "default or paper"},
              [FROM] = {"from", "MODEL", "Fine-tune this model; 'default' is the installed one"},
              [MINUTES] = {"minutes", "N", "Fit the schedule to this time"},
              [EPOCHS] = {"epochs", "N", "Default: 100, or as many as --minutes allows"},
              [SEED] = {"seed", "N", "For the split, the first weights and the crops. Default: 0"},
              [SET] = {"set", "NAME=N,...", "Change the recipe, as in batch=8,rate=0.002"},
              [NO_FDM] = {"no-fdm", nullptr, "Ablation: plain residual blocks"},
              [NO_FFM] = {"no-ffm", nullptr, "Ablation: add the sine without its gate"},
              [SKIPS] = {"skips", "KIND", "Ablation: fcfm, concatenate or sum. Default: fcfm"},
              [CREDIT] = {"credit", "TEXT", "For the data; the model and its maps carry it"},
              [QUIET] = {"quiet", nullptr, "Show no progress"}},
    .options = FN_TAKES(BANDS) | FN_TAKES(SCALE) | FN_TAKES(NODATA) | FN_TAKES(GSD) | FN_TAKES(DEVICE) |
               FN_TAKES(PRECISION) | FN_TAKES(NUM_THREADS),
    .resumes = true,
    .run = run};
