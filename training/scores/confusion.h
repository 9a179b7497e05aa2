/* The confusion matrix, and the scores that follow from it. The views in schema.sql give the same. */
#pragma once

#include "engine/learning.h"

typedef struct fn_confusion {
    int classes;
    bool left_out[FN_MAX_CLASSES]; /* of the means */
    /* [reference][predicted]. One more column holds the pixels that were given none of the classes. */
    int64_t pixels[];
} fn_confusion;

/* A ratio of nothing to nothing is NaN. */
typedef struct fn_class_scores {
    int64_t reference, predicted, correct;
    double precision, recall, f1, iou;
    bool in_means; /* the reference holds it, and it is not left out */
} fn_class_scores;

typedef struct fn_overall_scores {
    int64_t pixels, correct;
    double oa, af, miou;
    double af_of_all, miou_of_all; /* with no class left out */
} fn_overall_scores;

/* All zero. The caller frees it. */
fn_confusion *fn_confusion_create(int classes, fn_error *error);

static inline size_t fn_confusion_cell(const fn_confusion *matrix, int reference, int predicted) {
    return (size_t)reference * (size_t)(matrix->classes + 1) + (size_t)predicted;
}

/* Counts the pixels whose reference is a class, and returns how many of them are right. */
int64_t fn_confusion_add(fn_confusion *matrix, const unsigned char *reference, const unsigned char *predicted,
                         size_t count);
/* Adds the counts of another with as many classes, and leaves that at zero. */
void fn_confusion_move(fn_confusion *matrix, fn_confusion *from);

fn_class_scores fn_score_class(const fn_confusion *matrix, int index);
fn_overall_scores fn_score_overall(const fn_confusion *matrix);

/* NaN if `whole` is zero. */
double fn_fraction(double part, double whole);
