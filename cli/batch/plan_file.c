/* The plan on disk: a line of JSON for the whole, then one for each mosaic, sheet and retired sheet. */
#include "cli/batch/planning.h"
#include "cli/batch/secrets.h"
#include "cli/output/json.h"

#include <errno.h>
#include <math.h>

enum { FORMAT = 1 };

static void write_line(FILE *file, json_object *line) {
    fprintf(file, "%s\n", json_object_to_json_string_ext(line, FN_JSON_PLAIN));
    json_object_put(line);
}

static json_object *head_line(const fn_plan *plan) {
    json_object *line = json_object_new_object();
    fn_json_put_whole(line, "format", FORMAT);
    fn_json_put_hash(line, "settings", plan->settings);
    fn_json_put_whole(line, "task_side", plan->task_side);
    fn_json_put_whole(line, "mosaics", plan->mosaic_count);
    fn_json_put_whole(line, "sheets", plan->count);
    fn_json_put_whole(line, "retired", plan->retired);
    json_object *systems = fn_json_put(line, "systems", json_object_new_array());
    for (char **system = plan->systems; system && *system; system++)
        fn_json_append(systems, json_object_new_string(*system));
    return line;
}

static json_object *mosaic_line(const fn_mosaic *mosaic) {
    json_object *line = json_object_new_object();
    fn_json_put_whole(line, "joins", mosaic->joins);
    fn_json_put_whole(line, "system", mosaic->system);
    fn_json_put_whole(line, "type", mosaic->type);
    fn_json_put(line, "transform", fn_json_numbers(mosaic->transform, 6));
    fn_json_put(line, "ground", fn_json_numbers(mosaic->ground, 2));
    fn_json_put(line, "scale", fn_json_numbers(mosaic->scale, 2));
    return line;
}

static json_object *sheet_line(const fn_sheet *sheet, bool will_be_opened) {
    json_object *line = json_object_new_object();
    const fn_window w = sheet->window;
    fn_json_put_text(line, "name", sheet->name);
    fn_json_put_text(line, "source", will_be_opened ? sheet->source : fn_public_source(sheet->source));
    fn_json_put_hash(line, "stamp", sheet->stamp);
    fn_json_put_hash(line, "place", sheet->place);
    fn_json_put_whole(line, "mosaic", sheet->mosaic);
    fn_json_put(line, "window", fn_json_numbers((double[]){w.x, w.y, w.width, w.height}, 4));
    fn_json_put_whole(line, "one_file", sheet->one_file);
    fn_json_put_text(line, "fault", fn_public_fault(sheet));
    return line;
}

bool fn_plan_save(const fn_plan *plan, fn_error *error) {
    char path[FN_MAX_PATH], partial[FN_MAX_PATH];
    fn_plan_path(plan, path, FN_PLAN_FILE);
    FILE *file = fn_unique_name(path, partial) ? fopen(partial, "wxe") : nullptr;
    if (!file)
        return fn_fail(error, "cannot write %s: %s", path, VSIStrerror(errno));
    write_line(file, head_line(plan));
    for (int i = 0; i < plan->mosaic_count; i++)
        write_line(file, mosaic_line(&plan->mosaics[i]));
    for (int i = 0; i < plan->count + plan->retired; i++)
        write_line(file, sheet_line(&plan->sheets[i], plan->for_tasks && i < plan->count));
    const bool written = !ferror(file);
    const bool ok =
        (fclose(file) == 0 && written && fn_sync_file(partial) && VSIRename(partial, path) == 0) ||
        fn_fail(error, "cannot write %s: %s", path, VSIStrerror(errno));
    if (!ok)
        VSIUnlink(partial);
    return ok;
}

static json_object *read_line(FILE *file) {
    char *text = nullptr;
    size_t capacity = 0;
    // NOLINTNEXTLINE(clang-analyzer-unix.Stream): the callers stop at the first missing line
    json_object *line = getline(&text, &capacity, file) > 0 ? json_tokener_parse(text) : nullptr;
    free(text);
    return line;
}

