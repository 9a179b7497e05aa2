/* A stream that does the same work again and again, and so replays it as a CUDA graph. */
#pragma once

#include "cuda/device.h"

/* Streams for work that nothing needs yet. It fills the GPU while the main stream's kernels are small. */
typedef enum fn_cuda_branch { FN_BRANCH_MAPS, FN_BRANCH_KERNELS, FN_BRANCHES } fn_cuda_branch;

typedef struct fn_cuda_queue {
    cudaStream_t stream, branches[FN_BRANCHES];
    cudaEvent_t finished, reached;
    enum { FN_NOT_YET_RUN, FN_TO_CAPTURE, FN_CAPTURED, FN_CANNOT_CAPTURE } state;
    cudaGraphExec_t graph;
} fn_cuda_queue;

/* It starts zeroed, and is closed after a failure too. */
bool fn_cuda_queue_open(fn_cuda_queue *queue, fn_error *error);
void fn_cuda_queue_close(const fn_cuda_queue *queue);

bool fn_cuda_queue_copy(const fn_cuda_queue *queue, void *to, const void *from, size_t bytes,
                        fn_error *error);
bool fn_cuda_queue_await(const fn_cuda_queue *queue, fn_error *error);

/* What the branch is given next comes after all that the main stream has so far; and the other way round. */
bool fn_cuda_queue_fork(const fn_cuda_queue *queue, fn_cuda_branch branch, fn_error *error);
bool fn_cuda_queue_join(const fn_cuda_queue *queue, fn_cuda_branch branch, fn_error *error);

/* Starts the work that `enqueue` puts on the stream, which must be the same every time. */
typedef bool (*fn_cuda_work)(void *context, fn_error *error);
bool fn_cuda_queue_repeat(fn_cuda_queue *queue, fn_cuda_work enqueue, void *context, fn_error *error);
