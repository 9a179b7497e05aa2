#include "training/run/database.h"

#include "engine/base/arithmetic.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { APPLICATION_ID = 0x4672654E, LONGEST_NAME = 96, BUSY_MILLISECONDS = 30000 };

extern const char fn_run_schema[];

struct fn_run {
    char folder[FN_MAX_PATH - LONGEST_NAME];
    sqlite3 *database;
    int lock;
};

const char *fn_run_path(const fn_run *run, const char *name, char path[FN_MAX_PATH]) {
    snprintf(path, FN_MAX_PATH, "%s/%.*s", run->folder, LONGEST_NAME - 1, name);
    return path;
}

/* The run's lock makes one name for the unfinished file enough. */
bool fn_run_write_file(const fn_run *run, const char *name, const void *data, size_t bytes, fn_error *error) {
    char path[FN_MAX_PATH], partial[FN_MAX_PATH];
    return fn_write_file_through(fn_run_path(run, FN_RUN_PARTIAL, partial), fn_run_path(run, name, path),
                                 data, bytes) ||
           fn_fail(error, "cannot write %s: %s. The same command resumes", path, strerror(errno));
}

static bool fail(const fn_run *run, fn_error *error) {
    /* SQLite does not note the system's cause for every failure. */
    const int cause =
        sqlite3_errcode(run->database) == SQLITE_IOERR ? sqlite3_system_errno(run->database) : 0;
    return fn_fail(error, "%s/" FN_RUN_DATABASE ": %s", run->folder,
                   cause ? strerror(cause) : sqlite3_errmsg(run->database));
}

/* SQLite lists a connection's statements, so they need no table of ours. */
static sqlite3_stmt *idle_statement(const fn_run *run, const char *sql) {
    sqlite3_stmt *statement = sqlite3_next_stmt(run->database, nullptr);
    while (statement && (sqlite3_stmt_busy(statement) || strcmp(sqlite3_sql(statement), sql) != 0))
        statement = sqlite3_next_stmt(run->database, statement);
    if (!statement)
        sqlite3_prepare_v2(run->database, sql, -1, &statement, nullptr);
    return statement;
}

static int bind_number(sqlite3_stmt *statement, int index, double number) {
    return isfinite(number) ? sqlite3_bind_double(statement, index, number)
                            : sqlite3_bind_null(statement, index);
}

static bool query(fn_run *run, fn_row_reader read, void *context, fn_error *error, const char *sql,
                  const char *types, va_list values) {
    sqlite3_stmt *statement = idle_statement(run, sql);
    int status = statement ? SQLITE_OK : SQLITE_ERROR;
    for (int i = 0; status == SQLITE_OK && types[i]; i++)
        status = types[i] == 'i'   ? sqlite3_bind_int(statement, i + 1, va_arg(values, int))
                 : types[i] == 'l' ? sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t))
                 : types[i] == 'd'
                     ? bind_number(statement, i + 1, va_arg(values, double))
                     : sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
    bool ok = status == SQLITE_OK || fail(run, error);
    while (ok && (status = sqlite3_step(statement)) != SQLITE_DONE)
        ok = status == SQLITE_ROW ? !read || read(context, statement, error) : fail(run, error);
    sqlite3_reset(statement);
    return ok;
}

bool fn_run_query(fn_run *run, fn_row_reader read, void *context, fn_error *error, const char *sql,
                  const char *types, ...) {
    va_list values;
    va_start(values, types);
    const bool ok = query(run, read, context, error, sql, types, values);
    va_end(values);
    return ok;
}

bool fn_run_execute(fn_run *run, fn_error *error, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    const bool ok = query(run, nullptr, nullptr, error, sql, types, values);
    va_end(values);
    return ok;
}

static bool read_number(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    double *number = context;
    if (isnan(*number) && sqlite3_column_type(row, 0) != SQLITE_NULL)
        *number = sqlite3_column_double(row, 0);
    return true;
}

bool fn_run_number(fn_run *run, double *number, fn_error *error, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    *number = NAN;
    const bool ok = query(run, read_number, number, error, sql, types, values);
    va_end(values);
    return ok;
}

bool fn_run_begin(fn_run *run, fn_error *error) {
    return fn_run_execute(run, error, "BEGIN IMMEDIATE", "");
}

bool fn_run_end(fn_run *run, bool ok, fn_error *error) {
    if (ok && fn_run_execute(run, error, "COMMIT", ""))
        return true;
    sqlite3_exec(run->database, "ROLLBACK", nullptr, nullptr, nullptr);
    return false;
}

