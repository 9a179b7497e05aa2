/* Which pixel of a label raster lies at each place of an image. */
#pragma once

#include "gdal_plugin/polygons.h"

typedef struct fn_alignment {
    fn_shape image, labels;
    double affine[6];  /* from the image's pixels to the labels' */
    void *transformer; /* or else this, which serves one thread at a time */
    fn_window covered; /* holds the image's pixels that have labels; no area if there are none */
} fn_alignment;

/* By map position if both are georeferenced. Otherwise they must have one shape. Neither raster need stay
 * open. `alignment` starts zeroed, and is freed after a failure too. */
bool fn_align_labels(fn_alignment *alignment, GDALDatasetH image, GDALDatasetH labels, fn_error *error);
void fn_alignment_free(fn_alignment *alignment);

/* A label's column then depends only on the image's column, and its row on the row. */
static inline bool fn_is_upright(const fn_alignment *alignment) {
    return !alignment->transformer && alignment->affine[2] == 0 && alignment->affine[4] == 0;
}

enum { FN_ALIGNED_SIDE = 256 };

/* For the cells of a `part` of the lattice, which has sides of at most FN_ALIGNED_SIDE: the column and row of
 * the label pixel at each centre, or a column of -1. Returns the window that holds those pixels. */
fn_window fn_align_cells(const fn_alignment *alignment, fn_lattice lattice, fn_window part, int *columns,
                         int *rows);
/* The label pixels under a lattice, or more. */
fn_window fn_align_window(const fn_alignment *alignment, fn_lattice lattice);
