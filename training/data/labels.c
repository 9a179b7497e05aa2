#include "training/data/labels.h"

#include "training/data/label_raster.h"
#include "training/scores/byte_vectors.h"

#include <cpl_conv.h>

enum { MOST_OPEN_RASTERS = 4, REMEMBERED_CODES = 251 };

struct fn_labels {
    const fn_class_list *classes;
    int background;
    fn_placed_labels placed;
    fn_label_raster *rasters;
    int raster_count;
    fn_monitor lock; /* of the rasters */
    int open[MOST_OPEN_RASTERS], next_to_rest;
};

/* Turns one source's codes into classes. */
typedef struct {
    const fn_labels *labels;
    const fn_label_raster *raster; /* null for polygons */
    fn_label_tally *unlisted;
    struct known_code {
        int32_t code;
        unsigned char class;
        int64_t pixels; /* 0 if the entry is free */
    } known[REMEMBERED_CODES];
} translator;

/* An image may have thousands of label files. */
static void keep_open(fn_labels *labels, int index) {
    for (int i = 0; i < MOST_OPEN_RASTERS; i++)
        if (labels->open[i] == index)
            return;
    int *slot = &labels->open[labels->next_to_rest++ % MOST_OPEN_RASTERS];
    if (*slot >= 0)
        fn_label_raster_rest(&labels->rasters[*slot]);
    *slot = index;
}

static bool refuse_outside(const char *path, GDALDatasetH image, fn_error *error) {
    return fn_fail(error, "the labels %s lie outside %s. Check the georeferencing of both", path,
                   GDALGetDescription(image));
}

static bool place_own_file(fn_labels *labels, const fn_pairing *pairing, const fn_pair *pair,
                           GDALDatasetH image, fn_error *error) {
    const char *path = pairing->labels.items[pair->labels[0]].path;
    fn_label_layer *layer = fn_label_layer_open_like(pairing->layer, path, error);
    const bool ok = layer && fn_label_layer_place(layer, image, &labels->placed, error);
    fn_label_layer_close(layer);
    const fn_window whole = {0, 0, GDALGetRasterXSize(image), GDALGetRasterYSize(image)};
    return ok && (fn_polygons_may_touch(labels->placed.polygons, fn_lattice_of(whole, (fn_shape){1, 1})) ||
                  fn_is_empty_vector(path) || refuse_outside(path, image, error));
}

static bool open_rasters(fn_labels *labels, const fn_pairing *pairing, const fn_pair *pair,
                         GDALDatasetH image, fn_error *error) {
    labels->rasters = CPLCalloc((size_t)pair->count + 1, sizeof *labels->rasters);
    for (int i = 0; i < pair->count; i++) {
        const char *path = pairing->labels.items[pair->labels[i]].path;
        keep_open(labels, labels->raster_count++);
        if (!fn_label_raster_open(&labels->rasters[i], path, image, labels->classes, error))
            return false;
        if (pair->by_name && !fn_area(labels->rasters[i].alignment.covered))
            return refuse_outside(path, image, error);
    }
    return true;
}

fn_labels *fn_labels_open(const fn_pairing *pairing, int index, GDALDatasetH raster,
                          const fn_class_list *classes, int background, fn_error *error) {
    fn_labels *labels = CPLCalloc(1, sizeof *labels);
    *labels = (fn_labels){.classes = classes, .background = background, .lock = FN_MONITOR_INIT};
    memset(labels->open, -1, sizeof labels->open);
    const fn_pair *pair = &pairing->pairs[index];
    if (pairing->of_vector_files ? place_own_file(labels, pairing, pair, raster, error)
        : pairing->layer         ? fn_label_layer_place(pairing->layer, raster, &labels->placed, error)
                                 : open_rasters(labels, pairing, pair, raster, error))
        return labels;
    fn_labels_close(labels);
    return nullptr;
}

void fn_labels_close(fn_labels *labels) {
    if (!labels)
        return;
    for (int i = 0; i < labels->raster_count; i++)
        fn_label_raster_close(&labels->rasters[i]);
    fn_placed_labels_free(&labels->placed);
    CPLFree(labels->rasters);
    CPLFree(labels);
}

