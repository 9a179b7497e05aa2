#include "training/scores/prediction.h"

#include "engine/tiling/mapper.h"
#include "engine/tiling/tile_cache.h"

#include <math.h>
#include <stdlib.h>

/* A scene is mapped cell by cell, so that the tiles that patches share are still in the cache. */
enum { SWEEP_SIDE = 2048 };
/* Tiles that were read are spent, and those fill only an eighth of this. */
#define TILE_CACHE_BYTES (1024 * FN_MEGABYTE)

static const fn_ratio SAME_SIZE = {1, 1};

bool fn_predictor_open(fn_predictor *predictor, const fn_assessor *assessor, const fn_model *model,
                       fn_error *error) {
    *predictor = (fn_predictor){.assessor = assessor};
    const fn_dataset *data = assessor->data;
    if (model->graph.bands != data->bands || model->graph.classes != data->classes)
        return fn_fail(error, "the model has %d bands and %d classes, and the run's data %d and %d",
                       model->graph.bands, model->graph.classes, data->bands, data->classes);
    predictor->team = fn_team_open(assessor->threads, error);
    fn_lock(&fn_shared);
    if (predictor->team)
        predictor->network = fn_network_open(model, assessor->device, predictor->team, error);
    fn_unlock(&fn_shared);
    return predictor->network;
}

void fn_predictor_close(fn_predictor *predictor) {
    fn_team_close(predictor->team);
    fn_lock(&fn_shared);
    fn_network_close(predictor->network);
    fn_cache_shrink(&fn_tiles, 0);
    fn_unlock(&fn_shared);
}

static bool tell_progress(const fn_predictor *predictor, const char *task, int done, int count,
                          fn_error *error) {
    const fn_watcher *watcher = &predictor->assessor->watcher;
    return !watcher->progress || watcher->progress(watcher->context, task, (double)done / count) ||
           fn_fail_interrupted(error);
}

/* A window of a scene, as a raster of its own. */
typedef struct {
    const fn_dataset *data;
    int scene;
    fn_window extent;
} excerpt;

static bool read_excerpt(void *context, fn_window window, float *planes, fn_coverage *coverage,
                         fn_error *error) {
    const excerpt *from = context;
    window.x += from->extent.x;
    window.y += from->extent.y;
    if (!fn_dataset_read(from->data, from->scene, window, planes, nullptr, error))
        return false;
    size_t valid = 0;
    for (size_t i = 0; i < fn_area(window); i++)
        valid += !isnan(planes[i]);
    *coverage = valid == fn_area(window) ? FN_COVERS_ALL : valid ? FN_COVERS_SOME : FN_COVERS_NONE;
    return true;
}

static fn_source source_of(excerpt *from) {
    return (fn_source){read_excerpt, from, from->data->bands};
}

static bool plan_grid(fn_grid *grid, fn_window extent, fn_tiling tiling, fn_error *error) {
    return fn_grid_plan(grid, (fn_shape){extent.height, extent.width}, SAME_SIZE, SAME_SIZE, tiling, error);
}

/* Patches as tiles of their own. The second half is guarded by fn_shared. */
typedef struct {
    const fn_predictor *predictor;
    fn_patch_list list;
    fn_predictions out;
    fn_capacity capacity;
    int batch;
    fn_monitor taking;

    int next, done, working;
    bool failed;
    fn_error error;
} batches;

/* One thread's memory. */
typedef struct {
    float *pixels, *scores;
    unsigned char *labels, *predicted;
} batch_memory;

