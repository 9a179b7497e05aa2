/* What a run was asked to do: chosen when it begins, stored, and held to when it resumes. */
#include "training/loop/trainer.h"

#include <ctype.h>
#include <stdio.h>

static fn_method_choice method_choice(const fn_training *asked, bool on_gpu) {
    return (fn_method_choice){asked->recipe ? asked->recipe : "default",
                              asked->changes ? asked->changes : "",
                              asked->epochs,
                              asked->minutes > 0,
                              on_gpu,
                              asked->from != nullptr};
}

bool fn_check_training(const fn_training *training, fn_error *error) {
    fn_method method;
    fn_graph architecture;
    return fn_method_choose(method_choice(training, false), &method, error) &&
           fn_choose_architecture(training, training->preset ? training->preset : "small", &architecture,
                                  error) &&
           fn_device_check(training->device, error);
}

static bool recall_preset(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    fn_trainer *trainer = context;
    snprintf(trainer->preset, sizeof trainer->preset, "%s", fn_text_at(row, 0));
    return true;
}

static const char *flag_of(const fn_method_field *field, char flag[FN_SETTING_SIZE]) {
    snprintf(flag, FN_SETTING_SIZE, "set %s", field->name);
    return flag;
}

static bool recall_method(fn_trainer *trainer, fn_error *error) {
    for (const fn_method_field *field = fn_method_fields; field < fn_method_fields + fn_method_field_count;
         field++) {
        char flag[FN_SETTING_SIZE];
        double stored;
        if (!fn_run_number(trainer->run, &stored, error, "SELECT value FROM settings WHERE name = ?", "t",
                           flag_of(field, flag)))
            return false;
        if (fn_method_allows(field, stored))
            *fn_method_value(&trainer->method, field) = stored;
    }
    return true;
}

/* What a run has stored comes before the defaults, which differ between devices and between releases. */
bool fn_choose_settings(fn_trainer *trainer, fn_error *error) {
    const char *preset = trainer->asked->preset;
    const fn_method_choice choice = method_choice(trainer->asked, trainer->request.kind == FN_DEVICE_CUDA);
    snprintf(trainer->preset, sizeof trainer->preset, "%s",
             preset          ? preset
             : choice.on_gpu ? "base"
                             : "small");
    return (preset || fn_run_query(trainer->run, recall_preset, trainer, error,
                                   "SELECT value FROM settings WHERE name = 'preset'", "")) &&
           fn_method_choose(choice, &trainer->method, error) && recall_method(trainer, error) &&
           fn_method_change(&trainer->method, choice.changes, error);
}

static bool settle_word(fn_run *run, const char *flag, const char *word, fn_error *error) {
    char lowered[FN_SETTING_SIZE] = "";
    for (int i = 0; word[i] && i < FN_SETTING_SIZE - 1; i++)
        lowered[i] = (char)tolower((unsigned char)word[i]);
    return fn_run_settle(run, flag, lowered, error);
}

static bool settle_number(fn_run *run, const char *flag, double number, bool is_given, fn_error *error) {
    char text[FN_SETTING_SIZE];
    snprintf(text, sizeof text, "%.9g", number);
    return fn_run_settle(run, flag, is_given ? text : "", error);
}

static bool settle_each(fn_trainer *trainer, fn_error *error) {
    const fn_training *asked = trainer->asked;
    fn_run *run = trainer->run;
    char from[FN_HASH_TEXT] = "", flag[FN_SETTING_SIZE];
    if (asked->from)
        fn_hash_text(asked->from->file.hash, from);
    bool ok = settle_word(run, "from", from, error) &&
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
         ok && field < fn_method_fields + fn_method_field_count; field++)
        ok = field->may_change ||
             settle_number(run, flag_of(field, flag), *fn_method_value(&trainer->method, field), true, error);
    return ok;
}

bool fn_settle(fn_trainer *trainer, bool keep, fn_error *error) {
    if (!fn_run_begin(trainer->run, error))
        return false;
    const bool ok = settle_each(trainer, error);
    return fn_run_end(trainer->run, ok && keep, error) || (ok && !keep);
}