bool fn_labels_may_cover(fn_labels *labels, fn_lattice lattice) {
    if (labels->placed.polygons)
        return labels->background >= 0 || fn_polygons_may_touch(labels->placed.polygons, lattice);
    bool covers = false;
    fn_lock(&labels->lock);
    for (int i = 0; !covers && i < labels->raster_count; i++)
        covers = fn_label_raster_may_cover(&labels->rasters[i], lattice, labels->background >= 0);
    fn_unlock(&labels->lock);
    return covers;
}

/* The class of what has no listed label. */
static unsigned char rest_of(const fn_labels *labels) {
    return (unsigned char)(labels->background >= 0 ? labels->background : FN_UNLABELLED);
}

/* The class that a code means. If it is a label that is no class's, `pixels` are tallied. */
static unsigned char look_up(const translator *t, int32_t code, int64_t pixels) {
    const fn_labels *labels = t->labels;
    const unsigned char rest = rest_of(labels);
    if (code == FN_CODE_OUTSIDE)
        return FN_UNLABELLED;
    if (code == (t->raster ? FN_CODE_NODATA : 0))
        return rest;
    char texts[2][FN_LABEL_SIZE];
    fn_label_count count = {
        .label = t->raster ? "" : labels->placed.labels[code - 1], .color = "", .name = ""};
    const int class = t->raster ? fn_label_raster_class(t->raster, labels->classes, code, &count, texts)
                                : fn_class_of_label(labels->classes, count.label);
    count.pixels = pixels;
    if (class < 0 && pixels && *count.label && t->unlisted)
        fn_label_tally_add(t->unlisted, count);
    /* A polygon without a label is something, but nobody said what. */
    return (unsigned char)(class >= 0 ? class : *count.label ? rest : FN_UNLABELLED);
}

static void forget(const translator *t, struct known_code *known) {
    if (known->pixels)
        look_up(t, known->code, known->pixels);
    known->pixels = 0;
}

/* Only cells without a class of their own take one, so the first source that has a label counts. */
static bool is_free(unsigned char class, unsigned char rest) {
    return (class == FN_UNLABELLED) | (class == rest);
}

/* The caller adds to its pixels. */
static struct known_code *recall(translator *t, int32_t code) {
    struct known_code *known = &t->known[(uint32_t)code % REMEMBERED_CODES];
    if (!known->pixels || known->code != code) {
        forget(t, known);
        *known = (struct known_code){code, look_up(t, code, 0), 0};
    }
    return known;
}

static void translate_line(translator *t, const int32_t *codes, const unsigned char *wanted, int count,
                           unsigned char *classes) {
    for (int x = 0, end; x < count; x = end) {
        for (end = x + 1; end < count && codes[end] == codes[x] && classes[end] == classes[x] &&
                          (!wanted || wanted[end] == wanted[x]);)
            end++;
        if ((wanted && !wanted[x]) || codes[x] == FN_CODE_OUTSIDE || !is_free(classes[x], rest_of(t->labels)))
            continue;
        struct known_code *known = recall(t, codes[x]);
        known->pixels += end - x;
        memset(classes + x, known->class, (size_t)(end - x));
    }
}

enum { PENDING = FN_NODATA, STRETCH = 8 * FN_ALIGNED_SIDE };
static_assert(STRETCH / FN_BYTE_LANES <= UINT8_MAX, "a lane counts in a byte");

/* A stretch holds few values, so a pass for each is quicker than a look at each cell. */
static void translate_pending(translator *t, const unsigned char *values, unsigned char *cells,
                              size_t count) {
    for (const unsigned char *first = cells;
         (first = memchr(first, PENDING, count - (size_t)(first - cells)));) {
        const size_t start = (size_t)(first - cells);
        const unsigned char value = values[start];
        struct known_code *known = recall(t, value == t->raster->nodata ? FN_CODE_NODATA : value);
        const unsigned char change = known->class ^ PENDING;
        fn_byte_vector counts = {};
        for (size_t at = start - start % FN_BYTE_LANES; at < count; at += FN_BYTE_LANES) {
            const fn_byte_vector hits =
                                     fn_lanes_with(values + at, value) & fn_lanes_with(cells + at, PENDING),
                                 changed = fn_load_bytes(cells + at) ^ (hits & change);
            memcpy(cells + at, &changed, sizeof changed);
            counts -= hits;
        }
        for (int lane = 0; lane < FN_BYTE_LANES; lane++)
            known->pixels += counts[lane];
    }
}

/* As translate_line, for lines of a plain raster's values. Those of `wanted` and `classes` are `pitch` apart.
 */
