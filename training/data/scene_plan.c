/* The bands, the resolution and each scene's grid. */
#include "gdal_plugin/georeferencing.h"
#include "training/data/job.h"

#include <math.h>

enum { MOST_SQUARES = 1 << 24 }; /* of a scene: a million pixels each way */

typedef struct {
    fn_data_job *job;
    int first_labelled;
    fn_meter meter;
} planning;

static bool measure_scene(void *context, int worker, int index, fn_error *error) {
    (void)worker;
    planning *p = context;
    fn_data_job *job = p->job;
    const fn_options *options = job->asked->options;
    fn_source_scene *scene = &job->scenes[index];
    fn_handles handles = {};
    bool assumed, ok = fn_handles_open(&handles, fn_image_of(scene)->path, error);
    GDALDatasetH raster = handles.first.raster;
    if (ok)
        scene->source = (fn_shape){GDALGetRasterYSize(raster), GDALGetRasterXSize(raster)};
    ok = ok && (options->gsd == FN_KEYWORD || !fn_has_labels(scene->pairing, scene->index) ||
                fn_ground_resolution(raster, scene->ground, &assumed, error));
    if (ok && index == p->first_labelled &&
        !(ok = fn_recipe_suggest(raster, &options->imagery, job->asked->from, &job->model, job->band_names,
                                 error)))
        fn_error_prefix(error, fn_image_of(scene)->path);
    fn_handles_close(&handles);
    return ok && fn_meter_advance(&p->meter, 1, error);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of the training scenes', to three digits; 0 if none is located. */
static double own_resolution(const fn_data_job *job) {
    double *sizes = CPLCalloc((size_t)job->scene_count, sizeof *sizes);
    int count = 0;
    for (const fn_source_scene *scene = job->scenes; scene < job->scenes + job->scene_count; scene++)
        if (scene->ground[0] > 0 && !scene->is_val)
            sizes[count++] = sqrt(scene->ground[0] * scene->ground[1]);
    qsort(sizes, (size_t)count, sizeof *sizes, compare_doubles);
    const double median = CPLAtof(CPLSPrintf("%.3g", sizes[count / 2]));
    CPLFree(sizes);
    return median;
}

static double choose_resolution(const fn_data_job *job) {
    const fn_preparation *asked = job->asked;
    if (asked->options->gsd != FN_UNSET)
        return asked->options->gsd_metres;
    const double own = own_resolution(job);
    return own > 0 && asked->from && asked->from->metadata.gsd > 0 ? asked->from->metadata.gsd : own;
}

static bool plan_scene(const fn_data_job *job, fn_source_scene *scene, fn_error *error) {
    const char *path = fn_image_of(scene)->path;
    fn_ratio ratios[2] = {{1, 1}, {1, 1}};
    return (job->gsd == 0 || scene->ground[0] == 0 ||
            fn_choose_ratios(path, scene->ground, job->gsd, ratios, error)) &&
           fn_grid_plan(&scene->grid, scene->source, ratios[0], ratios[1],
                        (fn_tiling){FN_LARGEST_PATCH, 0, 1}, error) &&
           ((int64_t)scene->grid.x.tiles * scene->grid.y.tiles <= MOST_SQUARES ||
            fn_fail(error, "%s has more than a million pixels each way. Train on its files instead", path));
}

bool fn_plan_scenes(fn_data_job *job, fn_error *error) {
    planning p = {job, 0, fn_meter_of(job->asked->watcher, "Measuring the images", job->scene_count)};
    while (!fn_has_labels(job->scenes[p.first_labelled].pairing, job->scenes[p.first_labelled].index))
        p.first_labelled++;
    if (!fn_crew_run(job->asked->options->threads, job->scene_count, measure_scene, &p, error))
        return false;
    job->gsd = choose_resolution(job);
    int unlocated = 0;
    for (fn_source_scene *scene = job->scenes; scene < job->scenes + job->scene_count; scene++) {
        if (!plan_scene(job, scene, error))
            return false;
        unlocated += scene->ground[0] == 0 && fn_square_count(scene);
    }
    if (unlocated && job->gsd > 0)
        fn_job_say(job, "Images without georeferencing: %d. Their pixels are taken to be %g m.", unlocated,
                   job->gsd);
    return true;
}
