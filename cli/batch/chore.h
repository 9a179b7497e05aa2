/* One piece of work for one thread: a sheet's map, or a part of a large sheet's. */
#pragma once

#include "cli/batch/context.h"
#include "cli/results/pixels.h"

enum { FN_WHOLE = -1 };

typedef struct fn_chore {
    fn_context context;
    int part; /* or FN_WHOLE */
    bool done;
    char *failure;
} fn_chore;

/* What computes a chore's pixels. Windows count from the anchor. */
typedef struct fn_computer {
    fn_pixel_reader pixels;
    void (*finished)(void *context); /* it will be asked for no more */
} fn_computer;

/* The window that the chore has computed, from the anchor. */
fn_window fn_chore_window(const fn_plan *plan, const fn_chore *chore);

/* sheet_map.c: writes the map, and then its item. */
bool fn_make_sheet_map(const fn_plan *plan, const fn_context *context, fn_computer computer, fn_error *error);

/* parts.c */
bool fn_make_part(const fn_plan *plan, const fn_context *context, int part, fn_computer computer,
                  fn_error *error);
bool fn_has_part(const fn_plan *plan, const fn_context *context, int part);

bool fn_has_all_parts(const fn_plan *plan, const fn_context *context);
bool fn_read_parts(const fn_plan *plan, const fn_context *context, const fn_piece *piece, fn_error *error);

/* leftovers.c. The names of a sheet's files in the work folder start with its tag. */
const char *fn_work_tag(const fn_sheet *sheet, char tag[FN_HASH_TEXT]);
/* Removes what killed processes have left of these sheets, and their parts too if asked. */
void fn_remove_leftovers(const fn_plan *plan, const int *sheets, int count, bool with_parts);
