#include "engine/cpu/kernels/winograd_chunks.h"

/* One row of points, for `channels` of a panel: from [channel][3][3][width] to [point][channel][width]. */
INLINE void transform_weight_row(const float *raw, int row, int channels, int width, size_t step,
                                 float *out) {
    for (int channel = 0; channel < channels; channel++, raw += (size_t)TAPS * width, out += width)
        for (int lane = 0; lane < width; lane += LANES) {
            vec line[3], points[SIDE];
            UNROLL for (int x = 0; x < 3; x++) {
                vec column[3];
                UNROLL for (int y = 0; y < 3; y++) column[y] = load(raw + (size_t)(y * 3 + x) * width + lane);
                transform_weights(column, points);
                line[x] = points[row];
            }
            transform_weights(line, points);
            UNROLL for (int x = 0; x < SIDE; x++) store(out + x * step + lane, points[x]);
        }
}

static void transform_weights_of(const float *raw, int row, int channels, int width, size_t step,
                                 float *out) {
    UNROLL for (int constant = 0; constant < SIDE; constant++) {
        if (row == constant && width == PANEL)
            transform_weight_row(raw, constant, channels, PANEL, step, out);
        else if (row == constant)
            transform_weight_row(raw, constant, channels, FN_BLOCK, step, out);
    }
}

/* Copies a block of input channels of one panel to [channel][tap][width]. */
typedef void (*block_copier)(const fn_unit *unit, int first, int channel, float *raw);

static void copy_block(const fn_unit *unit, int first, int channel, float *raw) {
    KERNEL(pack_panel)(unit, first, channel * TAPS, FN_BLOCK * TAPS, 1, raw);
}

static void copy_reversed_block(const fn_unit *unit, int first, int channel, float *raw) {
    const int width = panel_width(unit, first);
    for (size_t output = (size_t)channel; output < (size_t)channel + FN_BLOCK; output++)
        for (int tap = TAPS - 1; tap >= 0; tap--, raw += width)
            for (int lane = 0; lane < width; lane += LANES)
                store(raw + lane,
                      load_every(unit->kernel + (output * unit->inputs + first + lane) * TAPS + tap, TAPS));
}

static void pack(const fn_unit *unit, int first, float *kernel, block_copier copy) {
    const int channels = unit->inputs, width = panel_width(unit, first);
    const size_t step = (size_t)channels * width;
    float raw[FN_BLOCK * TAPS * PANEL], *panel = kernel + packed_floats(channels, first);
    for (int channel = 0; channel < channels; channel += FN_BLOCK) {
        copy(unit, first, channel, transforms_late(channels) ? panel + (size_t)channel * TAPS * width : raw);
        for (int row = 0; !transforms_late(channels) && row < SIDE; row++)
            transform_weights_of(raw, row, FN_BLOCK, width, step,
                                 panel + step * row * SIDE + (size_t)channel * width);
    }
}

void KERNEL(pack_winograd)(const fn_unit *unit, int first, float *kernel) {
    pack(unit, first, kernel, copy_block);
}

void KERNEL(pack_winograd_reversed)(const fn_unit *unit, int first, float *kernel) {
    pack(unit, first, kernel, copy_reversed_block);
}

void KERNEL(transform_weight_block)(const fn_unit *unit, int first, int block, float *points) {
    const size_t step = (size_t)FN_BLOCK * PANEL;
    float raw[FN_BLOCK * TAPS * PANEL];
    copy_block(unit, first, block * FN_BLOCK, raw);
    for (int row = 0; row < SIDE; row++)
        transform_weights_of(raw, row, FN_BLOCK, PANEL, step, points + step * row * SIDE);
}

void KERNEL(place_chunk)(chunk *work, const fn_cpu_step *step, int chunks, int index, float *scratch) {
    const int across = fn_divide_up(step->shape.width, OUTPUTS),
              down = fn_divide_up(step->shape.height, OUTPUTS);
    const int tiles = tile_count(step->shape, step->count), first = fn_share(tiles, chunks, index);
    work->shape = step->shape;
    work->channels = step->op->channels;
    work->rows = fn_share(tiles, chunks, index + 1) - first;
    work->input_step = point_step(work->rows, work->channels);
    work->sum_step = point_step(work->rows, PANEL);
    work->inputs = scratch;
    work->sums = work->inputs + POINTS * work->input_step;
    work->weights = work->sums + POINTS * work->sum_step;
    for (int row = 0; row < work->rows; row++) {
        const int line = (first + row) / across;
        work->tiles[row] = (tile_place){line / down, (first + row) % across * OUTPUTS, line % down * OUTPUTS};
    }
}

