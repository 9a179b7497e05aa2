#include "gdal_plugin/imagery/recipe.h"

#include "gdal_plugin/imagery/band_choice.h"
#include "gdal_plugin/imagery/survey.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* The full scales of floats and of 8 to 16 bits. */
static const double FULL_SCALES[] = {1, 255, 1023, 2047, 4095, 16383, 65535};

static bool read_palette(fn_recipe *recipe, GDALDatasetH raster, fn_error *error) {
    GDALRasterBandH band = GDALGetRasterBand(raster, 1);
    GDALColorTableH table = GDALGetRasterCount(raster) <= 2 ? GDALGetRasterColorTable(band) : nullptr;
    recipe->palette_size = table ? GDALGetColorEntryCount(table) : 0;
    if (!recipe->palette_size)
        return true;
    recipe->palette = malloc((size_t)recipe->palette_size * sizeof *recipe->palette);
    if (!recipe->palette)
        return fn_fail_memory(error, "the palette");
    for (int i = 0; i < recipe->palette_size; i++) {
        const GDALColorEntry *entry = GDALGetColorEntry(table, i);
        const short components[] = {entry->c1, entry->c2, entry->c3, entry->c4};
        for (int k = 0; k < FN_COUNT(components); k++)
            recipe->palette[i][k] = (unsigned char)components[k];
    }
    return true;
}

static bool find_alpha(fn_recipe *recipe, GDALDatasetH raster, fn_error *error) {
    for (int band = GDALGetRasterCount(raster); band > 1 && !recipe->alpha_band; band--) {
        bool is_real = false;
        if (GDALGetRasterColorInterpretation(GDALGetRasterBand(raster, band)) != GCI_AlphaBand)
            continue;
        if (!fn_survey_alpha(raster, band, &is_real, error))
            return false;
        *(is_real ? &recipe->alpha_band : &recipe->false_alpha_band) = band;
    }
    return true;
}

static bool choose_bands(fn_recipe *recipe, GDALDatasetH raster, const fn_model *model,
                         const fn_imagery_options *options, fn_error *error) {
    if (!fn_choose_bands(raster, recipe->palette, recipe->alpha_band, model, options, recipe->bands, error))
        return false;
    recipe->band_count = recipe->model_bands = model->graph.bands;
    for (int i = 0; i < recipe->model_bands; i++) {
        recipe->components[i] = recipe->bands[i] - 1;
        /* Whoever asks for the band as data knows better than its tag. */
        if (!recipe->palette && recipe->bands[i] == recipe->alpha_band)
            recipe->alpha_band = 0;
    }
    if (recipe->palette)
        recipe->band_count = recipe->bands[0] = 1;
    return true;
}

static void decide_masks(fn_recipe *recipe, GDALDatasetH raster, const fn_imagery_options *options) {
    if (options->nodata == FN_KEYWORD) {
        recipe->alpha_band = 0;
        for (int i = 0; i < recipe->palette_size; i++)
            recipe->palette[i][3] = UINT8_MAX;
        return;
    }
    /* GDAL's own masks from one band's nodata or from alpha do not follow the rules in recipe.h. */
    const int flags = GDALGetMaskFlags(GDALGetRasterBand(raster, recipe->bands[0]));
    recipe->has_mask = !(flags & (GMF_ALL_VALID | GMF_ALPHA)) && flags != GMF_NODATA;
    recipe->has_nodata = options->nodata == FN_VALUE || !recipe->has_mask;
    for (int i = 0; i < recipe->band_count; i++) {
        int declared = options->nodata == FN_VALUE;
        const double value =
            declared ? options->nodata_value
                     : GDALGetRasterNoDataValue(GDALGetRasterBand(raster, recipe->bands[i]), &declared);
        recipe->has_nodata &= declared != 0;
        GDALCopyWords(&value, GDT_Float64, 0, &recipe->nodata[i], GDT_Float32, 0, 1);
    }
    recipe->drops_black = options->nodata == FN_UNSET && !(recipe->has_nodata && recipe->nodata[0] == 0);
}

/* Imagery that spans its bit depth keeps its brightness; other imagery is stretched. */
static void choose_range(fn_value_survey values, double range[2]) {
    range[0] = values.low;
    range[1] = values.high;
    for (int i = 0; i < FN_COUNT(FULL_SCALES); i++) {
        const double full = FULL_SCALES[i];
        if (values.lowest >= 0 && values.highest <= full && values.low < 0.3 * full &&
            values.high > 0.55 * full)
            range[0] = 0, range[1] = full;
    }
}

static GDALDataType type_of(const fn_recipe *recipe, GDALDatasetH raster) {
    GDALDataType type = GDT_Byte;
    for (int i = 0; i < recipe->band_count; i++) {
        const GDALDataType own = GDALGetRasterDataType(GDALGetRasterBand(raster, recipe->bands[i]));
        type = i ? GDALDataTypeUnion(type, own) : own;
    }
    return type;
}

/* No model is of 32-bit integers, so those are taken as floats. */
static bool suits(GDALDataType found, const fn_value_type *model) {
    const GDALDataType wanted = GDALGetDataTypeByName(model->name);
    return model->whole ? GDALDataTypeIsInteger(found) &&
                              GDALGetDataTypeSizeBytes(found) == GDALGetDataTypeSizeBytes(wanted) &&
                              (found == GDT_Byte) == (wanted == GDT_Byte)
                        : GDALDataTypeIsFloating(found) || GDALGetDataTypeSizeBytes(found) > 2;
}

static bool has_few_bits(const fn_recipe *recipe, GDALDatasetH raster) {
    const char *bits =
        GDALGetMetadataItem(GDALGetRasterBand(raster, recipe->bands[0]), "NBITS", "IMAGE_STRUCTURE");
    return bits && !recipe->palette && CPLAtof(bits) < CHAR_BIT;
}

