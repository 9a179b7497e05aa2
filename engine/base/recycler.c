#include "engine/base/recycler.h"

#include <string.h>

static void *remove_at(fn_recycler *recycler, int index) {
    void *block = recycler->kept[index].block;
    recycler->bytes -= recycler->kept[index].bytes;
    recycler->count--;
    memmove(&recycler->kept[index], &recycler->kept[index + 1],
            (size_t)(recycler->count - index) * sizeof recycler->kept[0]);
    return block;
}

void *fn_recycler_take(fn_recycler *recycler, size_t bytes) {
    void *block = nullptr;
    fn_lock(&recycler->monitor);
    for (int i = recycler->count - 1; !block && i >= 0; i--)
        if (recycler->kept[i].bytes == bytes)
            block = remove_at(recycler, i);
    fn_unlock(&recycler->monitor);
    return block;
}

void fn_recycler_give(fn_recycler *recycler, void *block, size_t bytes) {
    if (!block)
        return;
    fn_lock(&recycler->monitor);
    recycler->kept[recycler->count].block = block;
    recycler->kept[recycler->count++].bytes = bytes;
    recycler->bytes += bytes;
    while (recycler->count == FN_RECYCLED_BLOCKS || recycler->bytes > recycler->budget)
        recycler->destroy(remove_at(recycler, 0));
    fn_unlock(&recycler->monitor);
}

void fn_recycler_empty(fn_recycler *recycler) {
    fn_lock(&recycler->monitor);
    while (recycler->count)
        recycler->destroy(remove_at(recycler, 0));
    fn_unlock(&recycler->monitor);
}
