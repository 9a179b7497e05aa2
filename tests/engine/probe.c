/* Runs the network below the public interface, for the operation cases and the benchmarks.
 *
 *   probe MODE MODEL DEVICE PRECISION THREADS HEIGHT WIDTH COUNT [PIXELS VALUES]
 *
 *   trace    Runs COUNT tiles from the raw floats in PIXELS. Writes each operation's value for each tile to
 *            VALUES, and lists them on the standard output.
 *   profile  Prints the milliseconds that each kind and size of operation takes for a tile.
 *   time     Prints the milliseconds for a tile when COUNT of them run as they would for a raster.
 */
#include "engine/network.h"
#include "tests/engine/program.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEVELS = 6 };

typedef struct {
    fn_network *network;
    fn_team *team;
    fn_shape tile;
    fn_capacity capacity;
    int count;
    fn_batch_item *items;
    size_t pixel_bytes, score_bytes;
    FILE *values;
    double last_seen, seconds[FN_OP_KINDS][LEVELS];
    atomic_int next_item;
} probe;

static void write_value(void *context, void *lane, int index, int item) {
    const probe *p = context;
    const fn_op *op = &p->network->model->graph.ops[index];
    const fn_shape shape = fn_op_shape(op, p->tile);
    const size_t count = fn_shape_area(shape) * (size_t)op->channels;
    float *planes = malloc(count * sizeof *planes);
    require(planes && p->network->choice.device.backend->read_value(lane, index, item, planes, &error));
    require(fwrite(planes, sizeof *planes, count, p->values) == count || fn_fail(&error, "cannot write"));
    free(planes);
    printf("%d %s %s %d %d %d %d %d %d\n", index, fn_op_kind_name(op->kind), op->name, op->inputs[0],
           op->inputs[1], op->inputs[2], op->channels, shape.height, shape.width);
}

static void note_time(void *context, void *lane, int index, int item) {
    (void)lane, (void)item;
    probe *p = context;
    const fn_op *op = &p->network->model->graph.ops[index];
    const double now = fn_seconds();
    p->seconds[op->kind][op->level] += now - p->last_seen;
    p->last_seen = now;
}

static void run(probe *p, int first, int count, void (*observe)(void *, void *, int, int)) {
    const fn_batch watcher = {.observe = observe, .context = p};
    require(
        fn_network_run(p->network, p->tile, p->capacity, p->items + first, count, &watcher, p->team, &error));
}

static void profile(probe *p) {
    run(p, 0, fn_min(p->count, p->capacity.batch), nullptr);
    p->last_seen = fn_seconds();
    run(p, 0, p->count, note_time);
    double total = 0;
    printf("%-10s %7s %7s %7s %7s %7s %7s\n", "scale", "1", "1/2", "1/4", "1/8", "1/16", "1/32");
    for (int kind = 0; kind < FN_OP_KINDS; kind++) {
        printf("%-10s", fn_op_kind_name(kind));
        for (int level = 0; level < LEVELS; level++) {
            printf(" %7.3f", 1e3 * p->seconds[kind][level] / p->count);
            total += p->seconds[kind][level];
        }
        printf("\n");
    }
    printf("total %.3f ms\n", 1e3 * total / p->count);
}

static void *run_batches(void *context) {
    probe *p = context;
    for (int first; (first = atomic_fetch_add(&p->next_item, p->capacity.batch)) < p->count;)
        run(p, first, fn_min(p->capacity.batch, p->count - first), nullptr);
    return nullptr;
}

static double time_all(probe *p) {
    fn_thread threads[FN_MAX_THREADS];
    const int jobs = p->capacity.jobs;
    const double start = fn_seconds();
    p->next_item = 0;
    for (int i = 0; i < jobs; i++)
        require(fn_thread_start(&threads[i], run_batches, p) || fn_fail(&error, "no thread"));
    for (int i = 0; i < jobs; i++)
        fn_thread_join(threads[i]);
    return fn_seconds() - start;
}

/* Without a file, the pixels are noise around each band's mean. */
static void make_items(probe *p, const char *path) {
    const fn_model *model = p->network->model;
    const fn_device *device = &p->network->choice.device;
    const size_t area = fn_shape_area(p->tile), count = area * (size_t)model->graph.bands;
    FILE *file = path ? fopen(path, "rb") : nullptr;
    p->items = calloc((size_t)p->count, sizeof *p->items);
    require((p->items && (file || !path)) || fn_fail(&error, "cannot read the pixels"));
    p->pixel_bytes = count * sizeof(float);
    p->score_bytes = fn_score_count(model->graph.classes, p->tile) * sizeof(float);
    uint32_t seed = 1;
    for (int i = 0; i < p->count; i++) {
        float *pixels = fn_device_allocate(device, FN_MEMORY_PIXELS, p->pixel_bytes, &error);
        float *scores = fn_device_allocate(device, FN_MEMORY_SCORES, p->score_bytes, &error);
        require(pixels && scores);
        require(!file || fread(pixels, sizeof *pixels, count, file) == count ||
                fn_fail(&error, "too few pixels"));
        for (size_t k = 0; !file && k < count; k++) {
            const fn_band *band = &model->metadata.bands[k / area];
            seed = seed * 1664525 + 1013904223;
            pixels[k] = band->mean + band->std * ((float)(seed >> 8) * 0x1p-23F - 1);
        }
        p->items[i] = (fn_batch_item){pixels, 0, scores};
    }
    if (file)
        fclose(file);
}

int main(int argc, char **argv) {
    const bool traces = argc == 11 && !strcmp(argv[1], "trace");
    require(traces || argc == 9 || fn_fail(&error, "see the head of probe.c for the arguments"));
    fn_device_request request;
    require(fn_device_parse(argv[3], argv[4], &request, &error));
    fn_model *model = fn_model_open(argv[2], &error);
    const int threads = number(argv[5]);
    probe p = {.tile = {number(argv[6]), number(argv[7])}, .count = number(argv[8])};
    require(model && (p.team = fn_team_open(threads, &error)));
    fn_lock(&fn_shared);
    p.network = fn_network_open(model, request, p.team, &error);
    fn_unlock(&fn_shared);
    require(p.network);
    const fn_device *device = &p.network->choice.device;
    fprintf(stderr, "%s: %s\n", device->name, p.network->choice.reason.message);
    p.capacity = fn_network_capacity(p.network, p.tile, threads);
    make_items(&p, traces ? argv[9] : nullptr);

    if (traces) {
        p.values = fopen(argv[10], "wb");
        require(p.values || fn_fail(&error, "cannot write the values"));
        run(&p, 0, p.count, write_value);
        fclose(p.values);
    } else if (!strcmp(argv[1], "profile")) {
        profile(&p);
    } else {
        time_all(&p);
        printf("%.4f\n", 1e3 * time_all(&p) / p.count);
    }

    for (int i = 0; i < p.count; i++) {
        fn_device_release(device, FN_MEMORY_PIXELS, (float *)p.items[i].pixels, p.pixel_bytes);
        fn_device_release(device, FN_MEMORY_SCORES, p.items[i].scores, p.score_bytes);
    }
    free(p.items);
    fn_lock(&fn_shared);
    fn_network_close(p.network);
    fn_unlock(&fn_shared);
    fn_team_close(p.team);
    fn_model_release(model);
    return EXIT_SUCCESS;
}
