#include "training/loop/sampler.h"

#include "training/loop/crop.h"
#include "training/loop/jitter.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { FEWEST_EPOCH_STEPS = 50, MOST_EPOCH_STEPS = 1000, PLACINGS = 8 };
/* Keeps a class of a few pixels from taking over. */
static constexpr double LOWEST_SHARE = 0.002;
/* A crop may lose this much of itself to the other parts, so that the training part's borders are seen too.
 */
static constexpr double MOST_BLANK = 0.3;
#define SHUFFLING (~(uint64_t)0)

static const fn_indexed_patch *patch_of(const fn_sampler *sampler, int index) {
    return &sampler->data->patches[sampler->patches[index]];
}

static void list_patches(fn_sampler *sampler) {
    sampler->count = 0;
    for (int i = 0; i < sampler->data->patch_count; i++)
        if (sampler->data->patches[i].split == FN_SPLIT_TRAIN && sampler->data->patches[i].labelled)
            sampler->patches[sampler->count++] = i;
}

/* Rare classes weigh more in the loss, and their patches are drawn more often. Returns the labelled pixels.
 */
static double weigh_classes(fn_sampler *sampler) {
    double pixels[FN_MAX_CLASSES] = {}, appeal[FN_MAX_CLASSES], total = 0, chance = 0;
    for (int i = 0; i < sampler->count; i++) {
        const fn_indexed_patch *patch = patch_of(sampler, i);
        for (int k = 0; k < patch->class_count; k++)
            pixels[patch->classes[k].index] += patch->classes[k].pixels;
        total += patch->labelled;
    }
    for (int k = 0; k < sampler->data->classes; k++) {
        const double share = fmax(pixels[k] / total, LOWEST_SHARE);
        sampler->class_weights[k] = (float)pow(share, -sampler->method->balance);
        appeal[k] = pow(share, -sampler->method->rarity);
    }
    for (int i = 0; i < sampler->count; i++) {
        const fn_indexed_patch *patch = patch_of(sampler, i);
        for (int k = 0; k < patch->class_count; k++)
            chance += appeal[patch->classes[k].index] * patch->classes[k].pixels;
        sampler->chances[i] = chance;
    }
    return total;
}

/* A small data set's training part has no room for large crops. */
static int crop_side(const fn_sampler *sampler, bool wide) {
    const int side = sampler->data->patch_side, asked = (int)sampler->method->crop * (wide ? 2 : 1);
    return sampler->method->samples_crops ? fn_min(asked, 2 * side) : side;
}

bool fn_sampler_open(fn_sampler *sampler, fn_error *error) {
    const fn_method *method = sampler->method;
    sampler->patches = calloc((size_t)sampler->data->patch_count + 1, sizeof *sampler->patches);
    sampler->chances = calloc((size_t)sampler->data->patch_count + 1, sizeof *sampler->chances);
    const int side = crop_side(sampler, false), widest = crop_side(sampler, method->widen > 0);
    const size_t area = (size_t)widest * widest;
    /* Another crop to mix in, and then the room to cut one. */
    sampler->scratch_bytes = area * (sampler->data->bands + 1) * sizeof(float) +
                             fn_crop_scratch_bytes(sampler->data, widest, method->zoom);
    sampler->scratch = fn_alloc_large(sampler->scratch_bytes);
    if (!sampler->patches || !sampler->chances || !sampler->scratch)
        return fn_fail_memory(error, "the patch index");
    list_patches(sampler);
    if (!sampler->count)
        return fn_fail(error, "the training part holds no labelled pixel");
    const double steps = weigh_classes(sampler) / (method->batch * side * side);
    sampler->epoch_steps = !method->samples_crops ? fn_divide_up(sampler->count, (int)method->batch)
                           : method->epoch_steps > 0
                               ? (int)method->epoch_steps
                               : (int)fmin(fmax(ceil(steps), FEWEST_EPOCH_STEPS), MOST_EPOCH_STEPS);
    return true;
}

void fn_sampler_close(fn_sampler *sampler) {
    free(sampler->patches);
    free(sampler->chances);
    fn_free_large(sampler->scratch);
}

static int first_in_epoch(const fn_sampler *sampler, int step) {
    return (step - 1) % sampler->epoch_steps * (int)sampler->method->batch;
}

fn_course fn_sampler_course(const fn_sampler *sampler, int step, double done) {
    const fn_method *method = sampler->method;
    const int side = crop_side(sampler, method->widen > 0 && done >= 1 - method->widen),
              batch = (int)method->batch;
    fn_course course = {{side, side},
                        side > crop_side(sampler, false) ? fn_divide_up(batch, 2) : batch,
                        .dice = (float)method->dice};
    if (!method->samples_crops)
        course.batch = fn_min(batch, sampler->count - first_in_epoch(sampler, step));
    memcpy(course.class_weights, sampler->class_weights, sizeof course.class_weights);
    return course;
}

static void shuffle(fn_sampler *sampler, int epoch) {
    fn_random random = fn_random_stream(sampler->seed, SHUFFLING - (uint64_t)epoch);
    list_patches(sampler);
    for (int i = sampler->count - 1; i > 0; i--) {
        const int other = (int)fn_random_below(&random, (uint64_t)i + 1), patch = sampler->patches[i];
        sampler->patches[i] = sampler->patches[other];
        sampler->patches[other] = patch;
    }
    sampler->epoch = epoch;
}

