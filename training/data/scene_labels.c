#include "training/data/scene_labels.h"

bool fn_scene_labels_open(fn_scene_labels *labels, fn_data_job *job, int scene, GDALDatasetH raster,
                          int threads, fn_error *error) {
    const fn_source_scene *source = labels->scene = &job->scenes[scene];
    labels->workers = fn_max(1, threads);
    labels->unlisted = CPLCalloc((size_t)labels->workers, sizeof *labels->unlisted);
    if (job->asked->aoi) {
        fn_lock(&job->lock);
        labels->area = fn_polygons_read(&job->aoi, raster, nullptr, nullptr, error);
        fn_unlock(&job->lock);
        if (!labels->area)
            return false;
    }
    labels->labels =
        fn_labels_open(source->pairing, source->index, raster, &job->classes, job->background, error);
    return labels->labels != nullptr;
}

void fn_scene_labels_close(fn_scene_labels *labels, fn_data_job *job, fn_label_tally *unlisted) {
    fn_lock(&job->lock);
    for (int i = 0; i < labels->workers; i++)
        fn_label_tally_move(unlisted, &labels->unlisted[i]);
    fn_unlock(&job->lock);
    CPLFree(labels->unlisted);
    fn_polygons_free(labels->area);
    fn_labels_close(labels->labels);
}

bool fn_scene_labels_read(fn_scene_labels *labels, int worker, fn_window square, unsigned char *classes,
                          bool *found, fn_error *error) {
    const fn_lattice lattice = fn_lattice_over(labels->scene, square);
    unsigned char inside[FN_LARGEST_PATCH * FN_LARGEST_PATCH];
    *found = false;
    if ((labels->area && !fn_polygons_may_touch(labels->area, lattice)) ||
        !fn_labels_may_cover(labels->labels, lattice))
        return true;
    if ((labels->area && !fn_polygons_rasterize(labels->area, lattice, 0, GDT_Byte, inside, error)) ||
        !fn_labels_read(labels->labels, lattice, labels->area ? inside : nullptr, classes,
                        &labels->unlisted[worker], error))
        return false;
    *found = classes[0] != FN_UNLABELLED || memcmp(classes, classes + 1, fn_area(square) - 1) != 0;
    return true;
}
