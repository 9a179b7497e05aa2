#include "engine/base/hash.h"

#include <inttypes.h>
#include <stdio.h>

#ifdef __clang_analyzer__
#define XXH_STATIC_LINKING_ONLY
#else
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

static_assert(sizeof(XXH3_state_t) <= sizeof(fn_hasher), "room for the state");

void fn_hasher_start(fn_hasher *hasher) {
    XXH3_INITSTATE((XXH3_state_t *)hasher);
    XXH3_128bits_reset((XXH3_state_t *)hasher);
}

void fn_hasher_add(fn_hasher *hasher, const void *data, size_t bytes) {
    XXH3_128bits_update((XXH3_state_t *)hasher, data, bytes);
}

fn_hash fn_hasher_result(const fn_hasher *hasher) {
    const XXH128_hash_t digest = XXH3_128bits_digest((const XXH3_state_t *)hasher);
    return (fn_hash){digest.high64, digest.low64};
}

fn_hash fn_hash_add(fn_hash previous, const void *data, size_t bytes) {
    fn_hasher hasher;
    fn_hasher_start(&hasher);
    fn_hasher_add(&hasher, &previous, sizeof previous);
    fn_hasher_add(&hasher, data, bytes);
    return fn_hasher_result(&hasher);
}

void fn_hash_text(fn_hash hash, char text[FN_HASH_TEXT]) {
    snprintf(text, FN_HASH_TEXT, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}
