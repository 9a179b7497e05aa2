/* Line charts as SVG. */
#include "training/report/sections.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_POINTS = 300, MOST_LINES = 20, MOST_DOTS = 30 };
/* The margins have room for labels such as 0.00015 and 10000000. */
enum { WIDTH = 520, HEIGHT = 250, LEFT = 62, RIGHT = WIDTH - 32, TOP = 10, BOTTOM = HEIGHT - 38 };
enum { X, Y };

typedef struct {
    const char *name;
    uint32_t color;
    int count;
    double points[MOST_POINTS][2];
} line;

typedef struct {
    const char *title, *unit; /* of x */
    double marked;            /* the best model's x, or NaN */
    int line_count;
    line lines[MOST_LINES];
} chart;

typedef struct {
    double step;
    int steps;
} axis;

/* A chart's rows hold x and each line's y, or else x, y and the line's index. */
static void add_point(line *to, sqlite3_stmt *row, int column) {
    const double y = fn_column_number(row, column);
    if (to->count == MOST_POINTS || !isfinite(y))
        return;
    to->points[to->count][X] = sqlite3_column_double(row, 0);
    to->points[to->count++][Y] = y;
}

static bool read_columns(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    chart *c = context;
    for (int i = 0; i < c->line_count; i++)
        add_point(&c->lines[i], row, i + 1);
    return true;
}

static bool read_indexed(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    chart *c = context;
    const int index = sqlite3_column_int(row, 2);
    if (index >= 0 && index < c->line_count)
        add_point(&c->lines[index], row, 1);
    return true;
}

/* From zero, in steps of 1, 2 or 5 times a power of ten. */
static axis fit_axis(const chart *c, int dimension) {
    double most = 0;
    for (const line *l = c->lines; l < c->lines + c->line_count; l++)
        for (int i = 0; i < l->count; i++)
            most = fmax(most, l->points[i][dimension]);
    most = most > 0 ? most : 1;
    const double rough = fmax(most / 6, dimension == X), power = pow(10, floor(log10(rough)));
    const double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    return (axis){step, (int)ceil(most / step - 1e-9)};
}

static double place(const axis axes[2], int dimension, double value) {
    const double share = value / (axes[dimension].step * axes[dimension].steps);
    return dimension == X ? LEFT + share * (RIGHT - LEFT) : BOTTOM - share * (BOTTOM - TOP);
}

