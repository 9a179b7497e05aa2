#include "engine/base/pool.h"

#include "engine/base/arithmetic.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Loops follow each other within microseconds, and waking a sleeping thread takes longer than many last. */
static constexpr double SPIN_SECONDS = 200e-6;

struct fn_team {
    fn_team *next;
    int threads, busy;
    void (*job)(void *context);
    void *context;
    int job_limit, jobs_waiting, jobs_running;
};

typedef struct open_loop {
    struct open_loop *next;
    fn_team *team;
    fn_loop loop;
    atomic_int next_index, helpers;
    bool owner_sleeps;
} open_loop;

typedef struct {
    void *memory;
    size_t bytes;
} worker_scratch;

fn_monitor fn_shared = FN_MONITOR_INIT;

static struct {
    fn_monitor monitor;
    fn_team *teams;
    open_loop *loops;
    fn_thread threads[FN_MAX_THREADS];
    int cores, thread_count, idle, jobs_running;
    bool stopping, forking, watches_forks;
    atomic_uint news;
} pool = {.monitor = FN_MONITOR_INIT};

static void announce(void) {
    pool.news++;
    fn_notify(&pool.monitor);
}

/* Yielding would hand the core to any other program for a whole time slice, so it is only for our own
 * threads. */
static void spin(bool crowded) {
    if (crowded)
        fn_thread_yield();
    else
        fn_thread_pause();
}

static void run_indices(open_loop *open, void *scratch) {
    const uint64_t mode = fn_flush_denormals();
    for (int index = open->next_index++; index < open->loop.count; index = open->next_index++)
        open->loop.body(open->loop.context, index, scratch);
    fn_restore_float_mode(mode);
}

static fn_team **link_to(const fn_team *team) {
    fn_team **link = &pool.teams;
    while (*link != team)
        link = &(*link)->next;
    return link;
}

static bool run_a_job(void) {
    fn_team *team = pool.forking ? nullptr : pool.teams;
    while (team &&
           !(team->jobs_waiting && team->jobs_running < team->job_limit && team->busy < team->threads))
        team = team->next;
    if (!team)
        return false;
    /* To the back of the line, so that teams take turns. */
    *link_to(team) = team->next;
    team->next = nullptr;
    *link_to(nullptr) = team;
    team->jobs_waiting--, team->jobs_running++, team->busy++, pool.jobs_running++;
    fn_unlock(&pool.monitor);
    team->job(team->context);
    fn_lock(&pool.monitor);
    team->jobs_running--, team->busy--, pool.jobs_running--;
    announce();
    return true;
}

static bool wants_help(const open_loop *open) {
    return open->next_index < open->loop.count && open->team->busy < open->team->threads &&
           open->helpers + 1 < open->team->threads;
}

static bool help_a_loop(worker_scratch *scratch) {
    open_loop *open = nullptr;
    for (open_loop *other = pool.loops; other; other = other->next)
        if (wants_help(other) && (!open || other->helpers < open->helpers))
            open = other;
    if (!open)
        return false;
    if (scratch->bytes < open->loop.scratch_bytes) {
        fn_free_large(scratch->memory);
        scratch->memory = fn_alloc_large(open->loop.scratch_bytes);
        scratch->bytes = scratch->memory ? open->loop.scratch_bytes : 0;
        if (!scratch->memory)
            return false; /* the loop's owner does without us */
    }
    open->helpers++;
    open->team->busy++;
    fn_unlock(&pool.monitor);
    run_indices(open, scratch->memory);
    fn_lock(&pool.monitor);
    open->team->busy--;
    if (open->owner_sleeps)
        fn_notify(&pool.monitor);
    open->helpers--; /* last, since the owner may now leave */
    return true;
}

static void await_news(void) {
    const unsigned seen = pool.news;
    const bool crowded = pool.thread_count > pool.cores;
    pool.idle++;
    fn_unlock(&pool.monitor);
    const double deadline = fn_seconds() + SPIN_SECONDS;
    while (pool.news == seen && fn_seconds() < deadline)
        spin(crowded);
    fn_lock(&pool.monitor);
    while (pool.news == seen)
        fn_wait(&pool.monitor);
    pool.idle--;
}

static void *work(void *unused) {
    (void)unused;
    worker_scratch scratch = {};
    fn_lock(&pool.monitor);
    while (!pool.stopping)
        if (!run_a_job() && !help_a_loop(&scratch))
            await_news();
    fn_unlock(&pool.monitor);
    fn_free_large(scratch.memory);
    return nullptr;
}

static void start_threads(int count) {
    while (pool.thread_count < count && fn_thread_start(&pool.threads[pool.thread_count], work, nullptr))
        pool.thread_count++;
}

