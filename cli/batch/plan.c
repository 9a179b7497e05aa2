#include "cli/batch/planning.h"

#include "cli/batch/faults.h"
#include "cli/batch/secrets.h"
#include "engine/base/growth.h"

#include <errno.h>
#include <stdarg.h>

/* A row of a band's tiles should stay in the default cache until the next row is done. The plan must not
 * depend on a machine's own setting. */
#define BAND_BYTES (84 * FN_MEGABYTE)
enum { NARROWEST_BAND = 8, WIDEST_BAND = 64, INDEX_DEPTH = 20 };

const char *fn_plan_path(const fn_plan *plan, char path[FN_MAX_PATH], const char *format, ...) {
    const int length = fn_min(FN_MAX_PATH - 1, snprintf(path, FN_MAX_PATH, "%s/", plan->folder));
    va_list values;
    va_start(values, format);
    vsnprintf(path + length, (size_t)(FN_MAX_PATH - length), format, values);
    va_end(values);
    return path;
}

fn_imagery_options fn_mosaic_reading(const fn_plan *plan, const fn_mosaic *mosaic) {
    fn_imagery_options options = plan->blank->options.imagery;
    if (options.scale == FN_KEYWORD) {
        options.scale = FN_VALUE;
        memcpy(options.scale_range, mosaic->scale, sizeof mosaic->scale);
    }
    return options;
}

fn_sheet *fn_plan_add_sheet(fn_plan *plan, fn_error *error) {
    const size_t count = (size_t)plan->count + (size_t)plan->retired;
    if (!fn_reserve(&plan->sheets, &plan->sheet_capacity, count + 1, sizeof *plan->sheets)) {
        fn_error_set(error, "out of memory for the list of sheets");
        return nullptr;
    }
    plan->sheets[count] = (fn_sheet){.mosaic = FN_NO_MOSAIC};
    return &plan->sheets[count];
}

fn_mosaic *fn_plan_add_mosaic(fn_plan *plan, fn_error *error) {
    if (!fn_reserve(&plan->mosaics, &plan->mosaic_capacity, (size_t)plan->mosaic_count + 1,
                    sizeof *plan->mosaics)) {
        fn_error_set(error, "out of memory for the list of grids");
        return nullptr;
    }
    plan->mosaics[plan->mosaic_count] = (fn_mosaic){};
    return &plan->mosaics[plan->mosaic_count++];
}

void fn_plan_free(fn_plan *plan) {
    for (int i = 0; i < plan->count + plan->retired; i++) {
        CPLFree(plan->sheets[i].source);
        CPLFree(plan->sheets[i].name);
        CPLFree(plan->sheets[i].fault);
    }
    for (int i = 0; i < plan->mosaic_count; i++)
        if (plan->mosaics[i].index)
            CPLQuadTreeDestroy(plan->mosaics[i].index);
    CSLDestroy(plan->systems);
    free(plan->sheets);
    free(plan->mosaics);
    free(plan->order);
}

static CPLRectObj bounds_of(fn_window window) {
    return (CPLRectObj){window.x, window.y, window.x + window.width, window.y + window.height};
}

static bool arrange_mosaic(const fn_plan *plan, fn_mosaic *mosaic, fn_error *error) {
    const fn_map *blank = plan->blank;
    if (!fn_map_choose_ratios(blank, nullptr, "a mosaic", mosaic->ground, mosaic->ratios, error))
        return false;
    const fn_tiling tiling = blank->tiling;
    const size_t tile_bytes =
        fn_score_count(blank->model->graph.classes, (fn_shape){tiling.tile, tiling.tile}) * sizeof(float) *
        (size_t)tiling.views;
    const int tiles = fn_clamp((int)(BAND_BYTES / tile_bytes), NARROWEST_BAND, WIDEST_BAND);
    mosaic->band_width = (int)((int64_t)tiles * (tiling.tile - tiling.overlap) * mosaic->ratios[0].source /
                               mosaic->ratios[0].model);
    const CPLRectObj bounds = bounds_of(mosaic->extent);
    mosaic->index = CPLQuadTreeCreate(&bounds, nullptr);
    CPLQuadTreeSetMaxDepth(mosaic->index,
                           fn_min(INDEX_DEPTH, CPLQuadTreeGetAdvisedMaxDepth(mosaic->count) + 2));
    return true;
}

/* Mosaic, band, row, column, and the sheet itself. */
typedef int order_key[5];