static bool decide_scale(fn_recipe *recipe, GDALDatasetH raster, const fn_imagery_options *options,
                         fn_error *error) {
    const GDALDataType stored = type_of(recipe, raster), type = recipe->palette ? GDT_Byte : stored;
    if (GDALDataTypeIsComplex(type))
        return fn_fail(error, "the imagery has complex values (%s)", GDALGetDataTypeName(type));
    recipe->scales = options->scale != FN_UNSET;
    memcpy(recipe->scale_range, options->scale_range, sizeof recipe->scale_range);
    recipe->reads_bytes = stored == GDT_Byte && !recipe->palette && !recipe->scales;
    if (options->scale == FN_VALUE ||
        (options->scale == FN_UNSET && suits(type, recipe->type) && !has_few_bits(recipe, raster)))
        return true;
    fn_value_survey values;
    if (!fn_survey_values(raster, recipe, &values, error))
        return false;
    if (!isnan(values.fill))
        return fn_fail(
            error,
            "the imagery is %s, with values from %.9g to %.9g in a sample, and needs SCALE=min,max. Many "
            "pixels hold %.9g, which looks like a fill value: if so, set NODATA=%.9g",
            GDALGetDataTypeName(type), values.lowest, values.highest, values.fill, values.fill);
    choose_range(values, recipe->scale_range);
    const bool has_range = recipe->scale_range[0] < recipe->scale_range[1];
    if (options->scale == FN_KEYWORD)
        return has_range ||
               fn_fail(error, "SCALE=AUTO finds no spread of valid values in its sample: give SCALE=min,max");
    char found[96] = "", advice[96] = "SCALE=min,max";
    if (values.found)
        CPLsnprintf(found, sizeof found, " with values from %.6g to %.6g in a sample", values.lowest,
                    values.highest);
    if (has_range)
        CPLsnprintf(advice, sizeof advice, "SCALE=%.6g,%.6g (which is SCALE=AUTO here)",
                    recipe->scale_range[0], recipe->scale_range[1]);
    return fn_fail(
        error,
        "the imagery is %s%s, and the model takes %s from %g to %g. Say which values match those, as in %s",
        GDALGetDataTypeName(type), found, recipe->type->name, recipe->type->low, recipe->type->high, advice);
}

bool fn_recipe_decide(fn_recipe *recipe, GDALDatasetH raster, const fn_model *model,
                      const fn_imagery_options *options, fn_error *error) {
    *recipe = (fn_recipe){.type = model->metadata.type};
    if (!read_palette(recipe, raster, error) || !find_alpha(recipe, raster, error) ||
        !choose_bands(recipe, raster, model, options, error))
        return false;
    decide_masks(recipe, raster, options);
    return decide_scale(recipe, raster, options, error);
}

/* All but real alpha, unless BANDS says which. */
static bool list_bands(fn_recipe *recipe, GDALDatasetH raster, const fn_imagery_options *options,
                       fn_error *error) {
    const int count = recipe->palette ? 3 : GDALGetRasterCount(raster);
    for (; recipe->band_count < options->band_count; recipe->band_count++)
        if ((recipe->bands[recipe->band_count] = options->bands[recipe->band_count]) > count)
            return fn_fail(error, "BANDS names band %d, and the imagery has %d",
                           recipe->bands[recipe->band_count], count);
    for (int band = 1; !options->band_count && band <= count; band++) {
        if (band == recipe->alpha_band && !recipe->palette)
            continue;
        if (recipe->band_count == FN_MAX_BANDS)
            return fn_fail(error,
                           "the imagery has %d bands, and a model takes at most %d. Choose them with BANDS",
                           count, FN_MAX_BANDS);
        recipe->bands[recipe->band_count++] = band;
    }
    return true;
}

/* Scaled imagery becomes bytes, so that mapping refuses the same imagery without SCALE. */
static const fn_value_type *suggest_type(GDALDataType stored, bool scales, const fn_model *like) {
    const fn_value_type *own = fn_value_type_named(scales ? "Byte" : GDALGetDataTypeName(stored));
    return scales && like ? like->metadata.type : own ? own : fn_value_type_named("Float32");
}

bool fn_recipe_suggest(GDALDatasetH raster, const fn_imagery_options *options, const fn_model *like,
                       fn_model *model, char names[FN_MAX_BANDS][FN_BAND_NAME_SIZE], fn_error *error) {
    fn_recipe recipe = {};
    const bool ok = read_palette(&recipe, raster, error) && find_alpha(&recipe, raster, error) &&
                    list_bands(&recipe, raster, options, error);
    if (ok) {
        fn_error unlike;
        int order[FN_MAX_BANDS];
        const bool is_alike =
            like && !options->band_count && like->graph.bands == recipe.band_count &&
            fn_choose_bands(raster, recipe.palette, recipe.alpha_band, like, options, order, &unlike);
        model->graph.bands = recipe.band_count;
        model->metadata.type = suggest_type(recipe.palette ? GDT_Byte : type_of(&recipe, raster),
                                            options->scale != FN_UNSET, like);
        for (int i = 0; i < recipe.band_count; i++) {
            if (is_alike)
                CPLStrlcpy(names[i], like->metadata.bands[i].name, FN_BAND_NAME_SIZE);
            else
                fn_name_band(raster, recipe.palette, recipe.bands[i], options->band_count, names[i]);
            model->metadata.bands[i].name = names[i];
        }
    }
    fn_recipe_free(&recipe);
    return ok;
}

void fn_recipe_free(fn_recipe *recipe) {
    free(recipe->palette);
}
