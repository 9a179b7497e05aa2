/* Matrices in 16-bit integers, which x86 multiplies in pairs at up to twice the rate of floats. An element of
 * a row's first half is paired with the same of its second.
 *
 * Each row of inputs is scaled to at most one length, and each column of weights to at most another. A dot
 * product is at most the product of the lengths, so no sum can overflow, and a typical value keeps 10 to 13
 * bits. */
#pragma once

#include "engine/cpu/kernels/matrix.h"

/* These leave room for the rounding of the longest row. */
#define INPUT_LENGTH 40000.F
#define WEIGHT_LENGTH 53000.F
/* Their sum must fit in 16 bits too. */
#define LARGEST_INPUT 20000.F
#define LARGEST_WEIGHT 12760.F
/* Added to a squared length, so that zeros can be scaled. */
#define LEAST_SQUARE 1e-30F

enum { MOST_MATRICES = 36, MOST_PAIRED_ROWS = 48, WISH_LINES = 16, MOST_WISHES = 256 };

/* A macro, so that even an unoptimised build for a target without pairs calls none of this. */
#define IS_IN_PAIRS(step) (HAS_PAIRS && (step)->products != FN_FLOATS)

/* A row's or a column's excess is the sum of the products of its pairs 0 and 1, 2 and 3, and so on. */
typedef struct {
    float scale;
    uint32_t excess;
} row_note;

/* Runs of WISH_LINES cache lines of features that will be needed soon. The matrix kernel, which leaves the
 * memory idle, takes them off the list and fetches them. */
typedef struct {
    int count, granted;
    const float *runs[MOST_WISHES];
} wish_list;

INLINE void wish_for_pixels(wish_list *wishes, const float *pixels, int count) {
    for (size_t i = 0; i < (size_t)count && wishes->count < MOST_WISHES; i += WISH_LINES)
        wishes->runs[wishes->count++] = pixels + i * FN_BLOCK;
}

/* Not by an initialiser, which would clear the runs. */
INLINE void clear_wishes(wish_list *wishes) {
    wishes->count = wishes->granted = 0;
}

/* For a whole panel, each float's place holding a pair. `a` is followed by a note for each row, and `b` by
 * the columns' scales and then their excesses. `c` is floats, and is not added to. */
void KERNEL(multiply_pairs)(const matrix_product *product, fn_products how, wish_list *wishes);

/* The floats' room that rows of this length take, or a panel of such columns, with the two numbers that
 * follow for each. */
INLINE size_t paired_input_floats(int rows, int length) {
    return (size_t)rows * (length / 2) + fn_round_up(2 * rows, FN_BLOCK);
}
INLINE size_t paired_weight_floats(int length) {
    return (size_t)(length / 2 + 2) * PANEL;
}
INLINE size_t paired_kernel_floats(const fn_unit *unit) {
    return paired_weight_floats(kernel_length(unit)) * (unit->outputs / PANEL);
}

/* Gives block number `block` of a panel's columns as [matrix][16][PANEL]. */
typedef void (*weight_source)(const fn_unit *unit, int first, int block, float *weights);
/* Packs the panel at `first` of as many matrices, into its place in the kernel. */
void KERNEL(pack_pairs)(const fn_unit *unit, int first, weight_source source, int matrices, int length,
                        float *kernel);

/* Steps are in floats. Each half of a row has `depth` blocks. */
typedef struct {
    const float *halves[2];
    size_t row_step, block_step;
    int depth, count;
} float_rows;

typedef struct {
    float *pairs;
    row_note *notes;
    size_t row_step, block_step, note_step;
} paired_rows;

/* Where row `first` is in a matrix of pairs. */
INLINE paired_rows rows_of(float *matrix, int rows, int depth, int first) {
    const size_t block_step = (size_t)rows * FN_BLOCK;
    return (paired_rows){matrix + (size_t)first * FN_BLOCK, (row_note *)(matrix + depth * block_step) + first,
                         FN_BLOCK, block_step, 1};
}

/* Takes at most MOST_PAIRED_ROWS. */
void KERNEL(pair_rows)(const float_rows *in, const paired_rows *out, fn_products how);

/* relu(factor * unit(rows)) for a span of outputs, a row being a pixel. `out` is those pixels' place in the
 * first channel. `factors` has one a pixel, or is null. */
void KERNEL(project_pairs)(const fn_cpu_step *step, const float *matrix, int rows, const float *factors,
                           fn_span outputs, float *out, wish_list *wishes);
