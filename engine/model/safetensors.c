#include "engine/model/safetensors.h"

#include "engine/base/arithmetic.h"
#include "engine/base/platform.h"

#include <inttypes.h>
#include <json.h>
#include <stdlib.h>
#include <string.h>

#define MAX_HEADER_BYTES (4 * FN_MEGABYTE)
#define MAX_FILE_BYTES (4096 * FN_MEGABYTE)
enum { LENGTH_BYTES = 8, MAX_CONTAINERS = 100000 };

/* PyTorch's state_dict also holds counters and the fixed Haar filters. */
static bool is_ignored(const char *name) {
    const char *last_part = strrchr(name, '.');
    return !strcmp(name, "__metadata__") || strstr(name, ".dwt.") ||
           (last_part && !strcmp(last_part, ".num_batches_tracked"));
}

/* Reads an array of whole numbers from 0 to `limit`. Returns its length, or -1. */
static int read_numbers(json_object *entry, const char *key, int64_t limit, int64_t *numbers, int capacity) {
    json_object *array = json_object_object_get(entry, key);
    if (!json_object_is_type(array, json_type_array) || json_object_array_length(array) > (size_t)capacity)
        return -1;
    const int length = (int)json_object_array_length(array);
    for (int i = 0; i < length; i++) {
        json_object *item = json_object_array_get_idx(array, (size_t)i);
        numbers[i] = json_object_get_int64(item);
        if (!json_object_is_type(item, json_type_int) || numbers[i] < 0 || numbers[i] > limit)
            return -1;
    }
    return length;
}

static bool read_tensor(fn_tensor *tensor, json_object *entry, size_t data_bytes, fn_error *error) {
    const char *name = tensor->name, *type = json_object_get_string(json_object_object_get(entry, "dtype"));
    const bool is_half = type && !strcmp(type, "F16");
    if (!is_half && !(type && !strcmp(type, "F32")))
        return fn_fail(error, "tensor %s has dtype %s; only F32 and F16 are read", name,
                       type ? type : "none");

    int64_t shape[FN_MAX_RANK], offsets[2];
    tensor->rank = read_numbers(entry, "shape", INT32_MAX, shape, FN_MAX_RANK);
    if (tensor->rank < 0)
        return fn_fail(error, "tensor %s has no valid shape", name);
    double count = 1;
    for (int i = 0; i < tensor->rank; i++) {
        tensor->shape[i] = (int)shape[i];
        count *= (double)shape[i];
    }
    if (read_numbers(entry, "data_offsets", INT64_MAX, offsets, 2) != 2 ||
        (double)(offsets[1] - offsets[0]) != count * (is_half ? 2 : 4))
        return fn_fail(error, "tensor %s has data_offsets that do not fit its shape", name);
    if ((uint64_t)offsets[1] > data_bytes)
        return fn_fail(error, "tensor %s lies past the end of the file, which is truncated", name);
    tensor->count = (size_t)count;
    tensor->offset = (size_t)offsets[0];
    tensor->is_half = is_half;
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const fn_tensor *)a)->name, ((const fn_tensor *)b)->name);
}

void fn_safetensors_sort(fn_safetensors *file) {
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, compare_names);
}

static int compare_places(const void *a, const void *b) {
    const fn_tensor *first = a, *second = b;
    if (first->offset != second->offset)
        return first->offset < second->offset ? -1 : 1;
    return first->count != second->count ? (first->count < second->count ? -1 : 1) : compare_names(a, b);
}

void fn_safetensors_sort_by_place(fn_safetensors *file) {
    qsort(file->tensors, (size_t)file->count, sizeof *file->tensors, compare_places);
}

bool fn_safetensors_read_table(fn_safetensors *file, fn_error *error) {
    file->tensors = calloc((size_t)json_object_object_length(file->header) + 1, sizeof *file->tensors);
    if (!file->tensors)
        return fn_fail_memory(error, "the table of tensors");
    json_object_iter entry;
    json_object_object_foreachC(file->header, entry) {
        if (is_ignored(entry.key))
            continue;
        fn_tensor *tensor = &file->tensors[file->count++];
        tensor->name = entry.key;
        if (!read_tensor(tensor, entry.val, file->data_bytes, error))
            return false;
    }
    fn_safetensors_sort_by_place(file);
    for (const fn_tensor *tensor = file->tensors + 1; tensor < file->tensors + file->count; tensor++)
        if (tensor->offset < tensor[-1].offset + fn_tensor_bytes(tensor - 1))
            return fn_fail(error, "tensor %s has data_offsets that overlap another tensor's", tensor->name);
    fn_safetensors_sort(file);
    return true;
}

static bool parse_header(fn_safetensors *file, const char *text, fn_error *error) {
    /* json-c takes nearly a kilobyte for each of these. */
    int containers = 0;
    for (const char *at = text; *at; at++)
        if ((*at == '{' || *at == '[') && ++containers > MAX_CONTAINERS)
            return fn_fail(error, "its header may have %d objects and lists", MAX_CONTAINERS);
    file->header = json_tokener_parse(text);
    if (!json_object_is_type(file->header, json_type_object))
        return fn_fail(error, "not a safetensors file, or a damaged one: its header is not a JSON object");
    json_object *metadata = json_object_object_get(file->header, "__metadata__");
    file->metadata = json_object_get_string(json_object_object_get(metadata, "frednet"));
    return true;
}

bool fn_safetensors_read_header(fn_safetensors *file, fn_stream stream, fn_error *error) {
    uint64_t length = 0;
    file->stream = stream;
    if (stream.size < LENGTH_BYTES || !stream.read(&file->stream, &length, LENGTH_BYTES))
        return fn_fail(error, "not a safetensors file: it has no header");
    if (length > MAX_HEADER_BYTES)
        return fn_fail(error, "not a safetensors file: its header length is impossible. Convert a PyTorch "
                              "checkpoint with safetensors.torch.save_file");
    if (length > stream.size - LENGTH_BYTES)
        return fn_fail(error, "the file is truncated: it ends inside its header");
    if (stream.size > MAX_FILE_BYTES)
        return fn_fail(error, "the file has %" PRIu64 " bytes; a model may have 4 GB", stream.size);
    file->head_bytes = LENGTH_BYTES + length;
    file->data_bytes = stream.size - file->head_bytes;
    file->head = calloc(file->head_bytes + 1, 1);
    if (!file->head)
        return fn_fail_memory(error, "the header");
    memcpy(file->head, &length, LENGTH_BYTES);
    return stream.read(&file->stream, file->head + LENGTH_BYTES, length)
               ? parse_header(file, file->head + LENGTH_BYTES, error)
               : fn_fail(error, "cannot read the header");
}

void fn_safetensors_free(fn_safetensors *file) {
    fn_stream_close(file->stream);
    free(file->tensors);
    free(file->head);
    json_object_put(file->header);
    fn_free_large(file->data);
}

fn_tensor *fn_safetensors_find(const fn_safetensors *file, const char *name) {
    const fn_tensor key = {.name = name};
    return bsearch(&key, file->tensors, (size_t)file->count, sizeof key, compare_names);
}
