/* From files, folders and lists to sheets. */
#include "cli/batch/planning.h"
#include "cli/output/json.h"
#include "gdal_plugin/paths.h"

#include <errno.h>

static const char *const LISTS[] = {"txt", "lst", "list", nullptr};

typedef struct {
    fn_raster_list list;
    json_object *named; /* has a key for each path that was given as it is */
} finds;

static bool note(json_object *set, const char *key, fn_error *error) {
    return fn_json_put_whole(set, key, 1) || fn_fail_memory(error, "the list of sheets");
}

static bool find(const char *place, const char *out, finds *found, fn_error *error) {
    return note(found->named, place, error) && fn_find_rasters(place, out, &found->list, error);
}

static char *trimmed(char *line) {
    line += STARTS_WITH(line, "\xEF\xBB\xBF") ? 3 : 0;
    line += strspn(line, " \t");
    size_t length = strlen(line);
    while (length && strchr(" \t", line[length - 1]))
        line[--length] = '\0';
    /* As a file manager copies a path. */
    if (length > 1 && line[0] == '"' && line[length - 1] == '"') {
        line[length - 1] = '\0';
        line++;
    }
    return line;
}

/* A list from Windows has backslashes between folders. */
static char *resolve(const char *name, const char *folder) {
    char *path = fn_absolute_name(name, folder);
    if (!strchr(name, '\\') || fn_file_exists(path))
        return path;
    char *slashed = CPLStrdup(name);
    for (char *letter = slashed; (letter = strchr(letter, '\\'));)
        *letter = '/';
    char *other = fn_absolute_name(slashed, folder);
    const bool found = fn_file_exists(other);
    CPLFree(slashed);
    CPLFree(found ? path : other);
    return found ? other : path;
}

/* A relative name starts from the list's folder or from the current one, whichever has it. */
static bool find_listed(const char *name, const char *list, const char *out, finds *found, fn_error *error) {
    char *folder = fn_folder_of(list), *beside = resolve(name, folder), *here = resolve(name, nullptr);
    const bool differ = strcmp(beside, here) != 0, is_beside = differ && fn_file_exists(beside);
    const bool ok = (!is_beside || !fn_file_exists(here) || fn_same_file(beside, here) ||
                     fn_fail(error, "%s lists %s, which could be %s or %s: give the whole path", list, name,
                             beside, here)) &&
                    find(is_beside ? beside : here, out, found, error);
    CPLFree(folder);
    CPLFree(beside);
    CPLFree(here);
    return ok;
}

static bool check_count(int count, fn_error *error) {
    return count <= FN_MOST_SHEETS ||
           fn_fail(error, "there are %d sheets, and a batch may have %d", count, FN_MOST_SHEETS);
}

/* Leaves only the list's names in the text, each ending with a zero, and returns their number. */
static int pack_names(char *text) {
    int count = 0;
    char *end = text, *rest = nullptr;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(nullptr, "\r\n", &rest)) {
        const char *name = trimmed(line);
        const size_t size = strlen(name) + 1;
        if (*name && *name != '#') {
            end = (char *)memmove(end, name, size) + size;
            count++;
        }
    }
    return count;
}

static bool read_list(const char *path, const char *out, finds *found, fn_error *error) {
    GByte *text = nullptr;
    vsi_l_offset bytes = 0;
    CPLPushErrorHandler(CPLQuietErrorHandler);
    bool ok = VSIIngestFile(nullptr, path, &text, &bytes, (GIntBig)FN_MOST_SHEETS * 256) ||
              fn_fail(error, "cannot read the list %s: %s", path,
                      fn_file_exists(path) ? CPLGetLastErrorMsg() : VSIStrerror(ENOENT));
    CPLPopErrorHandler();
    ok = ok && (!memchr(text, 0, (size_t)bytes) ||
                fn_fail(error, "%s is not UTF-8 text: save the list as UTF-8", path));
    const int count = ok ? pack_names((char *)text) : 0;
    /* Counting takes far less time than looking for them. */
    ok = ok && check_count(found->list.count + count, error);
    const char *name = (char *)text;
    for (int i = 0; ok && i < count; i++, name += strlen(name) + 1)
        ok = find_listed(name, path, out, found, error);
    CPLFree(text);
    return ok;
}

bool fn_is_mosaic_file(const char *name) {
    if (!STARTS_WITH(name, FN_MOSAIC_STEM))
        return false;
    name += strlen(FN_MOSAIC_STEM);
    return EQUAL(name + (*name == '-' ? 1 + strspn(name + 1, "0123456789") : 0), ".vrt");
}

/* `outputs` has a key for each map of earlier runs. */
static bool is_own_output(const fn_plan *plan, json_object *outputs, const char *source) {
    const char *file = CPLGetFilename(source);
    return (fn_json_get(outputs, file) || fn_is_mosaic_file(file)) &&
           fn_same_file(CPLGetDirname(source), plan->folder);
}

static bool add_sheets(fn_plan *plan, const fn_plan *before, const finds *found, fn_error *error) {
    json_object *seen = json_object_new_object(), *outputs = json_object_new_object();
    bool ok = true;
    for (int i = 0; ok && i < before->count + before->retired; i++)
        ok = note(outputs, CPLSPrintf("%s.tif", before->sheets[i].name), error);
    for (int i = 0; ok && i < found->list.count; i++) {
        char *source = fn_absolute_name(found->list.items[i].path, nullptr),
             *real = realpath(source, nullptr);
        const char *key = real ? real : source;
        const bool wanted = !fn_json_get(seen, key) && !is_own_output(plan, outputs, source);
        fn_sheet *sheet = wanted ? fn_plan_add_sheet(plan, error) : nullptr;
        ok = sheet || !wanted;
        if (sheet) {
            ok = note(seen, key, error);
            sheet->source = CPLStrdup(source);
            sheet->searched = !fn_json_get(found->named, found->list.items[i].path);
            plan->count++;
        }
        free(real);
        CPLFree(source);
    }
    json_object_put(seen);
    json_object_put(outputs);
    return ok;
}

bool fn_gather_sheets(fn_plan *plan, const fn_plan *before, char **operands, fn_error *error) {
    finds found = {.named = json_object_new_object()};
    bool ok = true;
    for (char **operand = operands; ok && *operand; operand++)
        ok = fn_find_word(LISTS, CPLGetExtension(*operand)) >= 0 && !fn_is_folder(*operand)
                 ? read_list(*operand, plan->folder, &found, error)
                 : find(*operand, plan->folder, &found, error);
    ok = ok && check_count(found.list.count, error) && add_sheets(plan, before, &found, error) &&
         (plan->count || fn_fail(error, "%s holds no imagery", operands[0]));
    fn_raster_list_free(&found.list);
    json_object_put(found.named);
    return ok;
}
