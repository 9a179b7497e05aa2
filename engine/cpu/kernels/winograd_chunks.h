/* The steps of Winograd's convolution on a chunk of tiles, which inference and both gradients share. */
#pragma once

#include "engine/cpu/kernels/feature_source.h"
#include "engine/cpu/kernels/matrix.h"
#include "engine/cpu/kernels/winograd_transforms.h"

enum {
    /* Transformed weights are four times the size. From this many channels on, they would come from main
     * memory for the sake of few tiles, so they are transformed on the way in instead. */
    LATE_TRANSFORM_CHANNELS = 256,
    LATE_CHANNELS = 1024 / PANEL, /* at a time: a row of their points fills the first-level cache */
    MOST_TILES = 64,
};

typedef struct {
    int image, x, y;
} tile_place;

/* A thread's share of the work. Each point's matrix is padded by a line, to spread them over the cache. */
typedef struct {
    fn_shape shape;
    int channels, rows;
    tile_place tiles[MOST_TILES];
    float *inputs, *sums, *weights; /* [point][block][row][16], and [point][channel][panel] */
    size_t input_step, sum_step;
} chunk;

INLINE bool transforms_late(int channels) {
    return channels >= LATE_TRANSFORM_CHANNELS;
}

/* More tiles share each weight that is fetched; fewer stay in the second-level cache. */
INLINE int chunk_tiles(int channels, fn_products products) {
    return transforms_late(channels) ? MOST_TILES : channels > 64 ? 48 : products == FN_FLOATS ? 24 : 36;
}

INLINE size_t point_step(int rows, int channels) {
    return (size_t)rows * channels + FN_BLOCK;
}

INLINE size_t packed_floats(int channels, int outputs) {
    return (size_t)outputs * channels * (transforms_late(channels) ? TAPS : POINTS);
}

/* The scratch that a chunk takes. */
INLINE size_t chunk_floats(int channels) {
    const int rows = chunk_tiles(channels, FN_FLOATS);
    return POINTS * (point_step(rows, channels) + point_step(rows, PANEL)) +
           SIDE * point_step(LATE_CHANNELS, PANEL);
}

INLINE int tile_count(fn_shape shape, int images) {
    return images * fn_divide_up(shape.height, OUTPUTS) * fn_divide_up(shape.width, OUTPUTS);
}

INLINE int chunk_count(const fn_cpu_step *step) {
    return fn_divide_up(tile_count(step->shape, step->count),
                        chunk_tiles(step->op->channels, step->products));
}

void KERNEL(pack_winograd)(const fn_unit *unit, int first, float *kernel);
/* The same for the convolution that takes a gradient back: inputs for outputs, and the taps turned round. */
void KERNEL(pack_winograd_reversed)(const fn_unit *unit, int first, float *kernel);
/* A block of input channels of a whole panel, as [point][channel][panel]. */
void KERNEL(transform_weight_block)(const fn_unit *unit, int first, int block, float *points);

void KERNEL(place_chunk)(chunk *work, const fn_cpu_step *step, int chunks, int index, float *scratch);
/* From the features to `inputs`. */
void KERNEL(transform_tiles)(const chunk *work, const feature_source *source);
/* From `inputs` to the `sums` of the panel that starts at output `first`. */
void KERNEL(multiply_points)(const chunk *work, const float *kernel, int first, int width);

/* The products for `points` points of a panel, over some of the input channels. */
INLINE matrix_product point_products(const chunk *work, fn_span points, fn_span channels, int width) {
    const size_t block_step = (size_t)work->rows * FN_BLOCK;
    return (matrix_product){.a = work->inputs + points.first * work->input_step +
                                 (size_t)channels.first * work->rows,
                            .a_step = block_step,
                            .c = work->sums + points.first * work->sum_step,
                            .c_step = block_step,
                            .rows = work->rows,
                            .depth = channels.count / FN_BLOCK,
                            .width = width,
                            .add = channels.first > 0,
                            .more = points.count - 1,
                            .next_a = work->input_step,
                            .next_c = work->sum_step};
}

/* The first half of the way from one tile's sums to its pixels; transform_output on each line is the second.
 */
INLINE void transform_columns(const float *sums, size_t step, vec half[OUTPUTS][SIDE][BLOCK_VECTORS]) {
    for (int x = 0; x < SIDE; x++)
        UNROLL for (ptrdiff_t v = 0; v < BLOCK_VECTORS; v++) {
            vec column[SIDE], pixels[OUTPUTS];
            UNROLL for (int y = 0; y < SIDE; y++) column[y] = load(sums + (y * SIDE + x) * step + v * LANES);
            transform_output(column, pixels);
            UNROLL for (int y = 0; y < OUTPUTS; y++) half[y][x][v] = pixels[y];
        }
}
