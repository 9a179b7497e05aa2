/* What `frednet info` prints for each kind of file. */
#pragma once

#include "cli/arguments.h"

bool fn_describe_model(const char *path, CSLConstList option_list, fn_error *error);
/* What mapping a raster would do and cost. */
bool fn_describe_map(const char *name, CSLConstList options, fn_error *error);
/* Only reads, so the run may be under way. */
bool fn_describe_run(const char *folder, fn_error *error);

[[gnu::format(printf, 2, 3)]] void fn_print_row(const char *label, const char *format, ...);
void fn_print_device(const fn_device_choice *choice, int threads);
