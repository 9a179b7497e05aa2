/* The GPU's memory for the steps of one course: what each operation keeps for the way back, and the
 * gradients. */
#pragma once

#include "cuda/learning/kernels.h"
#include "cuda/operations.h"
#include "cuda/queue.h"

/* One operation on the batch. */
typedef struct fn_cuda_record {
    const fn_op *op;
    fn_cuda_target value, gradient; /* the head's value is planar fp32, as maps are */
    fn_cuda_target sums;            /* what the batch norm is given */
    void *work;
    struct fn_cuda_record *in[3];
    bool adds; /* a later operation reads the first input too, so its gradient is there already */
    const fn_cuda_queue *queue;
    fn_convolver *convolver;
    fn_convolution_size size;
    fn_convolution *convolution;
    const fn_cuda_part *parts;
    fn_cuda_norm norm; /* the head has only the bias and its gradient */
    fn_frequency_mode mode;
    fn_cuda_frequency frequency;
    fn_cuda_frequency_flow flow;
} fn_cuda_record;

/* What a learner keeps from course to course. */
typedef struct fn_cuda_pupil {
    const fn_parameters *parameters;
    int device;
    bool half;
    float *states[FN_STATES];
} fn_cuda_pupil;

typedef struct fn_cuda_tape {
    fn_cuda_pupil pupil;
    fn_course course;
    fn_cuda_queue queue;
    fn_convolver *convolver;
    /* A step's inputs. */
    float *pixels;
    unsigned char *labels;
    fn_cuda_settings *settings;

    fn_cuda_loss loss;
    fn_cuda_optimiser optimiser;
    fn_cuda_record *records;
    fn_cuda_part *parts; /* the host's copy */

    void **allocations;
    int allocation_count;
    size_t bytes;
    bool lacks_memory;
} fn_cuda_tape;

/* Call them after fn_cuda_enter; without it, `on_gpu` must be false, and only the host's memory is freed. */
fn_cuda_tape *fn_cuda_tape_open(fn_cuda_pupil pupil, const fn_course *course, fn_error *error);
void fn_cuda_tape_close(fn_cuda_tape *tape, bool on_gpu);
