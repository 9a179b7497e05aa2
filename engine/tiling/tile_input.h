/* Makes the network's input for one tile: imagery resampled to the model's grid, and reflected at the edges.
 */
#pragma once

#include "engine/base/arithmetic.h"
#include "engine/tiling/grid.h"

typedef enum fn_coverage {
    FN_COVERAGE_UNKNOWN,
    FN_COVERS_NONE = 1,
    FN_COVERS_ALL = 2,
    FN_COVERS_SOME = 3
} fn_coverage;

/* Imagery in the model's bands and value range. Threads read it at the same time. */
typedef struct fn_source {
    /* Fills [bands][height][width], with NaN in every band of a pixel that is nodata. With FN_COVERS_NONE it
     * need fill nothing. */
    bool (*read)(void *context, fn_window window, float *planes, fn_coverage *coverage, fn_error *error);
    void *context;
    int bands;
} fn_source;

typedef struct fn_tile_input {
    float *pixels; /* the caller's: [bands][tile height][tile width] */
    fn_coverage coverage;
    /* With FN_COVERS_SOME, a bit for each pixel of the footprint, set where it is nodata. The caller frees
     * it. */
    unsigned char *mask;
    size_t mask_bytes;
} fn_tile_input;

/* The source pixels that go into a tile. */
fn_window fn_tile_footprint(const fn_grid *grid, int column, int row);

/* Nodata takes no part in the averages, so no valid pixel depends on a fill value. */
bool fn_tile_read(const fn_grid *grid, fn_source source, int column, int row, fn_tile_input *input,
                  fn_error *error);

static inline size_t fn_mask_pitch(fn_window footprint) {
    return ((size_t)footprint.width + 7) / 8;
}
static inline bool fn_mask_bit(const unsigned char *line, int x) {
    return line[x / 8] >> (x % 8) & 1;
}
