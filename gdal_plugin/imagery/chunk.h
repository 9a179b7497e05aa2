/* A decoded piece of imagery, in the model's bands and value range. */
#pragma once

#include "gdal_plugin/imagery/recipe.h"

/* Black is valid until black_areas.h finds that it belongs to a large area. */
enum { FN_PIXEL_VALID, FN_PIXEL_NODATA, FN_PIXEL_BLACK };

typedef struct fn_chunk {
    fn_window window;
    bool holds_bytes;      /* else floats */
    void *values;          /* [bands][height][width]; null if every pixel is nodata */
    unsigned char *states; /* [height][width]; null if every pixel is valid, or nodata */
    size_t bytes;
} fn_chunk;

fn_chunk *fn_chunk_read(GDALDatasetH raster, const fn_recipe *recipe, fn_window window, fn_error *error);
/* For pictures: the nearest pixels, at another size. */
fn_chunk *fn_chunk_read_resized(GDALDatasetH raster, const fn_recipe *recipe, fn_window window, fn_shape size,
                                fn_error *error);
void fn_chunk_free(fn_chunk *chunk);

/* Drops a raster's blocks from GDAL's cache. Unlike flushing the dataset, it leaves a JPEG's decoder where it
 * is. */
void fn_forget_blocks(GDALDatasetH raster);

static inline bool fn_recipe_makes_bytes(const fn_recipe *recipe) {
    return recipe->type->whole && recipe->type->high == UINT8_MAX;
}
