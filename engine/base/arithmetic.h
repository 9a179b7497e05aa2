/* Small numeric helpers, and the rectangle that all layers share. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define FN_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define FN_MEGABYTE ((size_t)1 << 20)

typedef struct fn_window {
    int x, y, width, height;
} fn_window;

static inline int fn_min(int a, int b) {
    return a < b ? a : b;
}
static inline int fn_max(int a, int b) {
    return a > b ? a : b;
}
static inline int fn_clamp(int value, int low, int high) {
    return fn_max(low, fn_min(value, high));
}
static inline int fn_divide_up(int value, int divisor) {
    return value / divisor + (value % divisor > 0);
}
static inline int fn_round_up(int value, int multiple) {
    return fn_divide_up(value, multiple) * multiple;
}
static inline size_t fn_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}
static inline size_t fn_max_size(size_t a, size_t b) {
    return a > b ? a : b;
}
static inline size_t fn_align(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}
static inline size_t fn_area(fn_window window) {
    return (size_t)window.width * (size_t)window.height;
}

/* Where part `index` starts when `total` is cut into `parts` nearly equal parts. */
static inline int fn_share(int total, int parts, int index) {
    return (int)((long long)total * index / parts);
}

/* Has no area if the two do not meet. */
static inline fn_window fn_intersect(fn_window a, fn_window b) {
    fn_window both;
    both.x = fn_max(a.x, b.x);
    both.y = fn_max(a.y, b.y);
    both.width = fn_max(0, fn_min(a.x + a.width, b.x + b.width) - both.x);
    both.height = fn_max(0, fn_min(a.y + a.height, b.y + b.height) - both.y);
    return both;
}

/* Adding one to an exponent that is all ones carries into the sign bit. Unlike isfinite, this vectorises. */
static inline bool fn_all_finite(const float *values, size_t count) {
    uint32_t carries = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        carries |= (bits & 0x7f800000) + 0x00800000;
    }
    return !(carries >> 31);
}
