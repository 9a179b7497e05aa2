#include "gdal_plugin/imagery/handles.h"

#include "engine/base/pool.h"
#include "gdal_plugin/options.h"
#include "gdal_plugin/paths.h"
#include "gdal_plugin/trap.h"

#include <cpl_multiproc.h>
#include <stdlib.h>

/* GDAL keeps the mark, so that the command and the plugin, which each hold this code, see one another's. */
#define WORK_MARK "FREDNET_READING_IMAGERY"

bool fn_has_driver(GDALDatasetH raster, const char *const *drivers) {
    GDALDriverH driver = GDALGetDatasetDriver(raster);
    return driver && fn_find_word(drivers, GDALGetDriverShortName(driver)) >= 0;
}

/* As a whole list, since GDAL's debug mode warns of each single setting that it does not know. */
static void set_work_mark(const char *value) {
    char **settings = CSLSetNameValue(CPLGetThreadLocalConfigOptions(), WORK_MARK, value);
    CPLSetThreadLocalConfigOptions((const char *const *)settings);
    CSLDestroy(settings);
}

void fn_imagery_work_begin(void) {
    set_work_mark("YES");
}
void fn_imagery_work_end(void) {
    set_work_mark(nullptr);
}

bool fn_check_not_imagery(const char *name, fn_error *error) {
    return !CPLGetThreadLocalConfigOption(WORK_MARK, nullptr) ||
           fn_fail(error,
                   "%s is a FreDNet map, and cannot be the imagery of one: a map refers to "
                   "itself, or to another map that must be exported first",
                   name);
}

static bool has_driver(GDALDatasetH raster, const char *driver) {
    return fn_has_driver(raster, (const char *[]){driver, nullptr});
}

static GDALDatasetH open_raster(const char *name, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    /* Internal, so that GDAL's clean-up at exit leaves the closing to us. */
    GDALDatasetH raster = GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR | GDAL_OF_INTERNAL, nullptr,
                                     nullptr, nullptr);
    /* Other drivers complain of things that do not touch the pixels. A VRT that complains has dropped a
     * source. */
    trap.failed &= !raster || has_driver(raster, "VRT");
    /* Looking for a TIFF's mask later would make libtiff lose its place in a file of one strip. */
    for (int band = 1; raster && band <= GDALGetRasterCount(raster) && has_driver(raster, "GTiff"); band++)
        GDALGetMaskFlags(GDALGetRasterBand(raster, band));
    if (fn_trap_end(&trap, raster != nullptr, "open", name, error))
        return raster;
    if (raster)
        GDALClose(raster);
    return nullptr;
}

/* ENVI's reader takes a short file for a sparse one, and fills it up with zeros. */
static bool check_complete(GDALDatasetH raster, const char *name, fn_error *error) {
    VSIStatBufL status;
    if (!has_driver(raster, "ENVI") || VSIStatL(name, &status) != 0 ||
        GDALGetMetadataItem(raster, "file_compression", "ENVI"))
        return true;
    const double bytes = (double)GDALGetRasterXSize(raster) * GDALGetRasterYSize(raster) *
                         GDALGetRasterCount(raster) *
                         GDALGetDataTypeSizeBytes(GDALGetRasterDataType(GDALGetRasterBand(raster, 1)));
    return (double)status.st_size >= bytes ||
           fn_fail(error, "%s is truncated: it is shorter than its header says", name);
}

bool fn_handles_open(fn_handles *handles, const char *name, fn_error *error) {
    handles->name = fn_absolute_name(name, nullptr);
    /* Our threads already fill the cores. GDAL's own would also escape fn_imagery_work_begin. */
    handles->settings = CSLSetNameValue(CPLGetThreadLocalConfigOptions(), "GDAL_NUM_THREADS", "1");
    handles->settings = CSLSetNameValue(handles->settings, WORK_MARK, "YES");
    handles->settings = CSLSetNameValue(handles->settings, "VRT_NUM_THREADS", "1");
    handles->first = (fn_handle){.raster = open_raster(handles->name, error), .process = fn_process_id()};
    GDALDatasetH raster = handles->first.raster;
    if (raster && !GDALGetRasterCount(raster))
        return fn_fail(error, "%s has no bands of its own: name one of its subdatasets, which gdalinfo lists",
                       name);
    return raster && check_complete(raster, handles->name, error);
}

/* A forked child leaves its parent's handles open: closing one could move the file position that they share.
 */
void fn_handle_discard(fn_handle *handle) {
    if (handle->raster && handle->process == fn_process_id())
        GDALClose(handle->raster);
    handle->raster = nullptr;
}

void fn_handles_close(fn_handles *handles) {
    for (fn_handle *handle = handles->others, *next; handle; handle = next) {
        next = handle->next;
        fn_handle_discard(handle);
        free(handle);
    }
    fn_handle_discard(&handles->first);
    CSLDestroy(handles->settings);
    CPLFree(handles->name);
}

static bool is_alike(GDALDatasetH a, GDALDatasetH b) {
    return GDALGetRasterXSize(a) == GDALGetRasterXSize(b) && GDALGetRasterYSize(a) == GDALGetRasterYSize(b) &&
           GDALGetRasterCount(a) == GDALGetRasterCount(b) &&
           GDALGetRasterDataType(GDALGetRasterBand(a, 1)) == GDALGetRasterDataType(GDALGetRasterBand(b, 1));
}

static bool open_again(const fn_handles *handles, fn_handle *handle, fn_error *error) {
    handle->raster = open_raster(handles->name, error);
    if (!handle->raster || is_alike(handle->raster, handles->first.raster))
        return handle->raster != nullptr;
    fn_handle_discard(handle);
    return fn_fail(error, "%s has changed since the map was opened", handles->name);
}

/* Handles stay with their thread, since GDAL shares a warped VRT's source among those that one thread opens.
 */
fn_handle *fn_handles_take(fn_handles *handles, bool shared, fn_error *error) {
    const GIntBig thread = shared ? 0 : CPLGetPID();
    const long process = fn_process_id();
    CPLSetThreadLocalConfigOptions((const char *const *)handles->settings);
    fn_lock(&fn_shared);
    fn_handle *handle = handles->others;
    while (handle && (handle->thread != thread || handle->process != process))
        handle = handle->next;
    if (!handle && (handle = malloc(sizeof *handle))) {
        *handle = (fn_handle){.process = process, .thread = thread, .next = handles->others};
        handles->others = handle;
    }
    fn_unlock(&fn_shared);
    const bool ok =
        handle ? handle->raster || open_again(handles, handle, error) : fn_fail_memory(error, "the imagery");
    return ok ? handle : nullptr;
}
