#include "engine/base/cache.h"

#include "engine/base/pool.h"

#include <stdlib.h>

/* Spent entries may fill this part of the budget: a small job stays whole, and a large one stays small. */
enum { SPENT_DIVISOR = 8, FIRST_BUCKETS = 64 };

static fn_entry **link_to(const fn_cache *cache, fn_hash key) {
    fn_entry **link = &cache->buckets[key.low & (cache->bucket_count - 1)];
    while (*link && !fn_hash_equal((*link)->key, key))
        link = &(*link)->chain;
    return link;
}

static void grow(fn_cache *cache) {
    fn_entry **old = cache->buckets;
    const size_t old_count = cache->bucket_count, count = old_count ? 2 * old_count : FIRST_BUCKETS;
    fn_entry **buckets = calloc(count, sizeof(fn_entry *));
    if (!buckets)
        return;
    cache->buckets = buckets;
    cache->bucket_count = count;
    for (size_t i = 0; i < old_count; i++)
        for (fn_entry *entry = old[i], *next; entry; entry = next) {
            next = entry->chain;
            entry->chain = nullptr;
            *link_to(cache, entry->key) = entry;
        }
    free(old);
}

static void remove_key(fn_cache *cache, const fn_entry *entry) {
    *link_to(cache, entry->key) = entry->chain;
    cache->count--;
}

static void unlist(fn_entry_list *list, fn_entry *entry) {
    *(entry == list->oldest ? &list->oldest : &entry->older->newer) = entry->newer;
    *(entry == list->newest ? &list->newest : &entry->newer->older) = entry->older;
}

static void evict_down_to(fn_cache *cache, fn_entry_list *list, size_t bytes) {
    while (cache->bytes > bytes && list->oldest) {
        fn_entry *entry = list->oldest;
        unlist(list, entry);
        remove_key(cache, entry);
        cache->bytes -= entry->bytes;
        cache->evict(entry);
        free(entry);
    }
}

void fn_cache_shrink(fn_cache *cache, size_t bytes) {
    evict_down_to(cache, &cache->unpinned[true], bytes / SPENT_DIVISOR);
    evict_down_to(cache, &cache->unpinned[false], bytes);
}

fn_entry *fn_cache_find(fn_cache *cache, fn_hash key) {
    fn_entry *entry = cache->count ? *link_to(cache, key) : nullptr;
    if (entry && entry->pins++ == 0)
        unlist(&cache->unpinned[entry->spent], entry);
    return entry;
}

fn_entry *fn_cache_claim(fn_cache *cache, fn_hash key) {
    if (cache->count >= cache->bucket_count)
        grow(cache);
    fn_entry *entry = cache->buckets ? malloc(sizeof *entry) : nullptr;
    if (entry) {
        *entry = (fn_entry){.key = key, .pins = 1, .in_making = true};
        *link_to(cache, key) = entry;
        cache->count++;
    }
    return entry;
}

void fn_cache_fill(fn_cache *cache, fn_entry *entry, void *value, size_t bytes) {
    entry->in_making = false;
    entry->value = value;
    entry->bytes = value ? bytes + sizeof *entry : 0;
    cache->bytes += entry->bytes;
    if (!value)
        remove_key(cache, entry);
    fn_notify(&fn_shared);
}

void *fn_cache_await(const fn_entry *entry) {
    while (entry->in_making)
        fn_wait(&fn_shared);
    return entry->value;
}

void fn_cache_unpin(fn_cache *cache, fn_entry *entry) {
    if (--entry->pins)
        return;
    if (!entry->value) {
        free(entry);
        return;
    }
    fn_entry_list *list = &cache->unpinned[entry->spent];
    entry->older = list->newest;
    entry->newer = nullptr;
    *(list->newest ? &list->newest->newer : &list->oldest) = entry;
    list->newest = entry;
    fn_cache_shrink(cache, cache->budget);
}
