/* The public interface of libfrednet. */
#include "engine/frednet.h"

#include "engine/base/installation.h"
#include "engine/cpu/enlarge.h"
#include "engine/network.h"

#include <stdlib.h>

struct frednet_network {
    fn_model *model;
    fn_team *team;
    fn_network *network;
    int threads;
};

const char *frednet_version(void) {
    return FN_VERSION;
}

frednet_network *frednet_open(const char *model_path, const char *device, const char *precision, int threads,
                              frednet_error *error) {
    char default_path[FN_MAX_PATH];
    fn_device_request request;
    if (!fn_device_parse(device ? device : "AUTO", precision ? precision : "AUTO", &request, error) ||
        (!model_path && !fn_default_model_path(default_path, error)))
        return nullptr;
    frednet_network *self = calloc(1, sizeof *self);
    if (!self) {
        fn_error_set(error, "out of memory for the network");
        return nullptr;
    }
    self->threads = threads > 0 ? threads : fn_core_count();
    self->model = fn_model_open(model_path ? model_path : default_path, error);
    self->team = self->model ? fn_team_open(self->threads, error) : nullptr;
    fn_lock(&fn_shared);
    self->network = self->team ? fn_network_open(self->model, request, self->team, error) : nullptr;
    fn_unlock(&fn_shared);
    if (self->network)
        return self;
    frednet_close(self);
    return nullptr;
}

void frednet_close(frednet_network *network) {
    if (!network)
        return;
    fn_lock(&fn_shared);
    fn_network_close(network->network);
    fn_unlock(&fn_shared);
    fn_team_close(network->team);
    fn_model_release(network->model);
    free(network);
}

int frednet_band_count(const frednet_network *network) {
    return network->model->graph.bands;
}
int frednet_class_count(const frednet_network *network) {
    return network->model->graph.classes;
}

static const fn_class *class_at(const frednet_network *network, int index) {
    return index >= 0 && index < frednet_class_count(network) ? &network->model->metadata.classes[index]
                                                              : nullptr;
}

const char *frednet_class_name(const frednet_network *network, int index) {
    return class_at(network, index) ? class_at(network, index)->name : nullptr;
}

int frednet_class_value(const frednet_network *network, int index) {
    return class_at(network, index) ? class_at(network, index)->value : -1;
}

/* `scores` has room for a line of the enlarging after its planes. */
static void enlarge_scores(float *scores, int classes, fn_shape tile, float *logits) {
    const fn_shape half = {tile.height / 2, tile.width / 2};
    float *line = scores + fn_score_count(classes, tile);
    for (int k = 0; k < classes; k++)
        for (int y = 0; y < tile.height; y++, logits += tile.width)
            fn_enlarge_line(scores + k * fn_shape_area(half), half, (size_t)half.width, y,
                            (fn_span){0, half.width}, line, logits);
}

static bool run_batch(frednet_network *self, fn_shape tile, fn_capacity capacity, const float *pixels,
                      int count, float *logits, fn_error *error) {
    const fn_device *device = &self->network->choice.device;
    const int classes = frednet_class_count(self);
    const size_t pixel_count = fn_shape_area(tile) * frednet_band_count(self),
                 score_count = fn_score_count(classes, tile);
    float *fetched = malloc((score_count + (size_t)tile.width + 2) * sizeof(float));
    if (!fetched)
        return fn_fail_memory(error, "a tile");
    float *staged = fn_device_allocate(device, FN_MEMORY_PIXELS, count * pixel_count * sizeof(float), error);
    float *scores =
        staged ? fn_device_allocate(device, FN_MEMORY_SCORES, count * score_count * sizeof(float), error)
               : nullptr;
    fn_batch_item items[FN_MAX_BATCH];
    for (int i = 0; scores && i < count; i++) {
        memcpy(staged + i * pixel_count, pixels + i * pixel_count, pixel_count * sizeof(float));
        items[i] = (fn_batch_item){staged + i * pixel_count, 0, scores + i * score_count};
    }
    bool ok =
        scores && fn_network_run(self->network, tile, capacity, items, count, nullptr, self->team, error);
    for (int i = 0; ok && i < count; i++) {
        ok = fn_device_copy(device, fetched, items[i].scores, score_count * sizeof(float), error);
        if (ok)
            enlarge_scores(fetched, classes, tile, logits + 4 * score_count * i);
    }
    fn_device_release(device, FN_MEMORY_SCORES, scores, count * score_count * sizeof(float));
    fn_device_release(device, FN_MEMORY_PIXELS, staged, count * pixel_count * sizeof(float));
    free(fetched);
    return ok;
}

static bool is_tile_side(int side) {
    return side > 0 && side <= FN_MAX_TILE && side % FN_TILE_MULTIPLE == 0;
}

bool frednet_run(frednet_network *network, const float *pixels, int count, int height, int width,
                 float *logits, frednet_error *error) {
    if (!is_tile_side(height) || !is_tile_side(width))
        return fn_fail(error, "a tile's sides must be multiples of %d up to %d, not %d and %d",
                       FN_TILE_MULTIPLE, FN_MAX_TILE, height, width);
    const fn_shape tile = {height, width};
    const fn_capacity capacity = fn_network_capacity(network->network, tile, network->threads);
    const size_t area = fn_shape_area(tile);
    for (int first = 0; first < count; first += capacity.batch)
        if (!run_batch(network, tile, capacity, pixels + first * area * frednet_band_count(network),
                       fn_min(capacity.batch, count - first),
                       logits + first * area * frednet_class_count(network), error))
            return false;
    return true;
}
