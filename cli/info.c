/* frednet info */
#include "cli/info/describe.h"
#include "cli/results/table.h"
#include "gdal_plugin/paths.h"
#include "training/run/database.h"

enum { SAFETENSORS_HEAD = 9 };

static bool is_model(const char *name) {
    char head[FN_HEAD_BYTES + 1];
    fn_read_head(name, head);
    return EQUAL(name, FN_DEFAULT_MODEL_WORD) || EQUAL(CPLGetExtension(name), "safetensors") ||
           !memcmp(head + 3, "\0\0\0\0\0{", SAFETENSORS_HEAD - 3);
}

/* For the caller to free; null if the name is neither a run's folder nor its database. */
static char *run_folder(const char *name) {
    if (!strcmp(CPLGetFilename(name), FN_RUN_DATABASE) && fn_file_exists(name))
        return CPLStrdup(CPLGetDirname(name));
    return fn_file_exists(CPLFormFilename(name, FN_RUN_DATABASE, nullptr)) ? CPLStrdup(name) : nullptr;
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    const char *name = arguments->operands[0];
    char *folder = run_folder(name);
    const bool ok = folder           ? fn_describe_run(folder, error)
                    : is_model(name) ? fn_describe_model(name, arguments->options, error)
                                     : fn_describe_map(name, arguments->options, error);
    CPLFree(folder);
    return ok && fn_finish_printing(error);
}

const fn_command fn_info_command = {
    .name = "info",
    .summary = "Describe a model, a training run, or what mapping a raster would do and cost",
    .details = "FILE is a safetensors model or `default`, a run's folder, any raster, or a .frednet file.\n"
               "The flags are those of `frednet map`. The time comes from running a few tiles.\n",
    .operands = {"FILE"},
    .options = FN_TAKES_ALL_OPTIONS,
    .run = run};
