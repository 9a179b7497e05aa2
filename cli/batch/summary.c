#include "cli/batch/summary.h"

#include "cli/batch/faults.h"
#include "cli/batch/item.h"
#include "cli/output/delivery.h"
#include "cli/results/csv.h"

#include <errno.h>
#include <math.h>

enum { BLOCK = 1 << 14 };

static bool same_contents(const char *a, const char *b) {
    FILE *first = fopen(a, "re"), *second = fopen(b, "re");
    char one[BLOCK], other[BLOCK];
    bool same = first && second;
    for (size_t bytes = BLOCK; same && bytes == BLOCK;) {
        bytes = fread(one, 1, BLOCK, first);
        same = fread(other, 1, BLOCK, second) == bytes && !memcmp(one, other, bytes);
    }
    if (first)
        fclose(first);
    if (second)
        fclose(second);
    return same;
}

/* A file that would not change keeps its time and its overviews. */
bool fn_publish_text(const fn_plan *plan, const char *name, void (*write)(FILE *file, const void *context),
                     const void *context, fn_error *error) {
    char target[FN_MAX_PATH];
    fn_delivery delivery;
    bool ok = fn_delivery_begin_at(&delivery, fn_plan_path(plan, target, "%s", name),
                                   FN_WORK_FOLDER "/summary", error);
    char *staged = fn_delivery_path(&delivery, "");
    FILE *file = ok ? fopen(staged, "we") : nullptr;
    if (file)
        write(file, context);
    const bool written = file && !ferror(file);
    ok = ok &&
         ((file && fclose(file) == 0 && written) ||
          fn_fail(error, "cannot write %s: %s", target, VSIStrerror(errno))) &&
         (same_contents(staged, target) || fn_delivery_commit(&delivery, error));
    CPLFree(staged);
    fn_delivery_end(&delivery);
    return ok;
}

typedef struct {
    const fn_legend *legend;
    const fn_tally *areas;
    bool measured;
} table;

static void write_table(FILE *file, const void *context) {
    static const char *const COLUMNS[] = {"value", "name", "pixels", "hectares", "share"};
    const table *t = context;
    const fn_class_area all = fn_tally_mapped(t->areas);
    fn_csv csv = {.file = file};
    for (int i = 0; i < FN_COUNT(COLUMNS); i++)
        fn_csv_text(&csv, COLUMNS[i]);
    fn_csv_end_row(&csv);
    for (const fn_class *class = t->legend->entries; class < t->legend->entries + t->legend->count; class++) {
        fn_class_area area = fn_tally_of(t->areas, class->value);
        area.square_metres = area.pixels ? area.square_metres : 0; /* subtracting overlaps leaves crumbs */
        fn_csv_number(&csv, class->value, 0);
        fn_csv_text(&csv, class->name);
        fn_csv_number(&csv, (double)area.pixels, 0);
        fn_csv_number(&csv, t->measured ? area.square_metres / FN_HECTARE : NAN, 6);
        fn_csv_number(&csv,
                      t->measured ? area.square_metres / all.square_metres
                                  : (double)area.pixels / (double)all.pixels,
                      6);
        fn_csv_end_row(&csv);
    }
}

static bool publish_table(const fn_plan *plan, const int *layers, fn_batch_areas *areas, fn_error *error) {
    char path[FN_MAX_PATH];
    if (plan->blank->options.output != FN_OUTPUT_CLASSES) {
        VSIUnlink(fn_plan_path(plan, path, FN_TABLE_FILE));
        return true;
    }
    const bool measured = areas->measured.count > 0;
    if (areas->counted_sheets)
        CPLError(CE_Warning, CPLE_AppDefined,
                 "%d of %d sheets have no georeferencing, so " FN_TABLE_FILE " %s", areas->counted_sheets,
                 plan->count, measured ? "leaves them out" : "counts only pixels");
    const table t = {&plan->blank->legend, measured ? &areas->measured : &areas->counted, measured};
    return (!measured || fn_subtract_overlaps(plan, layers, &areas->measured, error)) &&
           fn_publish_text(plan, FN_TABLE_FILE, write_table, &t, error);
}

static bool publish_all(const fn_plan *plan, fn_hash contents, fn_batch_areas *areas, fn_error *error) {
    if (plan->retired)
        CPLError(
            CE_Warning, CPLE_AppDefined,
            "the mosaic and the table leave out %d of the maps in %s, such as %s.tif, whose sheets are not "
            "among the inputs. Name those too, if they belong to it",
            plan->retired, plan->folder, plan->sheets[plan->count].name);
    int *layers = fn_layer_mosaics(plan);
    const bool ok = (layers || fn_fail_memory(error, "the list of grids")) &&
                    fn_write_mosaics(plan, layers, contents, error) &&
                    publish_table(plan, layers, areas, error);
    free(layers);
    return ok;
}

bool fn_write_summary(fn_plan *plan, bool *complete, fn_error *error) {
    fn_recall_faults(plan, false);
    fn_batch_areas areas = {};
    fn_hash contents = {};
    int maps = 0;
    *complete = true;
    for (int i = 0; *complete && i < plan->order_count; i++) {
        fn_sheet *sheet = &plan->sheets[plan->order[i]];
        if (sheet->fault)
            continue;
        const fn_context context = fn_context_of(plan, sheet);
        *complete = fn_item_check(plan, &context, &areas) != FN_STALE;
        contents = fn_hash_add(contents, &context.fingerprint, sizeof context.fingerprint);
        maps++;
    }
    const bool ok = !*complete || !maps || publish_all(plan, contents, &areas, error);
    fn_tally_free(&areas.measured);
    fn_tally_free(&areas.counted);
    return ok;
}
