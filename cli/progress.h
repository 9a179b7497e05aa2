/* Progress on the standard error, and stopping on Ctrl-C. */
#pragma once

#include "engine/base/error.h"
#include "training/watcher.h"

#include <cpl_port.h>

enum { FN_DURATION_TEXT = 32, FN_TASK_TEXT = 96 };

typedef struct fn_progress_task {
    char name[FN_TASK_TEXT];
    double started;
} fn_progress_task;

typedef struct fn_progress {
    char task[FN_TASK_TEXT];
    fn_progress_task earlier;
    bool quiet, shown;
    double started, last_shown;
    double from, to; /* the part of the task that the calls now report on */
} fn_progress;

/* From now on Ctrl-C and SIGTERM only make fn_progress_report return false. */
void fn_catch_interruptions(void);
/* The signal that came, or 0. */
int fn_interruption(void);
/* Fails if one has come. */
bool fn_check_interruption(fn_error *error);
/* Tells a program that follows the progress of a folder to remove if it has to kill this one. */
void fn_announce_scratch(const char *folder);

fn_progress fn_progress_begin(const char *task, bool quiet);
/* A GDALProgressFunc. A terminal gets one line that changes; a log gets a line now and then.
 * With FREDNET_PROGRESS=lines, a program gets ten a second, and stops the work by no longer reading. */
int CPL_STDCALL fn_progress_report(double share, const char *message, void *progress);
/* Reports the part that is under way as done, and fails after an interruption. */
bool fn_progress_step(fn_progress *progress, fn_error *error);
void fn_progress_end(fn_progress *progress);

/* For work of several tasks, whose lines go to the standard output. `progress` must outlast it. */
fn_watcher fn_progress_watcher(fn_progress *progress);

const char *fn_duration_text(double seconds, char text[FN_DURATION_TEXT]);
