/* A run's way from its settings to its final model. */
#include "training/loop/trainer.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SETTING_SIZE = 64 };

static fn_method_choice method_choice(const fn_training *asked, bool on_gpu) {
    return (fn_method_choice){asked->recipe ? asked->recipe : "default",
                              asked->changes ? asked->changes : "",
                              asked->epochs,
                              asked->minutes > 0,
                              on_gpu,
                              asked->from != NULL};
}

bool fn_check_training(const fn_training *training, fn_error *error) {
    fn_method method;
    fn_graph architecture;
    return fn_method_choose(method_choice(training, false), &method, error) &&
           fn_choose_architecture(training, training->preset ? training->preset : "small", &architecture,
                                  error) &&
           fn_device_check(training->device, error);
}

/* A run keeps the defaults of the device that it began on. */
static bool choose_method(fn_trainer *trainer, fn_error *error) {
    double stored;
    if (!fn_run_number(trainer->run, &stored, error,
                       "SELECT value = 'gpu' FROM settings WHERE name = 'defaults'", ""))
        return false;
    trainer->gpu_defaults = isnan(stored) ? trainer->request.kind == FN_DEVICE_CUDA : stored > 0;
    trainer->preset = trainer->asked->preset  ? trainer->asked->preset
                      : trainer->gpu_defaults ? "base"
                                              : "small";
    return fn_method_choose(method_choice(trainer->asked, trainer->gpu_defaults), &trainer->method, error);
}

static bool settle_word(fn_run *run, const char *flag, const char *word, fn_error *error) {
    char lowered[SETTING_SIZE] = "";
    for (int i = 0; word[i] && i < SETTING_SIZE - 1; i++)
        lowered[i] = (char)tolower((unsigned char)word[i]);
    return fn_run_settle(run, flag, lowered, error);
}

static bool settle_number(fn_run *run, const char *flag, double number, bool is_given, fn_error *error) {
    char text[SETTING_SIZE];
    snprintf(text, sizeof text, "%.9g", number);
    return fn_run_settle(run, flag, is_given ? text : "", error);
}

static bool settle_each(fn_trainer *trainer, fn_error *error) {
    const fn_training *asked = trainer->asked;
    fn_run *run = trainer->run;
    char from[FN_HASH_TEXT] = "", flag[SETTING_SIZE];
    if (asked->from)
        fn_hash_text(asked->from->file.hash, from);
    bool ok = settle_word(run, "defaults", trainer->gpu_defaults ? "gpu" : "cpu", error) &&
              settle_word(run, "from", from, error) &&
              settle_word(run, "preset", asked->from ? "" : trainer->preset, error) &&
              settle_word(run, "recipe", method_choice(asked, false).recipe, error) &&
              settle_word(run, "no-fdm", asked->no_fdm ? "given" : "", error) &&
              settle_word(run, "no-ffm", asked->no_ffm ? "given" : "", error) &&
              settle_word(run, "skips",
                          asked->from    ? ""
                          : asked->skips ? asked->skips
                                         : "fcfm",
                          error) &&
              settle_number(run, "minutes", asked->minutes, asked->minutes > 0, error) &&
              settle_number(run, "epochs", asked->epochs, asked->epochs > 0, error) &&
              fn_run_settle(run, "credit", asked->credit ? asked->credit : "", error);
    for (const fn_method_field *field = fn_method_fields;
         ok && field < fn_method_fields + fn_method_field_count; field++) {
        snprintf(flag, sizeof flag, "set %s", field->name);
        ok = field->may_change ||
             settle_number(run, flag, *fn_method_value(&trainer->method, field), true, error);
    }
    return ok;
}

/* Without `keep` they are only checked, so that settings that cannot run may still be changed. */
static bool settle(fn_trainer *trainer, bool keep, fn_error *error) {
    if (!fn_run_begin(trainer->run, error))
        return false;
    const bool ok = settle_each(trainer, error);
    return fn_run_end(trainer->run, ok && keep, error) || (ok && !keep);
}

