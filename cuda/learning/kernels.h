/* The kernels that only training needs. Tensors are laid out as in cuda/kernels.h. Every gradient carries the
 * loss's scale until fn_cuda_update. No sum uses atomics, so every run gives the same bits. */
#pragma once

#include "cuda/kernels.h"
#include "engine/learning.h"

/* A sum over the batch is cut into slices. A block leaves each one's in `partials`, which has room for two
 * floats of each slice and channel. */
enum { FN_MOST_SLICES = 1024 };

/* What changes from step to step, in the GPU's memory: the graph's kernels are the same for every step. */
typedef struct fn_cuda_settings {
    fn_update update;
    float first_correction, second_correction; /* Adam's 1 - beta^step */
    float loss_scale;
} fn_cuda_settings;

typedef struct fn_cuda_outcome {
    float loss, gradient_norm;
} fn_cuda_outcome;

/* A batch norm. Each array has a float for each channel. */
typedef struct fn_cuda_norm {
    const void *sums;
    const float *weight, *bias;
    float *weight_gradient, *bias_gradient, *running_mean, *running_variance;
    float *mean, *inverse_deviation, *scale, *shift; /* of the batch */
    float *slope, *offset;                           /* what the statistics add to the gradient by the sums */
    float *partials;
} fn_cuda_norm;

/* `sums` has the size of the norm's sums. Statistics that are not finite do not move the running ones. */
cudaError_t fn_cuda_measure_norm(fn_cuda_target sums, fn_cuda_norm norm);

/* What lies between a batch norm and its operation's value, besides the ReLU. */
typedef struct fn_cuda_ending {
    const void *gradient; /* by the value */
    bool pools;
    /* A block has these. The gradient by x may be in the place of that by the value. */
    const void *value, *x;
    void *x_gradient;
    fn_frequency_mode mode;
    /* A block's two maps, or the attention that the sums hold as a factor; or null. */
    const float *maps;
    float *map_gradients;
} fn_cuda_ending;

/* Writes the gradient by the sums, before any attention, and those by the norm's weight and bias. But for a
 * pool, the target may be the sums; and but for a block too, the ending's gradient. */
cudaError_t fn_cuda_norm_gradient(fn_cuda_target target, fn_cuda_norm norm, fn_cuda_ending ending);
/* The transpose of fn_cuda_enlarge. The target is the smaller one. */
cudaError_t fn_cuda_shrink(fn_cuda_target target, const void *gradient);

typedef struct fn_cuda_frequency_flow {
    const float *map_gradients;
    void *feature_gradient;               /* is added to */
    float *gate, *intensity, *s0, *alpha; /* the gradients by the weights that there are */
    float *work, *partials;
} fn_cuda_frequency_flow;

/* Floats of work for each item: four planes of half the size, and eight totals. */
FN_PORTABLE size_t fn_cuda_frequency_flow_work(fn_shape shape) {
    return (size_t)shape.height * (size_t)shape.width + 8;
}
/* `maps` and `frequency` are what fn_cuda_frequency_maps was given, with fits. The first touches only the
 * work. */
cudaError_t fn_cuda_plane_gradients(fn_cuda_target maps, fn_cuda_frequency frequency,
                                    fn_cuda_frequency_flow flow);
cudaError_t fn_cuda_frequency_gradient(fn_cuda_target maps, fn_cuda_frequency frequency,
                                       fn_cuda_frequency_flow flow);

/* See fn_course. */
typedef struct fn_cuda_loss {
    const float *scores;
    const unsigned char *labels;
    int classes;
    const float *class_weights;
    float dice;
    float *log_totals, *dice_means; /* a float for each label */
    float *factors;                 /* three for each class */
    float *partials;
    float *bias_gradient; /* of the head */
    const fn_cuda_settings *settings;
    fn_cuda_outcome *outcome;
} fn_cuda_loss;

/* Finds the loss, and writes its gradient by the scores as a feature map. */
cudaError_t fn_cuda_loss_gradient(fn_cuda_target target, fn_cuda_loss loss);

/* A convolution's kernel, or the half of one that a skip's input meets. */
typedef struct fn_cuda_part {
    size_t first; /* in a block of parameters */
    int outputs, inputs, unit_inputs, taps;
    void *packed, *packed_gradient; /* as cuDNN has them, padded */
    void *turned; /* If not null, it is the way back's kernel, and it and `packed` are for fn_cuda_convolve */
} fn_cuda_part;

typedef struct fn_cuda_optimiser {
    cudaStream_t stream;
    bool half;
    float *states[FN_STATES];
    size_t kernels_end, learned_end, count;
    const fn_cuda_part *parts;
    int part_count;
    fn_cuda_item *items; /* an overflow that they note makes the loss NaN, and is then forgotten */
    int item_count;
    float *partials;
    const fn_cuda_settings *settings;
    fn_cuda_outcome *outcome;
} fn_cuda_optimiser;

cudaError_t fn_cuda_pack_kernels(fn_cuda_optimiser optimiser);
/* Unpacks and unscales the gradients, finds their norm, and updates as fn_update and fn_outcome say. */
cudaError_t fn_cuda_update(fn_cuda_optimiser optimiser);
