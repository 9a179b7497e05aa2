#include "training/data/job.h"

enum { SCENES_PER_THREAD = 16 }; /* in a batch */

fn_window fn_square_at(const fn_source_scene *scene, int index) {
    const fn_axis *x = &scene->grid.x, *y = &scene->grid.y;
    return fn_intersect((fn_window){index % x->tiles * x->tile, index / x->tiles * y->tile, x->tile, y->tile},
                        (fn_window){0, 0, x->model_length, y->model_length});
}

fn_lattice fn_lattice_over(const fn_source_scene *scene, fn_window window) {
    const fn_scale x = scene->grid.x.to_model, y = scene->grid.y.to_model;
    const double across = (double)x.in / x.out, down = (double)y.in / y.out;
    return (fn_lattice){window.x * across, window.y * down, across, down, {window.height, window.width}};
}

typedef struct {
    fn_scene_work work;
    void *context;
    fn_meter meter;
    int first, threads_each;
} pass;

static bool work_on_scene(void *context, int worker, int index, fn_error *error) {
    (void)worker;
    pass *p = context;
    return p->work(p->context, p->first + index, p->threads_each, &p->meter, error);
}

static bool is_large(const fn_source_scene *scene, int threads, double total) {
    return threads > 1 && 2.0 * threads * fn_square_count(scene) > total;
}

bool fn_for_each_scene(const fn_data_job *job, const char *task, int first, fn_scene_work work,
                       fn_scenes_done done, void *context, fn_error *error) {
    const int threads = job->asked->options->threads;
    pass p = {work, context, fn_meter_of(job->asked->watcher, task, 0), .first = first};
    for (int i = first; i < job->scene_count; i++)
        p.meter.total += fn_square_count(&job->scenes[i]);
    bool ok = true;
    for (int end; ok && p.first < job->scene_count; p.first = end) {
        const bool alone = is_large(&job->scenes[p.first], threads, p.meter.total);
        const int most = alone ? 1 : done ? SCENES_PER_THREAD * threads : job->scene_count;
        const int limit = fn_min(job->scene_count, p.first + most);
        for (end = p.first + 1; end < limit && !is_large(&job->scenes[end], threads, p.meter.total);)
            end++;
        p.threads_each = alone ? threads : 0;
        ok = fn_crew_run(threads, end - p.first, work_on_scene, &p, error) &&
             (!done || done(context, p.first, end, error));
    }
    return ok;
}
