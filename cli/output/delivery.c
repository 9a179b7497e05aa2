#include "cli/output/delivery.h"

#include "cli/progress.h"
#include "gdal_plugin/paths.h"

#include <errno.h>

/* GDAL would take these for the new file's statistics, overviews and mask. */
static const char *const STALE_SUFFIXES[] = {".aux.xml", ".ovr", ".msk"};

bool fn_delivery_begin(fn_delivery *delivery, const char *target, fn_error *error) {
    const bool ok = fn_delivery_begin_at(delivery, target, ".frednet", error);
    if (ok)
        fn_announce_scratch(delivery->staging);
    return ok;
}

bool fn_delivery_begin_at(fn_delivery *delivery, const char *target, const char *stem, fn_error *error) {
    *delivery = (fn_delivery){.target = target, .folder = fn_folder_of(target)};
    if (STARTS_WITH(target, "/vsi"))
        return fn_fail(error, "%s is not a local file; gdal_translate can write there", target);
    if (fn_unique_name(CPLFormFilename(delivery->folder, stem, NULL), delivery->staging) &&
        VSIMkdir(delivery->staging, 0777) == 0)
        return true;
    delivery->staging[0] = '\0';
    return fn_fail(error, "cannot write %s: %s", target, VSIStrerror(errno));
}

static char *path_in(const char *folder, const fn_delivery *delivery, const char *suffix) {
    return CPLStrdup(CPLSPrintf("%s/%s%s", folder, CPLGetFilename(delivery->target), suffix));
}

char *fn_delivery_path(const fn_delivery *delivery, const char *suffix) {
    return path_in(delivery->staging, delivery, suffix);
}

static bool is_companion(const fn_delivery *delivery, const char *name) {
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
           strcmp(name, CPLGetFilename(delivery->target)) != 0;
}

static bool move_into_place(const fn_delivery *delivery, const char *name, fn_error *error) {
    char *from = fn_absolute_path(name, delivery->staging), *to = fn_absolute_path(name, delivery->folder);
    const bool ok = VSIRename(from, to) == 0 || fn_fail(error, "cannot write %s: %s", to, VSIStrerror(errno));
    CPLFree(from);
    CPLFree(to);
    return ok;
}

static bool sync_staged(const fn_delivery *delivery, const char *name, fn_error *error) {
    char *staged = fn_absolute_path(name, delivery->staging);
    const bool ok =
        fn_sync_file(staged) || fn_fail(error, "cannot write %s: %s", delivery->target, VSIStrerror(errno));
    CPLFree(staged);
    return ok;
}

static void remove_beside(const fn_delivery *delivery, const char *name) {
    char *path = fn_absolute_path(name, delivery->folder);
    VSIUnlink(path);
    CPLFree(path);
}

bool fn_delivery_commit(const fn_delivery *delivery, fn_error *error) {
    const char *own_name = CPLGetFilename(delivery->target);
    char **names = VSIReadDir(delivery->staging);
    /* A disk may own up to being full only now, and nothing has been touched yet. */
    bool ok = sync_staged(delivery, own_name, error);
    for (int i = 0; ok && names && names[i]; i++)
        ok = !is_companion(delivery, names[i]) || sync_staged(delivery, names[i], error);
    int moved = 0;
    for (; ok && names && names[moved]; moved += ok)
        ok = !is_companion(delivery, names[moved]) || move_into_place(delivery, names[moved], error);
    for (int i = 0; ok && i < FN_COUNT(STALE_SUFFIXES); i++) {
        const char *stale = CPLSPrintf("%s%s", own_name, STALE_SUFFIXES[i]);
        if (CSLFindStringCaseSensitive(names, stale) < 0)
            remove_beside(delivery, stale);
    }
    ok = ok && move_into_place(delivery, own_name, error);
    while (!ok && moved-- && !fn_file_exists(delivery->target))
        if (is_companion(delivery, names[moved]))
            remove_beside(delivery, names[moved]);
    CSLDestroy(names);
    return ok;
}

void fn_delivery_end(fn_delivery *delivery) {
    if (delivery->staging[0])
        VSIRmdirRecursive(delivery->staging);
    CPLFree(delivery->folder);
}
