#include "cli/output/delivery.h"

#include "cli/progress.h"
#include "gdal_plugin/paths.h"
#include "gdal_plugin/raster_search.h"

#include <errno.h>

/* GDAL would take these for the new file's statistics, overviews and mask. */
static const char *const STALE_SUFFIXES[] = {".aux.xml", ".ovr", ".msk"};
#define ASIDE_SUFFIX ".old"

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
    if (fn_unique_name(CPLFormFilename(delivery->folder, stem, nullptr), delivery->staging) &&
        VSIMkdir(delivery->staging, 0777) == 0)
        return true;
    delivery->staging[0] = '\0';
    return fn_fail(error, "cannot write %s: %s", target, VSIStrerror(errno));
}

char *fn_delivery_path(const fn_delivery *delivery, const char *suffix) {
    return CPLStrdup(CPLSPrintf("%s/%s%s", delivery->staging, CPLGetFilename(delivery->target), suffix));
}

static char **list_companions(const fn_delivery *delivery) {
    char **names = VSIReadDir(delivery->staging), **companions = nullptr;
    for (char **name = names; name && *name; name++)
        if (strcmp(*name, ".") != 0 && strcmp(*name, "..") != 0 &&
            strcmp(*name, CPLGetFilename(delivery->target)) != 0)
            companions = CSLAddString(companions, *name);
    CSLDestroy(names);
    return companions;
}

static char **add_if_file(char **names, const char *folder, const char *name) {
    char *path = fn_absolute_path(name, folder);
    if (fn_file_exists(path) && !fn_is_folder(path) && CSLFindStringCaseSensitive(names, name) < 0)
        names = CSLAddString(names, name);
    CPLFree(path);
    return names;
}

/* The files beside the target that describe an older one. */
static char **list_outdated(const fn_delivery *delivery, char **companions) {
    char **names = nullptr;
    for (char **name = companions; name && *name; name++)
        names = add_if_file(names, delivery->folder, *name);
    for (int i = 0; i < FN_COUNT(STALE_SUFFIXES); i++)
        names = add_if_file(names, delivery->folder,
                            CPLSPrintf("%s%s", CPLGetFilename(delivery->target), STALE_SUFFIXES[i]));
    return names;
}

static bool refuse(const fn_delivery *delivery, const char *name, fn_error *error) {
    return fn_fail(error, "cannot write %s/%s: %s", delivery->folder, name, VSIStrerror(errno));
}

static bool move(const char *name, const char *from_folder, const char *to_folder) {
    char *from = fn_absolute_path(name, from_folder), *to = fn_absolute_path(name, to_folder);
    const bool ok = VSIRename(from, to) == 0;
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

static void remove_file(const char *name, const char *folder) {
    char *path = fn_absolute_path(name, folder);
    VSIUnlink(path);
    CPLFree(path);
}

static bool move_in(const fn_delivery *delivery, const char *name, fn_error *error) {
    return move(name, delivery->staging, delivery->folder) || refuse(delivery, name, error);
}

/* The target goes last. After a failure, none of the new files is in place. */
static bool move_all_in(const fn_delivery *delivery, char **companions, fn_error *error) {
    bool ok = true;
    int moved = 0;
    for (; ok && companions && companions[moved]; moved += ok)
        ok = move_in(delivery, companions[moved], error);
    ok = ok && move_in(delivery, CPLGetFilename(delivery->target), error);
    while (!ok && moved--)
        remove_file(companions[moved], delivery->folder);
    return ok;
}

/* The outdated files wait in a folder of their own, and come back if the old target stays. */
static bool replace(const fn_delivery *delivery, char **companions, char **outdated, fn_error *error) {
    char aside[sizeof delivery->staging + sizeof ASIDE_SUFFIX];
    snprintf(aside, sizeof aside, "%s" ASIDE_SUFFIX, delivery->staging);
    bool ok = VSIMkdir(aside, 0777) == 0 || refuse(delivery, *outdated, error);
    int moved = 0;
    /* Another process that delivers the same file may have been faster. */
    for (; ok && outdated[moved]; moved += ok)
        ok = move(outdated[moved], delivery->folder, aside) || errno == ENOENT ||
             refuse(delivery, outdated[moved], error);
    ok = ok && move_all_in(delivery, companions, error);
    while (moved--)
        if (ok)
            remove_file(outdated[moved], aside);
        else
            move(outdated[moved], aside, delivery->folder);
    if (VSIRmdir(aside) != 0 && !ok && fn_is_folder(aside)) {
        const fn_error cause = *error;
        fn_error_set(error, "%s. The files that lay beside it are in %s", cause.message, aside);
    }
    return ok;
}

bool fn_delivery_commit(const fn_delivery *delivery, fn_error *error) {
    char **companions = list_companions(delivery);
    /* A disk may own up to being full only now, and nothing has been touched yet. */
    bool ok = sync_staged(delivery, CPLGetFilename(delivery->target), error);
    for (char **name = companions; ok && name && *name; name++)
        ok = sync_staged(delivery, *name, error);
    char **outdated = list_outdated(delivery, companions);
    ok = ok && (outdated ? replace(delivery, companions, outdated, error)
                         : move_all_in(delivery, companions, error));
    CSLDestroy(outdated);
    CSLDestroy(companions);
    return ok;
}

void fn_delivery_end(fn_delivery *delivery) {
    if (delivery->staging[0])
        VSIRmdirRecursive(delivery->staging);
    CPLFree(delivery->folder);
}
