#include "engine/cpu/kernels/winograd_pairs.h"

#include "engine/cpu/kernels/pairs.h"

_Static_assert((int)POINTS <= (int)MOST_MATRICES, "a matrix for each point");

fn_cpu_needs KERNEL(winograd_pair_needs)(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input, (void)shape;
    const int channels = op->channels, rows = chunk_tiles(channels);
    return (fn_cpu_needs){.kernel = POINTS * paired_weight_floats(channels) * (channels / PANEL),
                          .scratch = POINTS * (paired_input_floats(rows, channels) + point_step(rows, PANEL) +
                                               point_step(ROW_GROUP, channels))};
}

void KERNEL(pack_winograd_pairs)(const fn_unit *unit, int first, float *kernel) {
    KERNEL(pack_pairs)(unit, first, KERNEL(transform_weight_block), POINTS, unit->inputs, kernel);
}

INLINE float_rows rows_at(const chunk *group, int rows, int point) {
    const float *values = group->inputs + point * group->input_step;
    return (float_rows){{values, values + (size_t)rows * (group->channels / 2)},
                        (size_t)rows * FN_BLOCK,
                        group->channels / 2 / FN_BLOCK};
}

/* All scales come first, so that nothing waits for a square root. */
INLINE void pair_group(const chunk *work, const chunk *group, size_t first, int rows) {
    float *scales = work->inputs + (size_t)work->rows * (work->channels / 2) + first;
    vec4 factors[POINTS];
    for (int point = 0; point < POINTS; point++) {
        const vec4 found = find_row_scales(rows_at(group, rows, point), rows);
        memcpy(scales + point * work->input_step, &found, sizeof found);
        factors[point] = 1 / found;
    }
    for (int point = 0; point < POINTS; point++)
        write_pairs(rows_at(group, rows, point), rows, (const float *)&factors[point],
                    work->inputs + point * work->input_step + first * FN_BLOCK,
                    (size_t)work->rows * FN_BLOCK);
}

/* Only a group of tiles waits as floats, which stay in the first-level cache. */
void KERNEL(transform_to_pairs)(chunk *work, const float *features) {
    work->input_step = paired_input_floats(work->rows, work->channels);
    work->sums = work->inputs + POINTS * work->input_step;
    chunk group = {work->shape, work->channels, .inputs = work->sums + POINTS * work->sum_step};
    for (int first = 0; first < work->rows; first += ROW_GROUP) {
        group.rows = fn_min(ROW_GROUP, work->rows - first);
        group.input_step = point_step(group.rows, work->channels);
        memcpy(group.tiles, work->tiles + first, group.rows * sizeof *group.tiles);
        KERNEL(transform_tiles)(&group, &(feature_source){.values = features});
        UNROLL for (int constant = ROW_GROUP; constant > 0; constant--) {
            if (group.rows == constant)
                pair_group(work, &group, (size_t)first, constant);
        }
    }
}

void KERNEL(multiply_point_pairs)(const chunk *work, const fn_cpu_step *step, int first) {
    matrix_product product =
        point_products(work, (fn_span){0, POINTS}, (fn_span){0, work->channels / 2}, PANEL);
    product.next_b = paired_weight_floats(work->channels);
    product.b = step->unit.kernel + POINTS * product.next_b * (first / PANEL);
    product.upcoming = product.b + product.next_b;
    product.upcoming_floats = POINTS * product.next_b;
    KERNEL(multiply_pairs)(&product, step->products);
}
