/* A checked model file. Everyone in the process who reads the same one shares it. A local file stays open,
 * and its inner 3x3 kernels, which are nearly all of it, are read again when a back end packs them. */
#pragma once

#include "engine/model/metadata.h"

typedef struct fn_model {
    fn_safetensors file;
    fn_graph graph;
    fn_metadata metadata;
    int references;
    struct fn_model *next;
} fn_model;

/* Takes the stream over. `name` is for messages. */
fn_model *fn_model_read(fn_stream stream, const char *name, fn_error *error);
fn_model *fn_model_open(const char *path, fn_error *error);
void fn_model_release(fn_model *model);

/* A copy of a unit that has its kernel, which the caller frees with fn_unit_free. */
bool fn_model_load_unit(const fn_model *model, const fn_op *op, fn_unit *unit, fn_error *error);
void fn_unit_free(const fn_unit *unit);
