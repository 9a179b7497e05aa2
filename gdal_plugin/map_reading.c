#include "gdal_plugin/map_reading.h"

#include <stdlib.h>

enum { THIN_LINES = 16, RECENT_LINES = 64, RUN_PIXELS = 1024 };
#define RECENT_BYTES (32 * FN_MEGABYTE)

/* The latest lines that were made for a reader who takes one at a time, with all bands. */
typedef struct fn_recent {
    fn_window window;
    unsigned char pixels[];
} fn_recent;

typedef struct {
    const fn_map *map;
    const fn_request *request;
    fn_product product;
    fn_window window;
    double delivered;
} delivery;

int *fn_pick_nearest(double start, double length, int limit, int count) {
    const double step = length / count, nudge = 1e-10;
    int *picks = VSIMalloc2((size_t)count, sizeof *picks);
    for (int i = 0; picks && i < count; i++)
        picks[i] = fn_clamp((int)(start + (i + 0.5) * step + nudge), 0, limit - 1);
    return picks;
}

bool fn_map_admit(const fn_map *map, fn_window window, fn_error *error) {
    const double megapixels = (double)fn_area(window) / 1e6;
    return megapixels <= map->options.max_read || fn_fail(error,
                                                          "this view needs %.4g megapixels of the map, and "
                                                          "MAX_READ allows %.4g: zoom in, or export the map",
                                                          megapixels, map->options.max_read);
}

