/* Failures travel up as a message in the caller's struct. */
#pragma once

#include "engine/frednet.h"

typedef frednet_error fn_error;

[[gnu::format(printf, 2, 3)]] void fn_error_set(fn_error *error, const char *format, ...);

/* Puts "context: " in front of the message. */
void fn_error_prefix(fn_error *error, const char *context);

/* For `return fn_fail(error, ...)`. A macro, so that static analysis sees the false. */
#define fn_fail(error, ...) (fn_error_set(error, __VA_ARGS__), false)
#define fn_fail_memory(error, what) fn_fail(error, "out of memory for %s", what)

#define FN_INTERRUPTED "interrupted"
#define fn_fail_interrupted(error) fn_fail(error, FN_INTERRUPTED)
