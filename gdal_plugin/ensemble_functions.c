#include "gdal_plugin/ensemble_functions.h"

#include "gdal_plugin/options.h"

#include <gdal.h>
#include <math.h>

enum { RUN_PIXELS = 512, DEFAULT_NODATA = 255 };

typedef struct {
    void **sources;
    int source_count, classes;
    GDALDataType type;
    double values[FN_MAX_CLASSES], nodata;
} ensemble;

static bool read_arguments(ensemble *e, CSLConstList arguments, fn_error *error) {
    const char *values = CSLFetchNameValue(arguments, "values");
    if (!GDALDataTypeIsFloating(e->type))
        return fn_fail(error, "the VRT band needs <SourceTransferType>Float32</SourceTransferType>");
    e->classes = values ? fn_parse_numbers(values, e->values, FN_MAX_CLASSES) : e->source_count;
    if (e->classes < 1 || e->classes > FN_MAX_CLASSES || !e->source_count || e->source_count % e->classes)
        return fn_fail(error,
                       "`values` must list the value of each class, and the %d sources must be that many "
                       "probability bands from each map",
                       e->source_count);
    for (int k = 0; !values && k < e->classes; k++)
        e->values[k] = k + 1;
    const char *fill = CSLFetchNameValue(arguments, "fill");
    if (fill && fn_parse_numbers(fill, &e->nodata, 1) != 1)
        return fn_fail(error, "`fill` must be a number, not '%s'", fill);
    return true;
}

/* A pixel is nodata unless every source holds a probability, and some are above zero: GDAL fills what a
 * source does not cover with the band's nodata, or with zero. */
static void combine(const ensemble *e, size_t first, int count, bool wants_class, double *results) {
    const int size = GDALGetDataTypeSizeBytes(e->type), maps = e->source_count / e->classes;
    float best[RUN_PIXELS] = {}, sums[RUN_PIXELS], values[RUN_PIXELS];
    int winners[RUN_PIXELS] = {};
    bool invalid[RUN_PIXELS] = {};
    for (int k = 0; k < e->classes; k++) {
        memset(sums, 0, sizeof sums);
        for (int source = k; source < e->source_count; source += e->classes) {
            GDALCopyWords((const char *)e->sources[source] + first * size, e->type, size, values, GDT_Float32,
                          sizeof *values, count);
            for (int i = 0; i < count; i++) {
                sums[i] += values[i];
                invalid[i] |= !(values[i] >= 0) | (values[i] > 1);
            }
        }
        for (int i = 0; i < count; i++) {
            winners[i] = sums[i] > best[i] ? k : winners[i];
            best[i] = sums[i] > best[i] ? sums[i] : best[i];
        }
    }
    for (int i = 0; i < count; i++)
        results[i] = invalid[i] || best[i] == 0 ? e->nodata
                     : wants_class              ? e->values[winners[i]]
                                                : best[i] / (float)maps;
}

static bool check_fill(const ensemble *e, fn_error *error) {
    for (int k = 0; k < e->classes; k++)
        if (e->values[k] == e->nodata)
            return fn_fail(error, "%g is a class: give the value for nodata as `fill`", e->nodata);
    return true;
}

static CPLErr apply(ensemble *e, bool wants_class, void *buffer, fn_shape size, GDALDataType type,
                    int pixel_space, int line_space, CSLConstList arguments) {
    fn_error error;
    e->nodata = wants_class ? (double)DEFAULT_NODATA : NAN;
    if (!read_arguments(e, arguments, &error) || (wants_class && !check_fill(e, &error))) {
        CPLError(CE_Failure, CPLE_AppDefined, "frednet_%s: %s", wants_class ? "argmax" : "confidence",
                 error.message);
        return CE_Failure;
    }
    for (int y = 0; y < size.height; y++)
        for (int x = 0; x < size.width; x += RUN_PIXELS) {
            double results[RUN_PIXELS];
            const int count = fn_min(RUN_PIXELS, size.width - x);
            combine(e, (size_t)y * size.width + x, count, wants_class, results);
            GDALCopyWords(results, GDT_Float64, sizeof *results,
                          (char *)buffer + (GSpacing)y * line_space + (GSpacing)x * pixel_space, type,
                          pixel_space, count);
        }
    return CE_None;
}

static CPLErr argmax(void **sources, int count, void *buffer, int width, int height, GDALDataType source_type,
                     GDALDataType type, int pixel_space, int line_space, CSLConstList arguments) {
    return apply(&(ensemble){sources, count, .type = source_type}, true, buffer, (fn_shape){height, width},
                 type, pixel_space, line_space, arguments);
}

static CPLErr confidence(void **sources, int count, void *buffer, int width, int height,
                         GDALDataType source_type, GDALDataType type, int pixel_space, int line_space,
                         CSLConstList arguments) {
    return apply(&(ensemble){sources, count, .type = source_type}, false, buffer, (fn_shape){height, width},
                 type, pixel_space, line_space, arguments);
}

void fn_register_ensemble_functions(void) {
    static const char ARGUMENTS[] =
        "<PixelFunctionArgumentsList>"
        "<Argument name='values' type='string' description='The value of each class, with commas between'/>"
        "<Argument name='fill' type='double' description='The result for nodata'/>"
        "</PixelFunctionArgumentsList>";
    GDALAddDerivedBandPixelFuncWithArgs("frednet_argmax", argmax, ARGUMENTS);
    GDALAddDerivedBandPixelFuncWithArgs("frednet_confidence", confidence, ARGUMENTS);
}
