/* The loop itself: steps, the validation after each epoch, checkpoints, and when to stop. */
#include "training/loop/trainer.h"

#include "engine/network.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_FAILURES = 40,     /* in a row: a GPU takes some to find the scale of its loss */
    SETTLING_UPDATES = 100, /* before them, the running statistics may lag enough to overflow a sound model */
    MOST_WAITING = 64,      /* steps that are not yet in the database */
    PIXELS_A_VALIDATED = 2, /* that an epoch trains on, at least, unless that leaves too few patches */
    FEWEST_VALIDATED = 128,
    VALIDATIONS_TO_FINISH = 12, /* as long as choosing the tile, the test and the report take */
    CHECKPOINT_PAUSE = 20,      /* times as long as the last one took */
};
/* Shares of --minutes. A longer preparation must not leave training without time. */
static constexpr double MOST_BEFORE = 0.1;
static constexpr double MOST_TO_FINISH = 0.25;
static constexpr double RECORDING_SECONDS = 1;
static constexpr double BETA1 = 0.9;
static constexpr double DIVERGED_LOSS = 20;

typedef struct {
    int step;
    double done;
    fn_course course;
    float *pixels;
    unsigned char *labels;
} batch;

typedef struct {
    int step, pixels;
    double rate, seconds;
    fn_outcome outcome;
} step_record;

typedef struct {
    fn_trainer *trainer;
    fn_standing *at;
    double origin; /* of at->seconds */
    double recorded, checkpoint_due;
    fn_course planned;
    batch batches[2];
    size_t pixel_bytes, label_bytes;
    step_record waiting[MOST_WAITING];
    int waiting_count;
} loop;

static int epoch_of(const loop *l, int step) {
    return (step - 1) / l->trainer->sampler.epoch_steps + 1;
}

static double share_of_time(const loop *l) {
    const double all = 60 * l->trainer->asked->minutes;
    const double to_finish = fmin(VALIDATIONS_TO_FINISH * l->at->validation_seconds, MOST_TO_FINISH * all);
    return all > 0 ? (fn_seconds() - l->origin) / (all - to_finish) : 0;
}

/* The paper's rate falls once an epoch. */
static double share_before(const loop *l, int step) {
    const fn_trainer *trainer = l->trainer;
    const double epochs =
        trainer->method.samples_crops ? (step - 1.0) / trainer->sampler.epoch_steps : epoch_of(l, step) - 1;
    return fmax(epochs / trainer->method.epochs, share_of_time(l));
}

static bool make_batch(loop *l, int step, fn_error *error) {
    batch *b = &l->batches[step % 2];
    b->step = step;
    b->done = share_before(l, step);
    b->course = fn_sampler_course(&l->trainer->sampler, step, b->done);
    return fn_sampler_fill(&l->trainer->sampler, step, &b->course, b->pixels, b->labels, error);
}

static bool record_steps(loop *l, fn_error *error) {
    fn_run *run = l->trainer->run;
    bool ok = fn_run_begin(run, error);
    for (const step_record *r = l->waiting; ok && r < l->waiting + l->waiting_count; r++)
        ok = fn_run_execute(run, error, "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)", "iidddid", r->step,
                            epoch_of(l, r->step), r->outcome.loss, r->rate, r->outcome.gradient_norm,
                            r->pixels, r->seconds);
    l->waiting_count = 0;
    l->recorded = fn_seconds();
    return fn_run_end(run, ok, error);
}

static fn_update update_for(const loop *l, double done) {
    const fn_method *method = &l->trainer->method;
    /* The average reaches back over a fixed share of the updates so far. */
    return (fn_update){(int)l->at->updates + 1,
                       (float)fn_method_rate(method, done),
                       (float)BETA1,
                       (float)method->beta2,
                       (float)method->decay,
                       method->most_norm > 0 ? (float)method->most_norm : INFINITY,
                       (float)(1 / (1 + method->averaging * l->at->updates))};
}