static bool run_batch(batches *work, fn_patch_list batch, const batch_memory *memory, fn_error *error) {
    const fn_dataset *data = work->predictor->assessor->data;
    fn_network *network = work->predictor->network;
    fn_team *team = work->predictor->team;
    const fn_shape tile = {data->patch_side, data->patch_side};
    fn_batch_item items[FN_MAX_BATCH];
    fn_grid grids[FN_MAX_BATCH];
    for (int i = 0; i < batch.count; i++) {
        excerpt from = {data, batch.patches[i]->scene, batch.patches[i]->window};
        fn_tile_input input = {.pixels = memory->pixels + i * fn_shape_area(tile) * data->bands};
        items[i] = (fn_batch_item){input.pixels, 0, memory->scores + i * fn_score_count(data->classes, tile)};
        if (!plan_grid(&grids[i], from.extent, (fn_tiling){tile.width, 0, 1}, error))
            return false;
        /* A patch that an edge cuts is filled by reflection, since a batch has one shape. */
        grids[i].x.tile = grids[i].x.step = grids[i].y.tile = grids[i].y.step = tile.width;
        if (!fn_tile_read(&grids[i], source_of(&from), 0, 0, &input, error))
            return false;
        free(input.mask);
    }
    bool ok = fn_network_run(network, tile, work->capacity, items, batch.count, nullptr, team, error);
    for (int i = 0; ok && i < batch.count; i++) {
        const fn_indexed_patch *patch = batch.patches[i];
        const fn_patch whole = {.grid = grids[i],
                                .window = {0, 0, patch->window.width, patch->window.height},
                                .classes = data->classes,
                                .columns = {0, 1},
                                .rows = {0, 1},
                                .scores = {{items[i].scores}}};
        ok = network->choice.device.backend->render(network->weights, &whole, team, memory->predicted,
                                                    error) &&
             fn_dataset_read(data, patch->scene, patch->window, nullptr, memory->labels, error);
        fn_lock(&work->taking);
        ok = ok && work->out.take(work->out.context, patch, memory->labels, memory->predicted, error);
        fn_unlock(&work->taking);
    }
    return ok;
}

/* Counts the batch that was `done`. The next is empty at the end. */
static fn_patch_list next_batch(batches *work, int done) {
    fn_lock(&fn_shared);
    const fn_patch_list batch = {work->list.patches + work->next,
                                 work->failed ? 0 : fn_min(work->batch, work->list.count - work->next)};
    work->next += batch.count;
    work->done += done;
    fn_notify(&fn_shared);
    fn_unlock(&fn_shared);
    return batch;
}

static void run_batches(void *context) {
    batches *work = context;
    const fn_dataset *data = work->predictor->assessor->data;
    const fn_device *device = &work->predictor->network->choice.device;
    const fn_shape tile = {data->patch_side, data->patch_side};
    const size_t area = fn_shape_area(tile), pixel_bytes = work->batch * area * data->bands * sizeof(float),
                 score_bytes = work->batch * fn_score_count(data->classes, tile) * sizeof(float);
    fn_error error;
    batch_memory memory = {.labels = malloc(area), .predicted = malloc(area)};
    bool ok = ((memory.labels && memory.predicted) || fn_fail_memory(&error, "a patch")) &&
              (memory.pixels = fn_device_allocate(device, FN_MEMORY_PIXELS, pixel_bytes, &error)) &&
              (memory.scores = fn_device_allocate(device, FN_MEMORY_SCORES, score_bytes, &error));
    for (fn_patch_list batch = {}; ok && (batch = next_batch(work, batch.count)).count;)
        ok = run_batch(work, batch, &memory, &error);
    fn_device_release(device, FN_MEMORY_SCORES, memory.scores, score_bytes);
    fn_device_release(device, FN_MEMORY_PIXELS, memory.pixels, pixel_bytes);
    free(memory.labels);
    free(memory.predicted);
    fn_lock(&fn_shared);
    if (!ok && !work->failed)
        work->failed = true, work->error = error;
    work->working--;
    fn_notify(&fn_shared);
    fn_unlock(&fn_shared);
}

bool fn_predict_alone(const fn_predictor *predictor, fn_patch_list list, fn_predictions out,
                      fn_error *error) {
    if (!list.count)
        return true;
    const int side = predictor->assessor->data->patch_side;
    const fn_capacity capacity =
        fn_network_capacity(predictor->network, (fn_shape){side, side}, predictor->assessor->threads);
    batches work = {predictor,
                    list,
                    out,
                    capacity,
                    .batch = fn_min(capacity.batch, fn_divide_up(list.count, capacity.lanes)),
                    .taking = FN_MONITOR_INIT};
    /* Beyond the lanes, a few threads are enough to keep a GPU fed. */
    const int jobs = fn_min(fn_min(capacity.jobs, capacity.lanes + 2), fn_divide_up(list.count, work.batch));
    work.working = jobs;
    fn_team_set_job(predictor->team, run_batches, &work, jobs);
    if (!fn_team_post(predictor->team, jobs, error)) {
        fn_team_set_job(predictor->team, nullptr, nullptr, 0);
        return false;
    }
    fn_lock(&fn_shared);
    for (int told = -1; work.working;) {
        if (told == work.done || work.failed) {
            fn_wait(&fn_shared);
            continue;
        }
        told = work.done;
        fn_unlock(&fn_shared);
        const bool goes_on = tell_progress(predictor, out.task, told, list.count, error);
        fn_lock(&fn_shared);
        if (!goes_on)
            work.failed = true, work.error = *error;
    }
    fn_unlock(&fn_shared);
    return !work.failed || fn_fail(error, "%s", work.error.message);
}

