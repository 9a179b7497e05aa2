#include "engine/cpu/kernels/matrix.h"

/* How `a` is laid out: rows are `row_step` floats apart, and have `run` adjacent floats at each depth. */
typedef struct {
    int row_step, run;
} row_layout;

/* Where a pass starts. */
typedef struct {
    const float *a, *b;
    float *c;
    const char *upcoming;
    size_t pace;
} cursor;

/* All but the pointers are constants where this is inlined, so the sums stay in registers. */
INLINE void multiply_rows(const matrix_product *p, cursor *at, row_layout layout, int rows, int vectors) {
    const float *a = at->a, *b = at->b;
    const size_t a_step = p->a_step, pace = at->pace;
    const char *upcoming = at->upcoming;
    float *c[PANEL_VECTORS];
    vec sums[MOST_ROWS][PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        c[v] = at->c + v / BLOCK_VECTORS * p->c_step + (size_t)v % BLOCK_VECTORS * LANES;
        UNROLL for (int r = 0; r < rows; r++) sums[r][v] = splat(0);
    }
    if (p->add) {
        UNROLL for (int v = 0; v < vectors; v++) {
            UNROLL for (int r = 0; r < rows; r++) sums[r][v] = load(c[v] + (size_t)r * FN_BLOCK);
        }
    }
    for (int depth = p->depth; depth > 0; depth--, a += a_step) {
        _Pragma("GCC unroll 4") for (int k = 0; k < layout.run; k++) {
            /* Keeps the compiler from holding a's values for the next round, in registers that it lacks. */
            __asm__ volatile("" : "+r"(a));
            vec weights[PANEL_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) weights[v] = load(b + (size_t)v * LANES);
            b += (size_t)vectors * LANES;
            UNROLL for (int v = 0; v < vectors; v += BLOCK_VECTORS) {
                __builtin_prefetch(upcoming, 0, 2);
                upcoming += pace;
            }
            UNROLL for (int r = 0; r < rows; r++) {
                const vec factor = splat(a[r * layout.row_step + k]);
                UNROLL for (int v = 0; v < vectors; v++) {
                    sums[r][v] = fused(factor, weights[v], sums[r][v]);
                }
            }
        }
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        UNROLL for (int r = 0; r < rows; r++) {
            store(c[v] + (size_t)r * FN_BLOCK, sums[r][v]);
        }
    }
    at->upcoming = upcoming;
    at->a += (size_t)rows * layout.row_step;
    at->c += (size_t)rows * FN_BLOCK;
}

INLINE void multiply_panel(const matrix_product *p, row_layout layout, int vectors) {
    const int passes = pass_count(p->rows), all_rows = p->rows;
    cursor at = {.upcoming = (const char *)(p->upcoming ? p->upcoming : p->b),
                 .pace = fetching_pace(p, (unsigned)((1 + p->more) * passes * p->depth * layout.run *
                                                     vectors / BLOCK_VECTORS))};
    for (int product = 0; product <= p->more; product++) {
        at.a = p->a + product * p->next_a;
        at.b = p->b + product * p->next_b;
        at.c = p->c + product * p->next_c;
        for (int pass = 0; pass < passes; pass++) {
            const int rows = pass_rows(all_rows, passes, pass);
            UNROLL for (int constant = MOST_ROWS; constant > 0; constant--) {
                if (rows == constant)
                    multiply_rows(p, &at, layout, constant, vectors);
            }
        }
    }
}

INLINE void multiply_any_width(const matrix_product *product, row_layout layout) {
    if (product->width == PANEL || PANEL_VECTORS == (int)BLOCK_VECTORS)
        multiply_panel(product, layout, PANEL_VECTORS);
    else
        multiply_panel(product, layout, BLOCK_VECTORS);
}

void KERNEL(multiply)(const matrix_product *product) {
    multiply_any_width(product, (row_layout){FN_BLOCK, FN_BLOCK});
}

void KERNEL(multiply_lines)(const matrix_product *product) {
    multiply_any_width(product, (row_layout){1, 3});
}

void KERNEL(multiply_columns)(const matrix_product *product) {
    multiply_panel(product, (row_layout){1, 1}, BLOCK_VECTORS);
}

void KERNEL(pack_panel)(const fn_unit *unit, int first, int from, int count, int stride, float *packed) {
    const int width = panel_width(unit, first);
    const float *kernels[PANEL];
    float scales[PANEL] = {}, shift;
    for (int lane = 0; lane < PANEL; lane++) {
        const int channel = fn_min(first + lane, unit->outputs - 1);
        kernels[lane] = unit->kernel + (size_t)channel * kernel_length(unit) + from;
        if (channel == first + lane)
            fn_unit_fold(unit, channel, &scales[lane], &shift);
    }
    for (int i = 0; i < count * stride; i += stride, packed += width) {
        for (int lane = 0; lane < width; lane += LANES) {
            vec values = {};
            UNROLL for (int k = 0; k < LANES; k++) values[k] = kernels[lane + k][i];
            store(packed + lane, values * load(scales + lane));
        }
    }
}