static int compare_keys(const void *a, const void *b) {
    const int *first = a, *second = b;
    for (size_t i = 0; i < sizeof(order_key) / sizeof(int); i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

static bool order_sheets(fn_plan *plan, fn_error *error) {
    order_key *keys = malloc(((size_t)plan->count + 1) * sizeof *keys);
    plan->order = malloc(((size_t)plan->count + 1) * sizeof *plan->order);
    const bool ok = (keys && plan->order) || fn_fail_memory(error, "the list of sheets");
    for (int i = 0; ok && i < plan->count; i++) {
        fn_sheet *sheet = &plan->sheets[i];
        if (sheet->mosaic == FN_NO_MOSAIC)
            continue;
        const fn_mosaic *mosaic = &plan->mosaics[sheet->mosaic];
        const order_key key = {sheet->mosaic, (sheet->window.x - mosaic->extent.x) / mosaic->band_width,
                               sheet->window.y, sheet->window.x, i};
        memcpy(keys[plan->order_count++], key, sizeof key);
        const CPLRectObj bounds = bounds_of(sheet->window);
        CPLQuadTreeInsertWithBounds(mosaic->index, sheet, &bounds);
    }
    if (ok)
        qsort(keys, (size_t)plan->order_count, sizeof *keys, compare_keys);
    for (int i = 0; ok && i < plan->order_count; i++)
        plan->order[i] = keys[i][FN_COUNT(keys[i]) - 1];
    free(keys);
    return ok;
}

bool fn_plan_arrange(fn_plan *plan, fn_error *error) {
    for (int i = 0; i < plan->mosaic_count; i++) {
        plan->mosaics[i].count = 0;
        plan->mosaics[i].extent = (fn_window){};
    }
    for (const fn_sheet *sheet = plan->sheets; sheet < plan->sheets + plan->count; sheet++) {
        if (sheet->mosaic == FN_NO_MOSAIC)
            continue;
        fn_mosaic *mosaic = &plan->mosaics[sheet->mosaic];
        mosaic->extent = fn_window_around(mosaic->extent, sheet->window);
        mosaic->count++;
    }
    for (int i = 0; i < plan->mosaic_count; i++)
        if (plan->mosaics[i].count && !arrange_mosaic(plan, &plan->mosaics[i], error))
            return false;
    return order_sheets(plan, error);
}

static bool remember_grids(fn_plan *plan, const fn_plan *before, fn_error *error) {
    plan->systems = CSLDuplicate(before->systems);
    for (const fn_mosaic *old = before->mosaics; old < before->mosaics + before->mosaic_count; old++) {
        if (!old->joins)
            continue;
        fn_mosaic *mosaic = fn_plan_add_mosaic(plan, error);
        if (!mosaic)
            return false;
        *mosaic = *old;
        if (!fn_hash_equal(plan->settings, before->settings))
            mosaic->scale[0] = mosaic->scale[1] = 0;
    }
    return true;
}

/* From the top, so that the first to fail has the real cause. */
static bool make_folders(const fn_plan *plan, fn_error *error) {
    static const char *const FOLDERS[] = {"", "/" FN_OWN_FOLDER, "/" FN_FAULT_FOLDER, "/" FN_WORK_FOLDER};
    char path[FN_MAX_PATH];
    for (int i = 0; i < FN_COUNT(FOLDERS); i++) {
        snprintf(path, sizeof path, "%s%s", plan->folder, FOLDERS[i]);
        fn_make_folder(path);
        const int cause = errno;
        if (!fn_is_folder(path))
            return fn_fail(error, "cannot make folders in %s: %s", plan->folder, VSIStrerror(cause));
    }
    return true;
}

bool fn_plan_make(fn_plan *plan, char **operands, bool overwrite, fn_error *error) {
    /* Another shard claims a name before it writes there, so the plan that is read next knows all these. */
    char **files = VSIReadDir(plan->folder);
    fn_plan before = {.folder = plan->folder};
    fn_mosaic *grids = nullptr;
    const bool ok =
        fn_plan_load(&before, error) && remember_grids(plan, &before, error) &&
        fn_gather_sheets(plan, &before, operands, error) && (grids = fn_survey_sheets(plan, error)) &&
        fn_name_sheets(plan, &before, files, overwrite, error) && fn_lay_out_sheets(plan, grids, error) &&
        fn_plan_arrange(plan, error) && make_folders(plan, error) && fn_plan_save(plan, error);
    free(grids);
    fn_plan_free(&before);
    CSLDestroy(files);
    if (ok)
        fn_recall_faults(plan, true);
    return ok;
}

bool fn_plan_forget_secrets(fn_plan *plan, fn_error *error) {
    plan->for_tasks = false;
    for (int i = 0; i < plan->count; i++)
        if (fn_has_secret(&plan->sheets[i]))
            return fn_plan_save(plan, error);
    return true;
}

bool fn_plan_resume(fn_plan *plan, fn_error *error) {
    const fn_hash settings = plan->settings;
    const bool ok = fn_plan_load(plan, error) &&
                    (fn_hash_equal(plan->settings, settings) ||
                     fn_fail(error, "the plan in %s is for another model or other options", plan->folder)) &&
                    fn_plan_arrange(plan, error);
    if (ok)
        fn_recall_faults(plan, false);
    return ok;
}
