/* Counts the chances to fail, and picks those that do. FAIL_AT=N fails the Nth, and FAIL_AT=N+ all from it
 * on. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_long chances;

static inline bool fails_now(void) {
    const char *plan = getenv("FAIL_AT");
    char *rest = nullptr;
    const long chance = ++chances, first = plan ? strtol(plan, &rest, 10) : 0;
    return first > 0 && (*rest == '+' ? chance >= first : chance == first);
}

[[gnu::destructor]] static void tell_chances(void) {
    fprintf(stderr, "chances to fail: %ld\n", (long)chances);
}
