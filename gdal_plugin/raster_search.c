#include "gdal_plugin/raster_search.h"

#include "engine/base/growth.h"
#include "gdal_plugin/options.h"
#include "gdal_plugin/paths.h"

#include <errno.h>
#include <gdal.h>

enum { DEEPEST_FOLDER = 64 };

static const char *const RASTERS[] = {"tif", "tiff", "jp2", "jpg", "jpeg",
                                      "png", "ecw",  "sid", "img", nullptr};
/* Side-car files, and others that some driver would open. Listing the common ones also saves asking GDAL. */
static const char *const OTHERS[] = {"ovr", "msk",  "aux",     "rrd",     "xml",     "hdr",  "prj", "tfw",
                                     "jgw", "pgw",  "j2w",     "wld",     "qml",     "csv",  "txt", "pdf",
                                     "svg", "shp",  "shx",     "dbf",     "kml",     "kmz",  "zip", "gz",
                                     "tar", "json", "geojson", "frednet", "parquet", nullptr};

typedef struct visit {
    const char *folder;
    const struct visit *parent;
    int depth;
} visit;

typedef struct {
    const char *skipped;
    size_t root_length;
    fn_raster_list *list;
    fn_error *error;
    bool (*is_wanted)(const char *path);
} search;

bool fn_is_folder(const char *path) {
    VSIStatBufL status;
    return VSIStatExL(path, &status, VSI_STAT_EXISTS_FLAG | VSI_STAT_NATURE_FLAG) == 0 &&
           VSI_ISDIR(status.st_mode);
}

static bool add(const search *s, const char *path, size_t name_offset) {
    fn_raster_list *list = s->list;
    if (!fn_reserve(&list->items, &list->capacity, (size_t)list->count + 1, sizeof *list->items))
        return fn_fail_memory(s->error, "the list of files");
    char *copy = CPLStrdup(path);
    list->items[list->count++] = (fn_found_raster){copy, copy + name_offset};
    return true;
}

bool fn_holds(const char *name, fn_contents contents) {
    const bool bands = contents == FN_RASTER_BANDS;
    CPLPushErrorHandler(CPLQuietErrorHandler);
    GDALDatasetH file = GDALOpenEx(name, bands ? GDAL_OF_RASTER : GDAL_OF_VECTOR, nullptr, nullptr, nullptr);
    const bool holds = file && (bands ? GDALGetRasterCount(file) : GDALDatasetGetLayerCount(file));
    if (file)
        GDALClose(file);
    CPLPopErrorHandler();
    CPLErrorReset();
    return holds;
}

static bool is_raster(const char *path) {
    VSIStatBufL status;
    return fn_find_word(RASTERS, CPLGetExtension(path)) >= 0 ||
           (fn_find_word(OTHERS, CPLGetExtension(path)) < 0 && VSIStatL(path, &status) == 0 &&
            VSI_ISREG(status.st_mode) && fn_holds(path, FN_RASTER_BANDS));
}

/* A link may lead back up. */
static bool should_enter(const search *s, const char *folder, const visit *from) {
    for (; from; from = from->parent)
        if (fn_same_file(from->folder, folder))
            return false;
    return !(s->skipped && fn_same_file(folder, s->skipped)) &&
           !fn_file_exists(CPLFormFilename(folder, "frednet.sqlite", nullptr));
}

static bool search_folder(const search *s, const visit *here) {
    if (here->depth > DEEPEST_FOLDER)
        return fn_fail(s->error, "a search cannot go more than %d folders deep, as to %s", DEEPEST_FOLDER,
                       here->folder);
    errno = 0;
    char **names = VSIReadDir(here->folder);
    bool ok = names || errno != EACCES ||
              fn_fail(s->error, "cannot list the folder %s: %s", here->folder, VSIStrerror(EACCES));
    for (int i = 0; ok && names && names[i]; i++) {
        if (names[i][0] == '.')
            continue;
        const size_t length = strlen(here->folder), size = length + strlen(names[i]) + 2;
        char *path = CPLMalloc(size);
        snprintf(path, size, "%s%s%s", here->folder, here->folder[length - 1] == '/' ? "" : "/", names[i]);
        if (fn_is_folder(path))
            ok = !should_enter(s, path, here) || search_folder(s, &(visit){path, here, here->depth + 1});
        else
            ok = !s->is_wanted(path) || add(s, path, s->root_length);
        CPLFree(path);
    }
    CSLDestroy(names);
    return ok;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const fn_found_raster *)a)->name, ((const fn_found_raster *)b)->name);
}

bool fn_find_files(const char *place, const char *skipped, bool (*is_wanted)(const char *path),
                   fn_raster_list *list, fn_error *error) {
    const size_t length = strlen(place);
    const search s = {skipped, length + (length && place[length - 1] != '/'), list, error, is_wanted};
    if (!length || !fn_is_folder(place))
        return add(&s, place, (size_t)(CPLGetFilename(place) - place));
    const int first = list->count;
    const bool ok = search_folder(&s, &(visit){place, nullptr, 0});
    if (list->count > first)
        qsort(list->items + first, (size_t)(list->count - first), sizeof *list->items, compare_names);
    return ok;
}

bool fn_find_rasters(const char *place, const char *skipped, fn_raster_list *list, fn_error *error) {
    return fn_find_files(place, skipped, is_raster, list, error);
}

void fn_raster_list_free(fn_raster_list *list) {
    for (int i = 0; i < list->count; i++)
        CPLFree(list->items[i].path);
    free(list->items);
}
