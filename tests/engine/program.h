/* What the programs that drive the engine for tests and benchmarks share. */
#pragma once

#include "engine/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static fn_error error;

/* Otherwise ends the program with `error`. */
static inline void require(bool ok) {
    if (!ok) {
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.message);
        exit(EXIT_FAILURE);
    }
}

static inline int number(const char *text) {
    return (int)strtol(text, nullptr, 10);
}
