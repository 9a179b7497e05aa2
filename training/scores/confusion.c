#include "training/scores/confusion.h"

#include "training/scores/byte_vectors.h"

#include <math.h>
#include <stdlib.h>

fn_confusion *fn_confusion_create(int classes, fn_error *error) {
    fn_confusion *matrix = calloc(1, sizeof *matrix + (size_t)classes * (classes + 1) * sizeof(int64_t));
    if (matrix)
        matrix->classes = classes;
    else
        fn_error_set(error, "out of memory for the confusion matrix");
    return matrix;
}

/* Maps hold long runs of one pair. */
int64_t fn_confusion_add(fn_confusion *matrix, const unsigned char *reference, const unsigned char *predicted,
                         size_t count) {
    fn_changes changes = fn_changes_in(reference, predicted, count);
    int64_t correct = 0;
    for (size_t start = 0, end; start < count; start = end) {
        const unsigned char truth = reference[start], guess = predicted[start];
        end = fn_next_change(&changes);
        if (truth >= matrix->classes)
            continue;
        matrix->pixels[fn_confusion_cell(matrix, truth, fn_min(guess, matrix->classes))] +=
            (int64_t)(end - start);
        correct += (truth == guess) * (int64_t)(end - start);
    }
    return correct;
}

void fn_confusion_move(fn_confusion *matrix, fn_confusion *from) {
    for (size_t cell = 0; cell < fn_confusion_cell(matrix, matrix->classes, 0); cell++) {
        matrix->pixels[cell] += from->pixels[cell];
        from->pixels[cell] = 0;
    }
}

double fn_fraction(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

fn_class_scores fn_score_class(const fn_confusion *matrix, int index) {
    fn_class_scores scores = {.correct = matrix->pixels[fn_confusion_cell(matrix, index, index)]};
    for (int other = 0; other <= matrix->classes; other++)
        scores.reference += matrix->pixels[fn_confusion_cell(matrix, index, other)];
    for (int other = 0; other < matrix->classes; other++)
        scores.predicted += matrix->pixels[fn_confusion_cell(matrix, other, index)];
    const double correct = (double)scores.correct, both = (double)(scores.reference + scores.predicted);
    scores.precision = fn_fraction(correct, (double)scores.predicted);
    scores.recall = fn_fraction(correct, (double)scores.reference);
    scores.f1 = fn_fraction(2 * correct, both);
    scores.iou = fn_fraction(correct, both - correct);
    scores.in_means = scores.reference > 0 && !matrix->left_out[index];
    return scores;
}

fn_overall_scores fn_score_overall(const fn_confusion *matrix) {
    fn_overall_scores overall = {};
    int covered = 0, held = 0;
    for (int index = 0; index < matrix->classes; index++) {
        const fn_class_scores scores = fn_score_class(matrix, index);
        overall.pixels += scores.reference;
        overall.correct += scores.correct;
        overall.af += scores.in_means ? scores.f1 : 0;
        overall.miou += scores.in_means ? scores.iou : 0;
        covered += scores.in_means;
        overall.af_of_all += scores.reference ? scores.f1 : 0;
        overall.miou_of_all += scores.reference ? scores.iou : 0;
        held += scores.reference > 0;
    }
    overall.oa = fn_fraction((double)overall.correct, (double)overall.pixels);
    overall.af = fn_fraction(overall.af, covered);
    overall.miou = fn_fraction(overall.miou, covered);
    overall.af_of_all = fn_fraction(overall.af_of_all, held);
    overall.miou_of_all = fn_fraction(overall.miou_of_all, held);
    return overall;
}
