/* Reads the safetensors container: an 8-byte length, a JSON table of tensors, and their bytes. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/hash.h"

enum { FN_MAX_RANK = 4 };

/* A file of known size that is read once, from start to end. */
typedef struct fn_stream {
    bool (*read)(void *context, void *buffer, size_t bytes);
    void *context;
    uint64_t size;
} fn_stream;

/* A local file. After a failure, errno has the cause. */
bool fn_stream_open(const char *path, fn_stream *stream);
void fn_stream_close(fn_stream stream);

typedef struct fn_tensor {
    const char *name;
    int rank, shape[FN_MAX_RANK];
    bool used, is_half;
    size_t count;
    const float *values; /* all finite */
    float *converted;    /* owns the values when they are not the file's own bytes */
    size_t offset;       /* in the file's data */
} fn_tensor;

typedef struct fn_safetensors {
    fn_hash hash;
    fn_tensor *tensors; /* sorted by name */
    int count;
    const char *metadata; /* the text under the key "frednet", or NULL */
    struct json_object *header;
    char *head; /* the bytes before the data, until they are hashed */
    unsigned char *data;
    size_t head_bytes, data_bytes;
} fn_safetensors;

/* A file is read in three steps, so that its format and then its shapes can be refused before gigabytes are
 * read. `file` starts zeroed, and is freed by the caller after a failure too. */
bool fn_safetensors_read_header(fn_safetensors *file, fn_stream stream,
                                fn_error *error);                      /* gives `metadata` */
bool fn_safetensors_read_table(fn_safetensors *file, fn_error *error); /* `tensors`, without their values */
bool fn_safetensors_read_values(fn_safetensors *file, fn_stream stream, fn_error *error); /* and `hash` */
void fn_safetensors_free(fn_safetensors *file);
void fn_safetensors_sort(fn_safetensors *file);
fn_tensor *fn_safetensors_find(const fn_safetensors *file, const char *name);
