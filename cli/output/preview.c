/* A picture to look at: the imagery, the map and a legend, side by side. */
#include "cli/output/delivery.h"
#include "cli/progress.h"
#include "gdal_plugin/map_reading.h"

#include <cairo.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum {
    SMALLEST_PANEL = 512,
    LARGEST_PANEL = 1024,
    GAP = 16,
    ROW = 28,
    SWATCH = 20,
    FONT = 17,
    WIDEST_NAME = 400,
    RAMP_STEPS = 5
};
static constexpr uint32_t WHITE = 0xffffff;

typedef struct {
    const fn_job *job;
    fn_shape panel;
    unsigned char *inside;
    float *values;
    cairo_surface_t *surface;
    fn_legend legend;
} picture;

typedef struct {
    int rows, columns, column_width;
} legend_layout;

/* In the ground's proportions, which a geographic raster's pixels do not have. */
static fn_shape panel_size(const fn_map *map, fn_window window) {
    const double width = window.width * (map->ground[0] > 0 ? map->ground[0] / map->ground[1] : 1);
    const double longest = fmax(width, window.height),
                 zoom = fmin(fmax(longest, SMALLEST_PANEL), LARGEST_PANEL) / longest;
    return (fn_shape){fn_max(1, (int)lround(window.height * zoom)), fn_max(1, (int)lround(width * zoom))};
}

static uint32_t packed(const unsigned char color[3]) {
    return (uint32_t)color[0] << 16 | (uint32_t)color[1] << 8 | color[2];
}

static unsigned char to_byte(float share) {
    return (unsigned char)lroundf(255 * fminf(fmaxf(share, 0), 1));
}

static uint32_t *panel_pixel(const picture *p, int panel, size_t index) {
    unsigned char *line = cairo_image_surface_get_data(p->surface) +
                          (GAP + index / p->panel.width) * (size_t)cairo_image_surface_get_stride(p->surface);
    return (uint32_t *)line + GAP + (size_t)panel * (p->panel.width + GAP) + index % p->panel.width;
}

static bool read_map(picture *p, fn_error *error) {
    fn_map *map = p->job->map;
    const fn_window window = p->job->area->window;
    int *columns = fn_pick_nearest(window.x, window.width, map->width, p->panel.width);
    int *rows = fn_pick_nearest(window.y, window.height, map->height, p->panel.height);
    fn_progress progress = fn_progress_begin("Mapping", p->job->quiet);
    const fn_request request = {{p->panel.width, 0, columns},
                                {p->panel.height, 0, rows},
                                1,
                                (const int[]){1},
                                p->values,
                                GDT_Float32,
                                sizeof(float),
                                (GSpacing)sizeof(float) * p->panel.width,
                                0,
                                fn_progress_report,
                                &progress,
                                {window, .single_pass = true}};
    const bool ok =
        ((columns && rows) || fn_fail_memory(error, "the picture")) && fn_map_read(map, &request, error);
    fn_progress_end(&progress);
    CPLFree(columns);
    CPLFree(rows);
    return ok;
}

static void draw_map(const picture *p) {
    for (size_t i = 0; i < fn_shape_area(p->panel); i++) {
        uint32_t color = WHITE;
        if (p->job->map->options.output == FN_OUTPUT_CONFIDENCE && !isnan(p->values[i]))
            color = to_byte(p->values[i]) * 0x010101U;
        for (int k = 0; p->job->map->options.output == FN_OUTPUT_CLASSES && k < p->legend.count; k++)
            if (p->values[i] == (float)p->legend.entries[k].value)
                color = packed(p->legend.entries[k].color);
        *panel_pixel(p, 1, i) = p->inside[i] ? color : WHITE;
    }
}

/* Shows the model's first three bands. Wider types than bytes are stretched around the model's means. */
static bool draw_imagery(const picture *p, fn_error *error) {
    const fn_map *map = p->job->map;
    const fn_recipe *recipe = &map->imagery.recipe;
    fn_chunk *chunk = fn_chunk_read_resized(fn_imagery_raster(&map->imagery), recipe, p->job->area->window,
                                            p->panel, error);
    const size_t area = fn_shape_area(p->panel);
    for (size_t i = 0; chunk && chunk->values && i < area; i++) {
        unsigned char color[3];
        for (int channel = 0; channel < 3; channel++) {
            const int band = recipe->model_bands < 3 ? 0 : channel;
            const fn_band *statistics = &map->model->metadata.bands[band];
            color[channel] =
                chunk->holds_bytes
                    ? ((const unsigned char *)chunk->values)[band * area + i]
                    : to_byte(0.5F + (((const float *)chunk->values)[band * area + i] - statistics->mean) /
                                         (5 * statistics->std));
        }
        if (!chunk->states || chunk->states[i] != FN_PIXEL_NODATA)
            *panel_pixel(p, 0, i) = packed(color);
    }
    const bool ok = chunk != nullptr;
    fn_chunk_free(chunk);
    return ok;
}

