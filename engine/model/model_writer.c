#include "engine/model/model_writer.h"

#include "engine/base/arithmetic.h"
#include "engine/base/half.h"
#include "engine/base/json.h"
#include "engine/base/platform.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH_BYTES = 8, HEADER_ALIGNMENT = 64 };

static bool stores_halves(const fn_tensor *tensor, bool compact) {
    bool fits = compact && tensor->rank == FN_MAX_RANK && tensor->count % 2 == 0;
    for (size_t i = 0; fits && i < tensor->count; i++)
        fits = fabsf(tensor->values[i]) <= FN_LARGEST_HALF;
    return fits;
}

/* Moves `offset` past the tensor. */
static bool describe_tensor(json_object *header, const fn_tensor *tensor, bool halves, size_t *offset) {
    const size_t start = *offset;
    *offset += tensor->count * (halves ? sizeof(uint16_t) : sizeof(float));
    json_object *entry = fn_json_put(header, tensor->name, json_object_new_object());
    bool ok = fn_json_put_text(entry, "dtype", halves ? "F16" : "F32");
    json_object *shape = fn_json_put(entry, "shape", json_object_new_array()),
                *offsets = fn_json_put(entry, "data_offsets", json_object_new_array());
    for (int i = 0; ok && i < tensor->rank; i++)
        ok = fn_json_append(shape, json_object_new_int(tensor->shape[i]));
    return ok && shape && fn_json_append(offsets, json_object_new_int64((int64_t)start)) &&
           fn_json_append(offsets, json_object_new_int64((int64_t)*offset));
}

static void store_tensors(const fn_tensor *tensors, int count, bool compact, unsigned char *to) {
    for (const fn_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        const bool halves = stores_halves(tensor, compact);
        for (size_t i = 0; halves && i < tensor->count; i++)
            ((uint16_t *)to)[i] = fn_float_to_half(tensor->values[i]);
        if (!halves)
            memcpy(to, tensor->values, tensor->count * sizeof(float));
        to += tensor->count * (halves ? sizeof(uint16_t) : sizeof(float));
    }
}

bool fn_safetensors_encode(const fn_tensor *tensors, int count, bool compact, const char *metadata,
                           fn_bytes *file, fn_error *error) {
    json_object *header = json_object_new_object();
    bool ok =
        fn_json_put_text(fn_json_put(header, "__metadata__", json_object_new_object()), "frednet", metadata);
    size_t data_bytes = 0, length = 0;
    for (const fn_tensor *tensor = tensors; ok && tensor < tensors + count; tensor++)
        ok = describe_tensor(header, tensor, stores_halves(tensor, compact), &data_bytes);
    const char *text =
        ok ? json_object_to_json_string_length(header, JSON_C_TO_STRING_PLAIN, &length) : nullptr;
    const uint64_t padded = fn_align(LENGTH_BYTES + length, HEADER_ALIGNMENT) - LENGTH_BYTES;
    file->size = LENGTH_BYTES + padded + data_bytes;
    file->data = text ? fn_alloc_large(file->size) : nullptr;
    if (file->data) {
        memcpy(file->data, &padded, LENGTH_BYTES);
        memcpy(memset(file->data + LENGTH_BYTES, ' ', padded), text, length);
        store_tensors(tensors, count, compact, file->data + LENGTH_BYTES + padded);
    }
    json_object_put(header);
    return file->data || fn_fail_memory(error, "a file of tensors");
}

static bool describe_model(json_object *top, const fn_metadata *about, const fn_graph *graph) {
    bool ok = fn_json_put_whole(top, "format", FN_MODEL_FORMAT) &&
              fn_json_put_text(top, "data_type", about->type->name) &&
              (about->gsd <= 0 || fn_json_put(top, "gsd", json_object_new_double(about->gsd))) &&
              fn_json_put_whole(top, "tile", about->tile) &&
              fn_json_put_whole(top, "overlap", about->overlap) &&
              fn_json_put_text(top, "credit", about->credit && *about->credit ? about->credit : nullptr);
    json_object *bands = fn_json_put(top, "bands", json_object_new_array()),
                *classes = fn_json_put(top, "classes", json_object_new_array());
    for (const fn_band *band = about->bands; ok && band < about->bands + graph->bands; band++) {
        json_object *entry = fn_json_append(bands, json_object_new_object());
        ok = fn_json_put_text(entry, "name", band->name) &&
             fn_json_put(entry, "mean", json_object_new_double(band->mean)) &&
             fn_json_put(entry, "std", json_object_new_double(band->std));
    }
    for (const fn_class *each = about->classes; ok && each < about->classes + graph->classes; each++) {
        char color[sizeof "#rrggbb"];
        snprintf(color, sizeof color, "#%02x%02x%02x", each->color[0], each->color[1], each->color[2]);
        json_object *entry = fn_json_append(classes, json_object_new_object());
        ok = fn_json_put_whole(entry, "value", each->value) && fn_json_put_text(entry, "name", each->name) &&
             fn_json_put_text(entry, "color", color);
    }
    return ok;
}

bool fn_model_encode(const fn_parameters *parameters, const float *values, const fn_metadata *about,
                     fn_bytes *file, fn_error *error) {
    const int count = parameters->table.count;
    json_object *metadata = json_object_new_object();
    bool ok = describe_model(metadata, about, &parameters->graph);
    const char *text = ok ? json_object_to_json_string_ext(metadata, JSON_C_TO_STRING_PLAIN) : nullptr;
    fn_tensor *tensors = text ? malloc(count * sizeof *tensors) : nullptr;
    for (int i = 0; tensors && i < count; i++) {
        tensors[i] = parameters->table.tensors[i];
        tensors[i].values = values + fn_parameter_offset(parameters, tensors[i].values);
    }
    /* Without FFM, each block multiplies rounding errors. */
    const bool compact = parameters->graph.frequency != FN_FREQUENCY_NO_FFM;
    ok = tensors ? fn_safetensors_encode(tensors, count, compact, text, file, error)
                 : fn_fail_memory(error, "the model");
    free(tensors);
    json_object_put(metadata);
    return ok;
}

static bool read_bytes(fn_stream *stream, void *buffer, size_t bytes) {
    memcpy(buffer, (const char *)stream->context + stream->position, bytes);
    stream->position += bytes;
    return true;
}

fn_model *fn_model_decode(fn_bytes file, const char *name, fn_error *error) {
    return fn_model_read((fn_stream){read_bytes, file.data, .size = file.size}, name, error);
}
