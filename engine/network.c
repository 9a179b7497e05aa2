#include "engine/network.h"

#include <stdlib.h>

/* An idle lane. */
typedef struct fn_lane {
    struct fn_lane *next;
    fn_shape tile;
    void *state;
} fn_lane;

static fn_network *open_networks;

/* A forked child may go on with its parent's network on the CPU, but not on a GPU. */
static bool serves(const fn_network *network, const fn_model *model, fn_device_request request) {
    return network->model == model && network->request.kind == request.kind &&
           network->request.index == request.index && network->request.fp32 == request.fp32 &&
           (network->process == fn_process_id() || network->choice.device.backend == &fn_cpu_backend);
}

fn_network *fn_network_open(const fn_model *model, fn_device_request request, fn_team *team,
                            fn_error *error) {
    fn_network *network = open_networks;
    while (network && !serves(network, model, request))
        network = network->next;
    if (network) {
        network->references++;
        return network;
    }
    network = malloc(sizeof *network);
    if (!network) {
        fn_error_set(error, "out of memory for the network");
        return nullptr;
    }
    *network = (fn_network){.model = model,
                            .request = request,
                            .references = 1,
                            .process = fn_process_id(),
                            .next = open_networks};
    const fn_device *device = &network->choice.device;
    if (fn_device_choose(request, model, team, &network->choice, error))
        network->weights = device->backend->open_weights(device, model, team, error);
    if (!network->weights) {
        free(network);
        return nullptr;
    }
    open_networks = network;
    return network;
}

void fn_network_close(fn_network *network) {
    if (!network || --network->references)
        return;
    fn_network **link = &open_networks;
    while (*link != network)
        link = &(*link)->next;
    *link = network->next;
    const fn_backend *backend = network->choice.device.backend;
    for (fn_lane *lane = network->lanes, *next; lane; lane = next) {
        next = lane->next;
        backend->close_lane(lane->state);
        free(lane);
    }
    backend->close_weights(network->weights);
    free(network);
}

fn_capacity fn_network_capacity(const fn_network *network, fn_shape tile, int threads) {
    return network->choice.device.backend->capacity(network->weights, tile, threads);
}

static bool fits(const fn_lane *lane, fn_shape tile) {
    return lane->state && lane->tile.height == tile.height && lane->tile.width == tile.width;
}

/* An idle lane of this shape; else a new one while there is room; else an idle one of another shape. */
static fn_lane *take_lane(fn_network *network, fn_shape tile, int limit) {
    fn_lock(&fn_shared);
    while (!network->lanes && network->lane_count >= limit)
        fn_wait(&fn_shared);
    fn_lane **link = &network->lanes;
    while (*link && !fits(*link, tile))
        link = &(*link)->next;
    if (!*link && network->lane_count >= limit)
        link = &network->lanes;
    fn_lane *lane = *link;
    if (lane)
        *link = lane->next;
    else if ((lane = calloc(1, sizeof *lane)))
        network->lane_count++;
    fn_unlock(&fn_shared);
    return lane;
}

static void return_lane(fn_network *network, fn_lane *lane) {
    fn_lock(&fn_shared);
    if (lane->state) {
        lane->next = network->lanes;
        network->lanes = lane;
    } else {
        network->lane_count--;
        free(lane);
    }
    fn_notify(&fn_shared);
    fn_unlock(&fn_shared);
}

bool fn_network_run(fn_network *network, fn_shape tile, fn_capacity capacity, const fn_batch_item *items,
                    int count, const fn_batch *watcher, fn_team *team, fn_error *error) {
    const fn_backend *backend = network->choice.device.backend;
    fn_lane *lane = take_lane(network, tile, capacity.lanes);
    if (!lane)
        return fn_fail_memory(error, "the network");
    if (!fits(lane, tile)) {
        if (lane->state)
            backend->close_lane(lane->state);
        lane->tile = tile;
        lane->state = backend->open_lane(network->weights, tile, error);
    }
    bool ok = lane->state != nullptr;
    for (int first = 0; ok && first < count; first += capacity.batch) {
        fn_batch batch = watcher ? *watcher : (fn_batch){};
        batch.count = fn_min(capacity.batch, count - first);
        memcpy(batch.items, items + first, (size_t)batch.count * sizeof *items);
        ok = backend->run(lane->state, &batch, team, error);
    }
    return_lane(network, lane);
    return ok;
}
