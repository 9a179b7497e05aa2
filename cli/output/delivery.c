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
    const bool ok = (fn_sync_file(from) && VSIRename(from, to) == 0) ||
                    fn_fail(error, "cannot write %s: %s", to, VSIStrerror(errno));
    CPLFree(from);
    CPLFree(to);
    return ok;
}

bool fn_delivery_commit(const fn_delivery *delivery, fn_error *error) {
    char *staged = fn_delivery_path(delivery, "");
    /* A disk may own up to being full only now, and nothing has been touched yet. */
    bool ok =
        fn_sync_file(staged) || fn_fail(error, "cannot write %s: %s", delivery->target, VSIStrerror(errno));
    CPLFree(staged);
    for (int i = 0; ok && i < FN_COUNT(STALE_SUFFIXES); i++) {
        char *stale = path_in(delivery->folder, delivery, STALE_SUFFIXES[i]);
        VSIUnlink(stale);
        CPLFree(stale);
    }
    char **names = VSIReadDir(delivery->staging);
    for (int i = 0; ok && names && names[i]; i++)
        ok = !is_companion(delivery, names[i]) || move_into_place(delivery, names[i], error);
    CSLDestroy(names);
    return ok && move_into_place(delivery, CPLGetFilename(delivery->target), error);
}

void fn_delivery_end(fn_delivery *delivery) {
    if (delivery->staging[0])
        VSIRmdirRecursive(delivery->staging);
    CPLFree(delivery->folder);
}
