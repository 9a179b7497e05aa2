#include "gdal_plugin/paths.h"

#include <cpl_vsi.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *const ARCHIVES[] = {"/vsizip/", "/vsitar/", "/vsigzip/", "/vsi7z/", "/vsirar/", nullptr};

typedef struct {
    size_t start, length;
} part;

bool fn_file_exists(const char *path) {
    VSIStatBufL status;
    return VSIStatExL(path, &status, VSI_STAT_EXISTS_FLAG) == 0;
}

bool fn_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (stat(a, &first) != 0 || stat(b, &second) != 0)
        return !strcmp(a, b);
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static char *copy_part(const char *text, part p) {
    char *copy = CPLCalloc(p.length + 1, 1);
    return memcpy(copy, text + p.start, p.length);
}

/* `name` with the part replaced by `middle`. */
static char *splice(const char *name, part p, const char *middle) {
    const size_t size = strlen(name) - p.length + strlen(middle) + 1;
    char *result = CPLMalloc(size);
    snprintf(result, size, "%.*s%s%s", (int)p.start, name, middle, name + p.start + p.length);
    return result;
}

static char *join(const char *folder, const char *path) {
    const size_t size = strlen(folder) + strlen(path) + 2;
    char *result = CPLMalloc(size);
    snprintf(result, size, "%s/%s", strcmp(folder, "/") ? folder : "", path);
    return result;
}

/* "maps/../ortho.tif" would stop working when maps is moved. */
static char *without_detours(char *path) {
    char *last = nullptr;
    for (char *at = path; (at = strstr(at, "/../")); at++)
        last = at + strlen("/..");
    char *head = last ? copy_part(path, (part){0, (size_t)(last - path)}) : nullptr,
         *real = head ? realpath(head, nullptr) : nullptr;
    char *result = real ? join(real, last + 1) : CPLStrdup(path);
    free(real);
    CPLFree(head);
    CPLFree(path);
    return result;
}

char *fn_absolute_path(const char *path, const char *folder) {
    if (path[0] == '/')
        return without_detours(CPLStrdup(path));
    char *current = folder ? nullptr : CPLGetCurrentDir();
    char *result = folder || current ? join(folder ? folder : current, path) : CPLStrdup(path);
    CPLFree(current);
    return without_detours(result);
}

char *fn_folder_of(const char *file) {
    char *folder = fn_absolute_path(file, nullptr), *slash = strrchr(folder, '/');
    if (slash)
        slash[slash == folder] = '\0';
    char *real = realpath(folder, nullptr);
    if (real) {
        CPLFree(folder);
        folder = CPLStrdup(real);
        free(real);
    }
    return folder;
}

static size_t archive_prefix(const char *name) {
    for (const char *const *prefix = ARCHIVES; *prefix; prefix++)
        if (STARTS_WITH(name, *prefix)) {
            const size_t length = strlen(*prefix) + (name[strlen(*prefix)] == '{');
            return length + archive_prefix(name + length);
        }
    return 0;
}

static bool part_exists(const char *name, part p, const char *folder) {
    char *text = copy_part(name, p), *path = fn_absolute_path(text, folder);
    const bool exists = p.length && !STARTS_WITH(text, "//") && fn_file_exists(path);
    CPLFree(text);
    CPLFree(path);
    return exists;
}

/* Which part of a name is a path; empty if none is. Drivers put the file after a colon, quoted or not, and
 * vrt:// puts it before a question mark. */
static part find_path(const char *name, const char *folder) {
    const size_t prefix = archive_prefix(name), length = strlen(name);
    if (prefix || name[0] == '/' || !strchr(name, ':') || part_exists(name, (part){0, length}, folder))
        return (part){prefix, length - prefix};
    if (STARTS_WITH_CI(name, "vrt://"))
        return (part){strlen("vrt://"), strcspn(name, "?") - strlen("vrt://")};
    for (const char *colon = strchr(name, ':'); colon; colon = strchr(colon + 1, ':')) {
        const bool quoted = colon[1] == '"';
        const part field = {(size_t)(colon - name) + 1 + quoted,
                            strcspn(colon + 1 + quoted, quoted ? "\"" : ":")};
        if (part_exists(name, field, folder))
            return field;
    }
    return (part){0, 0};
}

char *fn_absolute_name(const char *name, const char *folder) {
    const part p = name[0] == '<' ? (part){0, 0} : find_path(name, folder);
    char *text = copy_part(name, p), *path = p.length ? fn_absolute_path(text, folder) : CPLStrdup("");
    char *result = splice(name, p, path);
    CPLFree(text);
    CPLFree(path);
    return result;
}

/* How much of a path names `folder`, with the slash after it; 0 if it lies elsewhere. Links do not matter. */
static size_t length_in_folder(const char *name, part path, const char *folder) {
    for (size_t length = path.length; length > 1; length--) {
        char *ancestor =
            name[path.start + length - 1] == '/' ? copy_part(name, (part){path.start, length - 1}) : nullptr;
        const bool found = ancestor && fn_same_file(ancestor, folder);
        CPLFree(ancestor);
        if (found)
            return length;
    }
    return 0;
}

char *fn_relative_name(const char *name, const char *folder, int most_steps_up) {
    const part path = find_path(name, folder);
    char *base = CPLStrdup(folder), *steps = CPLCalloc((size_t)most_steps_up + 1, sizeof "../"), *slash;
    size_t length = length_in_folder(name, path, base);
    for (size_t step = 0; !length && step < (size_t)most_steps_up && (slash = strrchr(base, '/')); step++) {
        *slash = '\0';
        memcpy(steps + step * strlen("../"), "../", sizeof "../");
        length = length_in_folder(name, path, base);
    }
    char *result = length ? splice(name, (part){path.start, length}, steps) : CPLStrdup(name);
    CPLFree(base);
    CPLFree(steps);
    return result;
}

char *fn_file_in_name(const char *name) {
    char *path = copy_part(name, find_path(name, nullptr));
    if (!archive_prefix(name))
        return path;
    path[strcspn(path, "}")] = '\0';
    for (char *slash; !fn_file_exists(path) && (slash = strrchr(path, '/'));)
        *slash = '\0';
    return path;
}
