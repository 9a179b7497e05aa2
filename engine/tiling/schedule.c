#include "engine/tiling/schedule.h"

#include <stdlib.h>

/* Tiles made ahead may fill this part of the cache, and so may imagery that is read ahead. */
enum { AHEAD_DIVISOR = 3 };

/* A slot is in the queue from QUEUED to READ. */
typedef enum { UNKNOWN, QUEUED, READING, READ, RUNNING, KEYED, EMPTY, FAILED } slot_state;

/* All of this is guarded by fn_shared. */
typedef struct slot {
    slot_state state;
    int column, row, holders;
    bool was_held;
    unsigned last_look;
    fn_hash key;          /* once KEYED; the cache may have dropped the tile since */
    fn_entry *entry;      /* pinned while there are holders */
    fn_tile_order *order; /* from READING to RUNNING, and when FAILED unless memory was short */
    struct slot *next_queued;
} slot;

struct fn_schedule {
    fn_tile_maker maker;
    int tiles_per_job, ahead, read_ahead;
    int readers, queued, reading, read, making;
    unsigned looks;
    long computed;
    slot *queue;
    slot *rows[]; /* each allocated on first use */
};

static slot *slot_at(fn_schedule *schedule, int column, int row) {
    if (!schedule->rows[row])
        schedule->rows[row] = calloc((size_t)schedule->maker.grid.x.tiles, sizeof(slot));
    slot *found = schedule->rows[row] ? &schedule->rows[row][column] : nullptr;
    if (found)
        found->column = column, found->row = row;
    return found;
}

static slot **link_to(fn_schedule *schedule, const slot *tile) {
    slot **link = &schedule->queue;
    while (*link != tile)
        link = &(*link)->next_queued;
    return link;
}

static void enqueue(fn_schedule *schedule, slot *tile) {
    tile->state = QUEUED;
    tile->next_queued = nullptr;
    *link_to(schedule, nullptr) = tile;
    schedule->queued++;
}

static void dequeue(fn_schedule *schedule, slot *tile, slot_state state) {
    *link_to(schedule, tile) = tile->next_queued;
    schedule->queued--;
    tile->state = state;
}

/* The first in the queue that a reader waits for, else the first. */
static slot *next_in_state(const fn_schedule *schedule, slot_state state) {
    slot *first = nullptr;
    for (slot *tile = schedule->queue; tile; tile = tile->next_queued)
        if (tile->state == state && tile->holders)
            return tile;
        else if (tile->state == state && !first)
            first = tile;
    return first;
}

static void drop_order(const fn_schedule *schedule, slot *tile) {
    fn_tile_order_free(&schedule->maker, tile->order);
    tile->order = nullptr;
}

static void record(fn_schedule *schedule, slot *tile) {
    const fn_tile_order *order = tile->order;
    if (!order || order->outcome == FN_TILE_FAILED) {
        tile->state = FAILED;
        return;
    }
    schedule->computed += order->outcome == FN_TILE_COMPUTED;
    tile->state = order->entry ? KEYED : order->outcome == FN_TILE_EMPTY ? EMPTY : UNKNOWN;
    tile->key = order->key;
    if (tile->holders)
        tile->entry = order->entry;
    else if (order->entry)
        fn_cache_unpin(&fn_tiles, order->entry);
    drop_order(schedule, tile);
}

static bool read_a_tile(fn_schedule *schedule) {
    slot *tile = schedule->readers ? next_in_state(schedule, QUEUED) : nullptr;
    if (!tile || (!tile->holders && schedule->reading + schedule->read >= schedule->read_ahead))
        return false;
    tile->state = READING;
    fn_tile_order *order = tile->order = malloc(sizeof *order);
    if (order) {
        *order = (fn_tile_order){.column = tile->column, .row = tile->row};
        schedule->reading++;
        fn_unlock(&fn_shared);
        fn_read_tile(&schedule->maker, order);
        fn_lock(&fn_shared);
        schedule->reading--;
    }
    if (order && order->outcome == FN_TILE_READ) {
        tile->state = READ;
        schedule->read++;
    } else {
        dequeue(schedule, tile, RUNNING);
        record(schedule, tile);
    }
    return true;
}

/* How many tiles to take now. */
static int next_batch(const fn_schedule *schedule) {
    const fn_capacity capacity = schedule->maker.capacity;
    /* One batch may wait for a lane. More would take the tiles one by one as they are read. */
    const slot *first = next_in_state(schedule, READ);
    if (!first || schedule->making > capacity.lanes)
        return 0;
    /* Where a short batch costs less, leave work for the other threads. */
    if (!capacity.pads)
        return fn_min(schedule->tiles_per_job, fn_divide_up(schedule->queued, capacity.lanes));
    const bool more_will_come = schedule->reading || schedule->making;
    return schedule->read < schedule->tiles_per_job && more_will_come && !first->holders
               ? 0
               : schedule->tiles_per_job;
}

