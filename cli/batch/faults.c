#include "cli/batch/faults.h"

#include "cli/batch/secrets.h"
#include "cli/output/json.h"
#include "cli/progress.h"

/* The note of a sheet that has since been replaced is never looked at. */
static const char *note_name(const fn_sheet *sheet, char name[FN_HASH_TEXT]) {
    fn_hash_text(fn_hash_string(sheet->stamp, sheet->name), name);
    return name;
}

static const char *note_path(const fn_plan *plan, const fn_sheet *sheet, char path[FN_MAX_PATH]) {
    char name[FN_HASH_TEXT];
    return fn_plan_path(plan, path, FN_FAULT_FOLDER "/%s", note_name(sheet, name));
}

void fn_note_fault(const fn_plan *plan, fn_sheet *sheet, const fn_error *cause) {
    fn_lock(&fn_shared);
    const bool first = !sheet->fault;
    if (first)
        sheet->fault = CPLStrdup(cause->message);
    fn_unlock(&fn_shared);
    char path[FN_MAX_PATH];
    /* Without the note, others only find the fault for themselves. */
    if (first)
        fn_write_whole_file(note_path(plan, sheet, path), fn_public_fault(sheet),
                            strlen(fn_public_fault(sheet)));
}

static bool read_through(const fn_plan *plan, const fn_sheet *sheet, fn_error *error) {
    const fn_imagery_options options = fn_mosaic_reading(plan, &plan->mosaics[sheet->mosaic]);
    fn_map *map = fn_map_open_sheet(plan->blank, sheet->source, &options, error);
    if (!map)
        return false;
    const fn_shape size = map->imagery.chunks.chunk;
    bool ok = true;
    for (int y = 0; ok && y < map->height && !fn_interruption(); y += size.height)
        for (int x = 0; ok && x < map->width; x += size.width) {
            const fn_window window = fn_intersect((fn_window){x, y, size.width, size.height},
                                                  (fn_window){0, 0, map->width, map->height});
            fn_chunk *chunk =
                fn_chunk_read(fn_imagery_raster(&map->imagery), &map->imagery.recipe, window, error);
            ok = chunk != nullptr;
            fn_chunk_free(chunk);
            fn_forget_blocks(fn_imagery_raster(&map->imagery));
        }
    fn_map_release(map);
    return ok;
}

static void recall(const fn_plan *plan, fn_sheet *sheet, bool tries_again) {
    char path[FN_MAX_PATH];
    fn_error cause = {};
    note_path(plan, sheet, path);
    if (tries_again && read_through(plan, sheet, &cause)) {
        VSIUnlink(path);
        return;
    }
    FILE *note = tries_again ? nullptr : fopen(path, "re");
    if (note) {
        cause.message[fread(cause.message, 1, sizeof cause.message - 1, note)] = '\0';
        fclose(note);
    }
    if (*cause.message)
        sheet->fault = CPLStrdup(cause.message);
}

void fn_recall_faults(fn_plan *plan, bool tries_again) {
    char path[FN_MAX_PATH], name[FN_HASH_TEXT];
    char **files = VSIReadDir(fn_plan_path(plan, path, FN_FAULT_FOLDER));
    json_object *noted = json_object_new_object();
    for (char **file = files; file && *file; file++)
        fn_json_put_whole(noted, *file, 1);
    for (fn_sheet *sheet = plan->sheets; sheet < plan->sheets + plan->count; sheet++)
        if (!sheet->fault && sheet->mosaic != FN_NO_MOSAIC && fn_json_get(noted, note_name(sheet, name)))
            recall(plan, sheet, tries_again);
    json_object_put(noted);
    CSLDestroy(files);
    fn_leave_out_faults(plan);
}

bool fn_leave_out_faults(fn_plan *plan) {
    bool news = false;
    for (fn_sheet *sheet = plan->sheets; sheet < plan->sheets + plan->count; sheet++) {
        news |= sheet->fault && !sheet->left_out;
        sheet->left_out = sheet->fault != nullptr;
    }
    return news;
}
