#include "cli/progress.h"

#include "engine/base/platform.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static constexpr double PROGRAM_SECONDS = 0.1;
static constexpr double TERMINAL_SECONDS = 0.2;
static constexpr double LOG_SECONDS = 10;
static constexpr double FIRST_LOG_SECONDS = 1;

static atomic_int caught;

static void note_signal(int number) {
    caught = number;
}

void fn_catch_interruptions(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    /* A closed terminal stops the work, unless nohup has said otherwise. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, nullptr);
    /* These would end the process before it could clean up. The failed write reports the cause. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int fn_interruption(void) {
    return caught;
}

bool fn_check_interruption(fn_error *error) {
    return !caught || fn_fail_interrupted(error);
}

static bool has_program_reading(void) {
    const char *style = getenv("FREDNET_PROGRESS");
    return style && !strcmp(style, "lines");
}

void fn_announce_scratch(const char *folder) {
    if (has_program_reading())
        fprintf(stderr, "frednet: scratch: %s\n", folder);
}

const char *fn_duration_text(double seconds, char text[FN_DURATION_TEXT]) {
    const long minutes = (long)(seconds / 60 + 0.5);
    if (seconds < 90)
        snprintf(text, FN_DURATION_TEXT, "%.*f s", seconds < 10, seconds);
    else if (minutes < 90)
        snprintf(text, FN_DURATION_TEXT, "%ld min", minutes);
    else
        snprintf(text, FN_DURATION_TEXT, "%ld h %02ld min", minutes / 60, minutes % 60);
    return text;
}

fn_progress fn_progress_begin(const char *task, bool quiet) {
    const double now = fn_seconds();
    fn_progress progress = {.quiet = quiet, .started = now, .last_shown = now, .to = 1};
    snprintf(progress.task, sizeof progress.task, "%s", task);
    return progress;
}

static void show(const fn_progress *p, double done, double now) {
    char left[FN_DURATION_TEXT];
    fn_duration_text((now - p->started) * (1 - done) / done, left);
    if (!has_program_reading())
        fprintf(stderr, isatty(STDERR_FILENO) ? "\r%s %3.0f%%, %s left\033[K" : "%s %3.0f%%, %s left\n",
                p->task, 100 * done, left);
    else if (fprintf(stderr, "frednet: progress: %.4f %s, %s left\n", done, p->task, left) < 0)
        caught = SIGPIPE;
}

int CPL_STDCALL fn_progress_report(double share, const char *message, void *progress) {
    (void)message;
    fn_progress *p = progress;
    const double now = fn_seconds(), done = p->from + share * (p->to - p->from);
    const double pause = has_program_reading()   ? p->shown * PROGRAM_SECONDS
                         : isatty(STDERR_FILENO) ? TERMINAL_SECONDS
                         : p->shown              ? LOG_SECONDS
                                                 : FIRST_LOG_SECONDS;
    if (!p->quiet && done > 0 && now - p->last_shown >= pause) {
        show(p, done, now);
        p->shown = true;
        p->last_shown = now;
    }
    return !caught;
}

bool fn_progress_step(fn_progress *progress, fn_error *error) {
    fn_progress_report(1, nullptr, progress);
    return fn_check_interruption(error);
}

void fn_progress_end(fn_progress *progress) {
    if (progress->shown && isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K");
}

/* A task that interrupts another, as validation does training, goes unseen unless it takes a while. */
static bool watch_progress(void *context, const char *task, double share) {
    fn_progress *progress = context;
    if (strcmp(task, progress->task) != 0) {
        const fn_progress_task earlier = progress->earlier;
        progress->earlier.started = progress->started;
        memcpy(progress->earlier.name, progress->task, sizeof progress->task);
        snprintf(progress->task, sizeof progress->task, "%s", task);
        progress->started = strcmp(task, earlier.name) != 0 ? fn_seconds() : earlier.started;
    }
    return fn_seconds() < progress->started + FIRST_LOG_SECONDS
               ? !caught
               : fn_progress_report(share, nullptr, progress);
}

static void say(void *context, const char *line) {
    fn_progress *progress = context;
    if (progress->quiet)
        return;
    fn_progress_end(progress);
    puts(line);
    fflush(stdout);
}

fn_watcher fn_progress_watcher(fn_progress *progress) {
    return (fn_watcher){watch_progress, say, progress};
}
