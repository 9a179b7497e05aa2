#include "cli/output/classes.h"

#include <stdlib.h>

enum { BLOCK = 512 };

static bool fetch(fn_job_classes *c, fn_window strip, fn_window piece, void *pixels, fn_error *error) {
    const fn_window whole = c->job->area->window;
    const double rows_done = strip.y - whole.y, rows_a_column = (double)strip.height / strip.width;
    c->progress.from = (rows_done + (piece.x - strip.x) * rows_a_column) / whole.height;
    c->progress.to = c->progress.from + piece.width * rows_a_column / whole.height;
    const fn_window ahead = fn_intersect(whole, (fn_window){piece.x, piece.y, piece.width, 2 * piece.height});
    const fn_intent intent = {c->inside ? ahead : whole, .single_pass = !c->inside};
    const fn_pixel_reader reader = c->job->pixels;
    return reader.read(reader.context, &(fn_piece){piece, pixels, intent, &c->progress}, error);
}

static bool is_wanted(const fn_job_classes *c, fn_window strip, int left) {
    bool wanted = false;
    for (size_t y = 0; !wanted && y < (size_t)strip.height; y++)
        wanted = memchr(c->inside + y * strip.width + left, 1, (size_t)fn_min(BLOCK, strip.width - left));
    return wanted;
}

static bool fetch_inside(fn_job_classes *c, fn_window strip, fn_window piece, char *pixels, fn_error *error) {
    const size_t size = (size_t)GDALGetDataTypeSizeBytes(c->format.type);
    if (!fetch(c, strip, piece, c->piece, error))
        return false;
    for (size_t y = 0; y < (size_t)piece.height; y++) {
        const size_t start = y * (size_t)strip.width + (size_t)(piece.x - strip.x);
        for (size_t x = 0, length; x < (size_t)piece.width; x += length + 1) {
            length = strnlen((const char *)c->inside + start + x, (size_t)piece.width - x);
            memcpy(pixels + (start + x) * size, c->piece + (y * (size_t)piece.width + x) * size,
                   length * size);
        }
    }
    return c->covers_a_pixel = true;
}

/* Blocks that the polygons miss are not computed. */
static bool read_inside(fn_job_classes *c, fn_window strip, char *pixels, fn_error *error) {
    bool ok = fn_area_mask(c->job->area, strip, (fn_shape){strip.height, strip.width}, c->inside, error) &&
              fn_check_interruption(error);
    fn_fill_run(c->format, pixels, 0, fn_area(strip), FN_NO_CLASS);
    for (int left = 0, right = 0; ok && left < strip.width; left = right + BLOCK) {
        for (right = left; right < strip.width && is_wanted(c, strip, right);)
            right += BLOCK;
        const fn_window piece =
            fn_intersect(strip, (fn_window){strip.x + left, strip.y, right - left, strip.height});
        ok = right == left || fetch_inside(c, strip, piece, pixels, error);
    }
    return ok;
}

/* Strips come from the top, and the first is the largest. */
static bool read_strip(void *context, fn_window window, void *pixels, fn_error *error) {
    fn_job_classes *c = context;
    const fn_window whole = c->job->area->window;
    const fn_window strip = {whole.x + window.x, whole.y + window.y, window.width, window.height};
    if (!c->job->area->polygons)
        return fetch(c, strip, strip, pixels, error);
    if (!window.y) {
        c->inside = malloc(fn_area(strip));
        c->piece = malloc(fn_area(strip) * (size_t)GDALGetDataTypeSizeBytes(c->format.type));
    }
    if (!c->inside || !c->piece)
        return fn_fail_memory(error, "the area of interest");
    return read_inside(c, strip, pixels, error) &&
           (c->covers_a_pixel || window.y + window.height < whole.height ||
            fn_fail(error, "the area of interest covers no pixel of the imagery"));
}

bool fn_job_classes_open(fn_job_classes *c, const fn_job *job, GDALDatasetH raster, fn_class_format format,
                         fn_error *error) {
    const fn_window whole = job->area->window;
    c->job = job;
    c->format = format;
    c->progress = fn_progress_begin(job->map ? "Mapping" : "Tracing", job->quiet);
    c->source = (fn_class_source){whole.width, whole.height, format, read_strip, c};
    if (!fn_ground_measure(&c->ground, raster, whole, error))
        return false;
    if (job->min_area == 0)
        return true;
    c->filter = fn_speck_filter_open(c->source, &c->ground, job->min_area, 0, error);
    if (c->filter)
        c->source = fn_speck_filter_source(c->filter);
    return c->filter != nullptr;
}

void fn_job_classes_close(fn_job_classes *c) {
    fn_progress_end(&c->progress);
    fn_speck_filter_close(c->filter);
    fn_ground_free(&c->ground);
    free(c->inside);
    free(c->piece);
}

static bool read_piece(void *context, const fn_piece *piece, fn_error *error) {
    const fn_job_classes *c = context;
    fn_window window = piece->window;
    window.x -= c->job->area->window.x;
    window.y -= c->job->area->window.y;
    return c->source.read(c->source.context, window, piece->pixels, error);
}

bool fn_write_filtered_geotiff(const fn_job *job, fn_error *error) {
    if (job->min_area == 0)
        return fn_write_geotiff(job, error);
    fn_job_classes classes = {};
    fn_job filtered = *job;
    filtered.pixels = (fn_pixel_reader){read_piece, &classes};
    const bool ok = fn_job_classes_open(&classes, job, fn_imagery_raster(&job->map->imagery),
                                        (fn_class_format){job->map->type, job->map->nodata}, error) &&
                    fn_write_geotiff(&filtered, error);
    fn_job_classes_close(&classes);
    return ok;
}