static bool take_step(loop *l, fn_error *error) {
    const fn_trainer *trainer = l->trainer;
    fn_standing *at = l->at;
    const int step = (int)at->steps + 1;
    const batch *b = &l->batches[step % 2];
    if (b->step != step && !make_batch(l, step, error))
        return false;
    if ((b->course.batch != l->planned.batch || b->course.patch.width != l->planned.patch.width) &&
        !trainer->learning->plan(trainer->learner, &b->course, error))
        return false;
    l->planned = b->course;
    const fn_lesson lesson = {b->pixels, b->labels, .update = update_for(l, b->done)};
    if (!trainer->learning->begin_step(trainer->learner, &lesson, error))
        return false;
    fn_outcome outcome;
    const bool has_next = make_batch(l, step + 1, error);
    if (!trainer->learning->end_step(trainer->learner, &outcome, error) || !has_next)
        return false;
    const bool updated = isfinite(outcome.loss + outcome.gradient_norm);
    at->steps = step;
    at->updates += updated;
    at->epoch_updates += updated;
    at->epoch_loss += updated ? outcome.loss : 0;
    at->failures = updated ? 0 : at->failures + 1;
    at->diverged = at->failures >= MOST_FAILURES;
    l->waiting[l->waiting_count++] =
        (step_record){step, b->course.batch * (int)fn_shape_area(b->course.patch), lesson.update.rate,
                      fn_seconds() - l->origin, outcome};
    return (l->waiting_count < MOST_WAITING && fn_seconds() < l->recorded + RECORDING_SECONDS) ||
           record_steps(l, error);
}

static bool checkpoint(loop *l, fn_error *error) {
    const double started = fn_seconds(), asked = l->trainer->method.checkpoint_seconds;
    l->at->seconds = started - l->origin;
    const bool ok = record_steps(l, error) && fn_save_checkpoint(l->trainer, error);
    l->checkpoint_due =
        fn_seconds() + (asked > 0 ? fmax(asked, CHECKPOINT_PAUSE * (fn_seconds() - started)) : 0);
    return ok;
}

/* For a failure between steps, such as an interruption: the run loses nothing. */
static bool pause_run(loop *l) {
    fn_error ignored;
    checkpoint(l, &ignored);
    return false;
}

static int most_validated(const loop *l) {
    const fn_trainer *trainer = l->trainer;
    const double trained = trainer->sampler.epoch_steps * trainer->method.batch *
                           pow(trainer->method.crop / trainer->data->patch_side, 2);
    return trainer->method.samples_crops
               ? (int)fmin(fmax(FEWEST_VALIDATED, trained / PIXELS_A_VALIDATED), INT32_MAX)
               : INT32_MAX;
}

/* Leaves the averaged weights in the parameters' values. */
static bool validate(loop *l, int epoch, double *miou, fn_error *error) {
    const fn_trainer *trainer = l->trainer;
    const fn_assessor assessor = fn_trainer_assessor(trainer);
    const double started = fn_seconds();
    *miou = NAN;
    if (!trainer->learning->read_state(trainer->learner, FN_STATE_AVERAGE, trainer->parameters.values, error))
        return false;
    if (!fn_all_finite(trainer->parameters.values, trainer->parameters.count))
        return true;
    fn_model *model = fn_model_of(&trainer->parameters, trainer->parameters.values, &trainer->about, error);
    const bool ok = model && fn_validate(&assessor, model, epoch, most_validated(l), miou, error);
    fn_model_release(model);
    l->at->validation_seconds = fn_seconds() - started;
    return ok;
}

