/* One sheet's outputs. Its pixels are computed or read from parts, lose their specks, are cut to the sheet's
 * own imagery and counted, and go to the COG writer. */
#include "cli/batch/chore.h"
#include "cli/batch/faults.h"
#include "cli/batch/item.h"
#include "cli/batch/joined.h"
#include "cli/batch/open_sheets.h"
#include "cli/output/delivery.h"
#include "cli/output/style.h"
#include "cli/results/specks.h"
#include "gdal_plugin/paths.h"

#include <errno.h>

typedef struct {
    const fn_plan *plan;
    const fn_context *context;
    fn_computer computer;
    fn_map *map;
    bool from_parts;
    fn_class_format format;
    fn_ground ground; /* of the context's window */
    fn_speck_filter *filter;
    fn_sheet_areas areas;
    size_t pixels_left;
} maker;

static bool has_classes(const maker *m) {
    return m->map->options.output == FN_OUTPUT_CLASSES;
}

/* Windows here count from the corner of the context's. */
static bool read_unfiltered(void *context, fn_window window, void *pixels, fn_error *error) {
    const maker *m = context;
    const fn_piece piece = {fn_window_moved(window, m->context->window.x, m->context->window.y),
                            .pixels = pixels};
    return m->from_parts ? fn_read_parts(m->plan, m->context, &piece, error)
                         : m->computer.pixels.read(m->computer.pixels.context, &piece, error);
}

static void clear_outside(const fn_map *map, const unsigned char *inside, size_t area, char *pixels) {
    const size_t size = (size_t)GDALGetDataTypeSizeBytes(map->type);
    char nodata[sizeof(double)];
    GDALCopyWords(&map->nodata, GDT_Float64, 0, nodata, map->type, 0, 1);
    for (int band = 0; band < map->bands; band++)
        for (size_t i = 0; i < area; i++, pixels += size)
            if (!inside[i])
                memcpy(pixels, nodata, size);
}

/* Where a neighbour shows through the sheet's nodata, the map is the neighbour's to give. Ground that several
 * sheets cover counts for the one that the mosaic shows. */
static bool settle_overlaps(maker *m, fn_window window, void *pixels, fn_error *error) {
    fn_sheet *own = m->context->sheet;
    const fn_window placed = fn_window_moved(window, m->context->window.x, m->context->window.y);
    unsigned char *inside = calloc(fn_area(window), 1);
    bool ok = (inside || fn_fail_memory(error, "a sheet's mask")) &&
              fn_mark_imagery(m->plan, own, placed, 1, inside, error);
    if (ok)
        clear_outside(m->map, inside, fn_area(window), pixels);
    int count;
    fn_sheet **others = fn_sheets_under(&m->plan->mosaics[own->mosaic], placed, &count);
    for (int i = 0; ok && has_classes(m) && i < count; i++)
        ok = others[i] <= own || others[i]->left_out ||
             fn_mark_imagery(m->plan, others[i], placed, 0, inside, error);
    ok = ok && (!has_classes(m) ||
                fn_tally_pixels(&m->areas.shown, &m->ground, m->format, window, pixels, inside, error));
    CPLFree(others);
    free(inside);
    return ok;
}

static bool read_piece(void *context, const fn_piece *piece, fn_error *error) {
    maker *m = context;
    const fn_window own = m->context->sheet->window, all = m->context->window;
    const fn_window window = fn_window_moved(piece->window, own.x - all.x, own.y - all.y);
    const fn_class_source source = m->filter ? fn_speck_filter_source(m->filter)
                                             : (fn_class_source){.read = read_unfiltered, .context = m};
    const bool ok = source.read(source.context, window, piece->pixels, error);
    if (!(m->pixels_left -= fn_area(window)))
        m->computer.finished(m->computer.pixels.context);
    return ok && (!m->context->overlaps || settle_overlaps(m, window, piece->pixels, error)) &&
           (!has_classes(m) ||
            fn_tally_pixels(&m->areas.whole, &m->ground, m->format, window, piece->pixels, nullptr, error));
}

static unsigned cut_sides(const fn_plan *plan, const fn_context *context) {
    const fn_window w = context->window, all = plan->mosaics[context->view.mosaic].extent,
                    frame = context->view.frame;
    return (w.x > fn_max(all.x, frame.x)) * FN_CUT_LEFT | (w.y > fn_max(all.y, frame.y)) * FN_CUT_TOP |
           (w.x + w.width < all.x + all.width) * FN_CUT_RIGHT |
           (w.y + w.height < all.y + all.height) * FN_CUT_BOTTOM;
}

