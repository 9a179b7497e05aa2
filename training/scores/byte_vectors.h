/* Sixteen class pixels at a time, in the registers that every processor has. */
#pragma once

#include "engine/base/arithmetic.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { FN_BYTE_LANES = 16 };
typedef unsigned char fn_byte_vector __attribute__((vector_size(FN_BYTE_LANES)));

static inline fn_byte_vector fn_load_bytes(const unsigned char *from) {
    fn_byte_vector bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

/* All ones in the lanes that hold the value, and zeros in the others. */
static inline fn_byte_vector fn_lanes_with(const unsigned char *from, unsigned char value) {
    return (fn_byte_vector)(fn_load_bytes(from) == value);
}

static inline bool fn_any_lane(fn_byte_vector bytes) {
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    return halves[0] | halves[1];
}

enum { FN_FLAG_BITS = 64 };

/* Bit i is the byte i of 64, each of which is 0 or 1. */
static inline uint64_t fn_flag_bits(const unsigned char *flags) {
    uint64_t bits = 0;
#ifdef __SSE2__
    for (int at = 0; at < FN_FLAG_BITS; at += FN_BYTE_LANES)
        bits |= (uint64_t)_mm_movemask_epi8((__m128i)-fn_load_bytes(flags + at)) << at;
#else
    const uint64_t gatherer =
        __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0x0102040810204080 : 0x8040201008040201;
    for (uint64_t at = 0, word; at < FN_FLAG_BITS; at += sizeof word) {
        memcpy(&word, flags + at, sizeof word);
        bits |= word * gatherer >> (FN_FLAG_BITS - sizeof word) << at;
    }
#endif
    return bits;
}

/* Goes through the places where either of two lines of bytes, which may be the same, changes its value. They
 * are found as bits, since a loop over each run would be mispredicted. */
typedef struct fn_changes {
    const unsigned char *first, *second;
    size_t count, start, end; /* the bits stand for the places from `start` up to `end` */
    uint64_t bits;
} fn_changes;

static inline fn_changes fn_changes_in(const unsigned char *first, const unsigned char *second,
                                       size_t count) {
    return (fn_changes){first, second, count, .end = 1};
}

static inline uint64_t fn_change_bits(const unsigned char *first, const unsigned char *second, size_t count) {
    unsigned char flags[FN_FLAG_BITS] = {};
    for (size_t i = 0; i < count; i++)
        flags[i] = (first[i] != first[i + 1]) | (second[i] != second[i + 1]);
    return fn_flag_bits(flags);
}

/* The place of the first byte of the next run, or the count at the end. */
static inline size_t fn_next_change(fn_changes *c) {
    while (!c->bits) {
        if (c->end >= c->count)
            return c->count;
        c->start = c->end, c->end += FN_FLAG_BITS;
        const unsigned char *first = c->first + c->start - 1, *second = c->second + c->start - 1;
        c->bits = c->end <= c->count ? fn_change_bits(first, second, FN_FLAG_BITS) /* unrolled */
                                     : fn_change_bits(first, second, c->count - c->start);
    }
    const size_t place = c->start + (size_t)__builtin_ctzll(c->bits);
    c->bits &= c->bits - 1;
    return place;
}
