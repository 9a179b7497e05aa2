/* The sheets that are open. Each is opened once for all threads, and closed when it has long been idle. */
#pragma once

#include "cli/batch/plan.h"

/* An entry to give back, or null after noting the sheet's fault. */
fn_entry *fn_sheet_take(const fn_plan *plan, fn_sheet *sheet, fn_error *error);
fn_map *fn_taken_sheet(const fn_entry *entry);
void fn_sheet_return(fn_entry *entry); /* takes null too */

/* Before the first is taken, and after the last is returned. */
void fn_open_sheets_begin(void);
void fn_open_sheets_end(void);
