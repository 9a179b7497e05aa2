/* Pairs each image with all label rasters that lie on it. */
#include "training/data/pairing.h"

#include "engine/base/hash.h"
#include "gdal_plugin/imagery/handles.h"
#include "training/data/crew.h"
#include "training/data/outline.h"

#include <cpl_conv.h>
#include <math.h>

enum { OWN, SHARED, STEPS = 4 };
static constexpr double INSET = 0.01; /* of a pixel, so that neighbours do not meet */

typedef struct {
    fn_frame frame;
    fn_hash system;
    CPLRectObj bounds[2]; /* in its own coordinates, and in its frame */
} footprint;

static CPLRectObj bounds_of(const fn_outliner *outliner, GDALDatasetH raster, bool in_frame) {
    CPLRectObj bounds = FN_NO_RECTANGLE;
    for (int row = 0; row <= STEPS; row++)
        for (int column = 0; column <= STEPS; column++) {
            fn_point p = {INSET + (GDALGetRasterXSize(raster) - 2 * INSET) * column / STEPS,
                          INSET + (GDALGetRasterYSize(raster) - 2 * INSET) * row / STEPS};
            if (fn_outliner_move(outliner, in_frame, &p))
                bounds = fn_rectangle_around(bounds, (CPLRectObj){p.x, p.y, p.x, p.y});
        }
    return bounds;
}

static bool measure(const char *path, footprint *found, fn_error *error) {
    fn_handles handles = {};
    const bool ok = fn_handles_open(&handles, path, error);
    if (ok) {
        GDALDatasetH raster = handles.first.raster;
        const fn_outliner outliner = fn_outliner_open(raster);
        const char *system = GDALGetProjectionRef(raster);
        *found = (footprint){outliner.frame,
                             fn_hash_add((fn_hash){}, system, strlen(system)),
                             {bounds_of(&outliner, raster, false), bounds_of(&outliner, raster, true)}};
        fn_outliner_close(outliner);
    }
    fn_handles_close(&handles);
    return ok;
}

/* Two rasters are compared in their own coordinates, unless those are of different systems. */
static int space_for(const footprint *a, const footprint *b) {
    return a->frame == FN_FRAME_EARTH && b->frame == FN_FRAME_EARTH && !fn_hash_equal(a->system, b->system)
               ? SHARED
               : OWN;
}

static int compare_indices(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void pair_image(fn_pairing *pairing, fn_pair *pair, const footprint *image,
                       CPLQuadTree *const trees[2], const footprint *labels) {
    for (int space = OWN; space <= SHARED; space++) {
        int count = 0;
        void **found = CPLQuadTreeSearch(trees[space], &image->bounds[space], &count);
        pair->labels = CPLRealloc(pair->labels, (size_t)(pair->count + count + 1) * sizeof *pair->labels);
        for (int i = 0; i < count; i++)
            if (space_for(image, found[i]) == space) {
                pair->labels[pair->count] = (int)((const footprint *)found[i] - labels);
                pairing->used[pair->labels[pair->count++]] = true;
            }
        CPLFree(found);
    }
    qsort(pair->labels, (size_t)pair->count, sizeof *pair->labels, compare_indices);
}

static CPLQuadTree *index_of(footprint *labels, int count, int space) {
    CPLRectObj all = FN_NO_RECTANGLE;
    for (int i = 0; i < count; i++)
        if (labels[i].frame != FN_FRAME_NONE)
            all = fn_rectangle_around(all, labels[i].bounds[space]);
    CPLQuadTree *tree = CPLQuadTreeCreate(&all, nullptr);
    for (int i = 0; i < count; i++)
        if (labels[i].frame != FN_FRAME_NONE)
            CPLQuadTreeInsertWithBounds(tree, &labels[i], &labels[i].bounds[space]);
    return tree;
}

typedef struct {
    const fn_pairing *pairing;
    bool of_labels;
    footprint *found;
    fn_meter meter;
} measuring;

static bool measure_if_free(void *context, int worker, int index, fn_error *error) {
    (void)worker;
    measuring *m = context;
    const fn_pairing *pairing = m->pairing;
    const bool is_paired = m->of_labels ? pairing->used[index] : pairing->pairs[index].count > 0;
    const fn_raster_list *list = m->of_labels ? &pairing->labels : &pairing->images;
    return is_paired || (measure(list->items[index].path, &m->found[index], error) &&
                         fn_meter_advance(&m->meter, 1, error));
}

bool fn_pair_by_footprint(fn_pairing *pairing, fn_error *error) {
    const int image_count = pairing->images.count, label_count = pairing->labels.count;
    int free_images = 0, free_labels = 0;
    for (int i = 0; i < image_count; i++)
        free_images += !pairing->pairs[i].count;
    for (int i = 0; i < label_count; i++)
        free_labels += !pairing->used[i];
    if (!free_images || !free_labels)
        return true;
    footprint *images = CPLCalloc((size_t)image_count + label_count, sizeof *images),
              *labels = images + image_count;
    measuring m = {pairing, true, labels,
                   fn_meter_of(pairing->watcher, "Pairing by footprint", free_images + free_labels)};
    bool ok = fn_crew_run(pairing->threads, label_count, measure_if_free, &m, error);
    m.of_labels = false, m.found = images;
    ok = ok && fn_crew_run(pairing->threads, image_count, measure_if_free, &m, error);
    CPLQuadTree *const trees[] = {index_of(labels, label_count, OWN), index_of(labels, label_count, SHARED)};
    for (int i = 0; ok && i < image_count; i++)
        if (images[i].frame != FN_FRAME_NONE)
            pair_image(pairing, &pairing->pairs[i], &images[i], trees, labels);
    CPLQuadTreeDestroy(trees[OWN]);
    CPLQuadTreeDestroy(trees[SHARED]);
    CPLFree(images);
    return ok;
}
