/* Scores by class, for a terminal. */
#pragma once

#include "training/scores/confusion.h"

/* `boundary_f1` has a value for each class, or is null. Names come last, since they have any width. */
void fn_print_class_table(const fn_confusion *matrix, const fn_class *classes, const double *boundary_f1);

/* Prints a percentage in a field of this width, or a dash for NaN. */
void fn_print_percent(int width, double fraction);