static bool make_some_tiles(fn_schedule *schedule) {
    fn_tile_order *orders[FN_MAX_BATCH];
    slot *tiles[FN_MAX_BATCH];
    const int share = next_batch(schedule);
    int count = 0;
    for (; count < share && (tiles[count] = next_in_state(schedule, READ)); count++) {
        dequeue(schedule, tiles[count], RUNNING);
        orders[count] = tiles[count]->order;
    }
    if (!count)
        return false;
    schedule->read -= count;
    schedule->making++;
    fn_unlock(&fn_shared);
    fn_make_tiles(&schedule->maker, orders, count);
    fn_lock(&fn_shared);
    schedule->making--;
    for (int i = 0; i < count; i++)
        record(schedule, tiles[i]);
    return true;
}

static bool wake_pool(const fn_schedule *schedule, fn_error *error) {
    return !schedule->queued || fn_team_post(schedule->maker.team, schedule->queued, error);
}

static void job(void *context) {
    fn_schedule *schedule = context;
    fn_error ignored; /* there is a thread: this one */
    fn_lock(&fn_shared);
    if (read_a_tile(schedule) || make_some_tiles(schedule)) {
        wake_pool(schedule, &ignored);
        fn_notify(&fn_shared);
    }
    fn_unlock(&fn_shared);
}

fn_schedule *fn_schedule_open(const fn_tile_maker *maker, fn_error *error) {
    fn_schedule *schedule = calloc(1, sizeof *schedule + (size_t)maker->grid.y.tiles * sizeof(slot *));
    if (!schedule) {
        fn_error_set(error, "out of memory for the grid of tiles");
        return nullptr;
    }
    schedule->maker = *maker;
    schedule->tiles_per_job = fn_max(1, maker->capacity.batch / maker->grid.views);
    const size_t at_once =
        (size_t)fn_max(maker->capacity.lanes * schedule->tiles_per_job, maker->capacity.jobs);
    const size_t room = fn_tiles.budget / AHEAD_DIVISOR;
    /* A row ahead keeps the pool busy while the reader writes out the row that it has. */
    schedule->ahead = (int)fn_min_size(maker->grid.x.tiles + 3 * at_once,
                                       room / fn_tile_score_bytes(&maker->grid, maker->network->model));
    schedule->read_ahead = (int)fn_min_size(2 * at_once + 2, 1 + room / fn_tile_pixel_bytes(maker));
    fn_team_set_job(maker->team, job, schedule, maker->capacity.jobs);
    return schedule;
}

void fn_schedule_close(fn_schedule *schedule) {
    for (int row = 0; schedule && row < schedule->maker.grid.y.tiles; row++) {
        for (int column = 0; schedule->rows[row] && column < schedule->maker.grid.x.tiles; column++)
            if (schedule->rows[row][column].order)
                drop_order(schedule, &schedule->rows[row][column]);
        free(schedule->rows[row]);
    }
    free(schedule);
}

void fn_schedule_enter(fn_schedule *schedule) {
    fn_lock(&fn_shared);
    schedule->readers++;
    fn_unlock(&fn_shared);
}

void fn_schedule_leave(fn_schedule *schedule) {
    fn_lock(&fn_shared);
    schedule->readers--;
    /* The next read may be elsewhere. If it is not, it asks for these again. */
    for (slot *tile; !schedule->readers && (tile = next_in_state(schedule, QUEUED));)
        dequeue(schedule, tile, UNKNOWN);
    while (!schedule->readers && schedule->reading)
        fn_wait(&fn_shared);
    fn_unlock(&fn_shared);
}

static bool queue_is_full(const fn_schedule *schedule) {
    return schedule->queued >= schedule->ahead + FN_PATCH_TILES;
}

static void want(fn_schedule *schedule, slot *tile) {
    if (tile && (tile->state == UNKNOWN || (tile->state == KEYED && !fn_tile_cache_has(tile->key))))
        enqueue(schedule, tile);
}

/* Later ranges share tiles with each other and with what has been read, and each of those counts only once.
 */
static void look_beyond(fn_schedule *schedule, fn_outlook outlook, int steps) {
    schedule->looks++;
    for (const fn_tile_range *range = outlook.later; range < outlook.later + outlook.later_count; range++)
        for (int row = range->rows.first; row < range->rows.first + range->rows.count; row++)
            for (int i = 0; i < range->columns.count; i++) {
                slot *tile = slot_at(schedule, range->columns.first + i, row);
                if (!tile || tile->was_held || tile->last_look == schedule->looks)
                    continue;
                if (steps-- <= 0 || queue_is_full(schedule))
                    return;
                tile->last_look = schedule->looks;
                want(schedule, tile);
            }
}

