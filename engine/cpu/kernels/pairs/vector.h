/* Vectors whose lanes each hold a pair of 16-bit integers. Only AVX2 and AVX-512 have them. The instructions
 * are written out, since the compiler is not told of VNNI, and would copy the sums from register to register.
 */
#pragma once

#include "engine/cpu/kernels/vector.h"

#ifdef FN_TARGET_avx512
#define VNNI_ENCODING ""
enum { CAN_CROSS = true };
#else
#define VNNI_ENCODING "%{vex%} "
enum { CAN_CROSS = false }; /* it has too few registers */
#endif

/* Adds to each 32-bit sum the products of two pairs. */
INLINE vec add_pair_products(vec a, vec b, vec sums, fn_products products) {
    vec both;
    if (products == FN_PAIRS)
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(both) : "v"(a), "v"(b));
    else
        __asm__(VNNI_ENCODING "vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

/* GCC would keep a plain zero in a register for the whole function, and the sums need them all. */
INLINE vec fresh_zeros(void) {
    vec zeros;
    __asm__ volatile("vpsubd %0, %0, %0" : "=v"(zeros));
    return zeros;
}

INLINE vec add_pairs(vec a, vec b) {
    __asm__("vpaddw %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE vec paired(vec low, vec high, vec factor) {
    const uvec first = (uvec)fused(low, factor, splat(ROUNDER)),
               second = (uvec)fused(high, factor, splat(ROUNDER));
    return (vec)((first & 0xffff) | second << 16);
}

typedef enum { SUM, WHOLE_SUM, LARGEST_EIGHTH } reduction;

INLINE vec combine(vec a, vec b, reduction how) {
    return how == SUM ? a + b : how == WHOLE_SUM ? (vec)((uvec)a + (uvec)b) : larger(a, b);
}

/* Lane i is made of the lanes of vector i. They are first added up to eight, which is what AVX2 has, and then
 * combined four apart, two and one. */
INLINE vec reduce_each(const vec vectors[LANES], reduction how) {
    vec eights[8], fours[4], twos[2];
#ifdef FN_TARGET_avx512
    UNROLL for (int i = 0; i < 8; i++) {
        const vec a = vectors[i % 4 + i / 4 * 8], b = vectors[i % 4 + i / 4 * 8 + 4];
        eights[i] = combine(_mm512_shuffle_f32x4(a, b, 0x44), _mm512_shuffle_f32x4(a, b, 0xee),
                            how == WHOLE_SUM ? how : SUM);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        fours[i] = combine(_mm512_shuffle_f32x4(eights[i], eights[i + 4], 0x88),
                           _mm512_shuffle_f32x4(eights[i], eights[i + 4], 0xdd), how);
    }
#else
    memcpy(eights, vectors, sizeof eights);
    UNROLL for (int i = 0; i < 4; i++) {
        fours[i] = combine(_mm256_permute2f128_ps(eights[i], eights[i + 4], 0x20),
                           _mm256_permute2f128_ps(eights[i], eights[i + 4], 0x31), how);
    }
#endif
    UNROLL for (size_t i = 0; i < 2; i++) {
        twos[i] = combine(X86(shuffle)(fours[2 * i], fours[2 * i + 1], 0x44),
                          X86(shuffle)(fours[2 * i], fours[2 * i + 1], 0xee), how);
    }
    return combine(X86(shuffle)(twos[0], twos[1], 0x88), X86(shuffle)(twos[0], twos[1], 0xdd), how);
}
