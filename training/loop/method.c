#include "training/loop/method.h"

#include "engine/base/arithmetic.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define FIELD(name, member) name, offsetof(fn_method, member)
enum { GPU_BATCH = 32, GPU_CROP = 256 };

const fn_method_field fn_method_fields[] = {
    {FIELD("batch", batch), 1, 1024, 1, .usual = 16, .paper = 32},
    {FIELD("crop", crop), FN_TILE_MULTIPLE, 1024, FN_TILE_MULTIPLE, .usual = 128, .paper = 256,
     .of_crops = true},
    {FIELD("epoch-steps", epoch_steps), 0, 1e6, 1, .usual = 0, .paper = 0, .of_crops = true},
    {FIELD("patience", patience), 0, FN_MOST_EPOCHS, 1, .usual = 0, .paper = 50},
    {FIELD("rate", rate), 0, 1e30, .usual = 0.004, .paper = 0.02},
    {FIELD("warmup", warmup), 0, 0.5, .usual = 0.03, .paper = 0},
    {FIELD("beta2", beta2), 0.5, 0.99999, .usual = 0.99, .paper = 0.999},
    {FIELD("decay", decay), 0, 10, .usual = 0.1, .paper = 0},
    {FIELD("clip", most_norm), 0, 1e6, .usual = 3, .paper = 0},
    {FIELD("averaging", averaging), 0, 1, .usual = 0.05, .paper = 0},
    {FIELD("balance", balance), 0, 1, .usual = 0.25, .paper = 0},
    {FIELD("rarity", rarity), 0, 1, .usual = 0.5, .paper = 0, .of_crops = true},
    {FIELD("dice", dice), 0, 10, .usual = 0.5, .paper = 0},
    {FIELD("turns", turns), 0, 1, .usual = 1, .paper = 0, .of_crops = true},
    {FIELD("zoom", zoom), 1, 2, .usual = 1.3, .paper = 1, .of_crops = true},
    {FIELD("colour", colour), 0, 4, .usual = 1, .paper = 0},
    {FIELD("blur", blur), 0, 1, .usual = 0.12, .paper = 0},
    {FIELD("mix", mix), 0, 1, .usual = 0.25, .paper = 0, .of_crops = true},
    {FIELD("widen", widen), 0, 1, .usual = 0.2, .paper = 0, .of_crops = true},
    {FIELD("checkpoint-seconds", checkpoint_seconds), 0, 1e6, .usual = 60, .paper = 60, .may_change = true},
};
const int fn_method_field_count = FN_COUNT(fn_method_fields);

static bool refuse_name(const char *change, int length, fn_error *error) {
    char names[256] = "";
    for (int i = 0, used = 0; i < fn_method_field_count; i++)
        used += snprintf(names + used, sizeof names - used, i ? ", %s" : "%s", fn_method_fields[i].name);
    return fn_fail(error, "--set takes NAME=NUMBER, and '%.*s' is not that. The names are %s", length, change,
                   names);
}

bool fn_method_allows(const fn_method_field *field, double value) {
    return value >= field->low && value <= field->high &&
           (field->multiple == 0 || fmod(value, field->multiple) == 0);
}

static bool apply_change(const char *change, size_t length, fn_method *method, fn_error *error) {
    const size_t name_length = strcspn(change, " =,");
    const char *equals = change + name_length + strspn(change + name_length, " ");
    const fn_method_field *field = fn_method_fields;
    while (field < fn_method_fields + fn_method_field_count &&
           (strlen(field->name) != name_length || strncasecmp(field->name, change, name_length) != 0))
        field++;
    if (field == fn_method_fields + fn_method_field_count || *equals != '=')
        return refuse_name(change, (int)length, error);
    if (field->of_crops && !method->samples_crops)
        return fn_fail(error, "--set %s is for random crops, and the paper's recipe takes whole patches",
                       field->name);
    char *end;
    const double value = *fn_method_value(method, field) = strtod(equals + 1, &end);
    if (end > equals + 1 && end + strspn(end, " ") == change + length && fn_method_allows(field, value))
        return true;
    return fn_fail(error, "--set %.*s: it must be %s from %g to %g", (int)length, change,
                   field->multiple > 1   ? "a multiple of 64"
                   : field->multiple > 0 ? "a whole number"
                                         : "a number",
                   field->low, field->high);
}

bool fn_method_change(fn_method *method, const char *changes, fn_error *error) {
    for (const char *change = changes; *(change += strspn(change, ", "));) {
        const size_t length = strcspn(change, ",");
        if (!apply_change(change, length, method, error))
            return false;
        change += length;
    }
    return true;
}

bool fn_method_choose(fn_method_choice choice, fn_method *method, fn_error *error) {
    const bool paper = !strcasecmp(choice.recipe, "paper");
    if (!paper && strcasecmp(choice.recipe, "default") != 0)
        return fn_fail(error, "--recipe must be default or paper, not '%s'", choice.recipe);
    *method = (fn_method){.samples_crops = !paper};
    /* A run does not store these, so changing one would change the schedule of paused runs. */
    method->epochs = choice.epochs ? choice.epochs : paper ? 500 : choice.timed ? FN_MOST_EPOCHS : 100;
    for (const fn_method_field *field = fn_method_fields; field < fn_method_fields + fn_method_field_count;
         field++)
        *fn_method_value(method, field) = paper ? field->paper : field->usual;
    if (!paper && choice.on_gpu)
        method->batch = GPU_BATCH, method->crop = GPU_CROP, method->widen = 0;
    if (!paper && choice.fine_tunes)
        method->rate /= 2;
    return fn_method_change(method, choice.changes, error);
}

bool fn_apply_preset(const char *preset, fn_graph *architecture, fn_error *error) {
    static const struct {
        const char *name;
        int width, depths[FN_STAGES];
    } PRESETS[] = {{"base", 64, {3, 4, 4, 3, 4, 4, 3, 3}},
                   {"small", 32, {2, 2, 2, 2, 2, 2, 1, 1}},
                   {"tiny", 16, {2, 2, 2, 2, 2, 2, 1, 1}}};
    for (int i = 0; i < FN_COUNT(PRESETS); i++)
        if (!strcasecmp(preset, PRESETS[i].name)) {
            architecture->width = PRESETS[i].width;
            memcpy(architecture->depths, PRESETS[i].depths, sizeof architecture->depths);
            return true;
        }
    return fn_fail(error, "--preset must be base, small or tiny, not '%s'", preset);
}

double fn_method_rate(const fn_method *method, double done) {
    const double lowest_warmup = 0.02;
    if (done < method->warmup)
        return method->rate * fmax(lowest_warmup, done / method->warmup);
    return method->rate * (1 + cos(M_PI * (fmin(done, 1) - method->warmup) / (1 - method->warmup))) / 2;
}