static void look_ahead(fn_schedule *schedule, fn_tile_range patch, fn_outlook outlook) {
    const fn_tile_range region = outlook.region;
    int column = patch.columns.first + patch.columns.count;
    fn_span rows = patch.rows;
    for (int step = 0; step < schedule->ahead && !queue_is_full(schedule); step++, column++) {
        if (column >= region.columns.first + region.columns.count) {
            column = region.columns.first;
            rows = (fn_span){rows.first + rows.count, 1};
        }
        if (rows.first >= region.rows.first + region.rows.count) {
            if (outlook.later_count)
                look_beyond(schedule, outlook, schedule->ahead - step);
            return;
        }
        for (int row = rows.first; row < rows.first + rows.count; row++)
            want(schedule, slot_at(schedule, column, row));
    }
}

/* Pins a held tile, or queues it if no cache has it. */
static void fetch(fn_schedule *schedule, slot *tile) {
    if (tile->state == KEYED && !tile->entry) {
        fn_entry *entry = fn_tile_cache_find(tile->key, &schedule->maker.network->choice.device);
        if (entry && entry->value)
            tile->entry = entry;
        else
            tile->state = UNKNOWN;
        if (entry && !entry->value)
            fn_cache_unpin(&fn_tiles, entry);
    }
    if (tile->state == UNKNOWN)
        enqueue(schedule, tile);
}

/* A failure is told once. The next read tries again, since its cause may have passed. */
static bool report_failure(const fn_schedule *schedule, slot *tile, fn_error *error) {
    if (tile->order)
        *error = tile->order->error;
    else
        fn_error_set(error, "out of memory for a tile");
    drop_order(schedule, tile);
    tile->state = UNKNOWN;
    return false;
}

static bool await(fn_schedule *schedule, slot *tile, fn_error *error) {
    while (!tile->entry && tile->state != EMPTY) {
        if (tile->state == FAILED)
            return report_failure(schedule, tile, error);
        const slot_state before = tile->state;
        fetch(schedule, tile);
        if (tile->state != before && !wake_pool(schedule, error))
            return false;
        if (!tile->entry)
            fn_wait(&fn_shared);
    }
    return true;
}

static void let_go(slot *tile, bool spent) {
    if (--tile->holders || !tile->entry)
        return;
    tile->entry->spent = spent;
    fn_cache_unpin(&fn_tiles, tile->entry);
    tile->entry = nullptr;
}

bool fn_schedule_hold(fn_schedule *schedule, fn_tile_range patch, fn_outlook outlook,
                      const fn_tile *tiles[FN_PATCH_TILES][FN_PATCH_TILES], fn_error *error) {
    const int count = patch.columns.count * patch.rows.count;
    slot *held[FN_PATCH_TILES * FN_PATCH_TILES];
    int holding = 0;
    fn_lock(&fn_shared);
    for (; holding < count; holding++) {
        held[holding] = slot_at(schedule, patch.columns.first + holding % patch.columns.count,
                                patch.rows.first + holding / patch.columns.count);
        if (!held[holding])
            break;
        held[holding]->holders++;
        held[holding]->was_held = true;
        fetch(schedule, held[holding]);
    }
    look_ahead(schedule, patch, outlook);
    bool ok = wake_pool(schedule, error) && (holding == count || fn_fail_memory(error, "the grid of tiles"));
    for (int i = 0; ok && i < count; i++) {
        ok = await(schedule, held[i], error);
        tiles[i / patch.columns.count][i % patch.columns.count] =
            held[i]->entry ? held[i]->entry->value : nullptr;
    }
    for (int i = 0; !ok && i < holding; i++)
        let_go(held[i], false);
    fn_unlock(&fn_shared);
    return ok;
}

static bool spans(fn_span span, int index) {
    return index >= span.first && index < span.first + span.count;
}

static bool comes_later(fn_outlook outlook, const slot *tile) {
    for (int i = 0; i < outlook.later_count; i++)
        if (spans(outlook.later[i].columns, tile->column) && spans(outlook.later[i].rows, tile->row))
            return true;
    return false;
}

void fn_schedule_let_go(fn_schedule *schedule, fn_tile_range patch, fn_outlook outlook, int spent_columns,
                        int spent_rows) {
    fn_lock(&fn_shared);
    for (int row = 0; row < patch.rows.count; row++)
        for (int column = 0; column < patch.columns.count; column++) {
            slot *tile = &schedule->rows[patch.rows.first + row][patch.columns.first + column];
            let_go(tile, column < spent_columns && row < spent_rows && !comes_later(outlook, tile));
        }
    fn_unlock(&fn_shared);
}

long fn_schedule_computed(const fn_schedule *schedule) {
    return schedule->computed;
}
