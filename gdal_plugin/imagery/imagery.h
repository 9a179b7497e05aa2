/* A raster as a model's input: the one place where imagery is read. */
#pragma once

#include "engine/tiling/tile_input.h"
#include "gdal_plugin/imagery/chunk_cache.h"

/* Every map has this metadata item. */
#define FN_MODEL_HASH_KEY "FREDNET_MODEL_HASH"

typedef struct fn_imagery {
    fn_handles handles;
    fn_recipe recipe;
    fn_chunk_cache chunks;
} fn_imagery;

/* `imagery` starts zeroed, must not move, and is closed after a failure too. */
bool fn_imagery_open(fn_imagery *imagery, const char *name, const fn_model *model,
                     const fn_imagery_options *options, fn_error *error);
void fn_imagery_close(fn_imagery *imagery);

/* For the pool's threads only: reading changes a thread's GDAL configuration. */
fn_source fn_imagery_source(fn_imagery *imagery);

/* A window that is being put together from chunks. */
typedef struct fn_canvas {
    fn_window window;
    float *planes;         /* null if only the states are wanted */
    unsigned char *states; /* null while every pixel so far is valid; else from malloc */
} fn_canvas;

typedef struct fn_painter {
    bool (*paint)(void *context, fn_canvas *onto, fn_error *error);
    void *context;
    int bands;
} fn_painter;

/* The two halves of that source, for joining rasters. The first paints the part of a canvas that an
 * fn_imagery covers, which must not be empty. The second decides which black is nodata, and reads as an
 * fn_source does. */
bool fn_imagery_paint(void *context, fn_canvas *onto, fn_error *error);
bool fn_read_painted(fn_painter painter, fn_window window, float *planes, fn_coverage *coverage,
                     fn_error *error);

/* For metadata, on the thread that owns the imagery. */
static inline GDALDatasetH fn_imagery_raster(const fn_imagery *imagery) {
    return imagery->handles.first.raster;
}
