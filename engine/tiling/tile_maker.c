#include "engine/tiling/tile_maker.h"

#include "engine/tiling/tile_archive.h"

#include <stdlib.h>

/* An order's way through the second step. */
typedef struct {
    bool claimed;
    fn_tile *tile;
} progress;

size_t fn_tile_score_bytes(const fn_grid *grid, const fn_model *model) {
    return fn_score_count(model->graph.classes, fn_grid_tile(grid)) * (size_t)grid->views * sizeof(float);
}

size_t fn_tile_pixel_bytes(const fn_tile_maker *maker) {
    return fn_shape_area(fn_grid_tile(&maker->grid)) * (size_t)maker->network->model->graph.bands *
           sizeof(float);
}

static fn_hash key_of(const fn_tile_maker *maker, const fn_tile_order *order, const fn_tile_input *input) {
    const fn_grid *grid = &maker->grid;
    const char *device = maker->network->choice.device.name;
    const int mask_width = input->mask ? fn_tile_footprint(grid, order->column, order->row).width : 0;
    const int layout[] = {grid->x.tile, grid->y.tile, grid->views, mask_width};
    fn_hash key = fn_hash_add(maker->network->model->file.hash, FN_VERSION, sizeof FN_VERSION);
    key = fn_hash_add(key, device, strlen(device));
    key = fn_hash_add(key, layout, sizeof layout);
    key = fn_hash_add(key, input->mask, input->mask_bytes);
    return fn_hash_add(key, input->pixels, fn_tile_pixel_bytes(maker));
}

void fn_read_tile(const fn_tile_maker *maker, fn_tile_order *order) {
    fn_tile_input *input = &order->input;
    input->pixels = fn_device_allocate(&maker->network->choice.device, FN_MEMORY_PIXELS,
                                       fn_tile_pixel_bytes(maker), &order->error);
    if (!input->pixels ||
        !fn_tile_read(&maker->grid, maker->source, order->column, order->row, input, &order->error))
        order->outcome = FN_TILE_FAILED;
    else
        order->outcome = input->coverage == FN_COVERS_NONE ? FN_TILE_EMPTY : FN_TILE_READ;
    if (order->outcome == FN_TILE_READ)
        order->key = key_of(maker, order, input);
}

void fn_tile_order_free(const fn_tile_maker *maker, fn_tile_order *order) {
    if (!order)
        return;
    fn_device_release(&maker->network->choice.device, FN_MEMORY_PIXELS, order->input.pixels,
                      fn_tile_pixel_bytes(maker));
    free(order->input.mask);
    free(order);
}

/* Leaves the outcome FN_TILE_COMPUTED if the network must run. */
static void look_up(const fn_tile_maker *maker, fn_tile_order *order, progress *state) {
    const fn_device *device = &maker->network->choice.device;
    fn_lock(&fn_shared);
    order->entry = fn_tile_cache_find(order->key, device);
    order->outcome = order->entry ? FN_TILE_FOUND : FN_TILE_FAILED;
    state->claimed = !order->entry && (order->entry = fn_cache_claim(&fn_tiles, order->key));
    fn_unlock(&fn_shared);
    if (!order->entry)
        fn_error_set(&order->error, "out of memory for the tile cache");
    if (!state->claimed)
        return;
    state->tile = fn_tile_create(device, fn_tile_score_bytes(&maker->grid, maker->network->model),
                                 order->input.mask, order->input.mask_bytes, &order->error);
    order->input.mask = nullptr;
    if (state->tile)
        order->outcome = maker->archive && fn_archive_load(maker->archive, order->key, state->tile)
                             ? FN_TILE_FOUND
                             : FN_TILE_COMPUTED;
}

static void compute(const fn_tile_maker *maker, fn_tile_order *const *orders, const progress *states,
                    int count) {
    const fn_shape shape = fn_grid_tile(&maker->grid);
    const size_t view_floats = fn_score_count(maker->network->model->graph.classes, shape);
    fn_batch_item items[FN_MAX_BATCH];
    int item_count = 0;
    for (int i = 0; i < count; i++)
        for (int view = 0;
             states[i].tile && orders[i]->outcome == FN_TILE_COMPUTED && view < maker->grid.views; view++)
            items[item_count++] =
                (fn_batch_item){orders[i]->input.pixels, view, states[i].tile->scores + view * view_floats};
    fn_error error;
    const bool ok = !item_count || fn_network_run(maker->network, shape, maker->capacity, items, item_count,
                                                  nullptr, maker->team, &error);
    for (int i = 0; i < count; i++) {
        if (orders[i]->outcome != FN_TILE_COMPUTED)
            continue;
        if (!ok) {
            orders[i]->outcome = FN_TILE_FAILED;
            orders[i]->error = error;
        } else if (maker->archive) {
            fn_archive_save(maker->archive, orders[i]->key, states[i].tile);
        }
    }
}

void fn_make_tiles(const fn_tile_maker *maker, fn_tile_order *const *orders, int count) {
    progress states[FN_MAX_BATCH] = {};
    for (int i = 0; i < count; i++)
        look_up(maker, orders[i], &states[i]);
    compute(maker, orders, states, count);

    fn_lock(&fn_shared);
    for (int i = 0; i < count; i++) {

        fn_tile *tile = orders[i]->outcome == FN_TILE_FAILED ? nullptr : states[i].tile;
        if (states[i].claimed)
            fn_cache_fill(&fn_tiles, orders[i]->entry, tile, tile ? fn_tile_bytes(tile) : 0);
        if (!tile)
            fn_tile_free(states[i].tile);
    }
    /* Only now wait for others, who may be waiting for what we had claimed. */
    for (int i = 0; i < count; i++) {
        if (!orders[i]->entry || fn_cache_await(orders[i]->entry))
            continue;
        fn_cache_unpin(&fn_tiles, orders[i]->entry);
        orders[i]->entry = nullptr;
        orders[i]->outcome = states[i].claimed ? FN_TILE_FAILED : FN_TILE_RETRY;
    }
    fn_unlock(&fn_shared);
}
