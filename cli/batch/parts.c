/* Windows of a large sheet's map, which other machines compute for the one that writes the map. */
#include "cli/batch/chore.h"
#include "cli/output/delivery.h"
#include "gdal_plugin/paths.h"
#include "gdal_plugin/trap.h"

/* The name says what the part was made from, so a stale one is never found. */
static const char *part_path(const fn_plan *plan, const fn_context *context, int part,
                             char path[FN_MAX_PATH]) {
    char tag[FN_HASH_TEXT], key[FN_HASH_TEXT];
    fn_hash_text(fn_hash_add(context->fingerprint, &context->gaps, sizeof context->gaps), key);
    return fn_plan_path(plan, path, FN_WORK_FOLDER "/%s.%s.%d.%d.part", fn_work_tag(context->sheet, tag), key,
                        plan->task_side, part);
}

fn_window fn_chore_window(const fn_plan *plan, const fn_chore *chore) {
    return chore->part == FN_WHOLE ? chore->context.window
                                   : fn_part_window(plan, &chore->context, chore->part);
}

bool fn_has_part(const fn_plan *plan, const fn_context *context, int part) {
    char path[FN_MAX_PATH];
    return fn_file_exists(part_path(plan, context, part, path));
}

bool fn_has_all_parts(const fn_plan *plan, const fn_context *context) {
    const int count = fn_part_count(plan, context);
    int found = 0;
    while (found < count && fn_has_part(plan, context, found))
        found++;
    return count && found == count;
}

bool fn_make_part(const fn_plan *plan, const fn_context *context, int part, fn_computer computer,
                  fn_error *error) {
    char path[FN_MAX_PATH], tag[FN_HASH_TEXT];
    fn_delivery delivery;
    const fn_area_of_interest area = {.window = fn_part_window(plan, context, part)};
    const fn_job job = {.map = (fn_map *)plan->blank,
                        .area = &area,
                        .delivery = &delivery,
                        .quiet = true,
                        .pixels = computer.pixels};
    bool ok = fn_delivery_begin_at(&delivery, part_path(plan, context, part, path),
                                   fn_work_tag(context->sheet, tag), error);
    const int lock = ok ? fn_lock_folder(delivery.staging, error) : -1;
    ok = lock >= 0 && fn_write_bare_geotiff(&job, error) && fn_delivery_commit(&delivery, error);
    fn_delivery_end(&delivery);
    fn_unlock_folder(lock);
    return ok;
}

static bool read_part(const fn_plan *plan, const fn_context *context, int part, const fn_piece *piece,
                      fn_error *error) {
    const fn_window own = fn_part_window(plan, context, part), all = piece->window,
                    shared = fn_intersect(own, all);
    if (!fn_area(shared))
        return true;
    const fn_map *blank = plan->blank;
    const GSpacing size = GDALGetDataTypeSizeBytes(blank->type), line = size * all.width;
    char path[FN_MAX_PATH];
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH raster =
        GDALOpenEx(part_path(plan, context, part, path), GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR,
                   (const char *[]){"GTiff", nullptr}, nullptr, (const char *[]){nullptr});
    const bool read =
        raster && GDALDatasetRasterIOEx(
                      raster, GF_Read, shared.x - own.x, shared.y - own.y, shared.width, shared.height,
                      (char *)piece->pixels + (shared.y - all.y) * line + (shared.x - all.x) * size,
                      shared.width, shared.height, blank->type, blank->bands, nullptr, size, line,
                      line * all.height, nullptr) == CE_None;
    if (raster)
        GDALClose(raster);
    const bool ok = fn_trap_end(&trap, read, "read", path, error);
    if (!ok)
        VSIUnlink(path); /* so that the next try computes it */
    return ok;
}

bool fn_read_parts(const fn_plan *plan, const fn_context *context, const fn_piece *piece, fn_error *error) {
    bool ok = true;
    for (int part = 0, count = fn_part_count(plan, context); ok && part < count; part++)
        ok = read_part(plan, context, part, piece, error);
    return ok;
}
