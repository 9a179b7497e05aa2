#include "training/report/pictures.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static constexpr uint32_t OPAQUE = 0xff000000;

static uint32_t *line_of(cairo_surface_t *surface, int y) {
    return (uint32_t *)(cairo_image_surface_get_data(surface) +
                        (size_t)y * cairo_image_surface_get_stride(surface));
}

/* Those named for the colours; else the first three, or the first as grey. */
static void choose_bands(const fn_dataset *data, int bands[3]) {
    static const char *const COLORS[] = {"red", "green", "blue"};
    int named = 0;
    for (int channel = 0; channel < 3; channel++)
        for (int band = 0; band < data->bands; band++)
            if (!strcasecmp(data->about.bands[band].name, COLORS[channel]))
                bands[channel] = band, named |= 1 << channel;
    for (int channel = 0; named != 7 && channel < 3; channel++)
        bands[channel] = data->bands < 3 ? 0 : channel;
}

/* Wider types than bytes are stretched around their means. */
static unsigned char brightness(const fn_dataset *data, int band, float value) {
    const fn_band *statistics = &data->about.bands[band];
    if (data->about.type->high != UINT8_MAX)
        value = UINT8_MAX * (0.5F + (value - statistics->mean) / (5 * statistics->std));
    return (unsigned char)fminf(fmaxf(value, 0), UINT8_MAX);
}

static int nearest(int length, int count, int index) {
    return fn_share(length, 2 * count, 2 * index + 1);
}

cairo_surface_t *fn_imagery_picture(const fn_dataset *data, int scene, fn_window window, fn_shape size,
                                    fn_error *error) {
    int bands[3];
    choose_bands(data, bands);
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, size.width, size.height);
    const size_t width = (size_t)window.width;
    float *planes = malloc(width * data->bands * sizeof(float));
    bool ok = (planes && !cairo_surface_status(surface)) || fn_fail_memory(error, "the report's pictures");
    for (int y = 0; ok && y < size.height; y++) {
        const fn_window row = {window.x, window.y + nearest(window.height, size.height, y), window.width, 1};
        ok = fn_dataset_read(data, scene, row, planes, nullptr, error);
        for (int x = 0; ok && x < size.width; x++) {
            const float *pixel = planes + nearest(window.width, size.width, x);
            unsigned char color[3];
            for (int channel = 0; channel < 3; channel++)
                color[channel] = brightness(data, bands[channel], pixel[bands[channel] * width]);
            line_of(surface, y)[x] = isnan(*pixel) ? 0 : OPAQUE | fn_packed_color(color);
        }
    }
    free(planes);
    cairo_surface_mark_dirty(surface);
    if (ok)
        return surface;
    cairo_surface_destroy(surface);
    return nullptr;
}

cairo_surface_t *fn_class_picture(const fn_dataset *data, const unsigned char *classes,
                                  const unsigned char *labels, fn_shape size) {
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, size.width, size.height);
    for (int y = 0; !cairo_surface_status(surface) && y < size.height; y++)
        for (int x = 0; x < size.width; x++, classes++, labels++)
            if (*classes < data->classes && *labels != FN_NODATA)
                line_of(surface, y)[x] = OPAQUE | fn_packed_color(data->about.classes[*classes].color);
    cairo_surface_mark_dirty(surface);
    return surface;
}
