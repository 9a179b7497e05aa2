/* Reads the safetensors container: an 8-byte length, a JSON table of tensors, and their bytes. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/hash.h"
#include "engine/model/stream.h"

enum { FN_MAX_RANK = 4 };

typedef struct fn_tensor {
    const char *name;
    int rank, shape[FN_MAX_RANK];
    bool used, is_half;
    bool stays_in_file; /* set it before the values are read, and only fn_tensor_copy gives them */
    size_t count;
    const float *values; /* all finite */
    fn_hash hash;        /* of its bytes */
    size_t offset;       /* in the file's data */
} fn_tensor;

typedef struct fn_safetensors {
    fn_hash hash;
    fn_tensor *tensors; /* sorted by name */
    int count;
    const char *metadata; /* the text under the key "frednet", or null */
    struct json_object *header;
    char *head; /* the bytes before the data, until they are hashed */
    float *data;
    fn_stream stream;
    size_t head_bytes, data_bytes;
} fn_safetensors;

/* A file is read in three steps, so that its format and then its shapes can be refused before gigabytes are
 * read. `file` starts zeroed, takes the stream over, and is freed by the caller after a failure too. */
bool fn_safetensors_read_header(fn_safetensors *file, fn_stream stream,
                                fn_error *error);                       /* gives `metadata` */
bool fn_safetensors_read_table(fn_safetensors *file, fn_error *error);  /* `tensors`, without their values */
bool fn_safetensors_read_values(fn_safetensors *file, fn_error *error); /* and `hash` */
void fn_safetensors_free(fn_safetensors *file);

/* Fails if the tensor stays in a file that has been written over since. Any thread may call it. */
bool fn_tensor_copy(const fn_safetensors *file, const fn_tensor *tensor, float *values, fn_error *error);

void fn_safetensors_sort(fn_safetensors *file);
void fn_safetensors_sort_by_place(fn_safetensors *file);
fn_tensor *fn_safetensors_find(const fn_safetensors *file, const char *name);

static inline size_t fn_tensor_bytes(const fn_tensor *tensor) {
    return tensor->count * (tensor->is_half ? sizeof(uint16_t) : sizeof(float));
}