static bool end_epoch(loop *l, bool out_of_time, fn_error *error) {
    const fn_trainer *trainer = l->trainer;
    const fn_method *method = &trainer->method;
    fn_standing *at = l->at;
    const int epoch = epoch_of(l, (int)at->steps);
    const double loss = at->epoch_loss / at->epoch_updates;
    double miou;
    if (!record_steps(l, error))
        return false;
    if (!validate(l, epoch, &miou, error))
        return pause_run(l);
    at->diverged = (isnan(miou) && at->updates >= SETTLING_UPDATES) ||
                   loss > DIVERGED_LOSS * (log(trainer->data->classes) + method->dice);
    const bool is_best = at->diverged == 0 && !isnan(miou) && (at->best_epoch == 0 || miou > at->best_miou);
    if (is_best) {
        at->best_epoch = epoch;
        at->best_miou = miou;
        memcpy(trainer->best, trainer->parameters.values, trainer->parameters.count * sizeof(float));
    }
    if (!isnan(miou))
        fn_trainer_say(trainer, "Epoch %d: loss %.4g, validation mIoU %.2f%s", epoch, loss, 100 * miou,
                       is_best ? ", the best so far" : "");
    at->epochs = epoch;
    at->epoch_loss = at->epoch_updates = 0;
    at->ended = out_of_time || epoch >= method->epochs ||
                (method->patience > 0 && epoch - at->best_epoch >= method->patience);
    /* With sound steps, a run that ends without a model was only too short. */
    at->diverged = at->diverged > 0 || (at->ended > 0 && at->best_epoch == 0 && at->failures > 0);
    return true;
}

/* An epoch's end comes before the next step, so that a checkpoint may lie between it and its last step. */
static bool advance(loop *l, fn_error *error) {
    fn_standing *at = l->at;
    const int steps = (int)at->steps;
    const bool out_of_time = share_of_time(l) >= 1 && steps > 0,
               is_open = steps > 0 && epoch_of(l, steps) > at->epochs;
    if (is_open && (out_of_time || steps % l->trainer->sampler.epoch_steps == 0))
        return end_epoch(l, out_of_time, error);
    at->ended = out_of_time;
    return out_of_time || take_step(l, error);
}

static bool run_loop(loop *l, fn_error *error) {
    const fn_watcher watcher = l->trainer->asked->watcher;
    const double resumed_at = share_before(l, (int)l->at->steps + 1);
    while (l->at->ended == 0 && l->at->diverged == 0) {
        const double done = (share_before(l, (int)l->at->steps + 1) - resumed_at) / (1 - resumed_at);
        if (!(watcher.progress(watcher.context, "Training", fmin(done, 1)) || fn_fail_interrupted(error)))
            return pause_run(l);
        if (!advance(l, error))
            return false;
        if ((l->at->ended > 0 || l->at->diverged > 0 || fn_seconds() >= l->checkpoint_due) &&
            !checkpoint(l, error))
            return false;
    }
    return true;
}

bool fn_take_steps(fn_trainer *trainer, fn_error *error) {
    const fn_device *device = &trainer->device;
    const double now = fn_seconds(),
                 lead = fmin(now - trainer->asked->started, MOST_BEFORE * 60 * trainer->asked->minutes);
    loop l = {trainer, &trainer->standing, now - lead - trainer->standing.seconds,
              .checkpoint_due = now + trainer->method.checkpoint_seconds};
    for (int done = 0; done <= 1; done++) {
        const fn_course course = fn_sampler_course(&trainer->sampler, 1, done);
        l.label_bytes = fn_max_size(l.label_bytes, fn_shape_area(course.patch) * course.batch);
    }
    l.pixel_bytes = l.label_bytes * trainer->data->bands * sizeof(float);
    bool ok = true;
    for (batch *b = l.batches; ok && b < l.batches + FN_COUNT(l.batches); b++)
        ok = (b->pixels = fn_device_allocate(device, FN_MEMORY_PIXELS, l.pixel_bytes, error)) &&
             (b->labels = fn_device_allocate(device, FN_MEMORY_PIXELS, l.label_bytes, error));
    ok = ok && run_loop(&l, error);
    for (batch *b = l.batches; b < l.batches + FN_COUNT(l.batches); b++) {
        fn_device_release(device, FN_MEMORY_PIXELS, b->pixels, l.pixel_bytes);
        fn_device_release(device, FN_MEMORY_PIXELS, b->labels, l.label_bytes);
    }
    return ok;
}
