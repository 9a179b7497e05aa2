/* A run's folder and its SQLite database. schema.sql describes the tables. */
#pragma once

#include "engine/base/platform.h"

#include <sqlite3.h>

#define FN_RUN_DATABASE "frednet.sqlite"
#define FN_RUN_MODEL "model.safetensors"
#define FN_RUN_CHECKPOINT "checkpoint.safetensors"
#define FN_RUN_PARTIAL "writing.partial"
enum { FN_RUN_FORMAT = 1 };

/* Serves one thread at a time. */
typedef struct fn_run fn_run;

/* For writing, it makes the folder and the database if need be, and fails while another process writes there.
 */
fn_run *fn_run_open(const char *folder, bool for_writing, fn_error *error);
void fn_run_close(fn_run *run);

/* The path of a file in the run's folder. Opening has checked that any of the run's own fits. */
const char *fn_run_path(const fn_run *run, const char *name, char path[FN_MAX_PATH]);

/* Replaces a file in the run's folder, whole or not at all. */
bool fn_run_write_file(const fn_run *run, const char *name, const void *data, size_t bytes, fn_error *error);

/* One statement. `types` has a letter for each of its parameters, which follow: i for int, l for int64_t, d
 * for double (NULL unless finite), and t for text (which may be null). Statements are prepared once, and
 * kept. */
bool fn_run_execute(fn_run *run, fn_error *error, const char *sql, const char *types, ...);

/* The same, with a call for each row, which may use the run for other statements. Returning false fails. */
typedef bool (*fn_row_reader)(void *context, sqlite3_stmt *row, fn_error *error);
bool fn_run_query(fn_run *run, fn_row_reader read, void *context, fn_error *error, const char *sql,
                  const char *types, ...);

/* Empty for NULL. It lasts until the next row. */
static inline const char *fn_text_at(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

/* The first column of the first row; NaN if there is none, or it is NULL. */
bool fn_run_number(fn_run *run, double *number, fn_error *error, const char *sql, const char *types, ...);

bool fn_run_begin(fn_run *run, fn_error *error);
/* Commits if `ok`, else rolls back. Returns whether all went well. */
bool fn_run_end(fn_run *run, bool ok, fn_error *error);

/* Stores a setting, or checks it against the stored one: the error names the flag and both values. An empty
 * value stands for a flag that was not given. */
bool fn_run_settle(fn_run *run, const char *flag, const char *value, fn_error *error);
