#include "cli/evaluation/scored_map.h"

#include "cli/results/class_map.h"

static void find_color(const fn_class_map *source, int place, fn_class *entry) {
    GDALColorTableH palette =
        source->computed ? nullptr : GDALGetRasterColorTable(GDALGetRasterBand(source->raster, 1));
    const GDALColorEntry *color = palette ? GDALGetColorEntry(palette, entry->value) : nullptr;
    fn_choose_class_color(place, entry->color);
    if (color)
        memcpy(entry->color, (unsigned char[]){color->c1, color->c2, color->c3}, sizeof entry->color);
    for (int i = 0; source->computed && i < source->computed->legend.count; i++)
        if (source->computed->legend.entries[i].value == entry->value)
            memcpy(entry->color, source->computed->legend.entries[i].color, sizeof entry->color);
}

bool fn_scored_map_open(fn_scored_map *map, const char *name, fn_error *error) {
    fn_monitor_reset(&map->lock);
    fn_class_map *source = map->source = CPLCalloc(1, sizeof *source);
    if (!fn_class_map_open_unmeasured(source, name, error))
        return false;
    map->raster = source->raster;
    map->legend = CPLCalloc((size_t)source->classes.count + 1, sizeof *map->legend);
    for (int i = 0; i < source->classes.count; i++) {
        fn_class entry = source->classes.items[i];
        find_color(source, i, &entry);
        if (!fn_is_uncertain(&entry) && entry.value >= 0 && entry.value <= FN_MAX_CLASS_VALUE)
            map->legend[map->legend_count++] = entry;
    }
    return true;
}

void fn_scored_map_close(fn_scored_map *map) {
    if (map->source)
        fn_class_map_close(map->source);
    CPLFree(map->source);
    CPLFree(map->legend);
}

static unsigned char index_for(int value, const unsigned char *index_of) {
    return value == FN_NO_CLASS                      ? FN_NODATA
           : value < 0 || value > FN_MAX_CLASS_VALUE ? FN_UNCERTAIN
                                                     : index_of[value];
}

static void translate_bytes(const unsigned char *pixels, fn_window window, double nodata,
                            const unsigned char *index_of, unsigned char *indices, size_t pitch) {
    unsigned char table[UINT8_MAX + 1];
    for (int value = 0; value <= UINT8_MAX; value++)
        table[value] = index_for(value == nodata ? FN_NO_CLASS : value, index_of);
    for (int y = 0; y < window.height; y++, pixels += window.width, indices += pitch)
#pragma GCC unroll 8
        for (int x = 0; x < window.width; x++)
            indices[x] = table[pixels[x]];
}

static bool translate_runs(const fn_class_map *source, const char *pixels, fn_window window,
                           const unsigned char *index_of, unsigned char *indices, size_t pitch,
                           fn_error *error) {
    const size_t line_bytes = (size_t)window.width * GDALGetDataTypeSizeBytes(source->format.type);
    fn_value_run *runs = malloc(((size_t)window.width + 1) * sizeof *runs);
    bool ok = runs || fn_fail_memory(error, "the map's pixels");
    for (int y = 0; ok && y < window.height; y++, indices += pitch) {
        const int count = fn_find_runs(source->format, pixels + y * line_bytes, 0, window.width, runs, error);
        for (int i = 0; i < count; i++)
            memset(indices + runs[i].x, index_for(runs[i].value, index_of),
                   (size_t)(runs[i + 1].x - runs[i].x));
        if (!(ok = count >= 0))
            fn_error_prefix(error, source->name);
    }
    free(runs);
    return ok;
}

bool fn_scored_map_read(fn_scored_map *map, fn_window window, const unsigned char *index_of,
                        unsigned char *indices, size_t pitch, fn_error *error) {
    const fn_class_format format = map->source->format;
    void *pixels = malloc(fn_area(window) * GDALGetDataTypeSizeBytes(format.type));
    if (!pixels)
        return fn_fail_memory(error, "the map's pixels");
    fn_lock(&map->lock);
    bool ok = fn_class_map_read(map->source, window, pixels, error);
    fn_unlock(&map->lock);
    if (ok && format.type == GDT_Byte)
        translate_bytes(pixels, window, format.nodata, index_of, indices, pitch);
    else if (ok)
        ok = translate_runs(map->source, pixels, window, index_of, indices, pitch, error);
    free(pixels);
    return ok;
}
