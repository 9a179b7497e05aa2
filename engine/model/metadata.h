/* What a model says about its imagery and its classes: the JSON under the metadata key "frednet". */
#pragma once

#include "engine/model/graph.h"

enum { FN_MODEL_FORMAT = 1, FN_MAX_CLASS_VALUE = 65535 };

typedef struct fn_band {
    const char *name; /* may be empty */
    float mean, std;
} fn_band;

typedef struct fn_class {
    int value;
    const char *name;
    unsigned char color[3];
} fn_class;

/* The pixel type that a model was trained on, under GDAL's name. */
typedef struct fn_value_type {
    const char *name;
    double low, high;
    bool whole;
} fn_value_type;

typedef struct fn_metadata {
    bool bare; /* the file has no metadata, so all of this is the default */
    const fn_value_type *type;
    double gsd; /* metres on the ground per pixel; 0 if the model names none */
    int tile, overlap;
    const char *credit; /* may be empty */
    fn_band bands[FN_MAX_BANDS];
    fn_class classes[FN_MAX_CLASSES];
    struct json_object *json;
    char numbered_names[FN_MAX_CLASSES][24];
} fn_metadata;

/* Checks only the format, which comes before all else: a later one may have other tensors. `text` is null for
 * a bare export. `metadata` starts zeroed, and is freed after a failure too. */
bool fn_metadata_open(fn_metadata *metadata, const char *text, fn_error *error);
bool fn_metadata_read(fn_metadata *metadata, const fn_graph *graph, fn_error *error);
void fn_metadata_free(fn_metadata *metadata);

/* null if no model takes this type. */
const fn_value_type *fn_value_type_named(const char *name);
/* For a class that was given none. */
void fn_choose_class_color(int index, unsigned char color[3]);
