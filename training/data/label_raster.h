/* A raster of labels, read on an image's grid: values, a palette's indices, or colours. */
#pragma once

#include "gdal_plugin/imagery/handles.h"
#include "training/data/alignment.h"
#include "training/data/label_tally.h"

/* A pixel's code is its value, or its colour as 0xRRGGBB, or one of these. */
enum { FN_CODE_OUTSIDE = INT32_MIN, FN_CODE_NODATA };

/* Serves one thread at a time. */
typedef struct fn_label_raster {
    const char *path;
    fn_handles handles; /* all zero while it rests */
    fn_alignment alignment;
    int bands;       /* 1, or 3 for colours */
    bool by_palette; /* the classes know the palette's colours, and not its indices */
    bool plain;      /* upright, and one band of bytes with no other mask than this value, if any: */
    int nodata;
    GDALColorTableH palette;
    char **categories;
} fn_label_raster;

/* `path` must outlast it. `raster` starts zeroed, and is closed after a failure too. */
bool fn_label_raster_open(fn_label_raster *raster, const char *path, GDALDatasetH image,
                          const fn_class_list *classes, fn_error *error);
/* Closes the file until it is needed again. */
void fn_label_raster_rest(fn_label_raster *raster);
void fn_label_raster_close(fn_label_raster *raster);

/* If this is false, the lattice has no labels from it; with `nodata_counts`, it lies outside it. */
bool fn_label_raster_may_cover(const fn_label_raster *raster, fn_lattice lattice, bool nodata_counts);
/* Fills [part.height][part.width] with the codes at the centres of a part of the lattice, whose sides are at
 * most FN_ALIGNED_SIDE. */
bool fn_label_raster_read(fn_label_raster *raster, fn_lattice lattice, fn_window part, int32_t *codes,
                          fn_error *error);
/* The same, several times as fast, for a plain raster that the part lies wholly on: the values as they are
 * stored. Otherwise `*done` is false, and nothing is read. */
bool fn_label_raster_read_plain(fn_label_raster *raster, fn_lattice lattice, fn_window part,
                                unsigned char *values, bool *done, fn_error *error);

/* The class that a code means, or -1. `count` gets its label, whose texts last as long as `texts`. */
int fn_label_raster_class(const fn_label_raster *raster, const fn_class_list *classes, int32_t code,
                          fn_label_count *count, char texts[2][FN_LABEL_SIZE]);
