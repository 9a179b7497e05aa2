/* Opens imagery, and keeps one GDAL handle on it for each thread that reads it. */
#pragma once

#include "engine/base/error.h"

#include <gdal.h>

/* Brackets this thread's work on imagery. A map cannot be another's imagery: its tiles would wait for the
 * very threads that wait for them, and a map that refers to itself would never end. */
void fn_imagery_work_begin(void);
void fn_imagery_work_end(void);
/* Fails if this thread is inside such a bracket. `name` is the map that it is about to open or read. */
bool fn_check_not_imagery(const char *name, fn_error *error);

typedef struct fn_handle {
    GDALDatasetH raster;
    size_t bytes_since_flush;
    long process;
    GIntBig thread;
    struct fn_handle *next;
} fn_handle;

typedef struct fn_handles {
    char *name;
    char **settings; /* the opener's thread-local configuration, which may hold credentials */
    fn_handle first; /* the opener's */
    fn_handle *others;
} fn_handles;

/* `handles` starts zeroed, and is closed after a failure too. */
bool fn_handles_open(fn_handles *handles, const char *name, fn_error *error);
void fn_handles_close(fn_handles *handles);

/* For worker threads: gives this thread the opener's configuration, and returns its own handle, or with
 * `shared` the one that all such callers take turns on. */
fn_handle *fn_handles_take(fn_handles *handles, bool shared, fn_error *error);
/* Closes the raster after a failure, which GDAL would not report a second time. The next use opens it again.
 */
void fn_handle_discard(fn_handle *handle);

/* `drivers` ends with null. */
bool fn_has_driver(GDALDatasetH raster, const char *const *drivers);
