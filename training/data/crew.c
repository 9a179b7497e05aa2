#include "training/data/crew.h"

#include "engine/base/arithmetic.h"
#include "engine/base/pool.h"
#include "gdal_plugin/options.h"

#include <cpl_conv.h>

typedef struct {
    fn_crew_task chore;
    void *context;
    fn_monitor lock;
    int workers, next, end; /* a failure moves the end to its index */
    fn_error *error;
} crew;

static void *work(void *argument) {
    crew *c = argument;
    fn_lock(&c->lock);
    for (const int worker = c->workers++; c->next < c->end;) {
        const int index = c->next++;
        fn_unlock(&c->lock);
        fn_error error;
        const bool ok = c->chore(c->context, worker, index, &error);
        fn_lock(&c->lock);
        if (!ok && index < c->end) {
            c->end = index;
            *c->error = error;
        }
    }
    fn_unlock(&c->lock);
    return nullptr;
}

/* GDAL would list a folder for each file that it opens there. It looks for side-car files by name instead. */
static void *start(void *argument) {
    static const char SETTING[] = "GDAL_DISABLE_READDIR_ON_OPEN";
    CPLSetThreadLocalConfigOption(SETTING, CPLGetConfigOption(SETTING, "TRUE"));
    return work(argument);
}

bool fn_crew_run(int threads, int count, fn_crew_task chore, void *context, fn_error *error) {
    crew c = {chore, context, FN_MONITOR_INIT, .end = count, .error = error};
    fn_thread started[FN_MAX_THREADS];
    int running = 0;
    while (running < fn_min(threads, count) && fn_thread_start(&started[running], start, &c))
        running++;
    if (!threads)
        work(&c);
    for (int i = 0; i < running; i++)
        fn_thread_join(started[i]);
    return (c.workers || !count || fn_fail(error, "cannot start a thread")) && c.end == count;
}

int fn_crew_usual_threads(void) {
    fn_options defaults;
    fn_error error;
    return fn_options_parse(nullptr, &defaults, &error) ? defaults.threads : 1;
}

bool fn_meter_advance(fn_meter *meter, double amount, fn_error *error) {
    fn_lock(&meter->lock);
    meter->done += amount;
    const fn_watcher watcher = meter->watcher;
    const bool goes_on =
        !watcher.progress || watcher.progress(watcher.context, meter->task, meter->done / meter->total);
    fn_unlock(&meter->lock);
    return goes_on || fn_fail_interrupted(error);
}