/* Patches that lie side by side, and are read as one window. */
typedef struct {
    fn_patch_list list;
    fn_window extent; /* of the mapper's raster, in the scene */
    size_t patch_bytes;
    unsigned char *predicted; /* patch after patch */
} patch_row;

static bool deliver(void *context, fn_window window, const void *pixels, fn_error *error) {
    (void)error;
    const patch_row *row = context;
    window.x += row->extent.x;
    window.y += row->extent.y;
    for (int i = 0; i < row->list.count; i++) {
        const fn_window patch = row->list.patches[i]->window, part = fn_intersect(patch, window);
        for (int y = part.y; part.width && y < part.y + part.height; y++)
            memcpy(row->predicted + i * row->patch_bytes + (size_t)(y - patch.y) * patch.width +
                       (part.x - patch.x),
                   (const unsigned char *)pixels + (size_t)(y - window.y) * window.width +
                       (part.x - window.x),
                   (size_t)part.width);
    }
    return true;
}

static fn_patch_list row_from(fn_patch_list cell, int first) {
    fn_patch_list row = {cell.patches + first, 1};
    for (; first + row.count < cell.count; row.count++) {
        const fn_window last = row.patches[row.count - 1]->window, next = row.patches[row.count]->window;
        if (next.y != last.y || next.x != last.x + last.width || next.height != last.height)
            break;
    }
    return row;
}

static bool map_row(fn_mapper *mapper, const excerpt *from, fn_patch_list list, fn_predictions out,
                    fn_error *error) {
    const fn_window first = list.patches[0]->window, last = list.patches[list.count - 1]->window;
    const fn_window window = {first.x - from->extent.x, first.y - from->extent.y,
                              last.x + last.width - first.x, first.height};
    patch_row row = {list, from->extent, (size_t)from->data->patch_side * first.height, nullptr};
    row.predicted = malloc(row.patch_bytes * (list.count + 1));
    if (!row.predicted)
        return fn_fail_memory(error, "a row of patches");
    unsigned char *labels = row.predicted + row.patch_bytes * list.count;
    const fn_read read = {
        .window = window, .region = window, .single_pass = true, .deliver = deliver, .context = &row};
    bool ok = fn_mapper_read(mapper, &read, error);
    for (int i = 0; ok && i < list.count; i++)
        ok = fn_dataset_read(from->data, from->scene, list.patches[i]->window, nullptr, labels, error) &&
             out.take(out.context, list.patches[i], labels, row.predicted + i * row.patch_bytes, error);
    free(row.predicted);
    return ok;
}

bool fn_predict_mapped(const fn_predictor *predictor, fn_tiling tiling, int cell_side, fn_patch_list list,
                       fn_predictions out, fn_error *error) {
    const fn_assessor *assessor = predictor->assessor;
    const int sweep_side = cell_side ? cell_side : SWEEP_SIDE;
    bool ok = fn_sort_patches(list, sweep_side, error);
    /* Tiles stay in the cache only while it has a user. */
    fn_lock(&fn_shared);
    fn_tile_cache_join(TILE_CACHE_BYTES, nullptr);
    fn_unlock(&fn_shared);
    for (int done = 0; ok && done < list.count;) {
        const fn_patch_list cell = fn_cell_patches(list, done, sweep_side);
        excerpt from = {
            assessor->data, cell.patches[0]->scene,
            fn_cell_of(assessor->data, cell.patches[0], cell_side ? cell_side : FN_MAX_MODEL_LENGTH)};
        fn_mapper_settings settings = {.model = predictor->network->model,
                                       .device = assessor->device,
                                       .source = source_of(&from),
                                       .threads = assessor->threads,
                                       .cache_bytes = TILE_CACHE_BYTES};
        fn_mapper *mapper = plan_grid(&settings.grid, from.extent, tiling, error)
                                ? fn_mapper_open(&settings, error)
                                : nullptr;
        ok = mapper;
        for (int first = 0; ok && first < cell.count;) {
            const fn_patch_list row = row_from(cell, first);
            first += row.count;
            ok = map_row(mapper, &from, row, out, error) &&
                 tell_progress(predictor, out.task, done + first, list.count, error);
        }
        fn_mapper_close(mapper);
        done += cell.count;
    }
    fn_lock(&fn_shared);
    fn_tile_cache_leave();
    fn_unlock(&fn_shared);
    return ok;
}
