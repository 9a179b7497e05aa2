/* The CPU's operations. The sources in kernels/ are compiled once for each instruction set.
 *
 * Feature maps are [channels / 16][height][width][16], so that a pixel's block of channels is one cache line.
 * The input and the frequency maps are planes. */
#pragma once

#include "engine/backend.h"

enum { FN_BLOCK = 16 };

/* How a convolution multiplies: in floats, or in pairs of 16-bit integers, for which VNNI has one
 * instruction where others need two. Crossing trades multiplications for additions; see pairs/matrix.c. All
 * ways with pairs give the same bits. */
typedef enum fn_products { FN_FLOATS, FN_PAIRS, FN_FUSED_PAIRS, FN_CROSSED_PAIRS } fn_products;

/* One unit's weights with the batch norm folded in, ordered as its kernel reads them. */
typedef struct fn_cpu_unit {
    float *kernel, *shift;
} fn_cpu_unit;

/* A batch norm in training, for one block of channels. Forward it gives scale * sum + shift. A gradient g by
 * that becomes the gradient scale * g + slope * sum + offset by the sum. */
typedef struct fn_cpu_norm {
    float scale[FN_BLOCK], shift[FN_BLOCK], slope[FN_BLOCK], offset[FN_BLOCK];
    float mean[FN_BLOCK], inverse_std[FN_BLOCK];
} fn_cpu_norm;

/* One operation on `count` images, which follow each other in every value. */
typedef struct fn_cpu_step {
    const fn_model *model;
    const fn_op *op;
    fn_cpu_unit unit;
    fn_shape shape; /* of the output */
    int count;
    const fn_batch_item *items;
    const float *in[3];
    float *out, *work;
    fn_team *team;
    void *scratch;
    size_t scratch_bytes;
    fn_products products;
} fn_cpu_step;

typedef struct fn_cpu_needs {
    size_t kernel;  /* floats of packed weights */
    size_t work;    /* floats for each image, which all threads share during the operation */
    size_t scratch; /* floats for each thread */
} fn_cpu_needs;

typedef struct fn_cpu_operation {
    void (*run)(const fn_cpu_step *step);
    /* These two may be null. */
    fn_cpu_needs (*needs)(const fn_op *op, const fn_op *input, fn_shape shape);
    /* Packs the panel of output channels that starts at `first`. */
    void (*pack)(const fn_unit *unit, int first, float *kernel);
} fn_cpu_operation;

typedef struct fn_cpu_kernels {
    int panel; /* output channels that are computed together */
    const fn_cpu_operation *operations[FN_OP_KINDS];
    const fn_cpu_operation *in_pairs[FN_OP_KINDS]; /* where there is one; for even numbers of blocks */
    bool (*render)(const fn_patch *patch, fn_team *team, void *pixels, fn_error *error);
    const struct fn_cpu_training *training;
} fn_cpu_kernels;

/* Planes are padded to whole vectors. */
static inline size_t fn_cpu_plane(fn_shape shape) {
    return fn_align(fn_shape_area(shape), FN_BLOCK);
}

static inline bool fn_cpu_is_planar(const fn_op *op) {
    return op->kind == FN_OP_INPUT || op->kind == FN_OP_MODULATION || op->kind == FN_OP_ATTENTION ||
           op->kind == FN_OP_HEAD;
}

/* The size of one image of an operation's value, and where a channel of a pixel is in it. */
static inline size_t fn_cpu_value_floats(const fn_op *op, fn_shape shape) {
    return (size_t)op->channels * (fn_cpu_is_planar(op) ? fn_cpu_plane(shape) : fn_shape_area(shape));
}

static inline size_t fn_cpu_index(const fn_op *op, fn_shape shape, size_t channel, size_t pixel) {
    return fn_cpu_is_planar(op)
               ? channel * fn_cpu_plane(shape) + pixel
               : (channel / FN_BLOCK * fn_shape_area(shape) + pixel) * FN_BLOCK + channel % FN_BLOCK;
}

static inline void fn_cpu_loop(const fn_cpu_step *step, int count, void (*body)(const void *, int, void *),
                               const void *context) {
    fn_team_loop(step->team, (fn_loop){body, context, count, step->scratch, step->scratch_bytes});
}