static const fn_indexed_patch *draw_patch(const fn_sampler *sampler, fn_random *random) {
    const double chance = fn_random_between(random, 0, sampler->chances[sampler->count - 1]);
    int low = 0, high = sampler->count - 1;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (sampler->chances[middle] > chance)
            high = middle;
        else
            low = middle + 1;
    }
    return patch_of(sampler, low);
}

/* Half of the crops keep the imagery's own pixels, which are sharper than any that are resampled. */
static fn_crop draw_pose(const fn_method *method, int side, fn_random *random) {
    const bool turns = fn_random_between(random, 0, 1) < method->turns,
               resamples = fn_random_below(random, 2);
    const double angle = !turns      ? 0
                         : resamples ? fn_random_between(random, 0, 2 * M_PI)
                                     : M_PI / 2 * (double)fn_random_below(random, 4);
    const double zoom = resamples ? pow(method->zoom, fn_random_between(random, -1, 1)) : 1;
    return (fn_crop){.side = side,
                     .mirrored = turns && fn_random_below(random, 2),
                     .cosine = resamples ? zoom * cos(angle) : round(cos(angle)),
                     .sine = resamples ? zoom * sin(angle) : round(sin(angle))};
}

/* Anywhere in the patch, but moved off the scene's edges. */
static int draw_centre(int first, int length, int reach, int scene_length, fn_random *random) {
    const int centre = first + (int)fn_random_below(random, (uint64_t)length);
    return 2 * reach < scene_length ? fn_clamp(centre, reach, scene_length - reach) : centre;
}

typedef struct {
    fn_sampler *sampler;
    int step, side;
    float *pixels;
    unsigned char *labels;
    atomic_bool failed;
    fn_error *error;
} filling;

/* Sparse labels may take several tries. */
static bool draw_crop(const filling *job, fn_random *random, fn_picture to, void *scratch, fn_error *error) {
    const fn_dataset *data = job->sampler->data;
    const fn_indexed_patch *patch = draw_patch(job->sampler, random);
    const fn_shape scene = data->scenes[patch->scene].shape;
    for (int attempt = 0; attempt < PLACINGS; attempt++) {
        fn_crop crop = draw_pose(job->sampler->method, job->side, random);
        crop.scene = patch->scene;
        crop.x = draw_centre(patch->window.x, patch->window.width, job->side / 2, scene.width, random);
        crop.y = draw_centre(patch->window.y, patch->window.height, job->side / 2, scene.height, random);
        if (attempt < PLACINGS / 2 &&
            fn_crop_blank_share(data, crop) > fn_random_between(random, 0, MOST_BLANK))
            continue;
        if (!fn_crop_cut(data, crop, to, scratch, error))
            return false;
        for (int i = 0; i < job->side * job->side; i++)
            if (to.labels[i] < FN_UNLABELLED)
                return true;
    }
    return true;
}

static bool make_item(const filling *job, int item, float *scratch, fn_error *error) {
    const fn_sampler *sampler = job->sampler;
    const fn_method *method = sampler->method;
    const int bands = sampler->data->bands;
    const size_t area = (size_t)job->side * job->side;
    const fn_picture picture = {job->side, bands, job->pixels + item * area * bands,
                                job->labels + item * area};
    const fn_picture other = {job->side, bands, scratch, (unsigned char *)(scratch + area * bands)};
    float *room = scratch + area * (bands + 1);
    fn_random random = fn_random_stream(sampler->seed, (uint64_t)job->step << 32 | (uint64_t)item);
    if (method->samples_crops) {
        if (!draw_crop(job, &random, picture, room, error))
            return false;
    } else {
        const fn_indexed_patch *patch = patch_of(sampler, first_in_epoch(sampler, job->step) + item);
        const fn_crop whole = {patch->scene, patch->window.x + job->side / 2, patch->window.y + job->side / 2,
                               job->side, .cosine = 1};
        if (!fn_crop_cut(sampler->data, whole, picture, room, error))
            return false;
    }
    if (method->samples_crops && fn_random_between(&random, 0, 1) < method->mix) {
        if (!draw_crop(job, &random, other, room, error))
            return false;
        fn_paste_part(other, picture, &random);
    }
    if (fn_random_between(&random, 0, 1) < method->blur)
        fn_blur(picture, &random, room);
    if (method->colour > 0)
        fn_jitter_colours(picture, method->colour, &random, room);
    return true;
}

static void fill_item(const void *context, int item, void *scratch) {
    filling *job = (filling *)context;
    fn_error error;
    if (!job->failed && !make_item(job, item, scratch, &error) && !atomic_exchange(&job->failed, true))
        *job->error = error;
}

bool fn_sampler_fill(fn_sampler *sampler, int step, const fn_course *course, float *pixels,
                     unsigned char *labels, fn_error *error) {
    const int epoch = (step - 1) / sampler->epoch_steps + 1;
    if (!sampler->method->samples_crops && sampler->epoch != epoch)
        shuffle(sampler, epoch);
    filling job = {sampler, step, course->patch.width, .error = error};
    job.pixels = pixels;
    job.labels = labels;
    fn_team_loop(sampler->team,
                 (fn_loop){fill_item, &job, course->batch, sampler->scratch, sampler->scratch_bytes});
    return !job.failed;
}
