#include "engine/model/model.h"

#include "engine/base/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static fn_model *open_models;

static void destroy(fn_model *model) {
    fn_metadata_free(&model->metadata);
    free(model->graph.ops);
    fn_safetensors_free(&model->file);
    free(model);
}

/* A copy's user must not depend on what becomes of the original. */
static bool serves(const fn_model *model, const fn_model *fresh) {
    const fn_stream ours = model->file.stream, theirs = fresh->file.stream;
    return fn_hash_equal(model->file.hash, fresh->file.hash) &&
           (!ours.is_local || (theirs.is_local && fn_files_are_one(ours.file, theirs.file)));
}

static fn_model *share(fn_model *fresh) {
    fn_lock(&fn_shared);
    fn_model *model = open_models;
    while (model && !serves(model, fresh))
        model = model->next;
    if (!model) {
        fresh->next = open_models;
        model = open_models = fresh;
    }
    model->references++;
    fn_unlock(&fn_shared);
    if (model != fresh)
        destroy(fresh);
    return model;
}

/* A trial graph without values checks all that the header says. */
static bool check_header(fn_model *model, fn_error *error) {
    fn_graph trial = {};
    const bool ok = fn_metadata_open(&model->metadata, model->file.metadata, error) &&
                    fn_safetensors_read_table(&model->file, error) &&
                    fn_graph_build(&trial, &model->file, error) &&
                    fn_metadata_read(&model->metadata, &trial, error);
    for (int i = 0; ok && i < trial.count; i++)
        if (trial.ops[i].unit.side == 3 && trial.ops[i].kind != FN_OP_STEM)
            trial.ops[i].unit.tensor->stays_in_file = model->file.stream.is_local;
    free(trial.ops);
    return ok;
}

static bool read_file(fn_model *model, fn_stream stream, fn_error *error) {
    return fn_safetensors_read_header(&model->file, stream, error) && check_header(model, error) &&
           fn_safetensors_read_values(&model->file, error) &&
           fn_graph_build(&model->graph, &model->file, error);
}

fn_model *fn_model_read(fn_stream stream, const char *name, fn_error *error) {
    fn_model *model = calloc(1, sizeof *model);
    if (!model) {
        fn_stream_close(stream);
        fn_error_set(error, "out of memory for the model");
        return nullptr;
    }
    if (read_file(model, stream, error))
        return share(model);
    fn_error_prefix(error, name);
    destroy(model);
    return nullptr;
}

fn_model *fn_model_open(const char *path, fn_error *error) {
    fn_stream stream;
    if (!fn_stream_open(path, &stream)) {
        fn_error_set(error, "cannot open the model %s: %s", path, strerror(errno));
        return nullptr;
    }
    return fn_model_read(stream, path, error);
}

void fn_model_release(fn_model *model) {
    if (!model)
        return;
    fn_lock(&fn_shared);
    const bool last = --model->references == 0;
    if (last) {
        fn_model **link = &open_models;
        while (*link != model)
            link = &(*link)->next;
        *link = model->next;
    }
    fn_unlock(&fn_shared);
    if (last)
        destroy(model);
}

bool fn_model_load_unit(const fn_model *model, const fn_op *op, fn_unit *unit, fn_error *error) {
    *unit = op->unit;
    if (unit->kernel)
        return true;
    float *kernel = fn_alloc_large(unit->tensor->count * sizeof *kernel);
    if (!kernel)
        return fn_fail_memory(error, "the weights");
    unit->kernel = kernel;
    if (fn_tensor_copy(&model->file, unit->tensor, kernel, error))
        return true;
    fn_unit_free(unit);
    return false;
}

void fn_unit_free(const fn_unit *unit) {
    if (unit->tensor->stays_in_file)
        fn_free_large((void *)unit->kernel);
}
