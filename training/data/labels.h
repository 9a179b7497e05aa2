/* A raster's labels as class indices, on its own grid or any other over it. */
#pragma once

#include "engine/learning.h"
#include "training/data/label_tally.h"
#include "training/data/pairing.h"

/* Threads may read at once. */
typedef struct fn_labels fn_labels;

/* The labels of the pairing's image `index`, which must have some. `raster` is that image, and need not stay
 * open. With an empty list of classes, reading tallies all labels. `background` is the class of what has no
 * listed label, or -1. The pairing and the classes must outlast the result. */
fn_labels *fn_labels_open(const fn_pairing *pairing, int index, GDALDatasetH raster,
                          const fn_class_list *classes, int background, fn_error *error);
void fn_labels_close(fn_labels *labels);

/* Quick. If this is false, reading would find nothing. */
bool fn_labels_may_cover(fn_labels *labels, fn_lattice lattice);

/* Fills `classes` with the class at each cell's centre, or FN_UNLABELLED. A window of the raster is
 * fn_lattice_of(window, its size). Cells where `wanted` is zero stay unlabelled, and `unlisted` gains the
 * cells whose labels are no class's; either may be null. */
bool fn_labels_read(fn_labels *labels, fn_lattice lattice, const unsigned char *wanted,
                    unsigned char *classes, fn_label_tally *unlisted, fn_error *error);
