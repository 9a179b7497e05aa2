/* The one-channel planes of the frequency maps, and the guided filter's windows on them. */
#pragma once

#include "engine/cpu/kernels/vector.h"

enum { RADIUS = 4 };
enum { ENERGY, GUIDE, MEAN_ENERGY, MEAN_GUIDE, SLOPE, FILTERED, ROW_SUMS, SHARES, PLANES };
static constexpr float FILTER_EPSILON = 1e-3F;
static constexpr float ENERGY_EPSILON = 1e-8F;

/* Planes at half the features' size, in a frame of zeros as wide as the filter's radius. Lines share the
 * frame between them, so a filter is one loop over `length` floats. */
typedef struct {
    fn_shape shape;
    size_t pitch, length, frame, floats;
} small_planes;

static inline small_planes planes_under(fn_shape features) {
    small_planes p = {.shape = {features.height / 2, features.width / 2}};
    p.pitch = (size_t)p.shape.width + RADIUS;
    p.length = fn_align(p.shape.height * p.pitch, FN_BLOCK);
    p.frame = fn_align(RADIUS * p.pitch, FN_BLOCK);
    p.floats = p.length + 2 * p.frame;
    return p;
}

INLINE size_t image_floats(small_planes p) {
    return PLANES * p.floats + FN_BLOCK;
}

INLINE float *plane_of(const fn_cpu_step *step, small_planes p, size_t image, int plane) {
    return step->work + image * image_floats(p) + plane * p.floats + p.frame;
}

/* The factor that stretched an image's energy over 0 to 1. */
INLINE float *stretch_of(const fn_cpu_step *step, small_planes p, size_t image) {
    return step->work + image * image_floats(p) + PLANES * p.floats;
}

INLINE vec window_sum(const float *centre, ptrdiff_t step) {
    vec sum = load(centre);
    UNROLL for (int k = 1; k <= RADIUS; k++) sum += load(centre - k * step) + load(centre + k * step);
    return sum;
}

/* `from` may be `to`. */
static inline void window_mean(float *const *planes, small_planes p, int from, int to) {
    for (size_t i = 0; i < p.length; i += LANES)
        store(planes[ROW_SUMS] + i, window_sum(planes[from] + i, 1));
    for (size_t i = 0; i < p.length; i += LANES)
        store(planes[to] + i,
              window_sum(planes[ROW_SUMS] + i, (ptrdiff_t)p.pitch) * load(planes[SHARES] + i));
}

/* The windows' means of the energy and the guide, and in two more planes those of their product and the
 * guide's square. */
static inline void measure_windows(float *const *planes, small_planes p, int products, int squares) {
    for (size_t i = 0; i < p.length; i += LANES) {
        const vec guide = load(planes[GUIDE] + i);
        store(planes[products] + i, guide * load(planes[ENERGY] + i));
        store(planes[squares] + i, guide * guide);
    }
    window_mean(planes, p, ENERGY, MEAN_ENERGY);
    window_mean(planes, p, GUIDE, MEAN_GUIDE);
    window_mean(planes, p, products, products);
    window_mean(planes, p, squares, squares);
}

/* The line that best gives a window's energy from its guide. The slope is a covariance over the divisor. */
typedef struct {
    vec slope, divisor;
} window_fit;

INLINE window_fit fit_window(float *const *planes, size_t i, int products, int squares) {
    const vec guide = load(planes[MEAN_GUIDE] + i), energy = load(planes[MEAN_ENERGY] + i);
    const vec divisor = relu(fused(-guide, guide, load(planes[squares] + i))) + FILTER_EPSILON;
    return (window_fit){fused(-guide, energy, load(planes[products] + i)) / divisor, divisor};
}
