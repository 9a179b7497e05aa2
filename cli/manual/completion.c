/* Completions for bash, zsh and fish: commands, flags, and each flag's choices, files or folders. */
#include "cli/manual/manual.h"

typedef enum { NO_VALUE, ANY_TEXT, CHOICE, PATH, FOLDER } value_kind;

static value_kind kind_of(const fn_listed_flag *flag) {
    static const char *const PATHS[] = {"FILE", "PATH", "MODEL", nullptr};
    return !flag->placeholder                           ? NO_VALUE
           : *flag->choices                             ? CHOICE
           : !strcmp(flag->placeholder, "FOLDER")       ? FOLDER
           : fn_find_word(PATHS, flag->placeholder) < 0 ? ANY_TEXT
                                                        : PATH;
}

/* For the inside of single quotes. The characters of `special` get a backslash. */
static void print_quoted(const char *text, const char *special) {
    for (; *text; text++)
        if (*text == '\'')
            printf("'\\''");
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_bash_command(const fn_command *command) {
    printf("    %s)\n        case $flag in\n", command->name);
    for (fn_listed_flag flag = {}; fn_next_flag(command, &flag);) {
        const value_kind kind = kind_of(&flag);
        if (kind != NO_VALUE)
            printf("        --%s) %s ;;\n", flag.name,
                   kind == PATH     ? "compopt -o default"
                   : kind == FOLDER ? "compopt -o dirnames"
                                    : CPLSPrintf("words='%s'", flag.choices));
    }
    printf("        *) [[ $word != -* ]] && compopt -o default || words='--help");
    for (fn_listed_flag flag = {}; fn_next_flag(command, &flag);)
        printf(" --%s", flag.name);
    printf("' ;;\n        esac\n        ;;\n");
}

void fn_print_bash_completion(fn_command_list commands) {
    printf("_frednet() {\n"
           "    local word=$2 flag=$3 words=\n"
           "    # Bash splits --flag=value into three words.\n"
           "    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}\n"
           "    ((COMP_CWORD > 1)) || words='--help --version");
    for (fn_command_list command = commands; *command; command++)
        printf(" %s", (*command)->name);
    printf("'\n    ((COMP_CWORD == 1)) || case ${COMP_WORDS[1]} in\n");
    for (fn_command_list command = commands; *command; command++)
        print_bash_command(*command);
    printf("    esac\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
           "}\n"
           "complete -F _frednet frednet\n");
}

static void print_zsh_command(const fn_command *command) {
    printf("%s)\n    _arguments -S --help \\\n", command->name);
    for (fn_listed_flag flag = {}; fn_next_flag(command, &flag);) {
        const value_kind kind = kind_of(&flag);
        printf("        '--%s%s[", flag.name, kind == NO_VALUE ? "" : "=");
        print_quoted(flag.help, "[]:\\");
        printf("]");
        if (kind != NO_VALUE) {
            printf(":");
            print_quoted(flag.placeholder, ":\\");
            printf(":%s", kind == PATH     ? "_files"
                          : kind == FOLDER ? "_files -/"
                          : kind == CHOICE ? CPLSPrintf("(%s)", flag.choices)
                                           : " ");
        }
        printf("' \\\n");
    }
    printf("        %s\n    ;;\n", command->operands[0] ? "'*:file:_files'" : "");
}

void fn_print_zsh_completion(fn_command_list commands) {
    printf("#compdef frednet\nif ((CURRENT == 2)); then\n    local -a subcommands=(\n");
    for (fn_command_list command = commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "\\");
        printf("'\n");
    }
    printf("    )\n    _describe command subcommands\n    return\nfi\n"
           "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (fn_command_list command = commands; *command; command++)
        print_zsh_command(*command);
    printf("esac\n");
}

static void print_fish_line(const char *condition, const char *what, const char *help) {
    printf("complete -c frednet -n '%s' %s -d '", condition, what);
    print_quoted(help, "\\");
    printf("'\n");
}

void fn_print_fish_completion(fn_command_list commands) {
    printf("function __frednet_runs\n    contains -- $argv (commandline -opc)[2]\nend\n");
    for (; *commands; commands++) {
        const fn_command *command = *commands;
        print_fish_line("__fish_use_subcommand", CPLSPrintf("-f -a %s", command->name), command->summary);
        for (fn_listed_flag flag = {}; fn_next_flag(command, &flag);) {
            const value_kind kind = kind_of(&flag);
            const char *value = kind == NO_VALUE ? ""
                                : kind == PATH   ? " -r"
                                : kind == FOLDER ? " -x -a '(__fish_complete_directories)'"
                                                 : CPLSPrintf(" -x -a '%s'", flag.choices);
            print_fish_line(CPLSPrintf("__frednet_runs %s", command->name),
                            CPLSPrintf("-l %s%s", flag.name, value), flag.help);
        }
    }
}
