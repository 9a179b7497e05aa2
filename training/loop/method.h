/* How a network is trained: a recipe's numbers, declared once for `--set`, the help and the run's settings.
 */
#pragma once

#include "engine/model/graph.h"

enum { FN_MOST_EPOCHS = 1000000 };

/* docs/training.md says what each does. */
typedef struct fn_method {
    bool samples_crops; /* else an epoch is each training patch once, as it is */
    double batch, crop, epochs, epoch_steps, patience;
    double rate, warmup, beta2, decay, most_norm, averaging;
    double balance, rarity, dice;
    double turns, zoom, colour, blur, mix, widen;
    double checkpoint_seconds;
} fn_method;

typedef struct fn_method_field {
    const char *name;
    size_t offset;
    double low, high, multiple;
    double usual, paper;
    bool of_crops;   /* the paper's recipe has no use for it */
    bool may_change; /* on resuming */
} fn_method_field;

extern const fn_method_field fn_method_fields[];
extern const int fn_method_field_count;

static inline double *fn_method_value(fn_method *method, const fn_method_field *field) {
    return (double *)((char *)method + field->offset);
}

typedef struct fn_method_choice {
    const char *recipe;  /* "default" or "paper" */
    const char *changes; /* "name=value,name=value", or empty */
    int epochs;          /* 0 for the recipe's */
    bool timed, on_gpu, fine_tunes;
} fn_method_choice;

bool fn_method_choose(fn_method_choice choice, fn_method *method, fn_error *error);
/* The last part of that: applies a choice's `changes`. */
bool fn_method_change(fn_method *method, const char *changes, fn_error *error);
bool fn_method_allows(const fn_method_field *field, double value);

/* Sets the width and the depths. */
bool fn_apply_preset(const char *preset, fn_graph *architecture, fn_error *error);

/* The learning rate when this share of the run is done. */
double fn_method_rate(const fn_method *method, double done);
