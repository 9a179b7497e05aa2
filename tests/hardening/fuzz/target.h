/* What the libFuzzer targets share. scripts/fuzz builds and runs them. */
#pragma once

#include "engine/base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs("not so: " #condition "\n", stderr), abort()))

/* For the caller to free. It ends right after its zero, so that the sanitizer sees a step past that. */
static inline char *text_of(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    return text;
}

/* Returns `ok`. A refusal must have filled in the error, which started empty. */
static inline bool accepted(bool ok, const fn_error *error) {
    REQUIRE(ok || error->message[0]);
    return ok;
}
