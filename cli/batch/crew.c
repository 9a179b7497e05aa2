#include "cli/batch/crew.h"

#include "cli/batch/joined.h"
#include "cli/batch/open_sheets.h"

enum {
    FEWEST_HANDS = 4,
    MOST_HANDS = 16,
    TILES_AT_ONCE = 32, /* more than two chores compute at a time only while they have no more than these */
    MOST_FAILURES = 16, /* in a row: the disk is full, or the device is gone */
};

/* Chores in a row that share a view. They take turns on one map, so each of its tiles is computed once. */
typedef struct {
    fn_joined joined;
    fn_map *map;
    int end;
    bool busy;
} passage;

/* The monitor guards all that changes in these three. */
typedef struct {
    const fn_plan *plan;
    fn_chore *chores;
    fn_window *windows; /* each chore's, in its frame */
    passage **passages; /* each chore's */
    fn_monitor monitor;
    fn_progress progress;
    double pixels_done, pixels_wanted;
    int failures;
} crew;

typedef struct {
    crew *crew;
    fn_device_request device;
    int next_chore, next_turn, end;
    int computing, tiles;
} lane;

typedef struct {
    lane *lane;
    int index;
    enum { WAITING, COMPUTING, FINISHED } state;
} turn;

static bool may_start(const turn *t) {
    const lane *l = t->lane;
    return l->next_turn == t->index && !l->crew->passages[t->index]->busy &&
           (l->computing < 2 || l->tiles + l->crew->chores[t->index].context.tiles <= TILES_AT_ONCE);
}

static void take_turn(turn *t) {
    lane *l = t->lane;
    crew *c = l->crew;
    if (t->state != WAITING)
        return;
    fn_lock(&c->monitor);
    while (!may_start(t))
        fn_wait(&c->monitor);
    l->next_turn++, l->computing++;
    l->tiles += c->chores[t->index].context.tiles;
    c->passages[t->index]->busy = true;
    t->state = COMPUTING;
    fn_notify(&c->monitor);
    fn_unlock(&c->monitor);
}

static void end_turn(void *context) {
    turn *t = context;
    crew *c = t->lane->crew;
    if (t->state == FINISHED)
        return;
    take_turn(t);
    passage *p = c->passages[t->index];
    if (t->index == p->end - 1) {
        fn_map_release(p->map);
        p->map = nullptr;
    }
    fn_lock(&c->monitor);
    t->lane->computing--;
    t->lane->tiles -= c->chores[t->index].context.tiles;
    p->busy = false;
    t->state = FINISHED;
    fn_notify(&c->monitor);
    fn_unlock(&c->monitor);
}

static bool compute(void *context, const fn_piece *piece, fn_error *error) {
    turn *t = context;
    crew *c = t->lane->crew;
    take_turn(t);
    passage *p = c->passages[t->index];
    const fn_window frame = p->joined.view.frame;
    fn_grid grid;
    if (!p->map && fn_grid_of_view(c->plan, p->joined.view, &grid, error))
        p->map =
            fn_map_open_joined(c->plan->blank, &grid, fn_joined_source(&p->joined), t->lane->device, error);
    const fn_intent intent = {c->windows[t->index], true, c->windows + t->index + 1, p->end - t->index - 1};
    fn_progress silent = fn_progress_begin("", true); /* it still notices an interruption */
    const fn_pixel_reader reader = fn_pixels_of(p->map);
    if (!p->map || !reader.read(reader.context,
                                &(fn_piece){fn_window_moved(piece->window, -frame.x, -frame.y), piece->pixels,
                                            intent, &silent},
                                error))
        return false;
    fn_lock(&c->monitor);
    c->pixels_done += (double)fn_area(piece->window);
    fn_progress_report(c->pixels_done / c->pixels_wanted, "", &c->progress);
    fn_unlock(&c->monitor);
    return true;
}

/* Such a failure says nothing about the chores that follow. */
static bool is_a_sheets_fault(const fn_plan *plan, const char *message) {
    bool found = false;
    fn_lock(&fn_shared);
    for (const fn_sheet *sheet = plan->sheets; !found && sheet < plan->sheets + plan->count; sheet++)
        found = sheet->fault && !sheet->left_out && strstr(message, sheet->source);
    fn_unlock(&fn_shared);
    return found;
}