static bool read_mosaic(fn_plan *plan, json_object *line, fn_error *error) {
    fn_mosaic *mosaic = fn_plan_add_mosaic(plan, error);
    if (!mosaic)
        return false;
    mosaic->joins = fn_json_get_whole(line, "joins");
    mosaic->system = (int)fn_json_get_whole(line, "system");
    mosaic->type = (int)fn_json_get_whole(line, "type");
    return mosaic->system >= 0 && mosaic->system < CSLCount(plan->systems) &&
           fn_json_get_numbers(line, "transform", mosaic->transform, 6) &&
           fn_json_get_numbers(line, "ground", mosaic->ground, 2) &&
           fn_json_get_numbers(line, "scale", mosaic->scale, 2);
}

static bool read_sheet(fn_plan *plan, json_object *line, int *counter, fn_error *error) {
    const char *name = fn_json_get_text(line, "name"), *source = fn_json_get_text(line, "source"),
               *fault = fn_json_get_text(line, "fault");
    const int64_t mosaic = fn_json_get_whole(line, "mosaic");
    double w[4];
    bool ok = name && source && !strchr(name, '/') && mosaic >= FN_NO_MOSAIC && mosaic < plan->mosaic_count &&
              fn_json_get_numbers(line, "window", w, 4) &&
              (mosaic == FN_NO_MOSAIC || (w[2] >= 1 && w[3] >= 1));
    for (int axis = 0; ok && axis < 2; axis++)
        ok = fabs(w[axis]) <= FN_MAX_MODEL_LENGTH && fabs(w[axis] + w[axis + 2]) <= FN_MAX_MODEL_LENGTH;
    fn_sheet *sheet = ok ? fn_plan_add_sheet(plan, error) : nullptr;
    if (!sheet)
        return false;
    *sheet = (fn_sheet){CPLStrdup(source),
                        CPLStrdup(name),
                        fn_json_get_hash(line, "stamp"),
                        fn_json_get_hash(line, "place"),
                        (int)mosaic,
                        {(int)w[0], (int)w[1], (int)w[2], (int)w[3]},
                        .fault = fault ? CPLStrdup(fault) : nullptr,
                        .one_file = fn_json_get_whole(line, "one_file")};
    ++*counter;
    return true;
}

static bool read_body(fn_plan *plan, FILE *file, json_object *head, fn_error *error) {
    plan->settings = fn_json_get_hash(head, "settings");
    plan->task_side = (int)fn_json_get_whole(head, "task_side");
    json_object *systems = fn_json_get(head, "systems");
    for (int i = 0; i < fn_json_length(systems); i++)
        plan->systems = CSLAddString(plan->systems,
                                     json_object_get_string(json_object_array_get_idx(systems, (size_t)i)));
    const int64_t mosaics = fn_json_get_whole(head, "mosaics"),
                  sheets = mosaics + fn_json_get_whole(head, "sheets"),
                  lines = sheets + fn_json_get_whole(head, "retired");
    bool ok = plan->task_side > 0;
    for (int64_t i = 0; ok && i < lines; i++) {
        json_object *line = read_line(file);
        ok = i < mosaics ? read_mosaic(plan, line, error)
                         : read_sheet(plan, line, i < sheets ? &plan->count : &plan->retired, error);
        json_object_put(line);
    }
    return ok;
}

bool fn_plan_load(fn_plan *plan, fn_error *error) {
    char path[FN_MAX_PATH];
    FILE *file = fopen(fn_plan_path(plan, path, FN_PLAN_FILE), "re");
    if (!file)
        return errno == ENOENT || errno == ENOTDIR ||
               fn_fail(error, "cannot read %s: %s", path, VSIStrerror(errno));
    json_object *head = read_line(file);
    const int64_t format = fn_json_get_whole(head, "format");
    if (format > FORMAT)
        fn_error_set(error, "%s has format %lld, and this release reads up to %d: upgrade FreDNet", path,
                     (long long)format, FORMAT);
    else
        fn_error_set(error, "%s is damaged: delete it, and run the batch with --overwrite", path);
    const bool ok = format == FORMAT && read_body(plan, file, head, error);
    json_object_put(head);
    fclose(file);
    return ok;
}
