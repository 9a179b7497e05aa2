/* Keeps passwords and signed addresses out of what a batch stores. */
#pragma once

#include "cli/batch/plan.h"

/* The source without its password, and with a hash in place of an address's query, which may hold a secret
 * too. It lasts as CPLSPrintf's results do. */
const char *fn_public_source(const char *source);
/* The same, up to that hash. */
const char *fn_source_without_query(const char *source);
bool fn_has_secret(const fn_sheet *sheet);
/* Why a sheet is bad, in words that may be stored. */
const char *fn_public_fault(const fn_sheet *sheet);
