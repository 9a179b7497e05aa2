/* What the units share in training: their batch norms, and their weights' way in and their gradients' way
 * out. */
#pragma once

#include "engine/cpu/kernels/feature_source.h"
#include "engine/cpu/kernels/matrix.h"
#include "engine/cpu/training.h"

/* Two sums over some pixels, for a block of channels. Forward they are those of the convolution's sums and of
 * their squares; back, of the gradient and of its products with the centred sums. */
typedef struct {
    vec first[BLOCK_VECTORS], second[BLOCK_VECTORS];
} tally;

INLINE void tally_add(tally *sums, int v, vec value, vec factor) {
    sums->first[v] += value;
    sums->second[v] = fused(value, factor, sums->second[v]);
}

INLINE tally *tally_of(const fn_cpu_pass *pass, int channels, int part, int channel) {
    return (tally *)pass->room[FN_ROOM_TALLIES] + ((size_t)part * channels + channel) / FN_BLOCK;
}

INLINE size_t tally_floats(int channels, int parts) {
    return (size_t)2 * channels * parts;
}

INLINE void tally_merge(tally *total, const tally *part) {
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
        total->first[v] += part->first[v];
        total->second[v] += part->second[v];
    }
}

/* Adds the sums and squares of `count` adjacent pixels. */
INLINE void tally_pixels(tally *total, const float *pixels, int count) {
    tally sums = {};
    for (int i = 0; i < count; i++, pixels += FN_BLOCK)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
            const vec value = load(pixels + (ptrdiff_t)v * LANES);
            tally_add(&sums, v, value, value);
        }
    tally_merge(total, &sums);
}

/* Work on single pixels is cut into runs, each inside one image. */
enum { RUN_PIXELS = 256 };

typedef struct {
    size_t image, first;
    int count;
} pixel_run;

INLINE int run_count(const fn_cpu_step *step) {
    return step->count * fn_divide_up((int)fn_shape_area(step->shape), RUN_PIXELS);
}

INLINE pixel_run run_at(const fn_cpu_step *step, int index) {
    const int area = (int)fn_shape_area(step->shape), runs = fn_divide_up(area, RUN_PIXELS),
              first = index % runs * RUN_PIXELS;
    return (pixel_run){(size_t)(index / runs), (size_t)first, fn_min(RUN_PIXELS, area - first)};
}

/* Where a run starts in a feature map, at `channel`. */
INLINE ptrdiff_t run_offset(pixel_run run, fn_shape shape, int channels, int channel) {
    return (ptrdiff_t)((run.image * channels + channel) * fn_shape_area(shape) + run.first * FN_BLOCK);
}

INLINE size_t feature_floats(const fn_cpu_step *step) {
    return fn_shape_area(step->shape) * step->op->channels * step->count;
}

INLINE feature_source source_of(const fn_cpu_node *node, const float *gradient) {
    return (feature_source){gradient, node->sums, node->norm};
}

INLINE void pass_loop(const fn_cpu_pass *pass, int count, void (*body)(const void *, int, void *)) {
    fn_cpu_loop(&pass->step, count, body, pass);
}

/* The sum over the parts of one of their tallies' floats. */
double KERNEL(total_of)(const float *first, size_t step, int parts);

/* From the tallies of the sums to the node's norm and the running statistics. */
void KERNEL(settle_norm)(const fn_cpu_pass *pass, int parts);
/* value = relu(norm(sums)) */
void KERNEL(activate_sums)(const fn_cpu_pass *pass);
/* From the tallies of the gradient to the norm's way back and the gradients of its parameters. `op` is the
 * pass's, or the FN_OP_CONVOLVE before it. */
void KERNEL(settle_gradient)(const fn_cpu_pass *pass, const fn_op *op, fn_cpu_norm *norm, int parts);
/* Tallies and settles the gradient of a value that is relu(norm(sums)). It takes a tally for each run. */
void KERNEL(measure_gradient)(const fn_cpu_pass *pass);

/* Packs the unit's own weights into FN_ROOM_PACKED; null packs them as inference does. */
void KERNEL(pack_weights)(const fn_cpu_pass *pass,
                          void (*pack)(const fn_unit *unit, int first, float *kernel));
/* Sums FN_ROOM_PARTIALS, which is [part][inputs / 16][tap][padded outputs][16], into the kernel's gradient.
 */
void KERNEL(add_partials)(const fn_cpu_pass *pass, int parts);
