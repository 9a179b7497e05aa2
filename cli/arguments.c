#include "cli/arguments.h"

#include "gdal_plugin/driver.h"

#include <ctype.h>
#include <math.h>

static const char *flag_of(const char *option, char flag[FN_FLAG_SIZE]) {
    snprintf(flag, FN_FLAG_SIZE, "%s", option);
    for (char *letter = flag; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : tolower(*letter));
    return flag;
}

static bool is_named(const char *word, size_t length, const char *name) {
    return strlen(name) == length && !strncmp(word, name, length);
}

/* Takes --name=value or --name value, and moves `*words` past it. */
static bool take_flag(const fn_command *command, char ***words, fn_arguments *arguments, fn_error *error) {
    const char *word = **words + 2, *equals = strchr(word, '=');
    const size_t length = strcspn(word, "=");
    char flag[FN_FLAG_SIZE];
    int own = 0, id = 0;
    while (own < FN_MAX_FLAGS &&
           !(command->flags[own].name && is_named(word, length, command->flags[own].name)))
        own++;
    while (id < FN_OPTION_COUNT &&
           !(command->options >> id & 1 && is_named(word, length, flag_of(fn_option_table[id].name, flag))))
        id++;
    if ((**words)[1] != '-' || (own == FN_MAX_FLAGS && id == FN_OPTION_COUNT))
        return fn_fail(error, "%s is not a flag of this command", **words);
    if (own < FN_MAX_FLAGS && !command->flags[own].placeholder) {
        arguments->flags[own] = word;
        return !equals || fn_fail(error, "--%.*s takes no value", (int)length, word);
    }
    const char *value = equals ? equals + 1 : *++*words;
    if (!value || (!equals && STARTS_WITH(value, "--")))
        return fn_fail(error, "--%s needs a value", word);
    if (own < FN_MAX_FLAGS)
        arguments->flags[own] = value;
    else
        arguments->options = CSLSetNameValue(arguments->options, fn_option_table[id].name, value);
    return true;
}

bool fn_parse_arguments(const fn_command *command, char **words, fn_arguments *arguments, fn_error *error) {
    int count = 0, wanted = 0;
    while (wanted < FN_MAX_OPERANDS && command->operands[wanted])
        wanted++;
    arguments->command = command;
    arguments->operands = CPLCalloc((size_t)CSLCount(words) + 1, sizeof *arguments->operands);
    for (bool flags_ended = false; *words; words++) {
        const bool is_flag = !flags_ended && (*words)[0] == '-' && (*words)[1];
        if (is_flag && (!strcmp(*words, "--help") || !strcmp(*words, "-h")))
            return arguments->wants_help = true;
        if (is_flag && !strcmp(*words, "--"))
            flags_ended = true;
        else if (is_flag && !take_flag(command, &words, arguments, error))
            return false;
        else if (!is_flag && count == wanted && !command->repeats_operand)
            return fn_fail(error, "'%s' is one argument too many", *words);
        else if (!is_flag)
            arguments->operands[count++] = CPLStrdup(*words);
    }
    return count >= wanted || fn_fail(error, "%s is missing", command->operands[count]);
}

static bool read_number(const fn_arguments *arguments, int flag, double low, double high, bool whole,
                        double *number, fn_error *error) {
    const char *text = arguments->flags[flag];
    return !text ||
           (fn_parse_numbers(text, number, 1) == 1 && *number >= low && *number <= high &&
            (!whole || *number == floor(*number))) ||
           fn_fail(error, "--%s must be a%s number from %.10g to %.10g, not '%s'",
                   arguments->command->flags[flag].name, whole ? " whole" : "", low, high, text);
}

bool fn_flag_number(const fn_arguments *arguments, int flag, double low, double high, double *number,
                    fn_error *error) {
    return read_number(arguments, flag, low, high, false, number, error);
}

bool fn_flag_whole(const fn_arguments *arguments, int flag, int64_t low, int64_t high, int64_t *number,
                   fn_error *error) {
    double value = (double)*number;
    if (!read_number(arguments, flag, (double)low, (double)high, true, &value, error))
        return false;
    *number = (int64_t)value;
    return true;
}

fn_listed_flag fn_list_option(const fn_option *option) {
    fn_listed_flag listed = {.placeholder = option->placeholder};
    flag_of(option->name, listed.name);
    CPLStrlcpy(listed.help, option->help, sizeof listed.help);
    for (int i = 0; option->choices[i]; i++) {
        const char *choice = option->choices[i];
        CPLStrlcat(listed.choices, CPLSPrintf("%s%s", i ? " " : "", choice), sizeof listed.choices);
        CPLStrlcat(listed.help, CPLSPrintf("%s%s", i ? ", " : ": ", choice), sizeof listed.help);
    }
    if (option->fallback)
        CPLStrlcat(listed.help, CPLSPrintf(". Default: %s", option->fallback), sizeof listed.help);
    return listed;
}

bool fn_next_flag(const fn_command *command, fn_listed_flag *listed) {
    for (int at = listed->next; at < FN_MAX_FLAGS + FN_OPTION_COUNT; at++) {
        const int id = at - FN_MAX_FLAGS;
        if (id < 0 && command->flags[at].name) {
            *listed = (fn_listed_flag){.placeholder = command->flags[at].placeholder};
            CPLStrlcpy(listed->name, command->flags[at].name, sizeof listed->name);
            CPLStrlcpy(listed->help, command->flags[at].help, sizeof listed->help);
        } else if (id >= 0 && command->options >> id & 1) {
            *listed = fn_list_option(&fn_option_table[id]);
        } else {
            continue;
        }
        listed->next = at + 1;
        return true;
    }
    return false;
}

void fn_print_usage(const fn_command *command) {
    printf("frednet %s", command->name);
    for (int i = 0; i < FN_MAX_OPERANDS && command->operands[i]; i++)
        printf(" %s", command->operands[i]);
    printf("%s [flags]\n", command->repeats_operand ? "..." : "");
}

void fn_print_help(const fn_command *command) {
    printf("Usage: ");
    fn_print_usage(command);
    printf("\n%s.\n\n%s\n", command->summary, command->details);
    for (fn_listed_flag flag = {}; fn_next_flag(command, &flag);)
        printf("  %-26s %s\n", CPLSPrintf("--%s %s", flag.name, flag.placeholder ? flag.placeholder : ""),
               flag.help);
}

void fn_read_head(const char *name, char head[FN_HEAD_BYTES + 1]) {
    memset(head, 0, FN_HEAD_BYTES + 1);
    VSILFILE *file = VSIFOpenL(name, "rb");
    if (file) {
        VSIFReadL(head, 1, FN_HEAD_BYTES, file);
        VSIFCloseL(file);
    }
}

fn_map *fn_open_input(const char *name, CSLConstList options, fn_error *error) {
    char header[FN_HEAD_BYTES + 1];
    fn_read_head(name, header);
    return fn_driver_identify(name, header) ? fn_driver_open(name, options, error)
                                            : fn_map_open(name, options, error);
}
