/* 128-bit content hashes (XXH3). */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct fn_hash {
    uint64_t high, low;
} fn_hash;

enum { FN_HASH_TEXT = 33 };

/* The hash of `previous` followed by the data. Chains start from a zeroed hash. */
fn_hash fn_hash_add(fn_hash previous, const void *data, size_t bytes);
void fn_hash_text(fn_hash hash, char text[FN_HASH_TEXT]);

/* Hashes a file in pieces, to what `xxh128sum` prints for it. */
typedef struct fn_hasher {
    alignas(64) unsigned char state[640];
} fn_hasher;

void fn_hasher_start(fn_hasher *hasher);
void fn_hasher_add(fn_hasher *hasher, const void *data, size_t bytes);
fn_hash fn_hasher_result(const fn_hasher *hasher);

static inline bool fn_hash_equal(fn_hash a, fn_hash b) {
    return a.high == b.high && a.low == b.low;
}
