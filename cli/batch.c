/* frednet batch */
#include "cli/arguments.h"
#include "cli/batch/share.h"
#include "cli/batch/summary.h"
#include "cli/progress.h"
#include "cli/results/specks.h"
#include "cli/results/table.h"
#include "gdal_plugin/paths.h"

enum { OUT, MIN_AREA, SHARD, OVERWRITE, QUIET, PLAN, WINDOW, TASK };
enum { DEFAULT_WINDOW = 16384, SMALLEST_WINDOW = 64, LARGEST_WINDOW = 1 << 20 };
#define SUMMARY_TASK "summary"

/* Neither the device nor the release: a batch may be shared among machines, and resumed on another. */
static fn_hash hash_settings(const fn_map *blank, double min_area) {
    const fn_options *o = &blank->options;
    const fn_imagery_options *imagery = &o->imagery;
    const double facts[] = {o->output,
                            imagery->scale,
                            imagery->scale_range[0],
                            imagery->scale_range[1],
                            imagery->nodata,
                            imagery->nodata_value,
                            fn_map_wanted_gsd(blank),
                            blank->tiling.tile,
                            blank->tiling.overlap,
                            blank->tiling.views,
                            o->min_confidence,
                            min_area};
    return fn_hash_add(fn_hash_add(blank->model->file.hash, facts, sizeof facts), imagery->bands,
                       (size_t)imagery->band_count * sizeof *imagery->bands);
}

static bool read_flags(const fn_arguments *arguments, fn_plan *plan, fn_error *error) {
    const char *const *flags = arguments->flags;
    double side = DEFAULT_WINDOW;
    if (!flags[OUT] || !*flags[OUT])
        return fn_fail(error, "--out must name the folder for the maps");
    if (STARTS_WITH(flags[OUT], "/vsi"))
        return fn_fail(error, "--out must be a local or mounted folder, and %s is not", flags[OUT]);
    if (!!flags[SHARD] + !!flags[PLAN] + !!flags[TASK] > 1)
        return fn_fail(error, "give only one of --shard, --plan and --task");
    if (!fn_flag_number(arguments, WINDOW, SMALLEST_WINDOW, LARGEST_WINDOW, &side, error))
        return false;
    plan->task_side = (int)side;
    plan->for_tasks = flags[PLAN] != nullptr;
    plan->quiet = flags[QUIET] != nullptr;
    return fn_parse_min_area(flags[MIN_AREA], &plan->min_area, error);
}

static bool get_plan(const fn_arguments *arguments, fn_plan *plan, fn_error *error) {
    if (plan->min_area > 0 && plan->blank->options.output != FN_OUTPUT_CLASSES)
        return fn_fail(error, "--min-area is for maps of classes");
    plan->settings = hash_settings(plan->blank, plan->min_area);
    char path[FN_MAX_PATH];
    fn_plan_path(plan, path, FN_PLAN_FILE);
    if (!arguments->operands[1] && fn_file_exists(path) && fn_same_file(arguments->operands[0], path))
        return fn_plan_resume(plan, error);
    return (!arguments->flags[TASK] || fn_fail(error, "--task takes the plan, %s, as its input", path)) &&
           fn_plan_make(plan, arguments->operands, arguments->flags[OVERWRITE] != nullptr, error);
}

static int report_faults(const fn_plan *plan) {
    int count = 0;
    for (const fn_sheet *sheet = plan->sheets; sheet < plan->sheets + plan->count; sheet++) {
        if (!sheet->fault)
            continue;
        const bool named = strstr(sheet->fault, sheet->source);
        fprintf(stderr, "frednet: %s%s%s\n", named ? "" : sheet->source, named ? "" : ": ", sheet->fault);
        count++;
    }
    return count;
}

static bool finish(fn_plan *plan, fn_sheet_counts outcome, bool alone, double started, fn_error *error) {
    bool complete = false;
    const bool written = outcome.failed || fn_write_summary(plan, &complete, error);
    const int faults = report_faults(plan), missing = faults + outcome.failed;
    char took[FN_DURATION_TEXT];
    if (!plan->quiet)
        printf("Mapped %d of %d sheets into %s in %s%s\n", outcome.made, plan->count, plan->folder,
               fn_duration_text(fn_seconds() - started, took),
               !written || missing          ? ""
               : !complete                  ? "; other shards have the rest"
               : outcome.made < plan->count ? "; the rest were up to date"
                                            : "");
    if (!written)
        return false;
    if (missing)
        return fn_fail(error, "%d of %d sheets %s not mapped%s", missing, plan->count,
                       missing == 1 ? "is" : "are",
                       complete && faults < plan->count ? ", and left out of the mosaic and the table" : "");
    return complete || !alone || fn_fail(error, "some maps are missing; the same command makes them");
}