static void stop_threads(void) {
    const int count = pool.thread_count;
    pool.stopping = true;
    announce();
    fn_unlock(&pool.monitor);
    for (int i = 0; i < count; i++)
        fn_thread_join(pool.threads[i]);
    fn_lock(&pool.monitor);
    pool.thread_count = 0;
    pool.stopping = false;
    announce();
}

/* A job that a fork cut off would leave its tiles in the making, and the imagery's library locked. */
static void before_fork(void) {
    fn_lock(&pool.monitor);
    while (pool.forking)
        fn_wait(&pool.monitor);
    pool.forking = true;
    while (pool.jobs_running)
        fn_wait(&pool.monitor);
    fn_unlock(&pool.monitor);
    fn_lock(&fn_shared);
    fn_lock(&pool.monitor);
}

static void after_fork_in_parent(void) {
    pool.forking = false;
    announce();
    fn_unlock(&pool.monitor);
    fn_unlock(&fn_shared);
}

static void after_fork_in_child(void) {
    pool.loops = nullptr;
    pool.thread_count = pool.idle = 0;
    pool.stopping = pool.forking = false;
    for (fn_team *team = pool.teams; team; team = team->next)
        team->busy = 0;
    fn_monitor_reset(&pool.monitor);
    fn_monitor_reset(&fn_shared);
}

fn_team *fn_team_open(int threads, fn_error *error) {
    fn_team *team = calloc(1, sizeof *team);
    if (!team) {
        fn_error_set(error, "out of memory for threads");
        return nullptr;
    }
    team->threads = fn_clamp(threads, 1, FN_MAX_THREADS);
    const int cores = fn_core_count();
    fn_lock(&pool.monitor);
    while (pool.stopping)
        fn_wait(&pool.monitor);
    if (!pool.watches_forks)
        fn_on_fork(before_fork, after_fork_in_parent, after_fork_in_child);
    pool.watches_forks = true;
    pool.cores = cores;
    team->next = pool.teams;
    pool.teams = team;
    fn_unlock(&pool.monitor);
    return team;
}

void fn_team_close(fn_team *team) {
    if (!team)
        return;
    fn_lock(&pool.monitor);
    team->job_limit = 0;
    while (team->jobs_running)
        fn_wait(&pool.monitor);
    *link_to(team) = team->next;
    if (!pool.teams)
        stop_threads();
    fn_unlock(&pool.monitor);
    free(team);
}

void fn_team_set_job(fn_team *team, void (*job)(void *context), void *context, int limit) {
    fn_lock(&pool.monitor);
    team->job = job;
    team->context = context;
    team->job_limit = limit;
    fn_unlock(&pool.monitor);
}

bool fn_team_post(fn_team *team, int count, fn_error *error) {
    fn_lock(&pool.monitor);
    start_threads(team->threads);
    const bool has_threads = pool.thread_count > 0;
    team->jobs_waiting = fn_min(count, team->job_limit);
    announce();
    fn_unlock(&pool.monitor);
    return has_threads || fn_fail(error, "the system refuses to start a thread");
}

int fn_team_available(fn_team *team) {
    fn_lock(&pool.monitor);
    const int not_started = fn_max(0, team->threads - pool.thread_count);
    const int helpers = fn_min(pool.idle + not_started, team->threads - fn_max(team->busy, 1));
    fn_unlock(&pool.monitor);
    return 1 + helpers;
}

static void await_helpers(open_loop *open, bool crowded) {
    const double deadline = fn_seconds() + SPIN_SECONDS;
    while (open->helpers && fn_seconds() < deadline)
        spin(crowded);
    if (!open->helpers)
        return;
    fn_lock(&pool.monitor);
    open->owner_sleeps = true;
    while (open->helpers)
        fn_wait(&pool.monitor);
    fn_unlock(&pool.monitor);
}

void fn_team_loop(fn_team *team, fn_loop loop) {
    open_loop open = {.team = team, .loop = loop};
    if (loop.count < 2 || team->threads < 2) {
        run_indices(&open, loop.scratch);
        return;
    }
    fn_lock(&pool.monitor);
    start_threads(team->threads);
    open.next = pool.loops;
    pool.loops = &open;
    announce();
    fn_unlock(&pool.monitor);

    run_indices(&open, loop.scratch);

    fn_lock(&pool.monitor);
    open_loop **link = &pool.loops;
    while (*link != &open)
        link = &(*link)->next;
    *link = open.next;
    const bool crowded = pool.thread_count > pool.cores;
    fn_unlock(&pool.monitor);
    await_helpers(&open, crowded);
}