static void *work(void *context) {
    lane *l = context;
    crew *c = l->crew;
    fn_lock(&c->monitor);
    while (l->next_chore < l->end && c->failures < MOST_FAILURES && !fn_interruption()) {
        turn t = {l, l->next_chore++, WAITING};
        fn_unlock(&c->monitor);
        fn_chore *chore = &c->chores[t.index];
        const fn_computer computer = {{compute, &t}, end_turn};
        fn_error error;
        chore->done = chore->part == FN_WHOLE
                          ? fn_make_sheet_map(c->plan, &chore->context, computer, &error)
                          : fn_make_part(c->plan, &chore->context, chore->part, computer, &error);
        end_turn(&t);
        chore->failure = chore->done ? nullptr : CPLStrdup(error.message);
        const bool goes_on = chore->done || is_a_sheets_fault(c->plan, error.message);
        fn_lock(&c->monitor);
        c->failures = goes_on ? 0 : c->failures + 1;
    }
    fn_unlock(&c->monitor);
    return nullptr;
}

static int band_of(const fn_plan *plan, const fn_context *context) {
    const fn_mosaic *mosaic = &plan->mosaics[context->view.mosaic];
    return (context->sheet->window.x - mosaic->extent.x) / mosaic->band_width;
}

static bool continues(const crew *c, int index) {
    const fn_context *last = &c->chores[index - 1].context, *next = &c->chores[index].context;
    return !memcmp(&last->view, &next->view, sizeof next->view) &&
           band_of(c->plan, last) == band_of(c->plan, next);
}

/* Gives the lanes equal shares of the pixels. */
static void divide(crew *c, int count, passage *passages, lane *lanes, int lane_count) {
    for (int i = 0; i < count; i++) {
        const fn_window frame = c->chores[i].context.view.frame;
        c->windows[i] = fn_window_moved(fn_chore_window(c->plan, &c->chores[i]), -frame.x, -frame.y);
        c->pixels_wanted += (double)fn_area(c->windows[i]);
    }
    double before = 0;
    for (int i = 0; i < count; before += (double)fn_area(c->windows[i++])) {
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a share of the pixels is never negative
        lane *l = &lanes[fn_min(lane_count - 1, (int)((before + (double)fn_area(c->windows[i]) / 2) /
                                                      c->pixels_wanted * lane_count))];
        const bool first = !l->end;
        if (first)
            l->next_chore = l->next_turn = i;
        c->passages[i] = first || !i || !continues(c, i) ? passages++ : c->passages[i - 1];
        c->passages[i]->joined = (fn_joined){c->plan, c->chores[i].context.view};
        l->end = c->passages[i]->end = i + 1;
    }
}

static bool run_lanes(crew *c, lane *lanes, int lane_count, fn_error *error) {
    fn_thread threads[FN_MOST_DEVICES * MOST_HANDS];
    const int hands = fn_clamp(c->plan->blank->options.threads / lane_count + 2, FEWEST_HANDS, MOST_HANDS);
    int started = 0;
    bool ok = true;
    for (lane *l = lanes; ok && l < lanes + lane_count; l++)
        for (int i = 0, wanted = fn_min(hands, l->end - l->next_chore); ok && i < wanted; i++) {
            ok = fn_thread_start(&threads[started], work, l) ||
                 fn_fail(error, "the system refuses to start a thread");
            started += ok;
        }
    while (started)
        fn_thread_join(threads[--started]);
    return ok;
}

bool fn_do_chores(const fn_plan *plan, const fn_devices *devices, fn_chore *chores, int count,
                  fn_error *error) {
    crew c = {plan,
              chores,
              calloc((size_t)count, sizeof(fn_window)),
              calloc((size_t)count, sizeof(passage *)),
              FN_MONITOR_INIT,
              .progress = fn_progress_begin("Mapping", plan->quiet)};
    passage *passages = calloc((size_t)count, sizeof *passages);
    lane lanes[FN_MOST_DEVICES] = {};
    for (int i = 0; i < devices->count; i++)
        lanes[i] = (lane){&c, .device = devices->keepers[i]->options.device};
    bool ok = (c.windows && c.passages && passages) || fn_fail_memory(error, "the list of sheets");
    fn_open_sheets_begin();
    if (ok)
        divide(&c, count, passages, lanes, devices->count);
    ok = ok && run_lanes(&c, lanes, devices->count, error);
    for (int i = 0; passages && i < count; i++)
        fn_map_release(passages[i].map);
    fn_open_sheets_end();
    fn_progress_end(&c.progress);
    free(passages);
    free(c.windows);
    free(c.passages);
    return ok;
}
