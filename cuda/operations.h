/* The table of operations: which convolutions and kernels make each. */
#pragma once

#include "cuda/kernels.h"
#include "cuda/weights.h"

/* One operation on a whole batch. */
typedef struct fn_cuda_step {
    const fn_model *model;
    const fn_op *op;
    const fn_cuda_unit *unit;
    fn_convolver *convolver;
    fn_convolution_size size;
    fn_convolution *convolution; /* null unless cuDNN has one to do */
    fn_cuda_target target;
    const void *in[3];
    void *work;
} fn_cuda_step;

/* Puts the operation on the stream. */
bool fn_cuda_enqueue(const fn_cuda_step *step, fn_error *error);

/* For one item. */
size_t fn_cuda_value_bytes(const fn_op *op, fn_shape tile, bool half);
size_t fn_cuda_work_bytes(const fn_op *op, fn_shape tile, bool half);
/* For an operation that has a unit. */
/* Whether mapping finishes the sums in the kernel that makes them, and so needs no work memory. */
bool fn_cuda_is_one_kernel(const fn_op *op, bool half);
fn_convolution_size fn_cuda_convolution_size(const fn_op *op, fn_shape tile, int batch, bool half);

/* Copies a value out as [items][channels][height][width]. Maps and scores are planar already. */
bool fn_cuda_read_planes(int device, fn_cuda_target value, int channels, bool is_planar, float *planes,
                         fn_error *error);

/* Of a feature map. */
static inline size_t fn_cuda_target_bytes(fn_cuda_target target) {
    return target.count * fn_shape_area(target.shape) * target.channels * fn_cuda_element_bytes(target.half);
}

static inline bool fn_cuda_launched(cudaError_t status, fn_error *error) {
    return fn_cuda_check(status, "launch a kernel", error);
}

static inline bool fn_cuda_makes_maps(const fn_op *op) {
    return op->kind == FN_OP_MODULATION || op->kind == FN_OP_ATTENTION;
}
