#include "engine/cpu/kernels/pairs/winograd.h"

static_assert((int)POINTS <= (int)MOST_MATRICES && (int)POINTS <= (int)MOST_PAIRED_ROWS,
              "all points at once");

fn_cpu_needs KERNEL(winograd_pair_needs)(const fn_op *op, const fn_op *input, fn_shape shape) {
    (void)input, (void)shape;
    const int channels = op->channels, rows = chunk_tiles(channels, FN_PAIRS);
    return (fn_cpu_needs){.kernel = POINTS * paired_weight_floats(channels) * (channels / PANEL),
                          .scratch = POINTS * (paired_input_floats(rows, channels) + point_step(rows, PANEL) +
                                               point_step(1, channels))};
}

void KERNEL(pack_winograd_pairs)(const fn_unit *unit, int first, float *kernel) {
    KERNEL(pack_pairs)(unit, first, KERNEL(transform_weight_block), POINTS, unit->inputs, kernel);
}

/* Only one tile waits as floats, which stay in the first-level cache. Its points are the rows to pair. */
void KERNEL(transform_to_pairs)(chunk *work, const float *features, fn_products how) {
    const int half = work->channels / 2;
    work->input_step = paired_input_floats(work->rows, work->channels);
    work->sums = work->inputs + POINTS * work->input_step;
    chunk one = {work->shape, work->channels, 1, .inputs = work->sums + POINTS * work->sum_step,
                 .input_step = point_step(1, work->channels)};
    const float_rows points = {
        {one.inputs, one.inputs + half}, one.input_step, FN_BLOCK, half / FN_BLOCK, POINTS};
    for (int row = 0; row < work->rows; row++) {
        paired_rows out = rows_of(work->inputs, work->rows, points.depth, row);
        out.row_step = work->input_step;
        out.note_step = work->input_step * sizeof(float) / sizeof(row_note);
        one.tiles[0] = work->tiles[row];
        KERNEL(transform_tiles)(&one, &(feature_source){.values = features});
        KERNEL(pair_rows)(&points, &out, how);
    }
}

/* For one panel's channels of as many tiles as the chunk has, starting at `at`. */
static void wish_for_tiles(wish_list *wishes, const chunk *work, const float *features, int first,
                           tile_place at) {
    const fn_shape shape = work->shape;
    const size_t area = fn_shape_area(shape);
    for (int left = work->rows * OUTPUTS; left > 0 && at.y < shape.height; at.x = 0, at.y += OUTPUTS) {
        const int length = fn_min(left, shape.width - at.x);
        for (int channel = first; channel < first + PANEL; channel += FN_BLOCK)
            for (int y = at.y; y < fn_min(at.y + OUTPUTS, shape.height); y++)
                wish_for_pixels(wishes,
                                features + ((size_t)at.image * work->channels + channel) * area +
                                    ((size_t)y * shape.width + at.x) * FN_BLOCK,
                                length);
        left -= length;
    }
}

/* Meanwhile the bypass of this chunk is fetched, and the lines of the next that no tile has read yet. */
void KERNEL(multiply_point_pairs)(const chunk *work, const fn_cpu_step *step, int first) {
    const bool is_residual = step->op->kind == FN_OP_RESIDUAL;
    const tile_place last = work->tiles[work->rows - 1];
    wish_list wishes;
    clear_wishes(&wishes);
    if (is_residual)
        wish_for_tiles(&wishes, work, step->in[0], first, work->tiles[0]);
    wish_for_tiles(&wishes, work, step->in[is_residual], first,
                   (tile_place){last.image, last.x + OUTPUTS, last.y + 1});
    matrix_product product =
        point_products(work, (fn_span){0, POINTS}, (fn_span){0, work->channels / 2}, PANEL);
    product.next_b = paired_weight_floats(work->channels);
    product.b = step->unit.kernel + POINTS * product.next_b * (first / PANEL);
    product.upcoming = product.b + product.next_b;
    product.upcoming_floats = POINTS * product.next_b;
    KERNEL(multiply_pairs)(&product, step->products, &wishes);
}