static void choose_legend(picture *p) {
    static const char *const STEPS[RAMP_STEPS] = {"confidence 1", "0.75", "0.5", "0.25", "0"};
    p->legend = p->job->map->legend;
    if (p->job->map->options.output == FN_OUTPUT_CLASSES)
        return;
    p->legend.count = RAMP_STEPS;
    for (int i = 0; i < RAMP_STEPS; i++) {
        const unsigned char grey = to_byte(1 - (float)i / (RAMP_STEPS - 1));
        p->legend.entries[i] = (fn_class){i, STEPS[i], {grey, grey, grey}};
    }
}

static cairo_t *pen_for(cairo_surface_t *surface) {
    cairo_t *pen = cairo_create(surface);
    cairo_select_font_face(pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(pen, FONT);
    cairo_set_line_width(pen, 1);
    return pen;
}

static legend_layout lay_out_legend(const picture *p) {
    cairo_surface_t *scrap = cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1);
    cairo_t *pen = pen_for(scrap);
    double widest = 0;
    for (int i = 0; i < p->legend.count; i++) {
        cairo_text_extents_t extents;
        cairo_text_extents(pen, p->legend.entries[i].name, &extents);
        widest = fmax(widest, extents.x_advance);
    }
    cairo_destroy(pen);
    cairo_surface_destroy(scrap);
    const int rows = fn_min(p->legend.count, fn_max(p->panel.height, SMALLEST_PANEL) / ROW);
    return (legend_layout){rows, fn_divide_up(p->legend.count, rows),
                           ROW + (int)ceil(fmin(widest, WIDEST_NAME)) + GAP};
}

static void draw_legend(const picture *p, legend_layout layout, cairo_t *pen) {
    for (int i = 0; i < p->legend.count; i++) {
        const fn_class *entry = &p->legend.entries[i];
        const int left = 2 * p->panel.width + 3 * GAP + i / layout.rows * layout.column_width,
                  top = GAP + i % layout.rows * ROW;
        cairo_save(pen);
        cairo_rectangle(pen, left, top, layout.column_width - GAP, ROW);
        cairo_clip(pen);
        cairo_rectangle(pen, left + 0.5, top + 0.5, SWATCH, SWATCH);
        cairo_set_source_rgb(pen, entry->color[0] / 255.0, entry->color[1] / 255.0, entry->color[2] / 255.0);
        cairo_fill_preserve(pen);
        cairo_set_source_rgb(pen, 0.1, 0.1, 0.1);
        cairo_stroke(pen);
        cairo_move_to(pen, left + ROW, top + FONT);
        cairo_show_text(pen, entry->name);
        cairo_restore(pen);
    }
}

static bool check(cairo_status_t status, const picture *p, fn_error *error) {
    return status == CAIRO_STATUS_SUCCESS ||
           fn_fail(error, "cannot write %s: %s", p->job->delivery->target,
                   status == CAIRO_STATUS_WRITE_ERROR ? VSIStrerror(errno) : cairo_status_to_string(status));
}

static bool draw(picture *p, fn_error *error) {
    const legend_layout layout = lay_out_legend(p);
    p->surface = cairo_image_surface_create(
        CAIRO_FORMAT_RGB24, 2 * p->panel.width + 3 * GAP + layout.columns * layout.column_width,
        fn_max(p->panel.height, layout.rows * ROW) + 2 * GAP);
    cairo_t *pen = pen_for(p->surface);
    cairo_set_source_rgb(pen, 1, 1, 1);
    cairo_paint(pen);
    draw_legend(p, layout, pen);
    cairo_surface_flush(p->surface);
    bool ok = check(cairo_status(pen), p, error) && draw_imagery(p, error);
    if (ok) {
        draw_map(p);
        cairo_surface_mark_dirty(p->surface);
        char *path = fn_delivery_path(p->job->delivery, "");
        ok = check(cairo_surface_write_to_png(p->surface, path), p, error);
        CPLFree(path);
    }
    cairo_destroy(pen);
    cairo_surface_destroy(p->surface);
    return ok;
}

bool fn_write_preview(const fn_job *job, fn_error *error) {
    if (job->map->options.output == FN_OUTPUT_PROBABILITIES)
        return fn_fail(error, "a .png shows classes or confidence; write probabilities to a .tif");
    picture p = {job, .panel = panel_size(job->map, job->area->window)};
    choose_legend(&p);
    p.inside = malloc(fn_shape_area(p.panel));
    p.values = malloc(fn_shape_area(p.panel) * sizeof(float));
    const bool ok = ((p.inside && p.values) || fn_fail_memory(error, "the picture")) &&
                    fn_area_mask(job->area, job->area->window, p.panel, p.inside, error) &&
                    read_map(&p, error) && draw(&p, error);
    free(p.inside);
    free(p.values);
    return ok;
}
