/* How long work speaks to whoever started it. */
#pragma once

#include "engine/base/platform.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct fn_watcher {
    /* `share` of the task is done. Returning false stops the work, which then fails as interrupted. */
    bool (*progress)(void *context, const char *task, double share);
    /* A line that the user should read. */
    void (*say)(void *context, const char *line);
    void *context;
} fn_watcher;

[[gnu::format(printf, 2, 3)]] static inline void fn_say(fn_watcher watcher, const char *format, ...) {
    char line[2 * FN_MAX_PATH];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    if (watcher.say)
        watcher.say(watcher.context, line);
}
