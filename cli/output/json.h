/* Short ways to json-c's objects. A getter takes null, and gives zero for what is missing. */
#pragma once

#include "engine/base/hash.h"
#include "engine/base/json.h"

#define FN_JSON_PLAIN (JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)
#define FN_JSON_PRETTY (JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE)

void fn_json_put_hash(json_object *object, const char *key, fn_hash hash);
json_object *fn_json_numbers(const double *numbers, int count);

json_object *fn_json_get(json_object *object, const char *key);
const char *fn_json_get_text(json_object *object, const char *key);
int64_t fn_json_get_whole(json_object *object, const char *key);
fn_hash fn_json_get_hash(json_object *object, const char *key);
/* False unless it is an array of that many. */
bool fn_json_get_numbers(json_object *object, const char *key, double *numbers, int count);
/* 0 for what is no array. */
int fn_json_length(json_object *array);
