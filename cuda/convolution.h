/* All that is asked of cuDNN: convolutions of NHWC tensors, with fp32 sums. */
#pragma once

#include "cuda/device.h"

/* Tensor cores want channels in eights, so bands and classes are padded with zeros. */
enum { FN_PACK = 8 };

typedef struct fn_convolution_size {
    int batch;
    fn_shape input;
    int inputs, outputs, side, stride;
    bool half;
    bool learns; /* its gradients will be asked for */
} fn_convolution_size;

/* The convolutions of one stream. It serves one thread at a time. */
typedef struct fn_convolver fn_convolver;
typedef struct fn_convolution fn_convolution;

size_t fn_cudnn_version(void);

/* Describing needs no GPU. */
fn_convolver *fn_convolver_open(fn_error *error);
fn_convolution *fn_convolver_describe(fn_convolver *convolver, fn_convolution_size size, fn_error *error);
/* Chooses the algorithms of all that have been described, and allocates their workspace. The gradients by
 * kernels, if there are any, have a stream of their own. */
bool fn_convolver_start(fn_convolver *convolver, cudaStream_t stream, cudaStream_t for_kernels,
                        fn_error *error);
void fn_convolver_close(fn_convolver *convolver);

/* y = kernel * x, the kernel being [outputs][side][side][inputs]. */
bool fn_convolve(fn_convolver *convolver, const fn_convolution *convolution, const void *x,
                 const void *kernel, void *y, fn_error *error);

/* y = relu(kernel * x + shift), for a y of x's size and a shift of their type. `done` is false, and nothing
 * is, if cuDNN will not do this in one call. */
bool fn_convolve_and_activate(fn_convolver *convolver, fn_convolution *convolution, const void *x,
                              const void *kernel, const void *shift, void *y, bool *done, fn_error *error);

/* From the gradient `dy` by a convolution's y: that by x, which `adds` to what dx holds, and that by the
 * kernel. */
bool fn_convolve_to_input(fn_convolver *convolver, const fn_convolution *convolution, const void *dy,
                          const void *kernel, void *dx, bool adds, fn_error *error);
bool fn_convolve_to_kernel(fn_convolver *convolver, const fn_convolution *convolution, const void *dy,
                           const void *x, void *kernel_gradient, fn_error *error);
