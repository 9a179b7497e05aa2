#include "cli/output/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fn_json_put_hash(json_object *object, const char *key, fn_hash hash) {
    char text[FN_HASH_TEXT];
    fn_hash_text(hash, text);
    fn_json_put_text(object, key, text);
}

json_object *fn_json_numbers(const double *numbers, int count) {
    json_object *array = json_object_new_array();
    for (int i = 0; i < count; i++)
        fn_json_append(array, json_object_new_double(numbers[i]));
    return array;
}

json_object *fn_json_get(json_object *object, const char *key) {
    json_object *value = nullptr;
    json_object_object_get_ex(object, key, &value);
    return value;
}

const char *fn_json_get_text(json_object *object, const char *key) {
    return json_object_get_string(fn_json_get(object, key));
}

int64_t fn_json_get_whole(json_object *object, const char *key) {
    return json_object_get_int64(fn_json_get(object, key));
}

fn_hash fn_json_get_hash(json_object *object, const char *key) {
    enum { HALF = FN_HASH_TEXT / 2, BASE = 16 };
    const char *text = fn_json_get_text(object, key);
    if (!text || strlen(text) != FN_HASH_TEXT - 1)
        return (fn_hash){};
    char high[HALF + 1] = "";
    memcpy(high, text, HALF);
    return (fn_hash){strtoull(high, nullptr, BASE), strtoull(text + HALF, nullptr, BASE)};
}

int fn_json_length(json_object *array) {
    return json_object_is_type(array, json_type_array) ? (int)json_object_array_length(array) : 0;
}

bool fn_json_get_numbers(json_object *object, const char *key, double *numbers, int count) {
    json_object *array = fn_json_get(object, key);
    if (fn_json_length(array) != count)
        return false;
    for (int i = 0; i < count; i++)
        numbers[i] = json_object_get_double(json_object_array_get_idx(array, (size_t)i));
    return true;
}
