/* Writes CSV with commas and decimal points, whatever the locale. The caller checks the file for errors. */
#pragma once

#include <stdio.h>

/* Starts zeroed but for the file. */
typedef struct fn_csv {
    FILE *file;
    bool row_begun;
} fn_csv;

/* Text that a spreadsheet would take for a formula, such as =1+1, gets an apostrophe in front. */
void fn_csv_text(fn_csv *csv, const char *text);
/* NaN is an empty cell. */
void fn_csv_number(fn_csv *csv, double number, int decimals);
void fn_csv_end_row(fn_csv *csv);
