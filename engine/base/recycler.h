/* Keeps a few freed blocks for the next request of the same size. Tiles come and go by the thousand, from all
 * threads: the system would fault their pages in each time, and malloc would hoard them in an arena a thread.
 */
#pragma once

#include "engine/base/platform.h"

enum { FN_RECYCLED_BLOCKS = 512 };

typedef struct fn_recycler {
    fn_monitor monitor;
    size_t budget;
    void (*destroy)(void *block);
    int count;
    size_t bytes;
    struct {
        void *block;
        size_t bytes;
    } kept[FN_RECYCLED_BLOCKS]; /* the oldest first */
} fn_recycler;

/* null if it has none of this size. */
void *fn_recycler_take(fn_recycler *recycler, size_t bytes);
void fn_recycler_give(fn_recycler *recycler, void *block, size_t bytes);
void fn_recycler_empty(fn_recycler *recycler);
