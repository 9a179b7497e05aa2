/* Matrices in 16-bit integers, which x86 multiplies in pairs at up to twice the rate of floats. An element of
 * a row's first half is paired with the same of its second.
 *
 * Each row of inputs is scaled to one length, and each column of weights to another. A dot product is at most
 * the product of the lengths, so no sum can overflow, and a typical value keeps 10 to 13 bits. */
#pragma once

#include "engine/cpu/kernels/matrix.h"

/* They leave room for the rounding of the longest row. */
#define INPUT_LENGTH 32600.F
#define WEIGHT_LENGTH 65300.F
/* Added to a squared length, so that zeros can be scaled. */
#define LEAST_SQUARE 1e-30F

enum { ROW_GROUP = 4, MOST_MATRICES = 36 };

/* The floats' room that rows of this length take, or a panel of such columns. Their scales come last. */
INLINE size_t paired_input_floats(int rows, int length) {
    return (size_t)rows * (length / 2) + fn_round_up(rows, FN_BLOCK);
}
INLINE size_t paired_weight_floats(int length) {
    return (size_t)(length / 2 + 1) * PANEL;
}
INLINE size_t paired_kernel_floats(const fn_unit *unit) {
    return paired_weight_floats(kernel_length(unit)) * (unit->outputs / PANEL);
}

/* Gives block number `block` of a panel's columns as [matrix][16][PANEL]. */
typedef void (*weight_source)(const fn_unit *unit, int first, int block, float *weights);
/* Packs the panel at `first` of as many matrices, into its place in the kernel. */
void KERNEL(pack_pairs)(const fn_unit *unit, int first, weight_source source, int matrices, int length,
                        float *kernel);

/* Rows as floats: each half is [depth][rows][16]. */
typedef struct {
    const float *halves[2];
    size_t step; /* floats between blocks */
    int depth;
} float_rows;

/* The whole of an operation that is relu(factor * unit(rows)), for some pixels and a span of outputs. `out`
 * is those pixels' place in the first channel. `factors` has one a pixel, or is NULL. */
void KERNEL(project_in_pairs)(const fn_cpu_step *step, float_rows in, int rows, const float *factors,
                              fn_span outputs, float *out, float *scratch);

INLINE vec paired(vec low, vec high, vec factor) {
    const uvec first = (uvec)fused(low, factor, splat(ROUNDER)),
               second = (uvec)fused(high, factor, splat(ROUNDER));
    return (vec)((first & 0xffff) | second << 16);
}

/* These two take at most ROW_GROUP rows. */
INLINE vec4 find_row_scales(float_rows in, int rows) {
    vec squares[ROW_GROUP][BLOCK_VECTORS] = {0};
    for (size_t at = 0; at < in.depth * in.step; at += in.step)
        UNROLL for (size_t i = 0; i < (size_t)rows * BLOCK_VECTORS; i++) {
            const vec low = load(in.halves[0] + at + i * LANES), high = load(in.halves[1] + at + i * LANES);
            squares[i / BLOCK_VECTORS][i % BLOCK_VECTORS] += fused(low, low, high * high);
        }
    vec4 lengths = LEAST_SQUARE + add_lanes(add_quarters(squares[0]), add_quarters(squares[1]),
                                            add_quarters(squares[2]), add_quarters(squares[3]));
    UNROLL for (int row = 0; row < ROW_GROUP; row++) lengths[row] = sqrtf(lengths[row]);
    return lengths * (1 / INPUT_LENGTH);
}

INLINE void write_pairs(float_rows in, int rows, const float *factors, float *out, size_t out_step) {
    for (size_t at = 0; at < in.depth * in.step; at += in.step, out += out_step)
        UNROLL for (size_t i = 0; i < (size_t)rows * FN_BLOCK; i += LANES) {
            store(out + i, paired(load(in.halves[0] + at + i), load(in.halves[1] + at + i),
                                  splat(factors[i / FN_BLOCK])));
        }
}
