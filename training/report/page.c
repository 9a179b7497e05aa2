#include "training/report/page.h"

#include <cpl_string.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

void fn_page_put(const fn_page *page, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vfprintf(page->out, format, values);
    va_end(values);
}

void fn_page_text(const fn_page *page, const char *text) {
    char *escaped = CPLEscapeString(text ? text : "", -1, CPLES_XML);
    fn_page_put(page, "%s", escaped ? escaped : "");
    CPLFree(escaped);
}

void fn_page_count(const fn_page *page, int64_t count) {
    int64_t unit = 1;
    while (count / unit >= 1000)
        unit *= 1000;
    fn_page_put(page, "%" PRId64, count / unit);
    for (unit /= 1000; unit; unit /= 1000)
        fn_page_put(page, ",%03d", (int)(count / unit % 1000));
}

void fn_page_percent(const fn_page *page, double fraction) {
    if (isnan(fraction))
        fn_page_put(page, "&ndash;");
    else if (fraction > 0 && fraction < 0.0005)
        fn_page_put(page, "&lt;0.1");
    else
        fn_page_put(page, "%.1f", 100 * fraction);
}

void fn_page_swatch(const fn_page *page, uint32_t color) {
    fn_page_put(page, "<i style=\"background:#%06x\"></i>", color);
}

void fn_page_class(const fn_page *page, int index) {
    if (index < 0 || index >= page->data->classes)
        return;
    fn_page_swatch(page, fn_packed_color(page->data->about.classes[index].color));
    fn_page_text(page, page->data->about.classes[index].name);
}

static cairo_status_t append(void *stream, const unsigned char *bytes, unsigned int count) {
    return fwrite(bytes, 1, count, stream) == count ? CAIRO_STATUS_SUCCESS : CAIRO_STATUS_NO_MEMORY;
}

bool fn_page_picture(const fn_page *page, cairo_surface_t *surface, const char *description,
                     fn_error *error) {
    char *png = nullptr;
    size_t bytes = 0;
    FILE *stream = open_memstream(&png, &bytes);
    cairo_status_t status =
        stream ? cairo_surface_write_to_png_stream(surface, append, stream) : CAIRO_STATUS_NO_MEMORY;
    if (stream && fclose(stream))
        status = CAIRO_STATUS_NO_MEMORY;
    if (status == CAIRO_STATUS_SUCCESS) {
        char *encoded = CPLBase64Encode((int)bytes, (const GByte *)png);
        fn_page_put(page, "<img alt=\"%s\" src=\"data:image/png;base64,%s\">", description, encoded);
        CPLFree(encoded);
    }
    free(png);
    cairo_surface_destroy(surface);
    return status == CAIRO_STATUS_SUCCESS ||
           fn_fail(error, "cannot draw the report's pictures: %s", cairo_status_to_string(status));
}

double fn_column_number(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN : sqlite3_column_double(row, column);
}

typedef struct {
    const fn_page *page;
    const char *title;
    const fn_page_column *columns;
    bool begun;
} table;

static const char *alignment(fn_cell_kind kind) {
    return kind == FN_CELL_TEXT || kind == FN_CELL_CLASS ? " class=\"text\"" : "";
}

static void begin_table(table *t, int columns) {
    if (t->title)
        fn_page_put(t->page, "<div><h3>%s</h3>", t->title);
    fn_page_put(t->page, "<div class=\"wide\"><table><tr>");
    for (int i = 0; i < columns; i++)
        fn_page_put(t->page, "<th%s>%s</th>", alignment(t->columns[i].kind), t->columns[i].heading);
    fn_page_put(t->page, "</tr>\n");
    t->begun = true;
}

static bool write_row(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    table *t = context;
    if (!t->begun)
        begin_table(t, sqlite3_column_count(row));
    fn_page_put(t->page, "<tr>");
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const fn_cell_kind kind = t->columns[i].kind;
        fn_page_put(t->page, "<td%s>", alignment(kind));
        if (kind == FN_CELL_TEXT)
            fn_page_text(t->page, (const char *)sqlite3_column_text(row, i));
        else if (kind == FN_CELL_COUNT)
            fn_page_count(t->page, sqlite3_column_int64(row, i));
        else if (kind == FN_CELL_PERCENT)
            fn_page_percent(t->page, fn_column_number(row, i));
        else
            fn_page_class(t->page, sqlite3_column_int(row, i));
        fn_page_put(t->page, "</td>");
    }
    fn_page_put(t->page, "</tr>\n");
    return true;
}

bool fn_page_table(const fn_page *page, const char *title, const fn_page_column *columns, const char *sql,
                   fn_error *error) {
    table t = {page, title, columns, false};
    const bool ok = fn_run_query(page->run, write_row, &t, error, sql, "");
    if (t.begun)
        fn_page_put(page, "</table></div>%s\n", title ? "</div>" : "");
    return ok;
}
