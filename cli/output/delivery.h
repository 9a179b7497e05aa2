/* An output and its companion files. They are written in a hidden folder beside their place, and moved there
 * only when all are whole. */
#pragma once

#include "cli/area.h"
#include "cli/results/pixels.h"

typedef struct fn_delivery {
    const char *target;
    char *folder; /* the target's */
    char staging[FN_MAX_PATH];
} fn_delivery;

bool fn_delivery_begin(fn_delivery *delivery, const char *target, fn_error *error);
/* The same, in a folder whose path from the target's starts with `stem`. */
bool fn_delivery_begin_at(fn_delivery *delivery, const char *target, const char *stem, fn_error *error);
/* Where to write the file that will be the target's name followed by `suffix`. Free it with CPLFree. */
char *fn_delivery_path(const fn_delivery *delivery, const char *suffix);
/* Moves everything into place, the target last, and removes what described an older target. After a
 * failure, an older target is as it was. */
bool fn_delivery_commit(const fn_delivery *delivery, fn_error *error);
/* Removes whatever was not committed. */
void fn_delivery_end(fn_delivery *delivery);

/* What an output format is given. */
typedef struct fn_job {
    fn_map *map;
    const fn_area_of_interest *area;
    const fn_delivery *delivery;
    bool quiet;
    fn_pixel_reader pixels;
    double min_area; /* in square metres, of the patches that remain; 0 if no specks are removed */
} fn_job;

/* Takes the pixels from job->pixels, once each and from the top, and all else from job->map. */
bool fn_write_geotiff(const fn_job *job, fn_error *error);
/* The same pixels in a file that is quick to write and to read back, with no georeferencing or legend. */
bool fn_write_bare_geotiff(const fn_job *job, fn_error *error);

bool fn_write_preview(const fn_job *job, fn_error *error);
bool fn_write_descriptor(const fn_job *job, fn_error *error);
bool fn_write_vrt(const fn_job *job, fn_error *error);

/* The descriptor that a VRT reads is the VRT's name followed by this. */
#define FN_VRT_DESCRIPTOR_SUFFIX ".frednet"
