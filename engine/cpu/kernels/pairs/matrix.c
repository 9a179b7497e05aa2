/* The matrix kernel in pairs. */
#include "engine/cpu/kernels/pairs/pairs.h"
#include "engine/cpu/kernels/pairs/vector.h"

/* Where a pass starts. */
typedef struct {
    const float *a, *b;
    const row_note *notes;
    float *c;
    const char *upcoming;
    size_t pace;
    wish_list *wishes;
} cursor;

/* Winograd's inner product: (a0 + b1)(a1 + b0) is a0 b0 + a1 b1 plus the two excesses, exactly. AMD's
 * processors add on four pipes and multiply on two, which are evenly filled when two rows in three cross. */
INLINE bool is_crossed(fn_products how, int row) {
    return how == FN_CROSSED_PAIRS && row % 3 != 2;
}

/* Adds two pairs of each row, times the weights of each. */
INLINE void add_products(const float *a, const float *b, fn_products how, int rows,
                         vec sums[][PANEL_VECTORS]) {
    const size_t together = how == FN_CROSSED_PAIRS ? 2 : 1;
    UNROLL for (size_t k = 0; k < 2; k += together) {
        vec weights[2][PANEL_VECTORS], factors[2];
        UNROLL for (size_t i = 0; i < together; i++) {
            UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) weights[i][v] =
                load(b + (k + i) * PANEL + v * LANES);
        }
        UNROLL for (int r = 0; r < rows; r++) {
            UNROLL for (size_t i = 0; i < together; i++) factors[i] = splat(a[(size_t)r * FN_BLOCK + k + i]);
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                if (is_crossed(how, r))
                    sums[r][v] = add_pair_products(add_pairs(factors[0], weights[1][v]),
                                                   add_pairs(factors[1], weights[0][v]), sums[r][v], how);
                else
                    UNROLL for (size_t i = 0; i < together; i++) {
                        sums[r][v] = add_pair_products(factors[i], weights[i][v], sums[r][v], how);
                    }
            }
        }
    }
}

/* `how` and `rows` are constants where this is inlined, so the sums stay in registers. */
INLINE void multiply_rows(const matrix_product *p, cursor *at, fn_products how, int rows) {
    const float *a = at->a, *b = at->b, *const scales = b + (size_t)p->depth * FN_BLOCK * PANEL;
    const size_t a_step = p->a_step, pace = at->pace;
    const char *upcoming = at->upcoming;
    wish_list *const wishes = at->wishes;
    vec sums[MOST_ROWS][PANEL_VECTORS];
    UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) {
        const uvec debt = -(uvec)load(scales + PANEL + v * LANES);
        UNROLL for (int r = 0; r < rows; r++) sums[r][v] =
            is_crossed(how, r) ? (vec)(debt - at->notes[r].excess) : fresh_zeros();
    }
    for (; b < scales; a += a_step - FN_BLOCK) {
        const float *wish = wishes->granted < wishes->count ? wishes->runs[wishes->granted++] : b;
        _Pragma("GCC unroll 1") for (const float *end = a + FN_BLOCK; a < end;
                                     a += 2, b += (size_t)2 * PANEL) {
            /* Keeps the compiler from indexing each of these by a register of its own. */
            __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(wish), "+r"(upcoming));
            UNROLL for (size_t line = 0; line < 2; line++) {
                __builtin_prefetch(wish + line * FN_BLOCK, 0, 2);
                __builtin_prefetch(upcoming + line * LINE_BYTES, 0, 2);
            }
            wish += (size_t)2 * FN_BLOCK, upcoming += 2 * pace;
            add_products(a, b, how, rows, sums);
        }
    }
    UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) {
        float *c = at->c + v / BLOCK_VECTORS * p->c_step + v % BLOCK_VECTORS * LANES;
        const vec scale = load(scales + v * LANES);
        UNROLL for (size_t r = 0; r < (size_t)rows; r++) {
            store(c + r * FN_BLOCK,
                  __builtin_convertvector((ivec)sums[r][v], vec) * scale * at->notes[r].scale);
        }
    }
    at->upcoming = upcoming;
    at->a += (size_t)rows * FN_BLOCK;
    at->notes += rows;
    at->c += (size_t)rows * FN_BLOCK;
}

INLINE void multiply_panel(const matrix_product *p, fn_products how, wish_list *wishes) {
    const int passes = pass_count(p->rows), all_rows = p->rows;
    cursor at = {.upcoming = (const char *)p->upcoming,
                 .pace = fetching_pace(p, (unsigned)((1 + p->more) * passes * p->depth * FN_BLOCK)),
                 .wishes = wishes};
    for (int product = 0; product <= p->more; product++) {
        at.a = p->a + product * p->next_a;
        at.notes = (const row_note *)(at.a + p->depth * p->a_step);
        at.b = p->b + product * p->next_b;
        at.c = p->c + product * p->next_c;
        for (int pass = 0; pass < passes; pass++) {
            const int rows = pass_rows(all_rows, passes, pass);
            UNROLL for (int constant = MOST_ROWS; constant > 0; constant--) {
                if (rows == constant)
                    multiply_rows(p, &at, how, constant);
            }
        }
    }
}

void KERNEL(multiply_pairs)(const matrix_product *product, fn_products how, wish_list *wishes) {
    if (CAN_CROSS && how == FN_CROSSED_PAIRS)
        multiply_panel(product, FN_CROSSED_PAIRS, wishes);
    else if (how == FN_FUSED_PAIRS)
        multiply_panel(product, FN_FUSED_PAIRS, wishes);
    else
        multiply_panel(product, FN_PAIRS, wishes);
}

void KERNEL(project_pairs)(const fn_cpu_step *step, const float *matrix, int rows, const float *factors,
                           fn_span outputs, float *out, wish_list *wishes) {
    const int length = kernel_length(&step->op->unit);
    const size_t area = fn_shape_area(step->shape), panel = paired_weight_floats(length);
    for (int first = outputs.first; first < outputs.first + outputs.count; first += PANEL) {
        const float *weights = step->unit.kernel + first / PANEL * panel;
        const matrix_product product = {.a = matrix,
                                        .a_step = (size_t)rows * FN_BLOCK,
                                        .b = weights,
                                        .c = out + first * area,
                                        .c_step = area * FN_BLOCK,
                                        .rows = rows,
                                        .depth = length / 2 / FN_BLOCK,
                                        .width = PANEL,
                                        .upcoming = weights + panel,
                                        .upcoming_floats = panel};
        KERNEL(multiply_pairs)(&product, step->products, wishes);
        activate(&product, step->unit.shift + first, factors);
    }
}
