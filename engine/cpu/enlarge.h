/* The network's "up" on planes: linear, twice the size, between pixel centres, with clamped edges. */
#pragma once

#include "engine/backend.h"

/* Line `y` of the enlarged plane is three quarters line y / 2, and a quarter this one. */
static inline int fn_far_line(fn_shape shape, int y) {
    return fn_clamp(y / 2 + (y % 2 ? 1 : -1), 0, shape.height - 1);
}

/* Writes the 2 * columns.count pixels of line `y` of the enlarged plane that lie over these columns. `line`
 * is room for columns.count + 2 floats. */
static inline void fn_enlarge_line(const float *plane, fn_shape shape, size_t pitch, int y, fn_span columns,
                                   float *restrict line, float *restrict out) {
    const float *near = plane + y / 2 * pitch;
    const float *far = plane + fn_far_line(shape, y) * pitch;
    const int before = fn_max(columns.first - 1, 0),
              after = fn_min(columns.first + columns.count, shape.width - 1);
    line[0] = 0.75F * near[before] + 0.25F * far[before];
    for (int x = 0; x < columns.count; x++)
        line[x + 1] = 0.75F * near[columns.first + x] + 0.25F * far[columns.first + x];
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the columns lie in the plane
    line[columns.count + 1] = 0.75F * near[after] + 0.25F * far[after];
    for (ptrdiff_t x = 0; x < columns.count; x++) {
        out[2 * x] = 0.75F * line[x + 1] + 0.25F * line[x];
        out[2 * x + 1] = 0.75F * line[x + 1] + 0.25F * line[x + 2];
    }
}

/* The transpose, for gradients: adds all of line `y` of an enlarged plane to the pixels that it is made from.
 * `line` is room for shape.width floats. */
static inline void fn_shrink_line(const float *restrict enlarged, fn_shape shape, size_t pitch, int y,
                                  float *restrict line, float *plane) {
    const ptrdiff_t last = shape.width - 1;
    for (ptrdiff_t x = 0; x <= last; x++)
        line[x] = 0.75F * (enlarged[2 * x] + enlarged[2 * x + 1]);
    for (ptrdiff_t x = 1; x < last; x++)
        line[x] += 0.25F * (enlarged[2 * x - 1] + enlarged[2 * x + 2]);
    line[0] += 0.25F * (enlarged[0] + enlarged[last ? 2 : 1]);
    if (last)
        line[last] += 0.25F * (enlarged[2 * last - 1] + enlarged[2 * last + 1]);
    float *near = plane + y / 2 * pitch, *far = plane + fn_far_line(shape, y) * pitch;
    for (ptrdiff_t x = 0; x <= last; x++)
        near[x] += 0.75F * line[x];
    for (ptrdiff_t x = 0; x <= last; x++)
        far[x] += 0.25F * line[x];
}
