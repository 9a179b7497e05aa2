/* Threads for work that reads files, with one report of progress. */
#pragma once

#include "engine/base/platform.h"
#include "training/watcher.h"

/* `worker` is below the number of threads, and serves one call at a time. */
typedef bool (*fn_crew_task)(void *context, int worker, int index, fn_error *error);

/* Calls `chore` for the indices below `count`, on new threads, since reading imagery changes a thread's GDAL
 * configuration. With 0 threads it uses the caller's. The error is that of the lowest index that failed. */
bool fn_crew_run(int threads, int count, fn_crew_task chore, void *context, fn_error *error);
/* For work that has no option for it: GDAL_NUM_THREADS, else all cores. */
int fn_crew_usual_threads(void);

typedef struct fn_meter {
    fn_watcher watcher;
    const char *task;
    double total, done;
    fn_monitor lock;
} fn_meter;

static inline fn_meter fn_meter_of(fn_watcher watcher, const char *task, double total) {
    return (fn_meter){watcher, task, total, 0, FN_MONITOR_INIT};
}

/* From any thread. Fails if the watcher wants to stop. */
bool fn_meter_advance(fn_meter *meter, double amount, fn_error *error);
