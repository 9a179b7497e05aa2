/* Prints a table on the standard output: for reading, as CSV, or as a JSON array of objects. */
#pragma once

#include "engine/base/error.h"

typedef enum fn_layout { FN_FOR_READING, FN_AS_CSV, FN_AS_JSON } fn_layout;

typedef enum fn_column_kind { FN_TEXT, FN_COUNTED, FN_HECTARES, FN_SHARE } fn_column_kind;

typedef struct fn_column {
    const char *key;     /* in CSV and JSON */
    const char *heading; /* for reading; null leaves the column out there */
    fn_column_kind kind; /* a share is a fraction, and for reading a percentage */
} fn_column;

/* NaN stands for a number that is not known. */
typedef struct fn_cell {
    double number;
    const char *text;
} fn_cell;

typedef struct fn_table {
    fn_layout layout;
    const fn_column *columns;
    int column_count;
    int text_width; /* for reading: the longest text, in characters */
    long rows;
} fn_table;

void fn_table_begin(fn_table *table);
void fn_table_row(fn_table *table, const fn_cell *cells);
void fn_table_end(const fn_table *table);

/* In characters of UTF-8. */
int fn_text_width(const char *text);
/* Prints "key": value, after `before`. */
void fn_print_member(const char *before, fn_column column, fn_cell cell);
/* Fails if the standard output did not take all that was printed. */
bool fn_finish_printing(fn_error *error);
