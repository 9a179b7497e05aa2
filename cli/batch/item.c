#include "cli/batch/item.h"

#include "cli/batch/footprint.h"
#include "cli/output/json.h"
#include "gdal_plugin/map_description.h"
#include "gdal_plugin/paths.h"

#include <errno.h>
#include <time.h>

enum { FORMAT = 1 };

static const char *const EXTENSIONS[] = {"https://stac-extensions.github.io/projection/v1.1.0/schema.json",
                                         "https://stac-extensions.github.io/file/v2.1.0/schema.json"};

static void put_times(json_object *properties, GDALDatasetH raster) {
    static const char STYLE[] = "%Y-%m-%dT%H:%M:%SZ";
    char text[32];
    struct tm now, taken = {};
    strftime(text, sizeof text, STYLE, gmtime_r(&(time_t){time(nullptr)}, &now));
    fn_json_put_text(properties, "created", text);
    const char *acquired = GDALGetMetadataItem(raster, "ACQUISITIONDATETIME", "IMAGERY");
    if (acquired && strptime(acquired, "%Y-%m-%d %H:%M:%S", &taken))
        strftime(text, sizeof text, STYLE, &taken);
    fn_json_put_text(properties, "datetime", text);
}

static void put_projection(json_object *properties, GDALDatasetH raster) {
    OGRSpatialReferenceH crs = GDALGetSpatialRef(raster);
    const char *authority = crs ? OSRGetAuthorityName(crs, nullptr) : nullptr;
    const bool coded = authority && EQUAL(authority, "EPSG");
    fn_json_put(properties, "proj:epsg",
                coded ? json_object_new_int64(strtol(OSRGetAuthorityCode(crs, nullptr), nullptr, 10))
                      : nullptr);
    char *wkt = nullptr;
    if (crs && !coded)
        OSRExportToWktEx(crs, &wkt, (const char *[]){"FORMAT=WKT2_2019", nullptr});
    fn_json_put_text(properties, "proj:wkt2", wkt);
    CPLFree(wkt);
    json_object *shape = fn_json_put(properties, "proj:shape", json_object_new_array());
    fn_json_append(shape, json_object_new_int(GDALGetRasterYSize(raster)));
    fn_json_append(shape, json_object_new_int(GDALGetRasterXSize(raster)));
    double t[6];
    if (GDALGetGeoTransform(raster, t) == CE_None)
        fn_json_put(properties, "proj:transform",
                    fn_json_numbers((double[]){t[1], t[2], t[0], t[4], t[5], t[3]}, 6));
}

static json_object *list_classes(const fn_legend *legend, const fn_tally *tally, bool measured) {
    json_object *list = json_object_new_array();
    for (const fn_class *class = legend->entries; class < legend->entries + legend->count; class++) {
        const fn_class_area area = fn_tally_of(tally, class->value);
        json_object *entry = fn_json_append(list, json_object_new_object());
        fn_json_put_whole(entry, "value", class->value);
        fn_json_put_text(entry, "name", class->name);
        fn_json_put_whole(entry, "pixels", area.pixels);
        if (measured)
            fn_json_put(entry, "hectares", json_object_new_double(area.square_metres / FN_HECTARE));
    }
    return list;
}

static void put_record(json_object *properties, const fn_context *context, const fn_map *sheet,
                       const fn_sheet_areas *areas) {
    char text[FN_SETTING_TEXT];
    fn_json_put_whole(properties, "frednet:format", FORMAT);
    fn_json_put_text(properties, "frednet:version", FN_VERSION);
    fn_json_put_text(properties, "frednet:model", fn_map_setting(sheet, FN_OPTION_MODEL, text));
    fn_json_put_hash(properties, "frednet:model_hash", sheet->model->file.hash);
    fn_json_put_hash(properties, "frednet:fingerprint", context->fingerprint);
    if (!fn_hash_equal(context->gaps, (fn_hash){}))
        fn_json_put_hash(properties, "frednet:gaps", context->gaps);
    if (sheet->options.output != FN_OUTPUT_CLASSES)
        return;
    fn_json_put(properties, "frednet:classes", list_classes(&sheet->legend, &areas->whole, areas->measured));
    if (context->overlaps)
        fn_json_put(properties, "frednet:classes_in_mosaic",
                    list_classes(&sheet->legend, &areas->shown, areas->measured));
}

