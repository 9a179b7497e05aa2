/* IEEE half-precision numbers, as their bits. */
#pragma once

#include <stdint.h>
#include <string.h>

#define FN_LARGEST_HALF 65504.F

/* Without branches, so that a loop of it is vectorised. */
static inline float fn_half_to_float(uint16_t half) {
    const uint32_t rebias = 0x38000000, exponent = half & 0x7c00;
    const uint32_t is_special = -(uint32_t)(exponent == 0x7c00), is_subnormal = -(uint32_t)(exponent == 0);
    const uint32_t normal = ((uint32_t)(half & 0x7fff) << 13) + rebias + (is_special & rebias);
    const float small = (float)(half & 0x3ff) * 0x1p-24F;
    uint32_t bits;
    memcpy(&bits, &small, sizeof bits);
    bits = (bits & is_subnormal) | (normal & ~is_subnormal) | (uint32_t)(half & 0x8000) << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds to the nearest, ties to even. */
static inline uint16_t fn_float_to_half(float value) {
    const uint32_t smallest_normal = 0x38800000, too_large = 0x477ff000, infinity = 0x7f800000,
                   rebias = 0x38000000;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
    if (magnitude >= too_large)
        return (uint16_t)(sign | (magnitude > infinity ? 0x7e00 : 0x7c00));
    if (magnitude >= smallest_normal)
        return (uint16_t)(sign | (magnitude - rebias + 0xfff + (magnitude >> 13 & 1)) >> 13);
    /* Beside one half, a float's last bit is worth the smallest subnormal. */
    const float shifted = (sign ? -value : value) + 0.5F;
    memcpy(&bits, &shifted, sizeof bits);
    return (uint16_t)(sign | (bits & 0x7ff));
}
