/* A map's options, one on each line. The same text is also taken as the value of `frednet train --set`. */
#include "gdal_plugin/options.h"
#include "engine/base/pool.h"
#include "tests/hardening/fuzz/target.h"
#include "training/loop/method.h"

static void check_options(const fn_options *options) {
    REQUIRE(options->tile == -1 ||
            (options->tile > 0 && options->tile <= FN_MAX_TILE && !(options->tile % FN_TILE_MULTIPLE)));
    REQUIRE(options->overlap >= -1 && options->overlap <= FN_MAX_TILE / 2);
    REQUIRE(options->threads >= 1 && options->threads <= FN_MAX_THREADS);
    REQUIRE(options->min_confidence >= 0 && options->min_confidence <= 1 && options->max_read > 0);
    REQUIRE(options->gsd != FN_VALUE || options->gsd_metres > 0);
    const fn_imagery_options *imagery = &options->imagery;
    REQUIRE(imagery->scale != FN_VALUE || imagery->scale_range[0] < imagery->scale_range[1]);
    REQUIRE(imagery->band_count >= 0 && imagery->band_count <= FN_MAX_BANDS);
    for (int i = 0; i < imagery->band_count; i++)
        REQUIRE(imagery->bands[i] >= 1);
}

static void read_changes(const char *text, const char *recipe) {
    fn_method method;
    fn_error error = {""};
    if (!accepted(fn_method_choose((fn_method_choice){recipe, .changes = text}, &method, &error), &error))
        return;
    for (const fn_method_field *field = fn_method_fields; field < fn_method_fields + fn_method_field_count;
         field++)
        REQUIRE(*fn_method_value(&method, field) >= field->low &&
                *fn_method_value(&method, field) <= field->high);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = text_of(data, size), **list = CSLTokenizeString2(text, "\n", CSLT_PRESERVEQUOTES);
    fn_options options;
    fn_error error = {""};
    if (accepted(fn_options_parse(list, &options, &error), &error))
        check_options(&options);
    read_changes(text, size % 2 ? "default" : "paper");
    CSLDestroy(list);
    free(text);
    return 0;
}
