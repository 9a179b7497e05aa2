/* The work folder holds outputs in the making, each in a folder that its process keeps locked, and parts. */
#include "cli/batch/chore.h"
#include "cli/output/json.h"

const char *fn_work_tag(const fn_sheet *sheet, char tag[FN_HASH_TEXT]) {
    fn_hash_text(fn_hash_string((fn_hash){}, sheet->name), tag);
    return tag;
}

void fn_remove_leftovers(const fn_plan *plan, const int *sheets, int count, bool with_parts) {
    char path[FN_MAX_PATH], tag[FN_HASH_TEXT];
    json_object *tags = json_object_new_object();
    for (int i = 0; i < count; i++)
        fn_json_put_whole(tags, fn_work_tag(&plan->sheets[sheets[i]], tag), 1);
    char **files = VSIReadDir(fn_plan_path(plan, path, FN_WORK_FOLDER));
    for (char **file = files; file && *file; file++) {
        snprintf(tag, sizeof tag, "%s", *file);
        if (!fn_json_get(tags, tag))
            continue;
        fn_error in_use;
        const bool is_part = !fn_is_folder(fn_plan_path(plan, path, FN_WORK_FOLDER "/%s", *file));
        const int lock = is_part ? -1 : fn_lock_folder(path, &in_use);
        if (lock >= 0)
            VSIRmdirRecursive(path);
        if (is_part && with_parts)
            VSIUnlink(path);
        fn_unlock_folder(lock);
    }
    CSLDestroy(files);
    json_object_put(tags);
}
