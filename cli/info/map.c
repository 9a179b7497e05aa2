#include "cli/estimate.h"
#include "cli/info/describe.h"
#include "cli/progress.h"
#include "gdal_plugin/map_description.h"

#include <math.h>

static void print_nodata(const fn_recipe *recipe) {
    const char *const causes[] = {
        recipe->has_mask ? "the imagery's mask" : nullptr,
        recipe->has_nodata ? CPLSPrintf("%g in all bands", recipe->nodata[0]) : nullptr,
        recipe->alpha_band ? CPLSPrintf("zero in alpha band %d", recipe->alpha_band) : nullptr,
        recipe->drops_black ? "large areas of exact black" : nullptr};
    const char *label = "Nodata";
    for (int i = 0; i < FN_COUNT(causes); i++)
        if (causes[i]) {
            fn_print_row(label, "%s", causes[i]);
            label = "";
        }
    if (*label)
        fn_print_row(label, "none, but for NaN");
    if (recipe->false_alpha_band)
        fn_print_row("", "band %d is tagged as alpha but holds data, so it masks nothing",
                     recipe->false_alpha_band);
}

static void print_input(const fn_map *map) {
    const fn_recipe *recipe = &map->imagery.recipe;
    GDALDatasetH raster = fn_imagery_raster(&map->imagery);
    fn_print_row("Imagery", "%s", map->imagery.handles.name);
    fn_print_row("", "%d x %d pixels, %d band%s of %s%s", map->width, map->height, GDALGetRasterCount(raster),
                 GDALGetRasterCount(raster) == 1 ? "" : "s",
                 GDALGetDataTypeName(GDALGetRasterDataType(GDALGetRasterBand(raster, recipe->bands[0]))),
                 recipe->palette ? " with a palette" : "");
    fn_print_row("Model", "%s", map->model_path);
    for (int i = 0; i < recipe->model_bands; i++) {
        const char *name = map->model->metadata.bands[i].name;
        fn_print_row(i ? "" : "Bands", "%s from %s %d", *name ? name : CPLSPrintf("input %d", i + 1),
                     recipe->palette ? "palette component" : "band", recipe->components[i] + 1);
    }
    if (recipe->scales)
        fn_print_row("Scaling", "%g..%g becomes %g..%g", recipe->scale_range[0], recipe->scale_range[1],
                     recipe->type->low, recipe->type->high);
    else
        fn_print_row("Scaling", "none");
    print_nodata(recipe);
}

static void print_grid(const fn_map *map) {
    const fn_axis *x = &map->grid.x, *y = &map->grid.y;
    if (map->gsd > 0)
        fn_print_row("Resolution",
                     "%.3g x %.3g m on the ground, resampled %d:%d across and %d:%d down for %g m",
                     map->ground[0], map->ground[1], x->to_model.in, x->to_model.out, y->to_model.in,
                     y->to_model.out, map->gsd);
    else
        fn_print_row("Resolution", "the pixels as they are");
    fn_print_row("Tiles", "%d x %d of %d x %d pixels, overlap %d, %d view%s each", x->tiles, y->tiles,
                 x->tile, y->tile, map->tiling.overlap, map->grid.views, map->grid.views == 1 ? "" : "s");
    char text[FN_SETTING_TEXT];
    fn_print_row("Output", "%s: %d band%s of %s, nodata %g", fn_map_setting(map, FN_OPTION_OUTPUT, text),
                 map->bands, map->bands == 1 ? "" : "s", GDALGetDataTypeName(map->type), map->nodata);
}

bool fn_describe_map(const char *name, CSLConstList options, fn_error *error) {
    fn_map *map = fn_open_input(name, options, error);
    if (!map)
        return false;
    print_input(map);
    print_grid(map);
    const fn_device_choice *choice = fn_mapper_start(map->mapper, error);
    double seconds;
    const bool ok = choice && fn_estimate_map(map, &seconds, error);
    char duration[FN_DURATION_TEXT];
    if (ok) {
        fn_print_device(choice, map->options.threads);
        fn_print_row("Time", "about %s, and less where there is nodata",
                     fn_duration_text(fmax(seconds, 0.1), duration));
    }
    fn_map_release(map);
    return ok;
}
