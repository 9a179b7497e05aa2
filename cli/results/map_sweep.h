/* One pass over a map of classes. */
#pragma once

#include "cli/results/class_map.h"

typedef struct fn_sweep {
    const char *task; /* for the progress line */
    bool quiet;
    /* The part of a window that is wanted, which may be empty. If this is null, all is. */
    fn_window (*narrow)(void *context, fn_window window);
    /* Called for one window at a time, but not always on the caller's thread. */
    bool (*visit)(void *context, fn_window window, const void *pixels, fn_error *error);
    void *context;
} fn_sweep;

/* Reads the map once, in rows of windows from the top. The windows do not depend on how it is stored. */
bool fn_class_map_sweep(const fn_class_map *map, fn_sweep sweep, fn_error *error);
