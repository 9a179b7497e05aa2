#include "engine/model/metadata.h"

#include "engine/base/arithmetic.h"

#include <json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TILE = 256, DEFAULT_OVERLAP = 64 };

static const fn_value_type VALUE_TYPES[] = {
    {"Byte", 0, 255, true}, {"UInt16", 0, 65535, true}, {"Int16", 0, 32767, true}, {"Float32", 0, 1, false}};

/* ImageNet's statistics, with which the published PyTorch version is trained. */
static const fn_band BARE_BANDS[] = {{"red", 0.485F * 255, 0.229F * 255},
                                     {"green", 0.456F * 255, 0.224F * 255},
                                     {"blue", 0.406F * 255, 0.225F * 255}};

/* An object in the metadata, with the path that names its fields in messages. */
typedef struct {
    json_object *json;
    char path[32];
    fn_error *error;
} scope;

static bool refuse(const scope *in, const char *key, const char *wanted) {
    json_object *found = json_object_object_get(in->json, key);
    return fn_fail(in->error, "metadata field %s%s must be %s, and is %.80s", in->path, key, wanted,
                   found ? json_object_to_json_string(found) : "missing");
}

/* Readers leave `value` as it is if the field is absent, so it starts as the default or as one out of range.
 */
static bool read_number(const scope *in, const char *key, double low, double high, const char *wanted,
                        double *value) {
    json_object *field = json_object_object_get(in->json, key);
    const bool is_number =
        json_object_is_type(field, json_type_double) || json_object_is_type(field, json_type_int);
    if (field)
        *value = is_number ? json_object_get_double(field) : NAN;
    return (*value >= low && *value <= high) || refuse(in, key, wanted);
}

static bool read_whole(const scope *in, const char *key, int low, int high, int multiple, int *value) {
    char wanted[80];
    if (multiple > 1)
        snprintf(wanted, sizeof wanted, "a multiple of %d from %d to %d", multiple, low, high);
    else
        snprintf(wanted, sizeof wanted, "a whole number from %d to %d", low, high);
    double number = *value;
    if (!read_number(in, key, low, high, wanted, &number))
        return false;
    *value = (int)number;
    return fmod(number, multiple) == 0 || refuse(in, key, wanted);
}

static bool read_text(const scope *in, const char *key, const char **value) {
    json_object *field = json_object_object_get(in->json, key);
    if (field)
        *value = json_object_get_string(field);
    return !field || json_object_is_type(field, json_type_string) || refuse(in, key, "text");
}

static bool check_list(const scope *in, const char *key, int length) {
    char wanted[80];
    snprintf(wanted, sizeof wanted, "a list of %d objects, as the tensors have", length);
    json_object *list = json_object_object_get(in->json, key);
    return (json_object_is_type(list, json_type_array) && json_object_array_length(list) == (size_t)length) ||
           refuse(in, key, wanted);
}

static scope list_item(const scope *in, const char *key, int index) {
    scope item = {.json = json_object_array_get_idx(json_object_object_get(in->json, key), (size_t)index),
                  .error = in->error};
    snprintf(item.path, sizeof item.path, "%s[%d].", key, index);
    return item;
}

static bool read_bands(const scope *top, fn_metadata *metadata, int count) {
    if (!json_object_object_get(top->json, "bands") && count == FN_COUNT(BARE_BANDS) &&
        metadata->type == VALUE_TYPES) {
        memcpy(metadata->bands, BARE_BANDS, sizeof BARE_BANDS);
        return true;
    }
    if (!check_list(top, "bands", count))
        return false;
    for (int i = 0; i < count; i++) {
        const scope item = list_item(top, "bands", i);
        double mean = NAN, std = NAN;
        const char *name = "";
        if (!read_text(&item, "name", &name) || !read_number(&item, "mean", -1e30, 1e30, "a number", &mean) ||
            !read_number(&item, "std", 1e-30, 1e30, "a number above 0", &std))
            return false;
        metadata->bands[i] = (fn_band){name, (float)mean, (float)std};
    }
    return true;
}