/* `block` is where one block of channels of an image starts. Pixels outside it are zero. */
INLINE void transform_tile(const block_reader *reader, reading how, size_t block, fn_shape shape,
                           tile_place at, bool inside, float *out, size_t step) {
    const ptrdiff_t pitch = (ptrdiff_t)shape.width * FN_BLOCK;
    const ptrdiff_t corner = (ptrdiff_t)block + (at.y - 1) * pitch + (ptrdiff_t)(at.x - 1) * FN_BLOCK;
    vec half[SIDE][SIDE][BLOCK_VECTORS];
    for (int x = 0; x < SIDE; x++)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            vec column[SIDE], points[SIDE];
            UNROLL for (int y = 0; y < SIDE; y++) {
                const bool present = inside || ((unsigned)(at.x - 1 + x) < (unsigned)shape.width &&
                                                (unsigned)(at.y - 1 + y) < (unsigned)shape.height);
                column[y] = present
                                ? read_features(reader, how, corner + y * pitch + (ptrdiff_t)x * FN_BLOCK, v)
                                : splat(0);
            }
            transform_input(column, points);
            UNROLL for (int y = 0; y < SIDE; y++) half[y][x][v] = points[y];
        }
    for (int y = 0; y < SIDE; y++, out += SIDE * step)
        UNROLL for (ptrdiff_t v = 0; v < BLOCK_VECTORS; v++) {
            vec line[SIDE], points[SIDE];
            UNROLL for (int x = 0; x < SIDE; x++) line[x] = half[y][x][v];
            transform_input(line, points);
            UNROLL for (int x = 0; x < SIDE; x++) store(out + x * step + v * LANES, points[x]);
        }
}

INLINE void transform_blocks(const chunk *work, const feature_source *source, reading how) {
    const fn_shape shape = work->shape;
    float *out = work->inputs;
    for (int channel = 0; channel < work->channels; channel += FN_BLOCK) {
        const block_reader reader = read_block(source, how, channel);
        for (int row = 0; row < work->rows; row++, out += FN_BLOCK) {
            const tile_place at = work->tiles[row];
            const size_t block = ((size_t)at.image * work->channels + channel) * fn_shape_area(shape);
            if (at.x > 0 && at.y > 0 && at.x + OUTPUTS < shape.width && at.y + OUTPUTS < shape.height)
                transform_tile(&reader, how, block, shape, at, true, out, work->input_step);
            else
                transform_tile(&reader, how, block, shape, at, false, out, work->input_step);
        }
    }
}

void KERNEL(transform_tiles)(const chunk *work, const feature_source *source) {
    if (!source->norm)
        transform_blocks(work, source, AS_STORED);
    else if (!source->values)
        transform_blocks(work, source, ACTIVATED);
    else
        transform_blocks(work, source, THROUGH_NORM);
}

static void multiply_transformed(const chunk *work, const float *panel, int width) {
    matrix_product product = point_products(work, (fn_span){0, POINTS}, (fn_span){0, work->channels}, width);
    product.b = panel;
    product.next_b = (size_t)work->channels * width;
    product.upcoming = product.b + product.next_b;
    product.upcoming_floats = POINTS * product.next_b;
    KERNEL(multiply)(&product);
}

static void transform_and_multiply(const chunk *work, const float *panel, int width) {
    const float *raw = panel;
    for (int channel = 0; channel < work->channels; channel += LATE_CHANNELS) {
        const fn_span channels = {channel, fn_min(LATE_CHANNELS, work->channels - channel)};
        const size_t floats = (size_t)channels.count * TAPS * width;
        for (int row = 0; row < SIDE; row++) {
            matrix_product product = point_products(work, (fn_span){row * SIDE, SIDE}, channels, width);
            product.b = work->weights;
            product.next_b = point_step(LATE_CHANNELS, width);
            product.upcoming_floats = floats / SIDE;
            product.upcoming = raw + floats + row * product.upcoming_floats;
            transform_weights_of(raw, row, channels.count, width, product.next_b, work->weights);
            KERNEL(multiply)(&product);
        }
        raw += floats;
    }
}

void KERNEL(multiply_points)(const chunk *work, const float *kernel, int first, int width) {
    const float *panel = kernel + packed_floats(work->channels, first);
    if (transforms_late(work->channels))
        transform_and_multiply(work, panel, width);
    else
        multiply_transformed(work, panel, width);
}