static json_object *put_asset(json_object *assets, const char *key, const char *file, const char *type) {
    json_object *asset = fn_json_put(assets, key, json_object_new_object());
    fn_json_put_text(asset, "href", file);
    fn_json_put_text(asset, "type", type);
    fn_json_append(fn_json_put(asset, "roles", json_object_new_array()), json_object_new_string(key));
    return asset;
}

bool fn_item_write(const fn_context *context, const fn_map *sheet, const fn_sheet_areas *areas, int64_t bytes,
                   const char *path, fn_error *error) {
    GDALDatasetH raster = fn_imagery_raster(&sheet->imagery);
    const char *name = context->sheet->name;
    json_object *item = json_object_new_object();
    fn_json_put_text(item, "type", "Feature");
    fn_json_put_text(item, "stac_version", "1.0.0");
    json_object *extensions = fn_json_put(item, "stac_extensions", json_object_new_array());
    for (int i = 0; i < FN_COUNT(EXTENSIONS); i++)
        fn_json_append(extensions, json_object_new_string(EXTENSIONS[i]));
    fn_json_put_text(item, "id", name);
    fn_put_footprint(item, raster);
    json_object *properties = fn_json_put(item, "properties", json_object_new_object());
    put_times(properties, raster);
    put_projection(properties, raster);
    put_record(properties, context, sheet, areas);
    fn_json_put(item, "links", json_object_new_array());
    json_object *assets = fn_json_put(item, "assets", json_object_new_object());
    fn_json_put_whole(put_asset(assets, "data", CPLSPrintf("./%s.tif", name),
                                "image/tiff; application=geotiff; profile=cloud-optimized"),
                      "file:size", bytes);
    if (sheet->options.output == FN_OUTPUT_CLASSES)
        put_asset(assets, "metadata", CPLSPrintf("./%s.tif.aux.xml", name), "application/xml");
    const char *text = json_object_to_json_string_ext(item, FN_JSON_PRETTY);
    const bool ok = (text && fn_write_whole_file(path, text, strlen(text))) ||
                    fn_fail(error, "cannot write %s.json: %s", name, VSIStrerror(errno));
    json_object_put(item);
    return ok;
}

static bool add_areas(json_object *properties, fn_batch_areas *total) {
    json_object *classes = fn_json_get(properties, "frednet:classes_in_mosaic");
    classes = classes ? classes : fn_json_get(properties, "frednet:classes");
    fn_error ignored;
    bool ok = true;
    for (int i = 0; ok && i < fn_json_length(classes); i++) {
        json_object *entry = json_object_array_get_idx(classes, (size_t)i),
                    *hectares = fn_json_get(entry, "hectares");
        total->counted_sheets += !i && !hectares;
        ok = fn_tally_add(hectares ? &total->measured : &total->counted,
                          (fn_class_area){(int)fn_json_get_whole(entry, "value"),
                                          fn_json_get_whole(entry, "pixels"),
                                          json_object_get_double(hectares) * FN_HECTARE},
                          &ignored);
    }
    return ok;
}

fn_freshness fn_item_check(const fn_plan *plan, const fn_context *context, fn_batch_areas *total) {
    char path[FN_MAX_PATH];
    const char *name = context->sheet->name;
    json_object *item = json_object_from_file(fn_plan_path(plan, path, "%s.json", name));
    json_object *properties = fn_json_get(item, "properties"), *assets = fn_json_get(item, "assets");
    VSIStatBufL map;
    const bool current =
        fn_json_get_whole(properties, "frednet:format") == FORMAT &&
        fn_hash_equal(fn_json_get_hash(properties, "frednet:fingerprint"), context->fingerprint) &&
        VSIStatL(fn_plan_path(plan, path, "%s.tif", name), &map) == 0 &&
        map.st_size == fn_json_get_whole(fn_json_get(assets, "data"), "file:size") &&
        (!fn_json_get(assets, "metadata") ||
         fn_file_exists(fn_plan_path(plan, path, "%s.tif.aux.xml", name))) &&
        (!total || add_areas(properties, total));
    const bool same_gaps = fn_hash_equal(fn_json_get_hash(properties, "frednet:gaps"), context->gaps);
    json_object_put(item);
    return !current ? FN_STALE : same_gaps ? FN_FRESH : FN_OTHER_GAPS;
}
