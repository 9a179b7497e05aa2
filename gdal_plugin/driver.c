#include "gdal_plugin/driver.h"

#include "gdal_plugin/command_guard.h"
#include "gdal_plugin/descriptor.h"
#include "gdal_plugin/paths.h"

#include <errno.h>

bool fn_driver_identify(const char *name, const char *header) {
    return STARTS_WITH_CI(name, FN_PREFIX) || (header && fn_descriptor_identify(header));
}

/* Other drivers' names put quotes around the file, so people do that here too. */
static char *imagery_in(const char *name) {
    const char *rest = name + strlen(FN_PREFIX);
    const size_t length = strlen(rest);
    const bool quoted = length > 2 && rest[0] == '"' && rest[length - 1] == '"' && !fn_file_exists(rest);
    char *imagery = CPLStrdup(rest + quoted);
    imagery[quoted ? length - 2 : length] = '\0';
    return imagery;
}

static char **merged(char **options, CSLConstList overrides) {
    for (; overrides && *overrides; overrides++)
        options = CSLAddString(options, *overrides);
    return options;
}

fn_map *fn_driver_open(const char *name, CSLConstList options, fn_error *error) {
    if (!fn_check_not_imagery(name, error))
        return nullptr;
    const bool prefixed = STARTS_WITH_CI(name, FN_PREFIX);
    fn_descriptor descriptor = {.imagery = prefixed ? imagery_in(name) : nullptr};
    fn_map *map = nullptr;
    if (prefixed
            ? *descriptor.imagery || fn_fail(error, "name the imagery after " FN_PREFIX ", without a space")
            : fn_descriptor_read(name, &descriptor, error)) {
        descriptor.options = merged(descriptor.options, options);
        map = fn_map_open(descriptor.imagery, descriptor.options, error);
        if (!map && !prefixed)
            fn_error_prefix(error, name);
    }
    fn_descriptor_free(descriptor);
    if (!map || fn_guard_command(map, name, error))
        return map;
    fn_map_release(map);
    return nullptr;
}

static const char *vrt_text(GDALDatasetH raster) {
    const bool is_vrt = raster && fn_has_driver(raster, (const char *[]){"VRT", nullptr});
    const char *const *xml = is_vrt ? (const char *const *)GDALGetMetadata(raster, "xml:VRT") : nullptr;
    return xml && xml[0] ? xml[0] : "";
}

/* For -srcwin, -b and the like, gdal_translate hands over a VRT in memory under the name of its input. */
static bool check_stored(GDALDatasetH source, fn_error *error) {
    const char *name = GDALGetDescription(source);
    GDALDriverH driver = GDALGetDatasetDriver(source);
    const bool in_memory = !*name || !driver || fn_has_driver(source, (const char *[]){"MEM", nullptr});
    GDALDatasetH stored = in_memory ? nullptr : GDALOpenEx(name, GDAL_OF_RASTER, nullptr, nullptr, nullptr);
    const bool same = stored && GDALGetRasterXSize(stored) == GDALGetRasterXSize(source) &&
                      GDALGetDatasetDriver(stored) == driver && !strcmp(vrt_text(stored), vrt_text(source));
    if (stored)
        GDALClose(stored);
    return same ||
           fn_fail(error,
                   "a .frednet file refers to a raster as it is stored. Save the window, band order or "
                   "other change as a VRT first, and refer to that");
}

static bool write_in_place(fn_descriptor descriptor, const char *path, fn_error *error) {
    char *folder = fn_folder_of(path);
    const bool ok = fn_descriptor_write(descriptor, path, folder, error);
    CPLFree(folder);
    return ok;
}

bool fn_driver_create(const char *path, GDALDatasetH source, const fn_map *source_map, CSLConstList options,
                      fn_error *error) {
    if (!source_map && !check_stored(source, error))
        return false;
    char **all = merged(source_map ? CSLDuplicate(source_map->option_list) : nullptr, options);
    /* Its warnings come when the new file is opened. */
    CPLPushErrorHandler(CPLQuietErrorHandler);
    fn_map *map =
        fn_map_open(source_map ? source_map->imagery.handles.name : GDALGetDescription(source), all, error);
    CPLPopErrorHandler();
    const bool ok =
        map &&
        (!fn_map_uses_file(map, path) || fn_fail(error, "%s is a file that the map is made from", path)) &&
        write_in_place(fn_descriptor_of(map), path, error);
    fn_map_release(map);
    CSLDestroy(all);
    return ok;
}

static bool check_replaceable(const char *path, fn_error *error) {
    static const char *const OURS[] = {FN_DRIVER_NAME, nullptr};
    return !fn_file_exists(path) || GDALIdentifyDriverEx(path, GDAL_OF_RASTER, OURS, nullptr) ||
           fn_fail(error, "%s exists, and is not a .frednet file", path);
}

bool fn_driver_copy(const char *to, const char *from, fn_error *error) {
    fn_descriptor descriptor = {};
    const bool ok = (!fn_same_file(to, from) || fn_fail(error, "%s and %s are the same file", to, from)) &&
                    check_replaceable(to, error) && fn_descriptor_read(from, &descriptor, error) &&
                    write_in_place(descriptor, to, error);
    fn_descriptor_free(descriptor);
    return ok;
}

bool fn_driver_delete(const char *path, fn_error *error) {
    return check_replaceable(path, error) &&
           (VSIUnlink(path) == 0 || fn_fail(error, "cannot delete %s: %s", path, VSIStrerror(errno)));
}
