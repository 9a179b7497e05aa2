/* Builds json-c's objects. Each function takes over its value. If memory ran out for that or for the
 * container, it returns null or false, so calls may be nested. */
#pragma once

#include <json.h>

/* Returns the value. */
static inline json_object *fn_json_put(json_object *object, const char *key, json_object *value) {
    if (object && json_object_object_add(object, key, value) == 0)
        return value;
    json_object_put(value);
    return nullptr;
}

static inline json_object *fn_json_append(json_object *array, json_object *value) {
    if (array && json_object_array_add(array, value) == 0)
        return value;
    json_object_put(value);
    return nullptr;
}

/* A null text is left out. */
static inline bool fn_json_put_text(json_object *object, const char *key, const char *text) {
    return !text || fn_json_put(object, key, json_object_new_string(text));
}

static inline bool fn_json_put_whole(json_object *object, const char *key, int64_t number) {
    return fn_json_put(object, key, json_object_new_int64(number));
}
