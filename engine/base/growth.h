/* Arrays that grow. */
#pragma once

#include "engine/base/arithmetic.h"

#include <stdlib.h>

/* Makes room for `count` items in the array that `pointer` points at. False if memory runs out. */
static inline bool fn_reserve(void *pointer, size_t *capacity, size_t count, size_t item_bytes) {
    if (count <= *capacity)
        return true;
    void *items;
    memcpy(&items, pointer, sizeof items);
    const size_t larger = fn_max_size(count, *capacity + *capacity / 2);
    void *moved = realloc(items, larger * item_bytes);
    if (!moved)
        return false;
    memcpy(pointer, &moved, sizeof moved);
    *capacity = larger;
    return true;
}
