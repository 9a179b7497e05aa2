/* Writing the report's HTML. Failures to write show when the page is closed. */
#pragma once

#include "training/scores/assessment.h"

#include <cairo.h>
#include <stdio.h>

typedef struct fn_page {
    FILE *out;
    fn_run *run;
    const fn_dataset *data;
} fn_page;

/* For markup and numbers. Users' text goes through fn_page_text. */
[[gnu::format(printf, 2, 3)]] void fn_page_put(const fn_page *page, const char *format, ...);
/* Stays text, in an element or a quoted attribute. */
void fn_page_text(const fn_page *page, const char *text);
/* With its thousands set apart. */
void fn_page_count(const fn_page *page, int64_t count);
/* A fraction as a percentage, without the sign; a dash for NaN. */
void fn_page_percent(const fn_page *page, double fraction);
void fn_page_swatch(const fn_page *page, uint32_t color);
/* Its swatch and its name. */
void fn_page_class(const fn_page *page, int index);

/* An image element that holds the surface, which it destroys. */
bool fn_page_picture(const fn_page *page, cairo_surface_t *surface, const char *description, fn_error *error);

typedef enum fn_cell_kind { FN_CELL_TEXT, FN_CELL_COUNT, FN_CELL_PERCENT, FN_CELL_CLASS } fn_cell_kind;

typedef struct fn_page_column {
    const char *heading;
    fn_cell_kind kind;
} fn_page_column;

/* A query's rows as a table under a title, which may be null; nothing if there are none. */
bool fn_page_table(const fn_page *page, const char *title, const fn_page_column *columns, const char *sql,
                   fn_error *error);

/* NaN for NULL. */
double fn_column_number(sqlite3_stmt *row, int column);

static inline uint32_t fn_packed_color(const unsigned char color[3]) {
    return (uint32_t)color[0] << 16 | (uint32_t)color[1] << 8 | color[2];
}
