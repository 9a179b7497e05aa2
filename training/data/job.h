/* What the steps of a preparation share. */
#pragma once

#include "engine/base/hash.h"
#include "gdal_plugin/imagery/imagery.h"
#include "training/data/crew.h"
#include "training/data/labels.h"
#include "training/data/preparation.h"

/* Scenes are prepared in squares of this side, and only where they have labels. */
enum { FN_LARGEST_PATCH = 256 };

/* A row of `settings` while the run is being prepared: how its scenes so far were written. */
#define FN_LAYOUT_SETTING "scene-layout"

typedef struct fn_source_scene {
    const fn_pairing *pairing;
    int index; /* among its images */
    bool is_val;
    uint64_t identity; /* the same for copies of a file */
    fn_shape source;
    double ground[2]; /* metres; zeros if unknown */
    fn_grid grid;     /* its tiles are the squares */
} fn_source_scene;

typedef struct fn_data_job {
    fn_run *run;
    const fn_preparation *asked;
    fn_pairing pairings[2]; /* of --images, and of --val-images */
    fn_polygon_layer aoi;
    fn_monitor lock; /* of the area of interest, and of what scenes add up */
    fn_source_scene *scenes;
    int scene_count;
    double gsd;
    fn_model model; /* only the type and the bands of the model to be */
    char band_names[FN_MAX_BANDS][FN_BAND_NAME_SIZE];
    fn_class_list classes;
    int background; /* or -1 */
} fn_data_job;

static inline const fn_found_raster *fn_image_of(const fn_source_scene *scene) {
    return &scene->pairing->images.items[scene->index];
}
static inline fn_shape fn_prepared_shape(const fn_source_scene *scene) {
    return (fn_shape){scene->grid.y.model_length, scene->grid.x.model_length};
}
static inline int fn_square_count(const fn_source_scene *scene) {
    return fn_has_labels(scene->pairing, scene->index) ? scene->grid.x.tiles * scene->grid.y.tiles : 0;
}
fn_window fn_square_at(const fn_source_scene *scene, int index);
/* A window of the prepared scene, over the source. */
fn_lattice fn_lattice_over(const fn_source_scene *scene, fn_window window);

#define fn_job_say(job, ...) fn_say((job)->asked->watcher, __VA_ARGS__)

/* Work on one scene, on a crew's thread. It gives `threads` to fn_crew_run for its squares, and advances the
 * meter by one for each. */
typedef bool (*fn_scene_work)(void *context, int scene, int threads, fn_meter *meter, fn_error *error);
/* On the caller's thread, once the scenes from `first` up to `end` are done. */
typedef bool (*fn_scenes_done)(void *context, int first, int end, fn_error *error);

/* Works on the scenes from `first` on: small ones side by side, and large ones on all threads. `done` may be
 * null. */
bool fn_for_each_scene(const fn_data_job *job, const char *task, int first, fn_scene_work work,
                       fn_scenes_done done, void *context, fn_error *error);

/* The steps, in their order. */

/* Stores the settings and inputs, or checks them. A run that is not yet prepared starts over if they differ.
 */
bool fn_settle_inputs(fn_data_job *job, bool is_prepared, fn_error *error);
/* Decides the bands, the resolution and each scene's grid. */
bool fn_plan_scenes(fn_data_job *job, fn_error *error);
/* Completes the classes: from the labels if there is no class file, and with the background. */
bool fn_decide_classes(fn_data_job *job, fn_error *error);
/* Fails, with advice. */
bool fn_refuse_one_class(const fn_data_job *job, int class, fn_error *error);
/* Makes the next step write them all again. */
bool fn_forget_scenes(fn_run *run, fn_error *error);
/* Writes the scenes that the run lacks. */
bool fn_write_scenes(fn_data_job *job, fn_error *error);
/* Indexes and splits the patches, and stores all that is left. */
bool fn_index_scenes(fn_data_job *job, fn_error *error);
