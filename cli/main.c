/* The frednet command. */
#include "cli/arguments.h"
#include "cli/manual/manual.h"
#include "cli/progress.h"
#include "gdal_plugin/checked_files.h"

#include <stdlib.h>

enum { EXIT_USAGE = 2, EXIT_SIGNAL = 128 };
/* Ours holds the imagery, so GDAL's only has to hold what is being written. Its default is 5% of the memory.
 */
#define BLOCK_CACHE_MEGABYTES "128"

static const fn_command *const COMMANDS[] = {
    &fn_map_command,   &fn_batch_command,  &fn_train_command, &fn_evaluate_command,
    &fn_areas_command, &fn_sample_command, &fn_info_command,  nullptr};

static void print_overview(FILE *to) {
    fprintf(to, "Usage: frednet COMMAND ...\n\n" FN_SUMMARY ".\n\n");
    for (int i = 0; COMMANDS[i]; i++)
        fprintf(to, "  %-9s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fprintf(to, "\n`frednet COMMAND --help` tells more, and `frednet --version` the release.\n"
                "`frednet --generate man|bash|zsh|fish` prints the man page, or a shell's completions.\n");
}

static void CPL_STDCALL print_gdal_message(CPLErr level, CPLErrorNum number, const char *message) {
    if (level == CE_Warning)
        fprintf(stderr, "frednet: warning: %s\n", message);
    else
        CPLDefaultErrorHandler(level, number, message);
}

static int run(const fn_command *command, const fn_arguments *arguments) {
    if (!CPLGetConfigOption("GDAL_CACHEMAX", nullptr))
        CPLSetConfigOption("GDAL_CACHEMAX", BLOCK_CACHE_MEGABYTES);
    CPLSetErrorHandler(print_gdal_message);
    GDALAllRegister();
    fn_install_checked_files();
    fn_error error;
    const bool ok = command->run(arguments, &error);
    GDALDestroyDriverManager();
    if (ok)
        return EXIT_SUCCESS;
    fprintf(stderr, "frednet: %s\n",
            fn_interruption() && !command->resumes ? "interrupted; nothing was written"
            : fn_interruption()                    ? "interrupted; the same command resumes"
                                                   : error.message);
    return fn_interruption() ? EXIT_SIGNAL + fn_interruption() : EXIT_FAILURE;
}

static int dispatch(const fn_command *command, char **words) {
    fn_arguments arguments = {};
    fn_error error;
    int status = EXIT_SUCCESS;
    if (!fn_parse_arguments(command, words, &arguments, &error)) {
        fprintf(stderr, "frednet: %s; see `frednet %s --help`\n", error.message, command->name);
        status = EXIT_USAGE;
    } else if (arguments.wants_help) {
        fn_print_help(command);
    } else {
        status = run(command, &arguments);
    }
    CSLDestroy(arguments.operands);
    CSLDestroy(arguments.options);
    return status;
}

static int generate(const char *kind) {
    static const struct {
        const char *kind;
        void (*print)(fn_command_list commands);
    } WRITERS[] = {{"man", fn_print_man_page},
                   {"bash", fn_print_bash_completion},
                   {"zsh", fn_print_zsh_completion},
                   {"fish", fn_print_fish_completion}};
    for (int i = 0; i < FN_COUNT(WRITERS); i++)
        if (!strcmp(kind, WRITERS[i].kind)) {
            WRITERS[i].print(COMMANDS);
            if (fflush(stdout) == 0 && !ferror(stdout))
                return EXIT_SUCCESS;
            perror("frednet: cannot write the output");
            return EXIT_FAILURE;
        }
    fprintf(stderr, "frednet: --generate takes one of man, bash, zsh and fish\n");
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    for (int i = 0; COMMANDS[i]; i++)
        if (!strcmp(word, COMMANDS[i]->name))
            return dispatch(COMMANDS[i], argv + 2);
    if (!strcmp(word, "--generate"))
        return generate(argc == 3 ? argv[2] : "");
    if (!strcmp(word, "--version")) {
        printf("frednet %s, GDAL %s\n", FN_VERSION, GDALVersionInfo("RELEASE_NAME"));
        return EXIT_SUCCESS;
    }
    const bool asked = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    if (!asked && *word)
        fprintf(stderr, "frednet: '%s' is not a command\n\n", word);
    print_overview(asked ? stdout : stderr);
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
