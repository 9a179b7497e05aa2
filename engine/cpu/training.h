/* The CPU's operations for training. The sources in kernels/training are compiled once for each instruction
 * set.
 *
 * A sum over the batch is cut into parts by the sizes alone, and the parts are added in order. So the weights
 * do not depend on the number of threads. */
#pragma once

#include "engine/cpu/kernels.h"
#include "engine/learning.h"

/* What an operation keeps for the way back, for the whole batch. */
typedef struct fn_cpu_node {
    float *value; /* FN_OP_CONVOLVE has none: its reader activates the sums */
    float *sums;  /* of its convolution, before the batch norm; for the frequency maps, their planes */
    fn_cpu_norm *norm;
    /* By the value. The first to reach it on the way back sets it; FN_OP_DOWN, FN_OP_CONVOLVE and the
     * frequency maps always come later, and add to it. */
    float *gradient;
} fn_cpu_node;

/* Room that all operations use in turn. */
enum {
    FN_ROOM_PACKED,   /* the unit's weights, as its kernel reads them */
    FN_ROOM_PARTIALS, /* each part's gradient of those */
    FN_ROOM_TALLIES,  /* each part's sums for each channel */
    FN_ROOM_SPARE,    /* a feature map */
    FN_ROOM_SCRATCH,  /* each thread has its own */
    FN_ROOMS
};

typedef struct fn_cpu_pass {
    fn_cpu_step step;
    const fn_cpu_node *node, *inputs[3];
    const fn_parameters *parameters;
    float *gradients; /* of the parameters */
    float *room[FN_ROOMS];
    const fn_course *course;
    const unsigned char *labels;
} fn_cpu_pass;

/* In floats. */
typedef struct fn_cpu_training_needs {
    size_t sums, room[FN_ROOMS];
} fn_cpu_training_needs;

typedef struct fn_cpu_gradient {
    void (*forward)(const fn_cpu_pass *pass);
    void (*backward)(const fn_cpu_pass *pass);
    fn_cpu_training_needs (*needs)(const fn_cpu_step *step); /* may be null */
} fn_cpu_gradient;

typedef struct fn_cpu_training {
    const fn_cpu_gradient *operations[FN_OP_KINDS];
    /* Sets the gradient of the head, whose pass this is. */
    double (*loss)(const fn_cpu_pass *pass);
    fn_cpu_training_needs (*loss_needs)(const fn_cpu_step *step);
    /* Returns the gradient's norm. */
    double (*update)(const fn_parameters *parameters, float *const states[FN_STATES], fn_update update,
                     fn_team *team);
} fn_cpu_training;

static inline float *fn_cpu_gradient_of(const fn_cpu_pass *pass, const float *tensor) {
    return pass->gradients + fn_parameter_offset(pass->parameters, tensor);
}
