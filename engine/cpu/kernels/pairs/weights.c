/* From columns of weights to columns of pairs. */
#include "engine/cpu/kernels/pairs/pairs.h"
#include "engine/cpu/kernels/pairs/vector.h"

enum { BLOCK_FLOATS = FN_BLOCK * PANEL };

/* `weights` is room for a block. */
static void find_weight_scales(const fn_unit *unit, int first, weight_source source, int matrices, int length,
                               float *weights, float *scales) {
    float squares[MOST_MATRICES * PANEL] = {}, largest[MOST_MATRICES * PANEL] = {};
    for (int block = 0; block < length / FN_BLOCK; block++) {
        source(unit, first, block, weights);
        for (size_t column = 0; column < (size_t)matrices * PANEL; column += LANES) {
            const float *from = weights + column / PANEL * BLOCK_FLOATS + column % PANEL;
            vec sum = load(squares + column), most = load(largest + column);
            UNROLL for (size_t k = 0; k < FN_BLOCK; k++) {
                const vec square = load(from + k * PANEL) * load(from + k * PANEL);
                sum += square;
                most = larger(most, square);
            }
            store(squares + column, sum);
            store(largest + column, most);
        }
    }
    for (int column = 0; column < matrices * PANEL; column += LANES)
        store(scales + column, larger(square_root(load(largest + column)) / LARGEST_WEIGHT,
                                      square_root(load(squares + column) + LEAST_SQUARE) / WEIGHT_LENGTH));
}

void KERNEL(pack_pairs)(const fn_unit *unit, int first, weight_source source, int matrices, int length,
                        float *kernel) {
    alignas(vec) float low[MOST_MATRICES * BLOCK_FLOATS], high[MOST_MATRICES * BLOCK_FLOATS];
    float scales[MOST_MATRICES * PANEL], excesses[MOST_MATRICES * PANEL] = {};
    const size_t step = paired_weight_floats(length);
    const int depth = length / 2 / FN_BLOCK;
    float *out = kernel + matrices * step * (first / PANEL);
    find_weight_scales(unit, first, source, matrices, length, low, scales);
    for (int block = 0; block < depth; block++, out += BLOCK_FLOATS) {
        source(unit, first, block, low);
        source(unit, first, depth + block, high);
        for (size_t matrix = 0; matrix < (size_t)matrices; matrix++)
            for (size_t lane = 0; lane < PANEL; lane += LANES) {
                const vec factor = 1 / load(scales + matrix * PANEL + lane);
                vec excess = load(excesses + matrix * PANEL + lane), pairs[2];
                for (size_t i = lane, from = matrix * BLOCK_FLOATS; i < BLOCK_FLOATS;) {
                    UNROLL for (int k = 0; k < 2; k++, i += PANEL) {
                        pairs[k] = paired(load(low + from + i), load(high + from + i), factor);
                        store(out + matrix * step + i, pairs[k]);
                    }
                    excess = add_pair_products(pairs[0], pairs[1], excess, FN_PAIRS);
                }
                store(excesses + matrix * PANEL + lane, excess);
            }
    }
    for (size_t matrix = 0; matrix < (size_t)matrices; matrix++)
        memcpy(out + matrix * step, scales + matrix * PANEL, PANEL * sizeof *scales);
    for (size_t column = 0; column < (size_t)matrices * PANEL; column += LANES)
        store(out + column / PANEL * step + PANEL + column % PANEL, load(excesses + column));
}
