/* From rows of floats to rows of pairs. */
#include "engine/cpu/kernels/pairs/pairs.h"
#include "engine/cpu/kernels/pairs/vector.h"

/* A row's blocks become one vector, whose lanes reduce_each takes in the same order on each target. */
INLINE vec square_row(const float_rows *in, int depth, size_t row) {
    vec squares[BLOCK_VECTORS] = {};
    for (size_t block = 0, at = row * in->row_step; block < (size_t)depth; block++, at += in->block_step)
        UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            const vec low = load(in->halves[0] + at + v * LANES), high = load(in->halves[1] + at + v * LANES);
            squares[v] = fused(low, low, fused(high, high, squares[v]));
        }
    return BLOCK_VECTORS == 1 ? squares[0] : squares[0] + squares[BLOCK_VECTORS - 1];
}

/* Returns the parts of the row's excess. */
INLINE vec write_row(const float_rows *in, const paired_rows *out, int depth, size_t row, float factor,
                     bool crossed) {
    typedef uint64_t neighbours __attribute__((vector_size(sizeof(vec))));
    vec excess = {};
    float *to = out->pairs + row * out->row_step;
    for (size_t block = 0, at = row * in->row_step; block < (size_t)depth;
         block++, at += in->block_step, to += out->block_step)
        UNROLL for (size_t lane = 0; lane < FN_BLOCK; lane += LANES) {
            const vec pairs =
                paired(load(in->halves[0] + at + lane), load(in->halves[1] + at + lane), splat(factor));
            store(to + lane, pairs);
            if (crossed)
                excess = add_pair_products(pairs, (vec)((neighbours)pairs >> 32), excess, FN_FUSED_PAIRS);
        }
    return excess;
}

/* All scales come first, so that nothing waits for a square root. */
INLINE void pair_all(float_rows in, paired_rows out, int depth, bool crossed) {
    vec parts[MOST_PAIRED_ROWS];
    float scales[MOST_PAIRED_ROWS], factors[MOST_PAIRED_ROWS];
    uint32_t excesses[MOST_PAIRED_ROWS];
    const size_t count = (size_t)in.count;
    for (size_t row = 0; row < count; row++)
        parts[row] = square_row(&in, depth, row);
    for (size_t row = count; row % LANES; row++)
        parts[row] = splat(0);
    for (size_t row = 0; row < count; row += LANES) {
        /* No input is larger than the longest eighth of its row. */
        const float ratio = INPUT_LENGTH / LARGEST_INPUT;
        const vec square =
            larger(reduce_each(parts + row, LARGEST_EIGHTH) * (ratio * ratio), reduce_each(parts + row, SUM));
        const vec scale = square_root(square + LEAST_SQUARE) * (1 / INPUT_LENGTH);
        store(scales + row, scale);
        store(factors + row, 1 / scale);
    }
    for (size_t row = 0; row < count; row++)
        parts[row] = write_row(&in, &out, depth, row, factors[row], crossed);
    for (size_t row = 0; row < count; row += LANES) {
        const vec sums = crossed ? reduce_each(parts + row, WHOLE_SUM) : splat(0);
        memcpy(excesses + row, &sums, sizeof sums);
    }
    for (size_t row = 0; row < count; row++)
        out.notes[row * out.note_step] = (row_note){scales[row], excesses[row]};
}

INLINE void pair_at_any_depth(const float_rows *in, const paired_rows *out, bool crossed) {
    if (in->depth == 1)
        pair_all(*in, *out, 1, crossed);
    else if (in->depth == 2)
        pair_all(*in, *out, 2, crossed);
    else if (in->depth == 4)
        pair_all(*in, *out, 4, crossed);
    else
        pair_all(*in, *out, in->depth, crossed);
}

void KERNEL(pair_rows)(const float_rows *in, const paired_rows *out, fn_products how) {
    if (CAN_CROSS && how == FN_CROSSED_PAIRS)
        pair_at_any_depth(in, out, true);
    else
        pair_at_any_depth(in, out, false);
}
