/* A subcommand's arguments. The driver's options are flags too, in lower case with dashes. */
#pragma once

#include "gdal_plugin/map.h"

enum { FN_MAX_OPERANDS = 2, FN_MAX_FLAGS = 48, FN_FLAG_SIZE = 64, FN_HELP_SIZE = 512 };

#define FN_TAKES(option) (1U << FN_OPTION_##option)
#define FN_TAKES_ALL_OPTIONS (~0U)

typedef struct fn_flag {
    const char *name, *placeholder, *help; /* without a placeholder, it takes no value */
} fn_flag;

typedef struct fn_arguments {
    const struct fn_command *command;
    char **operands;
    const char *flags[FN_MAX_FLAGS]; /* in the command's order; null if not given */
    char **options;                  /* for the driver */
    bool wants_help;
} fn_arguments;

typedef struct fn_command {
    const char *name, *summary, *details;
    const char *operands[FN_MAX_OPERANDS];
    bool repeats_operand; /* the last may come any number of times */
    fn_flag flags[FN_MAX_FLAGS];
    unsigned options; /* which of the driver's it takes */
    bool resumes;     /* an interruption keeps what is done */
    bool (*run)(const fn_arguments *arguments, fn_error *error);
} fn_command;

extern const fn_command fn_map_command, fn_batch_command, fn_train_command, fn_evaluate_command,
    fn_areas_command, fn_sample_command, fn_info_command;

/* `words` ends with null. `arguments` starts zeroed; the caller destroys its operands and options. */
bool fn_parse_arguments(const fn_command *command, char **words, fn_arguments *arguments, fn_error *error);
/* These leave `number` alone if the flag is not given. */
bool fn_flag_number(const fn_arguments *arguments, int flag, double low, double high, double *number,
                    fn_error *error);
bool fn_flag_whole(const fn_arguments *arguments, int flag, int64_t low, int64_t high, int64_t *number,
                   fn_error *error);
void fn_print_usage(const fn_command *command);
void fn_print_help(const fn_command *command);

/* A command's own flag or an option of the driver, as the help, the man page and the completions show it. */
typedef struct fn_listed_flag {
    char name[FN_FLAG_SIZE], help[FN_HELP_SIZE];
    char choices[FN_HELP_SIZE]; /* with spaces between; empty if it takes other values */
    const char *placeholder;
    int next;
} fn_listed_flag;

fn_listed_flag fn_list_option(const fn_option *option);
/* Moves `listed`, which starts zeroed, to the command's next flag. False after the last. */
bool fn_next_flag(const fn_command *command, fn_listed_flag *listed);

enum { FN_HEAD_BYTES = 1024 };
/* A file's first bytes, followed by zeros. A name that is no file gives only zeros. */
void fn_read_head(const char *name, char head[FN_HEAD_BYTES + 1]);

/* The map of imagery, or the one that a .frednet file or a FREDNET: name stands for. */
fn_map *fn_open_input(const char *name, CSLConstList options, fn_error *error);
