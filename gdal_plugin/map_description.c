#include "gdal_plugin/map_description.h"

#include "gdal_plugin/georeferencing.h"

static const char *list_bands(const fn_recipe *recipe, char text[FN_SETTING_TEXT]) {
    for (int i = 0, length = 0; i < recipe->model_bands; i++)
        length += snprintf(text + length, (size_t)(FN_SETTING_TEXT - length), i ? ",%d" : "%d",
                           recipe->components[i] + 1);
    return text;
}

const char *fn_map_setting(const fn_map *map, fn_option_id id, char text[FN_SETTING_TEXT]) {
    const fn_recipe *recipe = &map->imagery.recipe;
    switch (id) {
    case FN_OPTION_MODEL:
        /* Its folder is nobody's business who gets the map. */
        return CPLGetFilename(map->model_path);
    case FN_OPTION_BANDS:
        return list_bands(recipe, text);
    case FN_OPTION_SCALE:
        CPLsnprintf(text, FN_SETTING_TEXT, "%.9g,%.9g", recipe->scale_range[0], recipe->scale_range[1]);
        return recipe->scales ? text : nullptr;
    case FN_OPTION_GSD:
        CPLsnprintf(text, FN_SETTING_TEXT, "%.9g", map->gsd);
        return map->gsd > 0 ? text : "NATIVE";
    case FN_OPTION_TILE:
    case FN_OPTION_OVERLAP:
        snprintf(text, FN_SETTING_TEXT, "%d", id == FN_OPTION_TILE ? map->tiling.tile : map->tiling.overlap);
        return text;
    case FN_OPTION_MAX_READ:
    case FN_OPTION_NUM_THREADS:
    case FN_OPTION_CACHE_DIR:
        return nullptr;
    default: {
        const int choice =
            map->options.text[id] ? fn_find_word(fn_option_table[id].choices, map->options.text[id]) : -1;
        return choice >= 0 ? fn_option_table[id].choices[choice] : map->options.text[id];
    }
    }
}

static void record_provenance(const fn_map *map, GDALDatasetH raster) {
    char text[FN_SETTING_TEXT];
    for (int id = 0; id < FN_OPTION_COUNT; id++) {
        const char *value = fn_map_setting(map, (fn_option_id)id, text);
        if (value)
            GDALSetMetadataItem(raster, CPLSPrintf("FREDNET_%s", fn_option_table[id].name), value, nullptr);
    }
    fn_hash_text(map->model->file.hash, text);
    GDALSetMetadataItem(raster, FN_MODEL_HASH_KEY, text, nullptr);
    if (*map->model->metadata.credit)
        GDALSetMetadataItem(raster, "FREDNET_MODEL_CREDIT", map->model->metadata.credit, nullptr);
    GDALSetMetadataItem(raster, "FREDNET_VERSION", FN_VERSION, nullptr);
}

void fn_map_describe(const fn_map *map, int x, int y, GDALDatasetH raster) {
    fn_copy_georeferencing(fn_imagery_raster(&map->imagery), x, y, raster);
    record_provenance(map, raster);
    fn_map_describe_bands(map, raster);
}

void fn_map_describe_bands(const fn_map *map, GDALDatasetH raster) {
    const fn_output output = map->options.output;
    for (int i = 0; i < map->bands; i++) {
        GDALRasterBandH band = GDALGetRasterBand(raster, i + 1);
        GDALSetDescription(band, output == FN_OUTPUT_CLASSES      ? "land cover"
                                 : output == FN_OUTPUT_CONFIDENCE ? "confidence"
                                                                  : map->legend.entries[i].name);
        if (output == FN_OUTPUT_CLASSES)
            fn_legend_apply(&map->legend, band);
        else
            GDALSetRasterNoDataValue(band, map->nodata);
        if (output == FN_OUTPUT_PROBABILITIES)
            GDALSetMetadataItem(band, "CLASS_VALUE", CPLSPrintf("%d", map->legend.entries[i].value), nullptr);
    }
}
