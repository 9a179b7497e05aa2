/* The share of a batch that one process does. */
#pragma once

#include "cli/batch/plan.h"

typedef struct fn_share_of_work {
    int first, end; /* in the plan's order */
    int part;       /* of the one sheet, or FN_WHOLE */
} fn_share_of_work;

/* Reads "I/N". null gives 1/1. */
bool fn_parse_shard(const char *text, int *index, int *count, fn_error *error);
/* Shards get stretches of the order with about equal numbers of pixels, whatever is done already. */
fn_share_of_work fn_share_of_shard(const fn_plan *plan, int index, int count);

/* Prints, as JSON, the tasks that remain: each with the parts that should be done before it. `flags` are
 * those that every task must be given. */
void fn_print_tasks(const fn_plan *plan, CSLConstList flags);
/* Reads one of those names. */
bool fn_share_of_task(const fn_plan *plan, const char *task, fn_share_of_work *share, fn_error *error);

typedef struct fn_sheet_counts {
    int made, failed; /* not counting sheets with a fault */
} fn_sheet_counts;

/* Makes what is missing or stale, and prints the failures that are no sheet's fault. When a sheet turns out
 * to be unreadable, its neighbours are made again without it. */
bool fn_do_share(fn_plan *plan, fn_share_of_work share, fn_sheet_counts *outcome, fn_error *error);
