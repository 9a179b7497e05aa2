/* How many pixels each label has. */
#pragma once

#include "training/data/classes.h"

#include <stdint.h>

enum { FN_MOST_LABELS = 4096 };

typedef struct fn_label_count {
    const char *label;
    const char *color, *name; /* what a raster's palette and categories say of a value; may be empty */
    int64_t pixels;
} fn_label_count;

/* Starts zeroed. It keeps the first FN_MOST_LABELS in its order, whichever way they come. */
typedef struct fn_label_tally {
    fn_label_count *counts; /* numbers by value, then the others by text */
    int count;
    int64_t other_pixels; /* of those that it does not keep */
} fn_label_tally;

/* Copies the texts. */
void fn_label_tally_add(fn_label_tally *tally, fn_label_count count);
/* Leaves `from` empty. */
void fn_label_tally_move(fn_label_tally *tally, fn_label_tally *from);
/* Leaves it empty. */
void fn_label_tally_free(fn_label_tally *tally);

/* The classes of labels that have no class file. Values stay as they are; colours and words are numbered from
 * 1. A class that `known`, which may be null, has by the same value, colour or name is taken from there.
 * Everyone counts from 1, so unless `shares_values`, values need more than that: the labels hold exactly the
 * known ones, or a palette gives them the known colours. */
bool fn_classes_from_tally(const fn_label_tally *tally, const fn_class *known, int known_count,
                           bool shares_values, fn_class_list *list, fn_error *error);
