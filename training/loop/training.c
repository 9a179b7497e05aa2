/* A run's way from its settings to its final model. */
#include "training/loop/trainer.h"

#include <math.h>
#include <stdlib.h>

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
    trainer->learner = nullptr;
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
    fn_model *model = fn_model_of(&trainer->parameters, trainer->best, &trainer->about, error);
    bool ok = model && fn_choose_tiling(&assessor, model, &tiling, error);
    fn_model_release(model);
    if (!ok)
        return false;
    trainer->about.tile = tiling.tile;
    trainer->about.overlap = tiling.overlap;
    double miou;
    char path[FN_MAX_PATH];
    model = fn_keep_best_model(trainer, error)
                ? fn_model_open(fn_run_path(trainer->run, FN_RUN_MODEL, path), error)
                : nullptr;
    ok = model && fn_score_test_part(&assessor, model, (int)at->best_epoch, &miou, error);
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
    if (!fn_choose_training_device(trainer, error) || !fn_choose_settings(trainer, error) ||
        !fn_settle(trainer, false, error) ||
        !fn_run_number(trainer->run, &is_over, error, "SELECT state IN ('finished', 'diverged') FROM run",
                       ""))
        return false;
    if (is_over > 0) {
        fn_trainer_say(trainer, "This run has ended already");
        return true;
    }
    if (!open_learner(trainer, error) || !fn_settle(trainer, true, error) || !fn_resume(trainer, error))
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