static void put_axes(const fn_page *page, const chart *c, const axis axes[2]) {
    for (int i = 0; i <= axes[Y].steps; i++) {
        const double value = i * axes[Y].step, y = place(axes, Y, value);
        fn_page_put(
            page,
            "<path class=\"%s\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>",
            i ? "grid" : "base", LEFT, y, RIGHT, LEFT - 6, y + 4, value);
    }
    for (int i = 0; i <= axes[X].steps; i++)
        fn_page_put(page, "<text x=\"%.1f\" y=\"%d\">%.0f</text>", place(axes, X, i * axes[X].step),
                    BOTTOM + 17, i * axes[X].step);
    fn_page_put(page, "<text x=\"%d\" y=\"%d\">%s</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 4, c->unit);
    if (c->marked <= axes[X].step * axes[X].steps)
        fn_page_put(page, "<path class=\"best\" d=\"M%.1f %dV%d\"/>", place(axes, X, c->marked), TOP, BOTTOM);
}

static void put_line(const fn_page *page, const line *l, const axis axes[2]) {
    fn_page_put(page, "<g color=\"#%06x\"><title>", l->color);
    fn_page_text(page, l->name);
    fn_page_put(page, "</title><polyline points=\"");
    for (int i = 0; i < l->count; i++)
        fn_page_put(page, "%.1f,%.1f ", place(axes, X, l->points[i][X]), place(axes, Y, l->points[i][Y]));
    fn_page_put(page, "\"/>");
    for (int i = 0; l->count <= MOST_DOTS && i < l->count; i++)
        fn_page_put(page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.5\"/>", place(axes, X, l->points[i][X]),
                    place(axes, Y, l->points[i][Y]));
    fn_page_put(page, "</g>\n");
}

static void put_chart(const fn_page *page, const chart *c) {
    int points = 0;
    for (int i = 0; i < c->line_count; i++)
        points += c->lines[i].count;
    if (!points)
        return;
    const axis axes[2] = {fit_axis(c, X), fit_axis(c, Y)};
    fn_page_put(page, "<div><h3>%s</h3><svg role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %d\">", c->title,
                c->title, WIDTH, HEIGHT);
    put_axes(page, c, axes);
    for (int i = 0; i < c->line_count; i++)
        put_line(page, &c->lines[i], axes);
    fn_page_put(page, "</svg><p class=\"legend\">");
    for (int i = 0; c->line_count > 1 && i < c->line_count; i++) {
        fn_page_put(page, "<span>");
        fn_page_swatch(page, c->lines[i].color);
        fn_page_text(page, c->lines[i].name);
        fn_page_put(page, "</span> ");
    }
    fn_page_put(page, "</p></div>\n");
}

static void begin_chart(chart *c, const char *title, const char *unit, double marked) {
    c->title = title, c->unit = unit, c->marked = marked, c->line_count = 0;
}

static void add_line(chart *c, const char *name, uint32_t color) {
    line *added = &c->lines[c->line_count++];
    added->name = name, added->color = color, added->count = 0;
}

/* A point is the mean of as many steps or epochs as the query's parameter says. */
static bool draw(const fn_page *page, chart *c, fn_row_reader read, const char *sql, double last,
                 fn_error *error) {
    const bool ok =
        fn_run_query(page->run, read, c, error, sql, "l", (int64_t)fmax(1, ceil(last / MOST_POINTS)));
    put_chart(page, c);
    return ok;
}

static bool draw_validation(const fn_page *page, chart *c, double best_epoch, fn_error *error) {
    double epochs;
    begin_chart(c, "Validation scores, in per cent", "epoch", best_epoch);
    add_line(c, "mIoU", 0x2166ac);
    add_line(c, "AF", 0xe08214);
    add_line(c, "overall accuracy", 0x8a9199);
    if (!fn_run_number(page->run, &epochs, error, "SELECT max(epoch) FROM confusion WHERE split = 'val'",
                       "") ||
        !draw(page, c, read_columns,
              "SELECT avg(epoch), 100 * avg(miou), 100 * avg(af), 100 * avg(oa) FROM metrics "
              "WHERE split = 'val' GROUP BY (epoch - 1) / ? ORDER BY 1",
              epochs, error))
        return false;
    if (page->data->classes > MOST_LINES)
        return true;
    begin_chart(c, "Validation IoU by class, in per cent", "epoch", best_epoch);
    for (int i = 0; i < page->data->classes; i++)
        add_line(c, page->data->about.classes[i].name, fn_packed_color(page->data->about.classes[i].color));
    return draw(
        page, c, read_indexed,
        "SELECT avg(epoch), 100 * avg(iou), class FROM class_metrics WHERE split = 'val' AND reference "
        "GROUP BY class, (epoch - 1) / ? ORDER BY 1",
        epochs, error);
}

static bool draw_steps(const fn_page *page, chart *c, double steps, double best_step, fn_error *error) {
    begin_chart(c, "Training loss", "step", best_step);
    add_line(c, "loss", 0x2166ac);
    if (!draw(page, c, read_columns,
              "SELECT avg(step), avg(loss) FROM steps GROUP BY (step - 1) / ? ORDER BY 1", steps, error))
        return false;
    begin_chart(c, "Learning rate", "step", best_step);
    add_line(c, "rate", 0x2166ac);
    return draw(page, c, read_columns,
                "SELECT avg(step), avg(rate) FROM steps GROUP BY (step - 1) / ? ORDER BY 1", steps, error);
}

bool fn_report_curves(const fn_page *page, fn_error *error) {
    double steps, best_epoch, best_step;
    if (!fn_run_number(page->run, &steps, error, "SELECT max(step) FROM steps", "") ||
        !fn_run_number(page->run, &best_epoch, error, "SELECT best_epoch FROM run", "") ||
        !fn_run_number(page->run, &best_step, error, "SELECT max(step) FROM steps WHERE epoch = ?", "d",
                       best_epoch))
        return false;
    if (isnan(steps))
        return true;
    chart *c = malloc(sizeof *c);
    if (!c)
        return fn_fail_memory(error, "the report's curves");
    fn_page_put(page, "<h2>Training</h2><div class=\"halves\">\n");
    const bool ok =
        draw_validation(page, c, best_epoch, error) && draw_steps(page, c, steps, best_step, error);
    fn_page_put(page, "</div>\n");
    if (!isnan(best_epoch))
        fn_page_put(page, "<p class=\"note\">The dashed line marks the model that was kept.</p>\n");
    free(c);
    return ok;
}
