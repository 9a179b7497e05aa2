/* Values by key, bounded in bytes, the least recently used leaving first. A value is in the making or ready,
 * and a second asker waits for the first. Call everything with fn_shared held. */
#pragma once

#include "engine/base/hash.h"

typedef struct fn_entry {
    fn_hash key;
    void *value; /* null while it is in the making, and if that failed */
    size_t bytes;
    int pins;
    bool in_making;
    bool spent; /* nobody expects to need it again; a holder sets this before letting go */
    struct fn_entry *chain, *older, *newer;
} fn_entry;

typedef struct fn_entry_list {
    fn_entry *oldest, *newest;
} fn_entry_list;

typedef struct fn_cache {
    size_t budget, bytes;
    /* Frees the value of an entry that leaves. */
    void (*evict)(const fn_entry *entry);
    fn_entry **buckets;
    size_t bucket_count; /* a power of two */
    size_t count;
    fn_entry_list unpinned[2]; /* by `spent` */
} fn_cache;

/* Pins the entry, which may be in the making; null if there is none. */
fn_entry *fn_cache_find(fn_cache *cache, fn_hash key);
/* Adds a pinned entry for a key that has none. The caller must then call fn_cache_fill. null without memory.
 */
fn_entry *fn_cache_claim(fn_cache *cache, fn_hash key);
/* A null value says that the making failed, and takes the entry out of the cache. */
void fn_cache_fill(fn_cache *cache, fn_entry *entry, void *value, size_t bytes);
/* Waits for a pinned entry, and returns its value. */
void *fn_cache_await(const fn_entry *entry);
void fn_cache_unpin(fn_cache *cache, fn_entry *entry);
/* Evicts unpinned entries until the cache holds at most this much. */
void fn_cache_shrink(fn_cache *cache, size_t bytes);
