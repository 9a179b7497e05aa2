/* A run that is being trained: what the files of the loop share. */
#pragma once

#include "engine/model/model_writer.h"
#include "training/loop/sampler.h"
#include "training/loop/training.h"

enum { FN_SETTING_SIZE = 64 };

/* With the learner's state and the best weights, all that a checkpoint holds. */
typedef struct fn_standing {
    double steps, updates, epochs; /* that are done; an update is a step with a finite gradient */
    double failures;               /* the latest steps that had none */
    double epoch_loss;             /* summed over this epoch's updates */
    double epoch_updates;
    double best_epoch, best_miou;
    double seconds, validation_seconds;
    double ended, diverged;
} fn_standing;

typedef struct fn_trainer {
    fn_run *run;
    const fn_dataset *data;
    const fn_training *asked;
    fn_team *team;
    fn_device device;
    fn_device_request request; /* for that very device */
    char preset[FN_SETTING_SIZE];
    fn_method method;
    fn_parameters parameters; /* between steps, their values are room for a block of the learner's */
    fn_metadata about;
    char *credit;
    fn_sampler sampler;
    const fn_learning *learning;
    void *learner;
    float *best;
    double kept_epoch; /* whose model this process has written */
    fn_standing standing;
} fn_trainer;

#define fn_trainer_say(trainer, ...) fn_say((trainer)->asked->watcher, __VA_ARGS__)

static inline fn_assessor fn_trainer_assessor(const fn_trainer *trainer) {
    return (fn_assessor){trainer->run, trainer->data, trainer->request, trainer->asked->threads,
                         trainer->asked->watcher};
}

/* device_trial.c: sets `device` and `request`. AUTO takes a GPU only if a step there comes out as on the CPU.
 */
bool fn_choose_training_device(fn_trainer *trainer, fn_error *error);

/* settings.c: sets `preset` and `method`. */
bool fn_choose_settings(fn_trainer *trainer, fn_error *error);
/* Checks the settings against the stored ones. Only `keep` stores them, so that those that cannot run may
 * still be changed. */
bool fn_settle(fn_trainer *trainer, bool keep, fn_error *error);

/* start.c */
bool fn_choose_architecture(const fn_training *asked, const char *preset, fn_graph *architecture,
                            fn_error *error);
/* Makes the parameters, at random or from the model to fine-tune, and what the model will say about itself.
 */
bool fn_start_parameters(fn_trainer *trainer, fn_error *error);

/* checkpoint.c */
bool fn_save_checkpoint(fn_trainer *trainer, fn_error *error);
/* Takes the learner and the run's records back to the last checkpoint, or to the start if there is none. */
bool fn_resume(fn_trainer *trainer, fn_error *error);
void fn_remove_checkpoint(const fn_trainer *trainer);
/* The model of a block of values. */
fn_model *fn_model_of(const fn_parameters *parameters, const float *values, const fn_metadata *about,
                      fn_error *error);
/* Writes the best weights as the run's model. */
bool fn_keep_best_model(fn_trainer *trainer, fn_error *error);

/* steps.c: takes steps until the run has ended. */
bool fn_take_steps(fn_trainer *trainer, fn_error *error);
