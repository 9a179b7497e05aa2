/* Gives each sheet a name that no other has, or has left a map under, and that it keeps from run to run. */
#include "cli/batch/planning.h"
#include "cli/batch/secrets.h"
#include "cli/output/json.h"

#include <ctype.h>

enum { NAME_SIZE = 1024 };
typedef enum { PLAIN, WITH_FOLDER, WITH_EXTENSION, NUMBERED } style;

/* Some file systems ignore letter case. */
static const char *folded(const char *name, char key[NAME_SIZE]) {
    snprintf(key, NAME_SIZE, "%s", name);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return key;
}

static int count_of(json_object *counts, const char *name) {
    char key[NAME_SIZE];
    return (int)fn_json_get_whole(counts, folded(name, key));
}

static bool count_up(json_object *counts, const char *name) {
    char key[NAME_SIZE];
    return fn_json_put_whole(counts, folded(name, key), count_of(counts, name) + 1);
}

/* A name that went unnoted would let one file replace another. */
static bool note(json_object *counts, const char *name, fn_error *error) {
    return count_up(counts, name) || fn_fail_memory(error, "the sheets' names");
}

static const char *suggest(const char *source, style how, char name[NAME_SIZE]) {
    char path[FN_MAX_PATH];
    snprintf(path, sizeof path, "%s", fn_source_without_query(source));
    const char *stem = CPLGetBasename(path);
    if (how == PLAIN)
        snprintf(name, NAME_SIZE, "%s", stem);
    else if (how == WITH_EXTENSION)
        snprintf(name, NAME_SIZE, "%s_%s", stem, CPLGetExtension(path));
    else
        snprintf(name, NAME_SIZE, "%s_%s", CPLGetFilename(CPLGetDirname(path)), stem);
    if (name[0] == '.' || !name[0])
        snprintf(name, NAME_SIZE, "_%s", stem);
    return name;
}

static bool name_the_unnamed(fn_plan *plan, json_object *taken, style how, fn_error *error) {
    json_object *wishes = json_object_new_object();
    char name[NAME_SIZE];
    for (fn_sheet *sheet = plan->sheets; how != NUMBERED && sheet < plan->sheets + plan->count; sheet++)
        if (!sheet->name)
            count_up(wishes, suggest(sheet->source, how, name));
    bool ok = true;
    for (fn_sheet *sheet = plan->sheets; ok && sheet < plan->sheets + plan->count; sheet++) {
        if (sheet->name)
            continue;
        const char *wish = suggest(sheet->source, how, name);
        while (ok && how == NUMBERED && (wish == name || count_of(taken, wish))) {
            ok = note(wishes, name, error);
            wish = CPLSPrintf("%s_%d", name, count_of(wishes, name));
        }
        if (count_of(wishes, wish) > 1 && how != NUMBERED)
            continue;
        if (ok && !count_of(taken, wish)) {
            sheet->name = CPLStrdup(wish);
            ok = note(taken, wish, error);
        }
    }
    json_object_put(wishes);
    return ok;
}

static const char *place_key(const fn_sheet *sheet) {
    char place[FN_HASH_TEXT];
    fn_hash_text(sheet->place, place);
    return CPLSPrintf("%s %.255s", place, CPLGetFilename(fn_source_without_query(sheet->source)));
}

/* By its path; else, if its folder was moved or is mounted elsewhere, by its file's name, size, time and
 * place. Another year's sheet may well have the same name and place. */
static void inherit_names(fn_plan *plan, const fn_plan *before, bool *inherited, bool moved) {
    json_object *known = json_object_new_object();
    for (int i = 0; i < before->count + before->retired; i++)
        if (!inherited[i])
            fn_json_put_whole(
                known, moved ? place_key(&before->sheets[i]) : fn_public_source(before->sheets[i].source),
                i + 1);
    for (fn_sheet *sheet = plan->sheets; sheet < plan->sheets + plan->count; sheet++) {
        const int64_t index =
            fn_json_get_whole(known, moved ? place_key(sheet) : fn_public_source(sheet->source)) - 1;
        if (sheet->name || index < 0 || inherited[index])
            continue;
        const fn_sheet *old = &before->sheets[index];
        if (!moved || fn_hash_equal(old->stamp, sheet->stamp)) {
            sheet->name = CPLStrdup(old->name);
            inherited[index] = true;
        }
    }
    json_object_put(known);
}

static bool check_free(const fn_plan *plan, json_object *present, const char *file, fn_error *error) {
    return !count_of(present, file) ||
           fn_fail(error, "%s/%s exists, and is not from this batch; --overwrite replaces it", plan->folder,
                   file);
}

static bool check_names(const fn_plan *plan, const fn_plan *before, char **files, json_object *present,
                        fn_error *error) {
    json_object *ours = json_object_new_object();
    for (int i = 0; i < before->count + before->retired; i++)
        count_up(ours, before->sheets[i].name);
    bool ok = before->count || check_free(plan, present, FN_TABLE_FILE, error);
    for (char **file = files; ok && !before->count && file && *file; file++)
        ok = !fn_is_mosaic_file(*file) || check_free(plan, present, *file, error);
    for (const fn_sheet *sheet = plan->sheets; ok && sheet < plan->sheets + plan->count; sheet++)
        ok = count_of(ours, sheet->name) ||
             (check_free(plan, present, CPLSPrintf("%s.tif", sheet->name), error) &&
              check_free(plan, present, CPLSPrintf("%s.json", sheet->name), error));
    json_object_put(ours);
    return ok;
}

static bool retire(fn_plan *plan, const fn_sheet *old, fn_error *error) {
    fn_sheet *sheet = fn_plan_add_sheet(plan, error);
    if (sheet) {
        *sheet = (fn_sheet){CPLStrdup(old->source), CPLStrdup(old->name), old->stamp, old->place,
                            .mosaic = FN_NO_MOSAIC};
        plan->retired++;
    }
    return sheet != nullptr;
}

bool fn_name_sheets(fn_plan *plan, const fn_plan *before, char **files, bool overwrite, fn_error *error) {
    const int known = before->count + before->retired;
    bool *inherited = calloc((size_t)known + 1, sizeof *inherited);
    if (!inherited)
        return fn_fail_memory(error, "the list of sheets");
    inherit_names(plan, before, inherited, false);
    inherit_names(plan, before, inherited, true);
    json_object *taken = json_object_new_object(), *present = json_object_new_object();
    bool ok = true;
    for (char **file = files; ok && file && *file; file++)
        ok = note(present, *file, error);
    /* A sheet that is gone and left no map, such as a mistyped one, frees its name. */
    for (int i = 0; ok && i < known; i++) {
        const fn_sheet *old = &before->sheets[i];
        if (inherited[i] || count_of(present, CPLSPrintf("%s.tif", old->name)))
            ok = note(taken, old->name, error) && (inherited[i] || retire(plan, old, error));
    }
    for (style how = PLAIN; ok && how <= NUMBERED; how++)
        ok = name_the_unnamed(plan, taken, how, error);
    ok = ok && (overwrite || check_names(plan, before, files, present, error));
    json_object_put(taken);
    json_object_put(present);
    free(inherited);
    return ok;
}
