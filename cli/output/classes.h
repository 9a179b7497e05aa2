/* The classes that an output holds: those of a job's area, without specks. */
#pragma once

#include "cli/output/delivery.h"
#include "cli/results/specks.h"

typedef struct fn_job_classes {
    fn_class_source source; /* the area's window, with nodata outside its polygons; read from the top */
    fn_ground ground;       /* of that window */

    const fn_job *job;
    fn_class_format format;
    fn_speck_filter *filter;
    fn_progress progress;
    unsigned char *inside;
    char *piece;
    bool covers_a_pixel;
} fn_job_classes;

/* Reads job->pixels, which have this format and lie where `raster` does; job->map may be null. `classes`
 * starts zeroed, must not move, and is closed after a failure too. */
bool fn_job_classes_open(fn_job_classes *classes, const fn_job *job, GDALDatasetH raster,
                         fn_class_format format, fn_error *error);
void fn_job_classes_close(fn_job_classes *classes);

/* fn_write_geotiff, with the specks removed if the job has a minimum area. */
bool fn_write_filtered_geotiff(const fn_job *job, fn_error *error);