/* The last batches are the largest, so a run that starts has the memory to end. */
static bool open_learner(fn_trainer *trainer, fn_error *error) {
    trainer->sampler =
        (fn_sampler){trainer->data, &trainer->method, trainer->asked->seed, .team = trainer->team};
    if (!fn_start_parameters(trainer, error) || !fn_sampler_open(&trainer->sampler, error))
        return false;
    const fn_course last = fn_sampler_course(&trainer->sampler, 1, 1);
    trainer->best = calloc(trainer->parameters.count, sizeof *trainer->best);
    trainer->learning = trainer->device.backend->learning;
    return (trainer->best || fn_fail_memory(error, "the weights")) &&
           (trainer->learner =
                trainer->learning->open(&trainer->device, &trainer->parameters, trainer->team, error)) &&
           trainer->learning->plan(trainer->learner, &last, error);
}

static void close_learner(fn_trainer *trainer) {
    if (trainer->learner)
        trainer->learning->close(trainer->learner);
    trainer->learner = NULL;
}

static void announce(const fn_trainer *trainer) {
    const fn_course first = fn_sampler_course(&trainer->sampler, 1, 0);
    fn_trainer_say(trainer,
                   "Training %s, %.1f million parameters, on %s: %d steps an epoch, of %d x %d x %d pixels",
                   trainer->asked->from ? "the given model" : trainer->preset,
                   (double)trainer->parameters.graph.parameters / 1e6, trainer->device.name,
                   trainer->sampler.epoch_steps, first.batch, first.patch.width, first.patch.height);
    if (trainer->standing.steps > 0)
        fn_trainer_say(trainer, "Resuming after step %.0f", trainer->standing.steps);
}

static bool finish_model(fn_trainer *trainer, fn_error *error) {
    const fn_assessor assessor = fn_trainer_assessor(trainer);
    const fn_standing *at = &trainer->standing;
    fn_tiling tiling;
    fn_model *model = fn_trainer_model(trainer, trainer->best, error);
    bool ok = model && fn_choose_tiling(&assessor, model, &tiling, error);
    fn_model_release(model);
    if (!ok)
        return false;
    trainer->about.tile = tiling.tile;
    trainer->about.overlap = tiling.overlap;
    double miou;
    ok = (model = fn_trainer_model(trainer, trainer->best, error)) && fn_keep_best_model(trainer, error) &&
         fn_score_test_part(&assessor, model, (int)at->best_epoch, &miou, error);
    fn_model_release(model);
    if (ok)
        fn_trainer_say(trainer,
                       "The best model is that of epoch %.0f, with a validation mIoU of %.2f. It maps in "
                       "tiles of %d that overlap by %d",
                       at->best_epoch, 100 * at->best_miou, tiling.tile, tiling.overlap);
    if (ok && !isnan(miou))
        fn_trainer_say(trainer, "Its mIoU on the test part is %.2f", 100 * miou);
    return ok;
}

static bool train(fn_trainer *trainer, fn_error *error) {
    double is_over;
    if (!fn_choose_training_device(trainer, error) || !choose_method(trainer, error) ||
        !settle(trainer, false, error) ||
        !fn_run_number(trainer->run, &is_over, error, "SELECT state IN ('finished', 'diverged') FROM run",
                       ""))
        return false;
    if (is_over > 0) {
        fn_trainer_say(trainer, "This run has ended already");
        return true;
    }
    if (!open_learner(trainer, error) || !settle(trainer, true, error) || !fn_resume(trainer, error))
        return false;
    announce(trainer);
    if (!fn_take_steps(trainer, error))
        return false;
    close_learner(trainer);
    return (trainer->standing.best_epoch == 0 || finish_model(trainer, error)) &&
           fn_run_execute(trainer->run, error, "UPDATE run SET state = ?", "t",
                          trainer->standing.diverged > 0 ? "diverged" : "finished");
}

bool fn_train(fn_run *run, const fn_dataset *data, const fn_training *training, fn_error *error) {
    fn_trainer trainer = {run, data, training, .team = fn_team_open(training->threads, error)};
    const bool ok = trainer.team && train(&trainer, error);
    if (ok)
        fn_remove_checkpoint(&trainer);
    close_learner(&trainer);
    fn_sampler_close(&trainer.sampler);
    fn_parameters_free(&trainer.parameters);
    free(trainer.best);
    free(trainer.credit);
    fn_team_close(trainer.team);
    return ok;
}
