#include "gdal_plugin/trap.h"

#include <cpl_error.h>
#include <string.h>

static thread_local fn_trap *innermost;

static bool warns_of_lost_pixels(const char *message) {
    return strcasestr(message, "premature end") ||
           (strstr(message, "Corrupt JPEG data") && !strstr(message, "extraneous bytes"));
}

static void keep_first(fn_trap *trap, const char *message) {
    if (!trap->failed)
        fn_error_set(&trap->first, "%s", message);
    trap->failed = true;
}

/* GDAL quotes the whole statement, which would leave no room for the cause. */
static const char *without_sql(const char *message) {
    static const char END[] = ") failed: ";
    const char *end = STARTS_WITH(message, "sqlite3_") ? strstr(message, END) : nullptr;
    return end ? end + strlen(END) : message;
}

static void CPL_STDCALL take_report(CPLErr level, CPLErrorNum number, const char *message) {
    (void)number;
    if (level >= CE_Failure || warns_of_lost_pixels(message))
        keep_first(CPLGetErrorHandlerUserData(), without_sql(message));
}

void fn_trap_fail(const char *message) {
    if (innermost)
        keep_first(innermost, message);
    else
        CPLError(CE_Failure, CPLE_FileIO, "%s", message);
}

void fn_trap_begin(fn_trap *trap) {
    trap->failed = false;
    trap->outer = innermost;
    innermost = trap;
    CPLPushErrorHandlerEx(take_report, trap);
    CPLSetCurrentErrorHandlerCatchDebug(FALSE);
}

bool fn_trap_end(fn_trap *trap, bool ok, const char *action, const char *name, fn_error *error) {
    innermost = trap->outer;
    CPLPopErrorHandler();
    CPLErrorReset();
    return (ok && !trap->failed) || fn_fail(error, "cannot %s %s%s%s", action, name, trap->failed ? ": " : "",
                                            trap->failed ? trap->first.message : "");
}