/* The index of the first sample at or after a pixel. */
static int first_from(fn_samples samples, int pixel) {
    int low = 0, high = samples.count;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (fn_sample_at(samples, middle) < pixel)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `line` is the patch's line, and `origin` the column at which it starts. */
static void copy_run(const delivery *d, const void *line, int origin, int first, int count, char *to) {
    const fn_request *request = d->request;
    const int *picks = request->columns.picks ? request->columns.picks + first : nullptr;
    const int offset = request->columns.first + first - origin, space = (int)request->pixel_space;
    if (d->product.output == FN_OUTPUT_CLASSES) {
        const unsigned char *indices = line;
        const uint16_t *legend = d->map->legend.values;
        if (!picks && request->type == GDT_Byte && d->map->type == GDT_Byte && space == 1) {
            for (int i = 0; i < count; i++)
                to[i] = (char)legend[indices[offset + i]];
            return;
        }
        uint16_t values[RUN_PIXELS];
        for (int i = 0; i < count; i++)
            values[i] = legend[indices[picks ? picks[i] - origin : offset + i]];
        GDALCopyWords(values, GDT_UInt16, sizeof *values, to, request->type, space, count);
        return;
    }
    const float *floats = line;
    float picked[RUN_PIXELS];
    for (int i = 0; picks && i < count; i++)
        picked[i] = floats[picks[i] - origin];
    GDALCopyWords(picks ? picked : floats + offset, GDT_Float32, sizeof(float), to, request->type, space,
                  count);
}

static void copy_patch(const delivery *d, fn_window patch, const void *pixels) {
    const fn_request *request = d->request;
    const size_t size = fn_product_bytes(d->product) / (size_t)fn_product_planes(d->product);
    const int left = first_from(request->columns, patch.x),
              right = first_from(request->columns, patch.x + patch.width);
    const int top = first_from(request->rows, patch.y),
              bottom = first_from(request->rows, patch.y + patch.height);
    for (int band = 0; band < request->band_count; band++)
        for (int y = top; y < bottom; y++) {
            const size_t plane = (size_t)(request->bands[band] - 1 - d->product.classes.first);
            const size_t line = plane * patch.height + (fn_sample_at(request->rows, y) - patch.y);
            char *to = (char *)request->buffer + band * request->band_space + y * request->line_space;
            for (int x = left; x < right; x += RUN_PIXELS)
                copy_run(d, (const char *)pixels + line * patch.width * size, patch.x, x,
                         fn_min(RUN_PIXELS, right - x), to + x * request->pixel_space);
        }
}

static bool report_progress(const fn_request *request, double share, fn_error *error) {
    return !request->progress || request->progress(share, "", request->progress_context) ||
           fn_fail_interrupted(error);
}

static bool deliver(void *context, fn_window patch, const void *pixels, fn_error *error) {
    delivery *d = context;
    copy_patch(d, patch, pixels);
    d->delivered += (double)fn_area(patch);
    return report_progress(d->request, d->delivered / (double)fn_area(d->window), error);
}

typedef struct {
    fn_recent *recent;
    fn_product product;
} recording;

static bool record(void *context, fn_window patch, const void *pixels, fn_error *error) {
    (void)error;
    const recording *r = context;
    const fn_window whole = r->recent->window;
    const size_t planes = (size_t)fn_product_planes(r->product), size = fn_product_bytes(r->product) / planes;
    for (size_t plane = 0; plane < planes; plane++)
        for (size_t y = 0; y < (size_t)patch.height; y++)
            memcpy(
                r->recent->pixels +
                    ((plane * whole.height + y + patch.y - whole.y) * whole.width + patch.x - whole.x) * size,
                (const char *)pixels + (plane * patch.height + y) * patch.width * size, patch.width * size);
    return true;
}

static bool contains(fn_window outer, fn_window inner) {
    return fn_area(fn_intersect(outer, inner)) == fn_area(inner);
}

/* A reader who takes whole lines will most likely go on downwards, unless MAX_READ says that it is a viewer.
 */
static fn_read plan_read(const fn_map *map, fn_intent intent, fn_window window, fn_product product) {
    fn_read read = {.window = window, .product = product, .region = window};
    if (contains(intent.region, window)) {
        read.region = intent.region;
        read.later = intent.later;
        read.later_count = intent.later_count;
        read.single_pass = intent.single_pass && fn_product_planes(product) == map->bands;
    } else if (window.width == map->width && !map->options.text[FN_OPTION_MAX_READ]) {
        read.region.height = map->height - window.y;
    }
    return read;
}

static fn_recent *swap_recent(fn_map *map, fn_recent *recent) {
    fn_lock(&fn_shared);
    fn_recent *before = map->recent;
    map->recent = recent;
    fn_unlock(&fn_shared);
    return before;
}

/* Blending one line costs as much as blending several, so make several: as many as need no other tiles. */
static bool read_thin(fn_map *map, delivery *d, int most_lines, fn_error *error) {
    fn_recent *recent = swap_recent(map, nullptr);
    bool ok = true;
    if (!recent || !contains(recent->window, d->window)) {
        const fn_window region = d->request->intent.region;
        const int end = contains(region, d->window) ? region.y + region.height : map->height;
        const int boundary = fn_next_tile_boundary(&map->grid.y, d->window.y + d->window.height - 1);
        fn_window window = d->window;
        window.height = fn_min(most_lines, fn_min(boundary, end) - window.y);
        free(recent);
        recent = malloc(sizeof *recent + fn_area(window) * fn_product_bytes(d->product));
        if (!recent)
            return fn_fail_memory(error, "the map's pixels");
        recent->window = window;
        fn_read read = plan_read(map, d->request->intent, window, d->product);
        read.deliver = record;
        read.context = &(recording){recent, d->product};
        ok = fn_mapper_read(map->mapper, &read, error);
    }
    if (ok)
        copy_patch(d, recent->window, recent->pixels);
    free(ok ? swap_recent(map, recent) : recent);
    return ok && report_progress(d->request, 1, error);
}

static fn_span extent_of(fn_samples samples) {
    const int first = fn_sample_at(samples, 0);
    return (fn_span){first, fn_sample_at(samples, samples.count - 1) - first + 1};
}

bool fn_map_read(fn_map *map, const fn_request *request, fn_error *error) {
    const fn_span across = extent_of(request->columns), down = extent_of(request->rows);
    delivery d = {map,
                  request,
                  {map->options.output, {0, map->bands}, (float)map->options.min_confidence},
                  {across.first, down.first, across.count, down.count},
                  0};
    if (!fn_check_not_imagery(map->imagery.handles.name, error) || !fn_map_admit(map, d.window, error) ||
        !fn_map_start(map, error))
        return false;
    const int most_lines =
        (int)fn_min_size(RECENT_LINES, RECENT_BYTES / fn_product_bytes(d.product) / (size_t)across.count);
    if (down.count < fn_min(THIN_LINES, most_lines))
        return read_thin(map, &d, most_lines, error);

    int lowest = map->bands, highest = 1;
    for (int i = 0; i < request->band_count; i++) {
        lowest = fn_min(lowest, request->bands[i]);
        highest = fn_max(highest, request->bands[i]);
    }
    d.product.classes = (fn_span){lowest - 1, highest - lowest + 1};
    fn_read read = plan_read(map, request->intent, d.window, d.product);
    read.deliver = deliver;
    read.context = &d;
    return fn_mapper_read(map->mapper, &read, error);
}