static bool refuse_change(void *run, sqlite3_stmt *row, fn_error *error) {
    const char *flag = (const char *)sqlite3_column_text(row, 0),
               *was = (const char *)sqlite3_column_text(row, 1),
               *is = (const char *)sqlite3_column_text(row, 2);
    if (!flag || !was || !is)
        return fn_fail_memory(error, "the settings");
    return fn_fail(
        error,
        "--%s has changed since the run in %s began: it was %s, and is now %s. Change it back to resume, "
        "or choose another --out",
        flag, ((const fn_run *)run)->folder, *was ? was : "not given", *is ? is : "not given");
}

bool fn_run_settle(fn_run *run, const char *flag, const char *value, fn_error *error) {
    return fn_run_query(run, refuse_change, run, error,
                        "SELECT name, value, ?2 FROM settings WHERE name = ?1 AND value != ?2", "tt", flag,
                        value) &&
           fn_run_execute(run, error, "INSERT OR IGNORE INTO settings VALUES (?, ?)", "tt", flag, value);
}

static bool run_script(fn_run *run, const char *sql, fn_error *error) {
    return sqlite3_exec(run->database, sql, nullptr, nullptr, nullptr) == SQLITE_OK || fail(run, error);
}

static bool check_format(fn_run *run, bool for_writing, fn_error *error) {
    double tables, application, format;
    if (!fn_run_number(run, &tables, error, "SELECT count(*) FROM sqlite_master", "") ||
        (for_writing && tables == 0 &&
         !(fn_run_begin(run, error) && fn_run_end(run, run_script(run, fn_run_schema, error), error))) ||
        !fn_run_number(run, &application, error, "PRAGMA application_id", "") ||
        !fn_run_number(run, &format, error, "PRAGMA user_version", ""))
        return false;
    if (application != APPLICATION_ID)
        return fn_fail(error, "%s/" FN_RUN_DATABASE " is not the database of a FreDNet run", run->folder);
    return format <= FN_RUN_FORMAT ||
           fn_fail(error,
                   "the run in %s has format %.0f, and this release reads up to format %d: upgrade FreDNet",
                   run->folder, format, FN_RUN_FORMAT);
}

static bool connect(fn_run *run, bool for_writing, fn_error *error) {
    char path[FN_MAX_PATH];
    if (for_writing && (run->lock = fn_lock_folder(run->folder, error)) < 0)
        return false;
    const int access = for_writing ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    if (sqlite3_open_v2(fn_run_path(run, FN_RUN_DATABASE, path), &run->database, access, nullptr) !=
        SQLITE_OK)
        return fail(run, error);
    sqlite3_busy_timeout(run->database, BUSY_MILLISECONDS);
    /* With a write-ahead log, no reader can hold the run up. */
    return check_format(run, for_writing, error) &&
           (!for_writing || run_script(run, "PRAGMA journal_mode = WAL", error));
}

fn_run *fn_run_open(const char *folder, bool for_writing, fn_error *error) {
    fn_run *run = calloc(1, sizeof *run);
    if (!run) {
        fn_error_set(error, "out of memory for the run");
        return nullptr;
    }
    run->lock = -1;
    const bool fits = snprintf(run->folder, sizeof run->folder, "%s", folder) < (int)sizeof run->folder;
    for (size_t end = strlen(run->folder); end > 1 && run->folder[end - 1] == '/'; end--)
        run->folder[end - 1] = '\0';
    if ((fits || fn_fail(error, "the name of the run's folder is too long")) &&
        connect(run, for_writing, error))
        return run;
    fn_run_close(run);
    return nullptr;
}

void fn_run_close(fn_run *run) {
    if (!run)
        return;
    for (sqlite3_stmt *statement; run->database && (statement = sqlite3_next_stmt(run->database, nullptr));)
        sqlite3_finalize(statement);
    /* One plain file can be copied, and read where nothing may be written. This fails while others read.
     * Only the header changes, and a journal on the disk that a failure left behind would shut readers out.
     */
    if (run->lock >= 0 && run->database && sqlite3_busy_timeout(run->database, 0) == SQLITE_OK)
        sqlite3_exec(run->database, "PRAGMA journal_mode = MEMORY", nullptr, nullptr, nullptr);
    sqlite3_close(run->database);
    fn_unlock_folder(run->lock);
    free(run);
}
