/* The files that a run writes as it goes: its checkpoint and its best model. A checkpoint is a safetensors
 * file of flat blocks. The database may be ahead of it, never behind, and resuming drops what is ahead. */
#include "training/loop/trainer.h"

#include "engine/base/arithmetic.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define FORMAT "checkpoint 1"

enum { BEST = FN_STATE_GRADIENTS, STANDING, TENSORS };
static const char *const NAMES[TENSORS] = {[FN_STATE_VALUES] = "values",
                                           [FN_STATE_AVERAGE] = "average",
                                           [FN_STATE_FIRST_MOMENT] = "first_moment",
                                           [FN_STATE_SECOND_MOMENT] = "second_moment",
                                           [BEST] = "best",
                                           [STANDING] = "standing"};

/* The format holds these doubles, in this order. Each byte is one float, which keeps them exact. */
#define AT(field) offsetof(fn_standing, field)
static const size_t STORED[] = {
    AT(steps),      AT(updates),   AT(epochs),  AT(failures),           AT(epoch_loss), AT(epoch_updates),
    AT(best_epoch), AT(best_miou), AT(seconds), AT(validation_seconds), AT(ended),      AT(diverged)};
enum { STANDING_BYTES = 12 * sizeof(double) };
static_assert(sizeof(fn_standing) == STANDING_BYTES && FN_COUNT(STORED) * sizeof(double) == STANDING_BYTES,
              "another field needs a new format, beside which the old one must still be read");

static size_t place_in_standing(size_t byte) {
    return STORED[byte / sizeof(double)] + byte % sizeof(double);
}

fn_model *fn_model_of(const fn_parameters *parameters, const float *values, const fn_metadata *about,
                      fn_error *error) {
    fn_bytes file = {};
    fn_model *model = fn_model_encode(parameters, values, about, &file, error)
                          ? fn_model_decode(file, "the trained model", error)
                          : nullptr;
    fn_free_large(file.data);
    return model;
}

bool fn_keep_best_model(fn_trainer *trainer, fn_error *error) {
    fn_bytes file = {};
    const bool ok = fn_model_encode(&trainer->parameters, trainer->best, &trainer->about, &file, error) &&
                    fn_run_write_file(trainer->run, FN_RUN_MODEL, file.data, file.size, error) &&
                    fn_run_execute(trainer->run, error, "UPDATE run SET best_epoch = ?", "d",
                                   trainer->standing.best_epoch);
    fn_free_large(file.data);
    if (ok)
        trainer->kept_epoch = trainer->standing.best_epoch;
    return ok;
}

static bool record_checkpoint(fn_trainer *trainer, size_t bytes, fn_error *error) {
    const fn_standing *at = &trainer->standing;
    return fn_run_execute(trainer->run, error,
                          "INSERT OR IGNORE INTO checkpoints (step, epoch, best_epoch, bytes) VALUES (?, ?, "
                          "nullif(?, 0), ?)",
                          "dddl", at->steps, at->epochs, at->best_epoch, (int64_t)bytes) &&
           (at->best_epoch == trainer->kept_epoch || fn_keep_best_model(trainer, error));
}

/* The learner's blocks go straight into the file, where they replace copies of the best one. */
bool fn_save_checkpoint(fn_trainer *trainer, fn_error *error) {
    const size_t count = trainer->parameters.count;
    float standing[STANDING_BYTES];
    for (size_t i = 0; i < STANDING_BYTES; i++)
        standing[i] = ((const unsigned char *)&trainer->standing)[place_in_standing(i)];
    fn_tensor tensors[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        const size_t length = i == STANDING ? STANDING_BYTES : count;
        tensors[i] = (fn_tensor){
            NAMES[i], 1, {(int)length}, .count = length, .values = i == STANDING ? standing : trainer->best};
    }
    fn_bytes file = {};
    bool ok = fn_safetensors_encode(tensors, TENSORS, false, FORMAT, &file, error);
    /* Weights that have overflowed would never be read back, and are of no more use. */
    for (int i = 0; ok && trainer->standing.diverged == 0 && i < BEST; i++) {
        float *blocks_end = (float *)(file.data + file.size - sizeof standing);
        ok = trainer->learning->read_state(trainer->learner, i, blocks_end - (STANDING - i) * count, error);
    }
    ok = ok && fn_run_write_file(trainer->run, FN_RUN_CHECKPOINT, file.data, file.size, error);
    fn_free_large(file.data);
    return ok && record_checkpoint(trainer, file.size, error);
}