static bool prepare_classes(maker *m, fn_error *error) {
    fn_sheet *sheet = m->context->sheet;
    const fn_window all = m->context->window;
    if (!fn_ground_measure(&m->ground, fn_imagery_raster(&m->map->imagery),
                           fn_window_moved(all, -sheet->window.x, -sheet->window.y), error)) {
        fn_note_fault(m->plan, sheet, error);
        return false;
    }
    m->areas.measured = m->ground.known;
    m->format = (fn_class_format){m->map->type, m->map->nodata};
    const fn_class_source source = {all.width, all.height, m->format, read_unfiltered, m};
    return m->plan->min_area == 0 ||
           (m->filter = fn_speck_filter_open(source, &m->ground, m->plan->min_area,
                                             cut_sides(m->plan, m->context), error));
}

static void spare_saved_style(const fn_delivery *delivery, const char *staged) {
    char *present = fn_style_path(delivery->target), *ours = fn_style_path(staged);
    if (fn_file_exists(present) && !fn_style_is_ours(present))
        VSIUnlink(ours);
    CPLFree(present);
    CPLFree(ours);
}

/* There is never an item beside a map that it does not describe. */
static bool publish(const maker *m, const fn_delivery *delivery, fn_error *error) {
    char item[FN_MAX_PATH], *staged = fn_delivery_path(delivery, ""),
                            *staged_item = fn_delivery_path(delivery, ".json");
    fn_plan_path(m->plan, item, "%s.json", m->context->sheet->name);
    VSIStatBufL status = {};
    const bool measured = VSIStatL(staged, &status) == 0 ||
                          fn_fail(error, "cannot write %s: %s", delivery->target, VSIStrerror(errno));
    spare_saved_style(delivery, staged);
    VSIUnlink(item);
    const bool ok = measured && fn_delivery_commit(delivery, error) &&
                    fn_item_write(m->context, m->map, &m->areas, status.st_size, staged_item, error) &&
                    (VSIRename(staged_item, item) == 0 ||
                     fn_fail(error, "cannot write %s: %s", item, VSIStrerror(errno)));
    CPLFree(staged);
    CPLFree(staged_item);
    return ok;
}

static bool write_outputs(maker *m, fn_error *error) {
    const fn_sheet *sheet = m->context->sheet;
    char target[FN_MAX_PATH], tag[FN_HASH_TEXT], stem[sizeof FN_WORK_FOLDER + FN_HASH_TEXT];
    snprintf(stem, sizeof stem, FN_WORK_FOLDER "/%s", fn_work_tag(sheet, tag));
    fn_delivery delivery;
    const fn_area_of_interest area = {.window = {0, 0, m->map->width, m->map->height}};
    const fn_job job = {
        .map = m->map, .area = &area, .delivery = &delivery, .quiet = true, .pixels = {read_piece, m}};
    bool ok =
        fn_delivery_begin_at(&delivery, fn_plan_path(m->plan, target, "%s.tif", sheet->name), stem, error) &&
        (!fn_map_uses_file(m->map, target) ||
         fn_fail(error, "%s is an input, and is never overwritten", target));
    const int lock = ok ? fn_lock_folder(delivery.staging, error) : -1;
    ok = lock >= 0 && fn_write_geotiff(&job, error) && publish(m, &delivery, error);
    fn_delivery_end(&delivery);
    fn_unlock_folder(lock);
    return ok;
}

bool fn_make_sheet_map(const fn_plan *plan, const fn_context *context, fn_computer computer,
                       fn_error *error) {
    fn_entry *entry = fn_sheet_take(plan, context->sheet, error);
    if (!entry)
        return false;
    maker m = {plan,
               context,
               computer,
               fn_taken_sheet(entry),
               fn_has_all_parts(plan, context),
               .pixels_left = fn_area(context->sheet->window)};
    const bool ok = (!has_classes(&m) || prepare_classes(&m, error)) && write_outputs(&m, error);
    if (ok && fn_part_count(plan, context))
        fn_remove_leftovers(plan, &(int){(int)(context->sheet - plan->sheets)}, 1, true);
    fn_speck_filter_close(m.filter);
    fn_ground_free(&m.ground);
    fn_tally_free(&m.areas.whole);
    fn_tally_free(&m.areas.shown);
    fn_sheet_return(entry);
    return ok;
}
