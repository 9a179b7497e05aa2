/* The matrix kernel in floats, which serves every convolution. */
#pragma once

#include "engine/cpu/kernels/vector.h"

enum { TAPS = 9, PANEL_VECTORS = PANEL / LANES, LINE_BYTES = 64 };

/* c = a b for one panel of output channels. A row is a pixel, or a Winograd tile. */
typedef struct {
    const float *a; /* [depth][rows][16] */
    size_t a_step;  /* floats between its blocks of channels */
    const float *b; /* [depth][16][width] */
    float *c;       /* [width / 16][rows][16] */
    size_t c_step;
    int rows, depth, width;
    bool add; /* c += a b */
    /* Further products of the same size, each this many floats after the one before. */
    int more;
    size_t next_a, next_b, next_c;
    /* Memory to fetch into the cache meanwhile, at an even pace. */
    const float *upcoming;
    size_t upcoming_floats;
} matrix_product;

void KERNEL(multiply)(const matrix_product *product);

/* The same for a 3x3 convolution of planes: `a` is [depth][rows + 2], and `b` is [depth][3][width]. */
void KERNEL(multiply_lines)(const matrix_product *product);

/* The same for a transposed `a`, which is [depth][16 rows], and a `b` that is [depth][16]. With pixels for
 * the depth, this gives the gradient of weights. */
void KERNEL(multiply_columns)(const matrix_product *product);

/* Copies `count` elements, `stride` apart, of the kernels of one panel's output channels, with the batch
 * norm's scale, to packed[count][width]. Channels past the last are zero. */
void KERNEL(pack_panel)(const fn_unit *unit, int first, int from, int count, int stride, float *packed);

/* A product's rows are shared evenly among passes: 16 are 6, 5 and 5, since a pass of few rows stalls. */
INLINE int pass_count(int rows) {
    return fn_divide_up(rows, MOST_ROWS);
}
INLINE int pass_rows(int rows, int passes, int pass) {
    return rows / passes + (pass < rows % passes);
}

/* The bytes between as many fetches of what is upcoming. */
INLINE size_t fetching_pace(const matrix_product *product, unsigned fetches) {
    return fn_min_size(((unsigned)(product->upcoming_floats * sizeof(float)) + fetches - 1) / fetches,
                       LINE_BYTES);
}

INLINE int padded_outputs(const fn_unit *unit) {
    return fn_round_up(unit->outputs, FN_BLOCK);
}
INLINE int panel_width(const fn_unit *unit, int first) {
    return fn_min(PANEL, padded_outputs(unit) - first);
}
INLINE int kernel_length(const fn_unit *unit) {
    return unit->inputs * unit->side * unit->side;
}
INLINE size_t kernel_floats(const fn_unit *unit) {
    return (size_t)padded_outputs(unit) * kernel_length(unit);
}

/* Into how many groups to cut a unit's panels, so that `chunks` of rows are work for all idle threads. Each
 * group prepares its rows again, so a thread on its own takes one. */
INLINE int panel_groups(const fn_cpu_step *step, int chunks) {
    const int threads = fn_team_available(step->team);
    return fn_min(fn_divide_up(threads, chunks), fn_divide_up(step->op->unit.outputs, PANEL));
}

/* The first output channel of a group. */
INLINE int group_start(const fn_unit *unit, int groups, int group) {
    return fn_min(fn_share(fn_divide_up(unit->outputs, PANEL), groups, group) * PANEL, unit->outputs);
}

/* relu(sums * factor + shift) in place, on one panel of some pixels. `factors` has one a pixel, or is null.
 */
INLINE void activate(const matrix_product *product, const float *shift, const float *factors) {
    for (int channel = 0; channel < product->width; channel += FN_BLOCK) {
        float *sums = product->c + channel / FN_BLOCK * product->c_step;
        for (int row = 0; row < product->rows; row++, sums += FN_BLOCK)
            UNROLL for (int lane = 0; lane < FN_BLOCK; lane += LANES) {
                const vec offset = load(shift + channel + lane), sum = load(sums + lane);
                store(sums + lane, relu(factors ? scale_add(factors[row], sum, offset) : sum + offset));
            }
    }
}
