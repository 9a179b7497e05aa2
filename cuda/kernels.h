/* Our own kernels. Feature maps are [item][height][width][channels], in fp16 or fp32, and each thread moves
 * eight channels. One-channel maps, and all arithmetic, are fp32. */
#pragma once

#include "cuda/convolution.h"

/* A place in the batch, in the GPU's memory: the graph's kernels are the same for every batch. */
typedef struct fn_cuda_item {
    const float *pixels; /* null for padding */
    float *scores;
    int view;
    int overflowed; /* set by the kernels */
} fn_cuda_item;

/* What a kernel writes. */
typedef struct fn_cuda_target {
    cudaStream_t stream;
    bool half;
    int count;           /* of items */
    fn_cuda_item *items; /* null if an overflow is not to be noted */
    fn_shape shape;
    int channels; /* a multiple of eight */
    void *out;
} fn_cuda_target;

typedef struct fn_cuda_scaling {
    int bands;
    float mean[FN_MAX_BANDS], gain[FN_MAX_BANDS];
} fn_cuda_scaling;

/* relu(scale * sums + shift), by channel. A scale of null is one. Without a shift the sums stay as they are.
 */
typedef struct fn_cuda_affine {
    const float *scale, *shift;
} fn_cuda_affine;

/* What a block adds to its second convolution. */
typedef struct fn_cuda_bypass {
    const void *x;
    const float *maps;
    fn_frequency_mode mode;
} fn_cuda_bypass;

/* See fn_map_weights. Any may be null; without `s0` there is only the sigmoid's map. */
typedef struct fn_cuda_map_weights {
    const float *gate; /* a weight for each channel */
    const float *intensity, *s0, *alpha;
    float ceiling;
} fn_cuda_map_weights;

/* The frequency maps of features with `channels`. */
typedef struct fn_cuda_frequency {
    const void *features;
    int channels;
    fn_cuda_map_weights weights;
    float *work;
    float *fits; /* null, or room for what the way back needs of the guided filter */
} fn_cuda_frequency;

cudaError_t fn_cuda_scale_input(fn_cuda_target target, const fn_cuda_scaling *scaling);
/* These finish a convolution whose sums are `sums`. */
cudaError_t fn_cuda_activate(fn_cuda_target target, const void *sums, fn_cuda_affine affine);
cudaError_t fn_cuda_pool(fn_cuda_target target, const void *sums, fn_cuda_affine affine);
cudaError_t fn_cuda_enlarge(fn_cuda_target target, const void *sums, fn_cuda_affine affine);
cudaError_t fn_cuda_finish_block(fn_cuda_target target, const void *sums, fn_cuda_affine affine,
                                 fn_cuda_bypass bypass);
/* The sums are (a + b) * attention, which may be null. */
cudaError_t fn_cuda_join(fn_cuda_target target, const void *a, const void *b, const float *attention,
                         fn_cuda_affine affine);
/* Writes each item's scores, turned back from its view. */
cudaError_t fn_cuda_store_scores(fn_cuda_target target, const void *sums, const float *shift, int classes);

/* A convolution of our own, in fp16 and without a stride. It ends as fn_cuda_join, fn_cuda_pool or
 * fn_cuda_finish_block would. */
typedef enum fn_cuda_finish { FN_FINISH_UNIT, FN_FINISH_POOL, FN_FINISH_BLOCK } fn_cuda_finish;
typedef struct fn_cuda_direct {
    fn_cuda_finish finish;
    fn_shape input;
    int inputs, side;
    const void *x[2], *kernels[2]; /* with a side of 1, there may be a second of each */
    const float *shift, *attention;
    fn_cuda_bypass bypass;
} fn_cuda_direct;

cudaError_t fn_cuda_convolve(fn_cuda_target target, fn_cuda_direct convolution);

/* Its kernels are padded to whole groups, and lie in the order in which a warp's lanes take them. */
enum { FN_INPUT_GROUP = 16, FN_OUTPUT_GROUP = 32 };
FN_PORTABLE size_t fn_cuda_direct_index(int inputs, int taps, int output, int tap, int input) {
    const int steps = (inputs + FN_INPUT_GROUP - 1) / FN_INPUT_GROUP;
    const int matrix = (output / FN_OUTPUT_GROUP * steps + input / FN_INPUT_GROUP) * taps + tap;
    const int lane = output / 8 % 4 * 8 + output % 2 * 4 + input / 2 % 4;
    const int within = (output / 4 % 2 * 32 + lane) * 8 + output / 2 % 2 * 4 + input / 8 % 2 * 2 + input % 2;
    return (size_t)matrix * FN_INPUT_GROUP * FN_OUTPUT_GROUP + (size_t)within;
}

/* Floats of work for each item: three planes of half the size, and four extremes. */
FN_PORTABLE size_t fn_cuda_frequency_work(fn_shape shape) {
    return (size_t)(shape.height / 2) * (size_t)(shape.width / 2) * 3 + 4;
}
/* Floats of fits for each item: five such planes. */
FN_PORTABLE size_t fn_cuda_frequency_fits(fn_shape shape) {
    return (size_t)(shape.height / 2) * (size_t)(shape.width / 2) * 5;
}
cudaError_t fn_cuda_frequency_maps(fn_cuda_target target, fn_cuda_frequency frequency);

/* `model` is the window of the model's grid under the patch, and `blended` has a plane of it for each class.
 */
cudaError_t fn_cuda_render(cudaStream_t stream, const fn_patch *patch, fn_window model, float *blended,
                           void *pixels);