static bool check_format(const fn_safetensors *file, fn_error *error) {
    return (file->metadata && !strcmp(file->metadata, FORMAT)) ||
           fn_fail(error, "its format is '%.40s', and this release reads '" FORMAT "': upgrade FreDNet",
                   file->metadata ? file->metadata : "");
}

static bool restore_standing(fn_standing *at, const float *bytes, fn_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < STANDING_BYTES; i++)
        if ((ok = bytes[i] >= 0 && bytes[i] <= UINT8_MAX))
            ((unsigned char *)at)[place_in_standing(i)] = (unsigned char)bytes[i];
    return (ok && at->steps < INT32_MAX && at->updates >= 0 && at->updates <= at->steps &&
            at->best_epoch >= 0 && at->best_epoch <= at->epochs && at->epochs <= at->steps) ||
           fn_fail(error, "its count of steps and epochs is damaged");
}

static bool restore(fn_trainer *trainer, const fn_safetensors *file, fn_error *error) {
    for (int i = 0; i < TENSORS; i++) {
        const fn_tensor *tensor = fn_safetensors_find(file, NAMES[i]);
        if (!tensor || tensor->count != (i == STANDING ? STANDING_BYTES : trainer->parameters.count))
            return fn_fail(error, "it is not of this run's network");
        if (i < BEST && !trainer->learning->write_state(trainer->learner, i, tensor->values, error))
            return false;
        if (i == BEST)
            memcpy(trainer->best, tensor->values, tensor->count * sizeof(float));
        if (i == STANDING && !restore_standing(&trainer->standing, tensor->values, error))
            return false;
    }
    return true;
}

static bool drop_later_records(const fn_trainer *trainer, fn_error *error) {
    fn_run *run = trainer->run;
    const fn_standing *at = &trainer->standing;
    return fn_run_begin(run, error) &&
           fn_run_end(
               run,
               fn_run_execute(run, error, "DELETE FROM steps WHERE step > ?", "d", at->steps) &&
                   fn_run_execute(run, error, "DELETE FROM checkpoints WHERE step > ?", "d", at->steps) &&
                   fn_run_execute(run, error, "DELETE FROM confusion WHERE epoch > ? OR split = 'test'", "d",
                                  at->epochs) &&
                   fn_run_execute(run, error, "UPDATE run SET state = 'training', device = ?", "t",
                                  trainer->device.name),
               error);
}

bool fn_resume(fn_trainer *trainer, fn_error *error) {
    char path[FN_MAX_PATH];
    fn_stream stream;
    if (!fn_stream_open(fn_run_path(trainer->run, FN_RUN_CHECKPOINT, path), &stream))
        return errno == ENOENT ? drop_later_records(trainer, error)
                               : fn_fail(error, "cannot open %s: %s", path, strerror(errno));
    fn_safetensors file = {};
    const bool ok = fn_safetensors_read_header(&file, stream, error) && check_format(&file, error) &&
                    fn_safetensors_read_table(&file, error) && fn_safetensors_read_values(&file, error) &&
                    restore(trainer, &file, error);
    fn_safetensors_free(&file);
    if (!ok)
        fn_error_prefix(error, path);
    return ok && drop_later_records(trainer, error) && record_checkpoint(trainer, stream.size, error);
}

void fn_remove_checkpoint(const fn_trainer *trainer) {
    char path[FN_MAX_PATH];
    remove(fn_run_path(trainer->run, FN_RUN_CHECKPOINT, path));
}
