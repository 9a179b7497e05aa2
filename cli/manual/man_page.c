/* frednet(1), in roff. */
#include "cli/manual/manual.h"

/* Prints up to the end of a line, with nothing that roff would act on or typeset as another character. */
static void print_line(const char *text) {
    if (*text == '.')
        printf("\\&");
    for (; *text && *text != '\n'; text++) {
        const char *name = *text == '\\'   ? "\\e"
                           : *text == '-'  ? "\\-"
                           : *text == '\'' ? "\\(aq"
                           : *text == '`'  ? "\\(ga"
                                           : nullptr;
        if (name)
            printf("%s", name);
        else
            putchar(*text);
    }
    putchar('\n');
}

/* Indented lines are a table, which keeps its layout. */
static void print_details(const char *text) {
    while (*text) {
        const bool is_row = *text == ' ';
        printf("%s", is_row ? ".nf\n" : "");
        print_line(text);
        printf("%s", is_row ? ".fi\n" : "");
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
}

static void print_entry(const char *name, const char *placeholder, const char *help) {
    printf(".TP\n%s ", placeholder ? ".BI" : ".B");
    print_line(placeholder ? CPLSPrintf("\"%s\" \"%s\"", name, placeholder) : name);
    print_line(help);
}

static void print_command(const fn_command *command) {
    printf(".SS frednet %s\n", command->name);
    print_line(CPLSPrintf("%s.", command->summary));
    printf(".PP\n");
    print_details(command->details);
    for (fn_listed_flag flag = {}; fn_next_flag(command, &flag);)
        print_entry(CPLSPrintf("--%s%s", flag.name, flag.placeholder ? " " : ""), flag.placeholder,
                    flag.help);
}

static void print_driver(void) {
    printf(".SH THE GDAL DRIVER\n"
           "Any GDAL program opens the map of a raster by its name after \\fBFREDNET:\\fR, as in\n"
           ".PP\n.RS\n.EX\ngdal_translate \\-oo GSD=NATIVE FREDNET:ortho.tif map.tif\n.EE\n.RE\n.PP\n"
           "These are the open options, and the creation options of a .frednet file.\n");
    for (const fn_option *option = fn_option_table; option < fn_option_table + FN_OPTION_COUNT; option++) {
        const fn_listed_flag listed = fn_list_option(option);
        print_entry(CPLSPrintf("%s=", option->name), option->placeholder, listed.help);
    }
}

void fn_print_man_page(fn_command_list commands) {
    printf(".TH FREDNET 1 \"\" \"frednet " FN_VERSION
           "\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\nfrednet \\- ");
    print_line(FN_SUMMARY);
    printf(".SH SYNOPSIS\n.nf\n");
    for (fn_command_list command = commands; *command; command++)
        fn_print_usage(*command);
    print_line("frednet [COMMAND] --help");
    print_line("frednet --version");
    print_line("frednet --generate man|bash|zsh|fish");
    printf(".fi\n.SH COMMANDS\n");
    for (fn_command_list command = commands; *command; command++)
        print_command(*command);
    print_driver();
    printf(
        ".SH EXIT STATUS\n"
        "0 on success, 1 on failure, 2 for a wrong command line, and 128 plus the signal's number after an\n"
        "interruption.\n"
        ".SH SEE ALSO\n.BR gdal_translate (1),\nand the manual in\n.I share/doc/frednet\n"
        "of the installation.\n");
}
