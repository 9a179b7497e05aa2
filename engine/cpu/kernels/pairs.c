#include "engine/cpu/kernels/pairs.h"

static const float LARGEST_WEIGHT = 32767;
enum { BLOCK_FLOATS = FN_BLOCK * PANEL };

/* `weights` is room for a block. */
static void find_weight_scales(const fn_unit *unit, int first, weight_source source, int matrices, int length,
                               float *weights, float *scales) {
    float squares[MOST_MATRICES * PANEL] = {0}, largest[MOST_MATRICES * PANEL] = {0};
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
    _Alignas(vec) float low[MOST_MATRICES * BLOCK_FLOATS], high[MOST_MATRICES * BLOCK_FLOATS];
    float scales[MOST_MATRICES * PANEL];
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
                for (size_t i = lane, from = matrix * BLOCK_FLOATS; i < BLOCK_FLOATS; i += PANEL)
                    store(out + matrix * step + i,
                          paired(load(low + from + i), load(high + from + i), factor));
            }
    }
    for (size_t matrix = 0; matrix < (size_t)matrices; matrix++)
        memcpy(out + matrix * step, scales + matrix * PANEL, PANEL * sizeof *scales);
}

/* Sides are even, so the rows come in whole groups. */
static void pair_rows(float_rows in, int rows, float *out) {
    const size_t out_step = (size_t)rows * FN_BLOCK;
    for (size_t row = 0; row < (size_t)rows; row += ROW_GROUP) {
        const vec4 scales = find_row_scales(in, ROW_GROUP), factors = 1 / scales;
        memcpy(out + in.depth * out_step + row, &scales, sizeof scales);
        write_pairs(in, ROW_GROUP, (const float *)&factors, out + row * FN_BLOCK, out_step);
        in.halves[0] += (size_t)ROW_GROUP * FN_BLOCK, in.halves[1] += (size_t)ROW_GROUP * FN_BLOCK;
    }
}

void KERNEL(project_in_pairs)(const fn_cpu_step *step, float_rows in, int rows, const float *factors,
                              fn_span outputs, float *out, float *scratch) {
    const size_t area = fn_shape_area(step->shape), panel = paired_weight_floats(2 * in.depth * FN_BLOCK);
    pair_rows(in, rows, scratch);
    for (int first = outputs.first; first < outputs.first + outputs.count; first += PANEL) {
        const float *weights = step->unit.kernel + first / PANEL * panel;
        const matrix_product product = {.a = scratch,
                                        .a_step = (size_t)rows * FN_BLOCK,
                                        .b = weights,
                                        .c = out + first * area,
                                        .c_step = area * FN_BLOCK,
                                        .rows = rows,
                                        .depth = in.depth,
                                        .width = PANEL,
                                        .upcoming = weights + panel,
                                        .upcoming_floats = panel};
        KERNEL(multiply_pairs)(&product, step->products);
        activate(&product, step->unit.shift + first, factors);
    }
}