static void translate_plain(translator *t, const unsigned char *values, const unsigned char *wanted,
                            fn_shape size, size_t pitch, unsigned char *restrict classes) {
    unsigned char cells[STRETCH + FN_BYTE_LANES];
    const unsigned char rest = rest_of(t->labels);
    const size_t width = (size_t)size.width;
    for (size_t top = 0, lines; top < (size_t)size.height; top += lines) {
        lines = fn_min_size(STRETCH / FN_ALIGNED_SIDE, size.height - top);
        for (size_t y = 0; y < lines; y++) {
            const unsigned char *old = classes + (top + y) * pitch;
            for (size_t x = 0; x < width; x++) {
                const bool takes = is_free(old[x], rest) & (!wanted || wanted[(top + y) * pitch + x]);
                cells[y * width + x] = takes ? PENDING : old[x];
            }
        }
        memset(cells + lines * width, FN_UNLABELLED, FN_BYTE_LANES);
        translate_pending(t, values + top * width, cells, lines * width);
        for (size_t y = 0; y < lines; y++)
            memcpy(classes + (top + y) * pitch, cells + y * width, width);
    }
}

typedef enum { NOTHING, CODES, PLAIN_VALUES } contents;

static bool read_source(fn_labels *labels, int source, fn_lattice lattice, fn_window part, void *buffer,
                        contents *found, fn_error *error) {
    const fn_lattice own = {lattice.x + part.x * lattice.cell_width,
                            lattice.y + part.y * lattice.cell_height,
                            lattice.cell_width,
                            lattice.cell_height,
                            {part.height, part.width}};
    *found = CODES;
    if (labels->placed.polygons)
        return fn_polygons_rasterize(labels->placed.polygons, own, 0, GDT_Int32, buffer, error);
    fn_label_raster *raster = &labels->rasters[source];
    bool plain = false;
    fn_lock(&labels->lock);
    const bool covers = fn_label_raster_may_cover(raster, own, true);
    if (covers)
        keep_open(labels, source);
    const bool ok = !covers || (fn_label_raster_read_plain(raster, lattice, part, buffer, &plain, error) &&
                                (plain || fn_label_raster_read(raster, lattice, part, buffer, error)));
    fn_unlock(&labels->lock);
    *found = !covers ? NOTHING : plain ? PLAIN_VALUES : CODES;
    return ok;
}

bool fn_labels_read(fn_labels *labels, fn_lattice lattice, const unsigned char *wanted,
                    unsigned char *classes, fn_label_tally *unlisted, fn_error *error) {
    const fn_window whole = {0, 0, lattice.size.width, lattice.size.height};
    const int across = fn_divide_up(whole.width, FN_ALIGNED_SIDE),
              down = fn_divide_up(whole.height, FN_ALIGNED_SIDE);
    const size_t pitch = (size_t)whole.width;
    memset(classes, FN_UNLABELLED, fn_area(whole));
    int32_t *codes = malloc(sizeof *codes * FN_ALIGNED_SIDE * FN_ALIGNED_SIDE);
    bool ok = codes || fn_fail_memory(error, "the labels");
    for (int source = 0; ok && source < (labels->placed.polygons ? 1 : labels->raster_count); source++) {
        if (labels->rasters && !fn_area(fn_align_window(&labels->rasters[source].alignment, lattice)))
            continue;
        translator t = {labels, labels->rasters ? &labels->rasters[source] : nullptr, .unlisted = unlisted};
        for (int i = 0; ok && i < across * down; i++) {
            const fn_window part =
                fn_intersect(whole, (fn_window){i % across * FN_ALIGNED_SIDE, i / across * FN_ALIGNED_SIDE,
                                                FN_ALIGNED_SIDE, FN_ALIGNED_SIDE});
            size_t at = part.y * pitch + part.x;
            contents found;
            ok = read_source(labels, source, lattice, part, codes, &found, error);
            if (ok && t.raster && found == PLAIN_VALUES)
                translate_plain(&t, (unsigned char *)codes, wanted ? wanted + at : nullptr,
                                (fn_shape){part.height, part.width}, pitch, classes + at);
            for (int y = 0; ok && found == CODES && y < part.height; y++, at += pitch)
                translate_line(&t, codes + (size_t)y * part.width, wanted ? wanted + at : nullptr, part.width,
                               classes + at);
        }
        for (int i = 0; i < REMEMBERED_CODES; i++)
            forget(&t, &t.known[i]);
    }
    free(codes);
    return ok;
}
