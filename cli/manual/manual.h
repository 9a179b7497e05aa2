/* The man page and the shells' completions, printed from the tables of the commands and of the driver. */
#pragma once

#include "cli/arguments.h"

typedef const fn_command *const *fn_command_list; /* ends with null */

void fn_print_man_page(fn_command_list commands);
void fn_print_bash_completion(fn_command_list commands);
void fn_print_zsh_completion(fn_command_list commands);
void fn_print_fish_completion(fn_command_list commands);
