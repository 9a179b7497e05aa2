/* The vector type and all that differs between instruction sets. Multiply-adds are fused only where the
 * source says so, and sums have one order, so every target with FMA gives the same bits. */
#pragma once

#include "engine/cpu/kernels.h"

#include <math.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* The matrix kernel keeps MOST_ROWS x PANEL sums in registers. */
#if defined(FN_TARGET_avx512)
#define KERNEL(name) fn_##name##_avx512
#define X86(name) _mm512_##name##_ps
enum { LANES = 16, MOST_ROWS = 12, PANEL = 32 };
#elif defined(FN_TARGET_avx2)
#define KERNEL(name) fn_##name##_avx2
#define X86(name) _mm256_##name##_ps
enum { LANES = 8, MOST_ROWS = 6, PANEL = 16 };
#elif defined(__x86_64__)
#define KERNEL(name) fn_##name##_portable
#define X86(name) _mm_##name##_ps
enum { LANES = 4, MOST_ROWS = 2, PANEL = 16 };
#else
#define KERNEL(name) fn_##name##_portable
enum { LANES = 4, MOST_ROWS = 5, PANEL = 16 };
#endif
#if defined(FN_TARGET_avx512) || defined(FN_TARGET_avx2)
#define HAS_PAIRS 1
#else
#define HAS_PAIRS 0
#endif
enum { BLOCK_VECTORS = FN_BLOCK / LANES };

#define INLINE [[gnu::always_inline]] static inline
#define UNROLL _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ivec __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t uvec __attribute__((vector_size(LANES * sizeof(float))));
typedef float vec4 __attribute__((vector_size(4 * sizeof(float))));
typedef float unaligned_vec __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

INLINE vec load(const float *from) {
    return *(const unaligned_vec *)from;
}
INLINE vec load_every(const float *from, size_t step) {
    vec values = {};
    UNROLL for (int lane = 0; lane < LANES; lane++) values[lane] = from[lane * step];
    return values;
}
INLINE void store(float *to, vec value) {
    *(unaligned_vec *)to = value;
}
INLINE vec splat(float value) {
    return value - (vec){};
}
INLINE vec choose(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* a * b + c */
INLINE vec fused(vec a, vec b, vec c) {
#if defined(FN_TARGET_avx512) || defined(FN_TARGET_avx2)
    return X86(fmadd)(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

INLINE vec scale_add(float factor, vec a, vec b) {
    return fused(splat(factor), a, b);
}

/* These two give b if it is NaN, so that an overflow reaches the scores, where it is caught. */
INLINE vec larger(vec a, vec b) {
#ifdef X86
    return X86(max)(a, b);
#else
    return choose(a > b, a, b);
#endif
}

INLINE vec smaller(vec a, vec b) {
#ifdef X86
    return X86(min)(a, b);
#else
    return choose(a < b, a, b);
#endif
}

INLINE vec relu(vec x) {
    return larger(splat(0), x);
}

INLINE vec square_root(vec x) {
#ifdef X86
    return X86(sqrt)(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
#endif
}

/* Lane i is from[offsets[i]], the offsets being below LANES. Reads a whole vector. */
INLINE vec pick_near(const float *from, ivec offsets) {
#if defined(FN_TARGET_avx512)
    return _mm512_permutexvar_ps((__m512i)offsets, load(from));
#elif defined(FN_TARGET_avx2)
    return _mm256_permutevar8x32_ps(load(from), (__m256i)offsets);
#else
    return (vec){from[offsets[0]], from[offsets[1]], from[offsets[2]], from[offsets[3]]};
#endif
}

/* Adds the four quarters of a block of channels. */
INLINE vec4 add_quarters(const vec block[BLOCK_VECTORS]) {
#if defined(FN_TARGET_avx512)
    const __m256 half =
        _mm512_castps512_ps256(block[0]) + (__m256)_mm512_extractf64x4_pd((__m512d)block[0], 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
#elif defined(FN_TARGET_avx2)
    const __m256 half = block[0] + block[1];
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
#else
    return (block[0] + block[2]) + (block[1] + block[3]);
#endif
}

/* Lane i is the sum of the lanes of argument i. */
INLINE vec4 add_lanes(vec4 a, vec4 b, vec4 c, vec4 d) {
    const vec4 ab = (vec4){a[0], b[0], a[1], b[1]} + (vec4){a[2], b[2], a[3], b[3]};
    const vec4 cd = (vec4){c[0], d[0], c[1], d[1]} + (vec4){c[2], d[2], c[3], d[3]};
    return (vec4){ab[0], ab[1], cd[0], cd[1]} + (vec4){ab[2], ab[3], cd[2], cd[3]};
}

/* The sum of a block of channels. */
INLINE float add_block_lanes(const vec block[BLOCK_VECTORS]) {
    const vec4 quarters = add_quarters(block);
    return (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
}

/* Adding this rounds a float below 2^22 to a whole number, which then stands in the low bits. */
#define ROUNDER 0x1.8p23F

/* Relative error below 2e-7; clamped to what a normal float holds. */
INLINE vec exponential(vec x) {
    x = smaller(splat(87), larger(splat(-87), x));
    const vec shifted = scale_add(1.44269504F, x, splat(ROUNDER)), power = shifted - ROUNDER;
    const vec rest = scale_add(2.12194440e-4F, power, scale_add(-0.693359375F, power, x));
    vec sum = splat(1.F / 720);
    sum = fused(sum, rest, splat(1.F / 120));
    sum = fused(sum, rest, splat(1.F / 24));
    sum = fused(sum, rest, splat(1.F / 6));
    sum = fused(sum, rest, splat(0.5F));
    sum = fused(sum, rest, splat(1));
    sum = fused(sum, rest, splat(1));
    return sum * (vec)(((uvec)shifted + 127) << 23);
}

INLINE vec sigmoid(vec x) {
    return 1 / (1 + exponential(-x));
}

enum { SINES = 4 };

/* Replaces turns by sin(2 pi turns), to 1e-6 and for fewer than 2^22 turns: a minimax polynomial on half a
 * turn each way. Each step waits for the one before, so several sines take them side by side. */
INLINE void sines_of_turns(vec turns[SINES]) {
    static const float COEFFICIENTS[] = {-12.2712605F, 41.2053937F,  -76.5801003F,
                                         81.5961838F,  -41.3414214F, 6.28318282F};
    vec squares[SINES], sums[SINES];
    UNROLL for (int i = 0; i < SINES; i++) {
        turns[i] -= (turns[i] + ROUNDER) - ROUNDER;
        squares[i] = turns[i] * turns[i];
        sums[i] = splat(COEFFICIENTS[0]);
    }
    UNROLL for (int power = 1; power < FN_COUNT(COEFFICIENTS); power++) {
        UNROLL for (int i = 0; i < SINES; i++) sums[i] =
            fused(sums[i], squares[i], splat(COEFFICIENTS[power]));
    }
    UNROLL for (int i = 0; i < SINES; i++) turns[i] *= sums[i];
}
