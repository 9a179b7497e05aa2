/* Turns what GDAL reports during some calls into one error of ours. Some of its readers report a failure and
 * return success, or only warn that a file ends early; either would leave parts of a map silently empty. */
#pragma once

#include "engine/base/error.h"

typedef struct fn_trap {
    bool failed;
    fn_error first;
    struct fn_trap *outer;
} fn_trap;

void fn_trap_begin(fn_trap *trap);
/* Reports a failure to this thread's trap, past any handler that GDAL has put in between. */
void fn_trap_fail(const char *message);
/* Returns `ok` unless GDAL reported a failure. The message reads "cannot ACTION NAME: cause". */
bool fn_trap_end(fn_trap *trap, bool ok, const char *action, const char *name, fn_error *error);
