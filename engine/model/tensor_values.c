/* The values of a safetensors file, read a piece at a time, so that only those that are kept take memory. */
#include "engine/model/safetensors.h"

#include "engine/base/arithmetic.h"
#include "engine/base/half.h"
#include "engine/base/platform.h"

#include <stdlib.h>

enum { PIECE = 8192, TENSOR_ALIGNMENT = 16 };

/* Each byte that is read goes into the hash of the tensor, and into that of the file if there is one. */
typedef struct {
    fn_hasher tensor;
    fn_hasher *file;
    fn_stream *stream;
} reader;

static bool read_piece(reader *from, void *piece, size_t bytes, fn_error *error) {
    if (!from->stream->read(from->stream, piece, bytes))
        return fn_fail(error, "cannot read the tensors");
    fn_hasher_add(&from->tensor, piece, bytes);
    if (from->file)
        fn_hasher_add(from->file, piece, bytes);
    return true;
}

static bool skip(reader *from, size_t bytes, fn_error *error) {
    unsigned char piece[PIECE];
    bool ok = true;
    for (size_t done = 0; ok && done < bytes; done += sizeof piece)
        ok = read_piece(from, piece, fn_min_size(sizeof piece, bytes - done), error);
    return ok;
}

/* Without `values`, they are only checked. */
static bool read_values(reader *from, const fn_tensor *tensor, float *values, fn_error *error) {
    uint16_t halves[PIECE];
    float passing[PIECE];
    fn_hasher_start(&from->tensor);
    for (size_t done = 0; done < tensor->count; done += PIECE) {
        const size_t count = fn_min_size(PIECE, tensor->count - done);
        float *piece = values ? values + done : passing;
        if (tensor->is_half ? !read_piece(from, halves, count * sizeof *halves, error)
                            : !read_piece(from, piece, count * sizeof *piece, error))
            return false;
        for (size_t i = 0; tensor->is_half && i < count; i++)
            piece[i] = fn_half_to_float(halves[i]);
        if (!fn_all_finite(piece, count))
            return fn_fail(error, "tensor %s holds NaN or infinite values", tensor->name);
    }
    return true;
}

static size_t floats_kept(const fn_tensor *tensor) {
    return tensor->stays_in_file ? 0 : fn_align(tensor->count, TENSOR_ALIGNMENT);
}

static bool read_in_order(fn_safetensors *file, fn_error *error) {
    fn_hasher whole;
    fn_hasher_start(&whole);
    fn_hasher_add(&whole, file->head, file->head_bytes);
    reader from = {.file = &whole, .stream = &file->stream};
    fn_hasher_start(&from.tensor);
    size_t position = 0;
    float *room = file->data;
    for (fn_tensor *tensor = file->tensors; tensor < file->tensors + file->count; tensor++) {
        float *values = tensor->stays_in_file ? nullptr : room;
        if (!skip(&from, tensor->offset - position, error) || !read_values(&from, tensor, values, error))
            return false;
        tensor->values = values;
        tensor->hash = fn_hasher_result(&from.tensor);
        position = tensor->offset + fn_tensor_bytes(tensor);
        room += floats_kept(tensor);
    }
    const bool ok = skip(&from, file->data_bytes - position, error);
    file->hash = fn_hasher_result(&whole);
    return ok;
}

bool fn_safetensors_read_values(fn_safetensors *file, fn_error *error) {
    size_t floats = 0;
    for (int i = 0; i < file->count; i++)
        floats += floats_kept(&file->tensors[i]);
    if (!(file->data = fn_alloc_large(floats * sizeof(float))))
        return fn_fail_memory(error, "the weights");
    fn_safetensors_sort_by_place(file);
    const bool ok = read_in_order(file, error);
    fn_safetensors_sort(file);
    free(file->head);
    file->head = nullptr;
    return ok;
}

bool fn_tensor_copy(const fn_safetensors *file, const fn_tensor *tensor, float *values, fn_error *error) {
    if (!tensor->stays_in_file) {
        memcpy(values, tensor->values, tensor->count * sizeof *values);
        return true;
    }
    fn_stream stream = file->stream;
    stream.position = file->head_bytes + tensor->offset;
    reader from = {.stream = &stream};
    return (read_values(&from, tensor, values, error) &&
            fn_hash_equal(fn_hasher_result(&from.tensor), tensor->hash)) ||
           fn_fail(error, "the model's file has changed since it was opened: open the map again");
}
