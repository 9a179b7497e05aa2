/* How a raster's pixels become a model's input. It is decided once for the raster, never tile by tile. */
#pragma once

#include "gdal_plugin/imagery/band_choice.h"

#include <gdal.h>

typedef struct fn_recipe {
    const fn_value_type *type; /* the model's */

    /* The bands to read, from 1. With a palette, that is one, and `components` picks from its colours. */
    int band_count, bands[FN_MAX_BANDS];
    int model_bands, components[FN_MAX_BANDS];
    int palette_size;
    unsigned char (*palette)[4];

    /* A pixel is nodata if all bands hold their nodata value, or the mask or alpha is zero, or any band is
     * NaN. */
    bool has_nodata, has_mask;
    float nodata[FN_MAX_BANDS];
    int alpha_band;       /* 0 if none */
    int false_alpha_band; /* tagged as alpha, but holding data */
    bool drops_black;     /* large areas of exact black are nodata too, unless NODATA is set */

    bool scales;
    double scale_range[2];
    bool reads_bytes; /* else floats */
} fn_recipe;

/* May sample the raster. `recipe` is freed after a failure too. */
bool fn_recipe_decide(fn_recipe *recipe, GDALDatasetH raster, const fn_model *model,
                      const fn_imagery_options *options, fn_error *error);
void fn_recipe_free(fn_recipe *recipe);

/* The type, band count and band names of a new model for such imagery; `names` holds the texts. They are
 * those of `like`, which may be null, where the imagery suits it. */
bool fn_recipe_suggest(GDALDatasetH raster, const fn_imagery_options *options, const fn_model *like,
                       fn_model *model, char names[FN_MAX_BANDS][FN_BAND_NAME_SIZE], fn_error *error);