static bool print_tasks(const fn_arguments *arguments, const fn_plan *plan, fn_error *error) {
    char **flags = CSLAppendPrintf(nullptr, "--out=%s", plan->folder);
    if (arguments->flags[MIN_AREA])
        flags = CSLAppendPrintf(flags, "--min-area=%s", arguments->flags[MIN_AREA]);
    for (const fn_option *option = fn_option_table; option < fn_option_table + FN_OPTION_COUNT; option++) {
        const char *value = CSLFetchNameValue(plan->blank->option_list, option->name);
        const fn_listed_flag flag = fn_list_option(option);
        if (value)
            flags = CSLAppendPrintf(flags, "--%s=%s", flag.name, value);
    }
    fn_print_tasks(plan, flags);
    CSLDestroy(flags);
    return fn_finish_printing(error);
}

static bool do_task(fn_plan *plan, const char *task, double started, fn_error *error) {
    fn_share_of_work share;
    fn_sheet_counts outcome = {};
    if (!strcmp(task, SUMMARY_TASK))
        return fn_plan_forget_secrets(plan, error) && finish(plan, outcome, true, started, error);
    /* Trying again would not mend a bad sheet, so only the summary reports those. */
    return fn_share_of_task(plan, task, &share, error) && fn_do_share(plan, share, &outcome, error) &&
           (!outcome.failed || fn_fail(error, "task %s is not done", task));
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    const double started = fn_seconds();
    fn_plan plan = {};
    int shard, shards;
    if (!read_flags(arguments, &plan, error) ||
        !fn_parse_shard(arguments->flags[SHARD], &shard, &shards, error))
        return false;
    fn_catch_interruptions();
    char *folder = fn_absolute_path(arguments->flags[OUT], nullptr);
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    fn_map *blank = fn_map_open_blank(arguments->options, error);
    plan.folder = folder;
    plan.blank = blank;
    fn_sheet_counts outcome = {};
    bool ok = blank && get_plan(arguments, &plan, error);
    if (ok && arguments->flags[PLAN])
        ok = print_tasks(arguments, &plan, error);
    else if (ok && arguments->flags[TASK])
        ok = do_task(&plan, arguments->flags[TASK], started, error);
    else if (ok)
        ok = fn_do_share(&plan, fn_share_of_shard(&plan, shard, shards), &outcome, error) &&
             finish(&plan, outcome, shards == 1, started, error);
    fn_plan_free(&plan);
    fn_map_release(blank);
    CPLFree(folder);
    return ok;
}

const fn_command fn_batch_command = {
    .name = "batch",
    .summary = "Map many sheets as one mosaic",
    .details =
        "An INPUT is a raster, a folder with the folders below it, or a .txt file with a name on each line.\n"
        "The output folder gets NAME.tif and its STAC item NAME.json for each sheet, " FN_MOSAIC_STEM
        ".vrt and " FN_TABLE_FILE ".\n"
        "The same command again makes only what is missing or changed.\n",
    .operands = {"INPUT"},
    .repeats_operand = true,
    .flags =
        {[OUT] = {"out", "FOLDER", "Where the maps go"},
         [MIN_AREA] = {"min-area", "M2", "Remove specks of fewer square metres"},
         [SHARD] = {"shard", "I/N", "Do share I of N, counted from 1"},
         [OVERWRITE] = {"overwrite", nullptr, "Replace files in the folder that are not from this batch"},
         [QUIET] = {"quiet", nullptr, "Show no progress"},
         [PLAN] = {"plan", nullptr, "Only write FOLDER/" FN_PLAN_FILE ", and print the tasks that remain"},
         [WINDOW] = {"window", "PIXELS",
                     "With --plan, the side of a square that is one task's work. Default: 16384"},
         [TASK] = {"task", "NAME", "With the plan as INPUT, do one of its tasks, or \"" SUMMARY_TASK "\""}},
    .options = FN_TAKES_ALL_OPTIONS & ~FN_TAKES(MAX_READ),
    .resumes = true,
    .run = run};
