#include "cli/results/class_names.h"

#include "cli/results/table.h"
#include "cli/results/tally.h"
#include "training/data/classes.h"

#include <cpl_string.h>

static int by_value(const void *value, const void *entry) {
    const int first = *(const int *)value, second = ((const fn_class *)entry)->value;
    return (first > second) - (first < second);
}

int fn_class_names_find(const fn_class_names *list, int value) {
    const fn_class *found =
        list->count ? bsearch(&value, list->items, (size_t)list->count, sizeof *found, by_value) : nullptr;
    return found ? (int)(found - list->items) : -1;
}

void fn_class_names_add(fn_class_names *list, int value, const char *name) {
    if (fn_class_names_find(list, value) >= 0)
        return;
    list->items = CPLRealloc(list->items, ((size_t)list->count + 1) * sizeof *list->items);
    int place = list->count++;
    for (; place && list->items[place - 1].value > value; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = (fn_class){.value = value, .name = CPLStrdup(name ? name : CPLSPrintf("%d", value))};
    list->named |= name != nullptr;
}

/* A table from ArcGIS marks no column as the name. */
static int name_column(GDALRasterAttributeTableH table) {
    int column = GDALRATGetColOfUsage(table, GFU_Name);
    for (int i = 0; column < 0 && i < GDALRATGetColumnCount(table); i++)
        column = GDALRATGetTypeOfCol(table, i) == GFT_String ? i : -1;
    return column;
}

static int value_column(GDALRasterAttributeTableH table) {
    int column = GDALRATGetColOfUsage(table, GFU_MinMax);
    for (int i = 0; column < 0 && i < GDALRATGetColumnCount(table); i++)
        column = EQUAL(GDALRATGetNameOfCol(table, i), "value") ? i : -1;
    return column;
}

static void add_named(fn_class_names *list, GDALRasterBandH band, int value, const char *name) {
    int has_nodata = 0;
    const double nodata = GDALGetRasterNoDataValue(band, &has_nodata);
    if (name && *name && !(has_nodata && value == nodata) && list->count < FN_MOST_VALUES)
        fn_class_names_add(list, value, name);
}

void fn_class_names_read(fn_class_names *list, GDALRasterBandH band) {
    GDALRasterAttributeTableH table = GDALGetDefaultRAT(band);
    const int names = table ? name_column(table) : -1, values = table ? value_column(table) : -1;
    for (int row = 0; names >= 0 && values >= 0 && row < GDALRATGetRowCount(table); row++) {
        const int value = GDALRATGetValueAsInt(table, row, values);
        add_named(list, band, value, GDALRATGetValueAsString(table, row, names));
    }
    char **categories = GDALGetRasterCategoryNames(band);
    for (int value = 0; categories && categories[value]; value++)
        add_named(list, band, value, categories[value]);
}

bool fn_class_names_read_file(fn_class_names *list, const char *path, fn_error *error) {
    fn_class_list file = {};
    fn_class_names merged = {};
    const bool ok = !path || fn_class_file_read(path, &file, error);
    for (int i = 0; ok && i < file.count; i++)
        fn_class_names_add(&merged, file.classes[i].value, file.classes[i].name);
    for (int i = 0; i < list->count; i++)
        fn_class_names_add(&merged, list->items[i].value, list->items[i].name);
    fn_class_list_free(&file);
    fn_class_names_free(list);
    *list = merged;
    return ok;
}

void fn_class_names_color(fn_class_names *list, GDALRasterBandH band) {
    GDALColorTableH palette = GDALGetRasterColorTable(band);
    for (int i = 0; i < list->count; i++) {
        const GDALColorEntry *color = palette ? GDALGetColorEntry(palette, list->items[i].value) : nullptr;
        if (color)
            memcpy(list->items[i].color, (unsigned char[]){color->c1, color->c2, color->c3},
                   sizeof list->items[i].color);
        else
            fn_choose_class_color(i, list->items[i].color);
    }
}

void fn_class_names_free(fn_class_names *list) {
    for (int i = 0; i < list->count; i++)
        CPLFree((char *)list->items[i].name);
    CPLFree(list->items);
}

bool fn_is_uncertain(const fn_class *entry) {
    return !strcmp(entry->name, "uncertain");
}

int fn_longest_name(const fn_class_names *list) {
    int longest = 0;
    for (int i = 0; i < list->count; i++)
        longest = fn_max(longest, fn_text_width(list->items[i].name));
    return longest;
}
