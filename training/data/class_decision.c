/* A run's classes: those of the class file or of the labels, and the background. */
#include "training/data/scene_labels.h"

typedef struct {
    fn_data_job *job;
    fn_label_tally found;
} census;

typedef struct {
    fn_scene_labels labels;
    fn_meter *meter;
} scene_census;

static bool count_square(void *context, int worker, int index, fn_error *error) {
    scene_census *c = context;
    unsigned char classes[FN_LARGEST_PATCH * FN_LARGEST_PATCH];
    bool found;
    return fn_scene_labels_read(&c->labels, worker, fn_square_at(c->labels.scene, index), classes, &found,
                                error) &&
           fn_meter_advance(c->meter, 1, error);
}

static bool count_scene(void *context, int id, int threads, fn_meter *meter, fn_error *error) {
    census *all = context;
    const fn_source_scene *scene = &all->job->scenes[id];
    scene_census own = {.meter = meter};
    fn_handles handles = {};
    const bool ok = !fn_square_count(scene) ||
                    (fn_handles_open(&handles, fn_image_of(scene)->path, error) &&
                     fn_scene_labels_open(&own.labels, all->job, id, handles.first.raster, threads, error) &&
                     fn_crew_run(threads, fn_square_count(scene), count_square, &own, error));
    fn_scene_labels_close(&own.labels, all->job, &all->found);
    fn_handles_close(&handles);
    return ok;
}

static bool infer_classes(fn_data_job *job, fn_error *error) {
    const fn_model *from = job->asked->from;
    census all = {.job = job};
    const bool ok = fn_for_each_scene(job, "Finding the classes", 0, count_scene, nullptr, &all, error) &&
                    (all.found.count ||
                     fn_fail(error, "no label lies on the imagery%s. Check the coordinate systems of both",
                             job->asked->aoi ? " within --aoi" : "")) &&
                    fn_classes_from_tally(&all.found, from ? from->metadata.classes : nullptr,
                                          from ? from->graph.classes : 0, false, &job->classes, error);
    fn_label_tally_free(&all.found);
    return ok;
}

/* The zeros of a mask are its background already. */
static bool add_background(fn_data_job *job, fn_error *error) {
    fn_class_list *list = &job->classes;
    const char *name = job->asked->background;
    if (!*name || !CPLIsUTF8(name, -1))
        return fn_fail(error, "--background must be a name, in UTF-8");
    if ((job->background = fn_class_called(list, name)) >= 0)
        return true;
    if (!job->asked->classes && !job->pairings[0].layer &&
        (job->background = fn_class_with_value(list, 0)) >= 0) {
        CPLFree((char *)list->classes[job->background].name);
        list->classes[job->background].name = CPLStrdup(name);
        return true;
    }
    fn_class class = {.name = name, .color = {0xd9, 0xd9, 0xd9}};
    while (fn_class_with_value(list, class.value) >= 0)
        class.value++;
    job->background = list->count;
    return fn_class_list_add(list, class, FN_NO_LABELS, error);
}

static bool place_layer(fn_data_job *job, const fn_label_layer *layer, fn_error *error) {
    if (!fn_label_layer_classify(layer, &job->classes, job->background, error))
        return false;
    if (fn_is_one_class(layer))
        fn_job_say(job, "Without --label-field, every polygon is '%s'.",
                   job->classes.classes[fn_class_of_label(&job->classes, layer->name)].name);
    return true;
}

bool fn_decide_classes(fn_data_job *job, fn_error *error) {
    return (job->asked->classes || infer_classes(job, error)) &&
           (!job->asked->background || add_background(job, error)) &&
           place_layer(job, job->pairings[0].layer, error) &&
           place_layer(job, job->pairings[1].layer, error) &&
           (job->classes.count > 1 || fn_refuse_one_class(job, 0, error));
}

bool fn_refuse_one_class(const fn_data_job *job, int class, fn_error *error) {
    return fn_fail(
        error, "the labels hold only one class, '%s', and a model needs two. %s",
        job->classes.classes[class].name,
        job->asked->background
            ? "Check that the labels lie on the imagery, and that they leave room for the background"
            : "If they are complete, name the class of the rest with --background, and with --aoi say where "
              "they are complete");
}