/* Hues a golden angle apart stay distinct however many there are. */
void fn_choose_class_color(int index, unsigned char color[3]) {
    for (int channel = 0; channel < 3; channel++)
        color[channel] = (unsigned char)(140 + 100 * cos(2.39996 * index - 2.0944 * channel));
}

static bool read_color(const scope *item, unsigned char color[3]) {
    const char *text = nullptr;
    if (!read_text(item, "color", &text))
        return false;
    if (text && (text[0] != '#' || strlen(text) != 7 || strspn(text + 1, "0123456789abcdefABCDEF") != 6))
        return refuse(item, "color", "like \"#db0e9a\"");
    for (int channel = 0; text && channel < 3; channel++)
        color[channel] = (unsigned char)(strtol(text + 1, nullptr, 16) >> (16 - 8 * channel));
    return true;
}

static bool read_classes(const scope *top, fn_metadata *metadata, int count) {
    const bool listed = json_object_object_get(top->json, "classes") != nullptr;
    if (listed && !check_list(top, "classes", count))
        return false;
    for (int i = 0; i < count; i++) {
        fn_class *entry = &metadata->classes[i];
        *entry = (fn_class){.value = listed ? -1 : i, .name = metadata->numbered_names[i]};
        fn_choose_class_color(i, entry->color);
        const scope item = listed ? list_item(top, "classes", i) : (scope){.error = top->error};
        if (!read_whole(&item, "value", 0, FN_MAX_CLASS_VALUE, 1, &entry->value) ||
            !read_text(&item, "name", &entry->name) || !read_color(&item, entry->color))
            return false;
        snprintf(metadata->numbered_names[i], sizeof metadata->numbered_names[i], "class %d", entry->value);
        for (int other = 0; other < i; other++)
            if (metadata->classes[other].value == entry->value)
                return refuse(&item, "value", "unlike the other classes'");
    }
    return true;
}

const fn_value_type *fn_value_type_named(const char *name) {
    for (int i = 0; i < FN_COUNT(VALUE_TYPES); i++)
        if (!strcmp(name, VALUE_TYPES[i].name))
            return &VALUE_TYPES[i];
    return nullptr;
}

static bool read_value_type(const scope *top, fn_metadata *metadata) {
    const char *name = VALUE_TYPES[0].name;
    if (!read_text(top, "data_type", &name))
        return false;
    metadata->type = fn_value_type_named(name);
    return metadata->type || refuse(top, "data_type", "Byte, UInt16, Int16 or Float32");
}

static bool read_format(const scope *top) {
    int format = 0;
    if (!json_object_is_type(top->json, json_type_object))
        return fn_fail(top->error, "metadata key frednet does not hold a JSON object");
    if (!read_whole(top, "format", 1, INT32_MAX, 1, &format))
        return false;
    return format <= FN_MODEL_FORMAT ||
           fn_fail(top->error,
                   "the model has format %d, and this release reads up to format %d: upgrade FreDNet", format,
                   FN_MODEL_FORMAT);
}

bool fn_metadata_open(fn_metadata *metadata, const char *text, fn_error *error) {
    metadata->bare = !text;
    metadata->json = text ? json_tokener_parse(text) : nullptr;
    return !text || read_format(&(scope){.json = metadata->json, .error = error});
}

bool fn_metadata_read(fn_metadata *metadata, const fn_graph *graph, fn_error *error) {
    metadata->credit = "";
    metadata->tile = DEFAULT_TILE;
    const scope top = {.json = metadata->json, .error = error};
    if (!read_value_type(&top, metadata) ||
        !read_number(&top, "gsd", 0, 1e6, "metres per pixel", &metadata->gsd) ||
        !read_whole(&top, "tile", FN_TILE_MULTIPLE, FN_MAX_TILE, FN_TILE_MULTIPLE, &metadata->tile))
        return false;
    metadata->overlap = fn_min(DEFAULT_OVERLAP, metadata->tile / 4);
    return read_whole(&top, "overlap", 0, metadata->tile / 2, 1, &metadata->overlap) &&
           read_text(&top, "credit", &metadata->credit) && read_bands(&top, metadata, graph->bands) &&
           read_classes(&top, metadata, graph->classes);
}

void fn_metadata_free(fn_metadata *metadata) {
    json_object_put(metadata->json);
}
