#include "training/loop/jitter.h"

#include <math.h>

/* The most at a strength of 1: offsets in a band's standard deviations, and factors as logarithms. */
static constexpr double BRIGHTNESS = 0.25;
static constexpr double CONTRAST = 0.16;
static constexpr double SATURATION = 0.18;
static constexpr double BAND_OFFSET = 0.05;
static constexpr double BAND_GAIN = 0.035;
static constexpr double STRONG_SHARE = 0.2;
static constexpr double STRONG_FACTOR = 3.5;

void fn_jitter_colours(fn_picture picture, double strength, fn_random *random, float *restrict scratch) {
    const size_t area = (size_t)picture.side * picture.side;
    const double most = strength * (fn_random_between(random, 0, 1) < STRONG_SHARE ? STRONG_FACTOR : 1);
    const double brightness = BRIGHTNESS * fn_random_between(random, -most, most),
                 contrast = exp(CONTRAST * fn_random_between(random, -most, most));
    const double saturation = exp(SATURATION * fn_random_between(random, -most, most));
    memset(scratch, 0, area * sizeof *scratch);
    for (int band = 0; band < picture.bands; band++)
        for (size_t i = 0; i < area; i++)
            scratch[i] += picture.pixels[band * area + i];
    const unsigned char *restrict labels = picture.labels;
    for (int band = 0; band < picture.bands; band++) {
        const double gain = contrast * exp(BAND_GAIN * fn_random_between(random, -most, most));
        const float own = (float)(gain * saturation), grey = (float)(gain * (1 - saturation) / picture.bands);
        const float offset = (float)(brightness + BAND_OFFSET * fn_random_between(random, -most, most));
        float *restrict plane = picture.pixels + band * area;
        for (size_t i = 0; i < area; i++)
            plane[i] = (own * plane[i] + grey * scratch[i] + offset) * (float)(labels[i] != FN_NODATA);
    }
}

/* Mixes each pixel with the two that lie `step` from it. Those at the ends keep their values. */
static void smooth(const float *restrict from, size_t length, size_t step, float share, float *restrict to) {
    memcpy(to, from, step * sizeof *to);
    for (size_t i = step; i < length - step; i++)
        to[i] = from[i] + share * (from[i - step] + from[i + step] - 2 * from[i]);
    memcpy(to + length - step, from + length - step, step * sizeof *to);
}

void fn_blur(fn_picture picture, fn_random *random, float *scratch) {
    const size_t side = (size_t)picture.side, area = side * side;
    const double variance = fn_random_between(random, 0.15, 1.5);
    const int passes = (int)ceil(2 * variance);
    const float share = (float)(variance / passes / 2);
    for (float *plane = picture.pixels; plane < picture.pixels + picture.bands * area; plane += area)
        for (int pass = 0; pass < passes; pass++) {
            smooth(plane, area, side, share, scratch);
            for (size_t line = 0; line < area; line += side)
                smooth(scratch + line, side, 1, share, plane + line);
        }
}

void fn_paste_part(fn_picture from, fn_picture to, fn_random *random) {
    const size_t side = (size_t)to.side, width = side / 4 + fn_random_below(random, side * 3 / 4),
                 height = side / 4 + fn_random_below(random, side * 3 / 4);
    const size_t left = fn_random_below(random, side - width), top = fn_random_below(random, side - height);
    for (size_t start = top * side + left; start < (top + height) * side; start += side) {
        memcpy(to.labels + start, from.labels + start, width);
        for (size_t at = start; at < to.bands * side * side; at += side * side)
            memcpy(to.pixels + at, from.pixels + at, width * sizeof(float));
    }
}
