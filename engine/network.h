/* A model made ready on a device. Everyone who asks for the same pair shares its weights and its lanes. */
#pragma once

#include "engine/device.h"

typedef struct fn_network {
    const fn_model *model;
    fn_device_request request;
    fn_device_choice choice;
    void *weights;
    struct fn_lane *lanes;
    int lane_count, references;
    long process;
    struct fn_network *next;
} fn_network;

/* Call these two with fn_shared held. The model must outlast the network. */
fn_network *fn_network_open(const fn_model *model, fn_device_request request, fn_team *team, fn_error *error);
void fn_network_close(fn_network *network);

fn_capacity fn_network_capacity(const fn_network *network, fn_shape tile, int threads);

/* Runs any number of items, in as many batches as it takes. Waits while `capacity.lanes` runs are under way.
 * `watcher` is null, or a batch that carries an observer. */
bool fn_network_run(fn_network *network, fn_shape tile, fn_capacity capacity, const fn_batch_item *items,
                    int count, const fn_batch *watcher, fn_team *team, fn_error *error);

static inline void *fn_device_allocate(const fn_device *device, fn_memory kind, size_t bytes,
                                       fn_error *error) {
    return device->backend->allocate(device->index, kind, bytes, error);
}

static inline void fn_device_release(const fn_device *device, fn_memory kind, void *memory, size_t bytes) {
    device->backend->release(device->index, kind, memory, bytes);
}

static inline bool fn_device_copy(const fn_device *device, void *to, const void *from, size_t bytes,
                                  fn_error *error) {
    return device->backend->copy(device->index, to, from, bytes, error);
}
