#include "gdal_plugin/options.h"

#include <cpl_minixml.h>
#include <math.h>

enum { MAX_SOURCE_BANDS = 65535 };

const fn_option fn_option_table[FN_OPTION_COUNT] = {
    [FN_OPTION_MODEL] = {"MODEL", "FILE", "A safetensors model. Default: the installed one", .is_path = true},
    [FN_OPTION_OUTPUT] = {"OUTPUT", "KIND",
                          "The classes, each class's probability, or the highest probability", "CLASSES",
                          .choices = {"CLASSES", "PROBABILITIES", "CONFIDENCE"}},
    [FN_OPTION_BANDS] = {"BANDS", "LIST",
                         .help = "The source band for each of the model's, such as 3,2,1. Default: "
                                 "by name or colour tag, else in order"},
    [FN_OPTION_SCALE] = {"SCALE", "MIN,MAX",
                         .help = "The source values that match the ends of the model's range, or AUTO"},
    [FN_OPTION_NODATA] = {"NODATA", "VALUE",
                          .help = "The source's nodata value, or NONE to ignore every mask. "
                                  "Default: from the source"},
    [FN_OPTION_GSD] = {"GSD", "METRES",
                       .help =
                           "Ground resolution at which the network runs, or NATIVE. Default: the model's"},
    [FN_OPTION_TILE] = {"TILE", "PIXELS",
                        .help = "Side of the network's tiles, a multiple of 64. Default: the model's"},
    [FN_OPTION_OVERLAP] = {"OVERLAP", "PIXELS",
                           .help = "Pixels that neighbouring tiles share. Default: the model's"},
    [FN_OPTION_TTA] = {"TTA", "VIEWS", "Average over 4 flips, or over all 8 flips and turns", "NONE",
                       .choices = {"NONE", "FLIPS", "D4"}},
    [FN_OPTION_MIN_CONFIDENCE] = {"MIN_CONFIDENCE", "0..1",
                                  "Pixels with a lower probability get the class 'uncertain'",
                                  .fallback = "0"},
    [FN_OPTION_DEVICE] = {"DEVICE", "NAME", "AUTO, CPU, CUDA or CUDA:n", .fallback = "AUTO"},
    [FN_OPTION_PRECISION] = {"PRECISION", "NAME", "AUTO lets the convolutions multiply in 16 bits", "AUTO",
                             .choices = {"AUTO", "FP32"}},
    [FN_OPTION_MAX_READ] = {"MAX_READ", "MEGAPIXELS",
                            .help = "A read of a larger window fails at once. Default: no limit"},
    [FN_OPTION_NUM_THREADS] = {"NUM_THREADS", "N",
                               .help = "A number, or ALL_CPUS. Default: GDAL_NUM_THREADS, else all cores"},
    [FN_OPTION_CACHE_DIR] = {"CACHE_DIR", "FOLDER", "Keeps computed tiles between runs", .is_path = true},
};

/* GDAL hands these to any driver. */
static const char *const GENERAL_OPTIONS[] = {FN_POSITIONS_OPTION, "OVERVIEW_LEVEL", "VALIDATE_OPEN_OPTIONS",
                                              "ROOT_PATH", nullptr};

int fn_option_find(const char *name) {
    for (int id = 0; id < FN_OPTION_COUNT; id++)
        if (EQUAL(name, fn_option_table[id].name))
            return id;
    return -1;
}

int fn_parse_numbers(const char *text, double *numbers, int capacity) {
    for (int count = 0; count < capacity; text++) {
        char *end;
        numbers[count++] = CPLStrtod(text, &end);
        if (end == text)
            return -1;
        text = end + strspn(end, " ");
        if (*text != ',')
            return *text ? -1 : count;
    }
    return -1;
}

typedef struct {
    fn_options *options;
    fn_error *error;
} parser;

static bool refuse(parser p, fn_option_id id, const char *wanted) {
    return fn_fail(p.error, "%s must be %s, not '%s'", fn_option_table[id].name, wanted, p.options->text[id]);
}

/* The readers leave `value` alone if the option is not set. */
static bool read_number(parser p, fn_option_id id, double low, double high, const char *wanted,
                        double *value) {
    const char *text = p.options->text[id];
    return !text || (fn_parse_numbers(text, value, 1) == 1 && *value >= low && *value <= high) ||
           refuse(p, id, wanted);
}

static bool read_whole(parser p, fn_option_id id, int low, int high, int multiple, const char *wanted,
                       int *value) {
    double number = *value;
    if (!read_number(p, id, low, high, wanted, &number))
        return false;
    *value = (int)number;
    return !p.options->text[id] || fmod(number, multiple) == 0 || refuse(p, id, wanted);
}

static bool read_choice(parser p, fn_option_id id, int *index) {
    const char *const *choices = fn_option_table[id].choices;
    *index = fn_find_word(choices, p.options->text[id]);
    return *index >= 0 || refuse(p, id, CPLSPrintf("%s, %s or %s", choices[0], choices[1], choices[2]));
}

static fn_given how_given(parser p, fn_option_id id, const char *keyword) {
    const char *text = p.options->text[id];
    return !text ? FN_UNSET : EQUAL(text, keyword) ? FN_KEYWORD : FN_VALUE;
}

static bool read_bands(parser p, fn_imagery_options *imagery) {
    const char *text = p.options->text[FN_OPTION_BANDS];
    double numbers[FN_MAX_BANDS];
    imagery->band_count = text ? fn_parse_numbers(text, numbers, FN_MAX_BANDS) : 0;
    bool ok = imagery->band_count >= 0;
    for (int i = 0; ok && i < imagery->band_count; i++) {
        ok = numbers[i] >= 1 && numbers[i] <= MAX_SOURCE_BANDS && numbers[i] == floor(numbers[i]);
        imagery->bands[i] = ok ? (int)numbers[i] : 0;
    }
    return ok || refuse(p, FN_OPTION_BANDS, "band numbers from 1, such as 3,2,1");
}

static bool read_imagery(parser p, fn_imagery_options *imagery) {
    const double *range = imagery->scale_range;
    imagery->scale = how_given(p, FN_OPTION_SCALE, "AUTO");
    if (imagery->scale == FN_VALUE &&
        !(fn_parse_numbers(p.options->text[FN_OPTION_SCALE], imagery->scale_range, 2) == 2 &&
          range[0] < range[1] && isfinite(range[1] - range[0])))
        return refuse(p, FN_OPTION_SCALE, "AUTO, or a minimum and a higher maximum such as 0,4095");
    imagery->nodata = how_given(p, FN_OPTION_NODATA, "NONE");
    if (imagery->nodata == FN_VALUE &&
        fn_parse_numbers(p.options->text[FN_OPTION_NODATA], &imagery->nodata_value, 1) != 1)
        return refuse(p, FN_OPTION_NODATA, "a number, or NONE");
    return read_bands(p, imagery);
}

static bool read_threads(parser p) {
    const char **text = &p.options->text[FN_OPTION_NUM_THREADS];
    const char *general = CPLGetConfigOption("GDAL_NUM_THREADS", "");
    /* GDAL reads its own setting leniently, so a value that it accepts must not stop us. */
    const int fallback = (int)fmin(fmax(CPLAtof(general), 0), FN_MAX_THREADS);
    p.options->threads = fallback && !*text ? fallback : fn_core_count();
    return how_given(p, FN_OPTION_NUM_THREADS, "ALL_CPUS") != FN_VALUE ||
           read_whole(p, FN_OPTION_NUM_THREADS, 1, FN_MAX_THREADS, 1, "ALL_CPUS, or a number from 1 to 1024",
                      &p.options->threads);
}

static bool collect(CSLConstList list, fn_options *options, fn_error *error) {
    for (int id = 0; id < FN_OPTION_COUNT; id++)
        options->text[id] = fn_option_table[id].fallback;
    bool ok = true;
    for (; ok && list && *list; list++) {
        char *name = nullptr;
        const char *value = CPLParseNameValue(*list, &name);
        const int id = name ? fn_option_find(name) : -1;
        if (id >= 0 && *value)
            options->text[id] = value;
        else if (id >= 0)
            ok = fn_fail(error, "%s has no value", name);
        else if (!name || fn_find_word(GENERAL_OPTIONS, name) < 0)
            ok = fn_fail(error, "%s is not an option of FreDNet; `gdalinfo --format FreDNet` lists them",
                         name ? name : *list);
        CPLFree(name);
    }
    return ok;
}

bool fn_options_parse(CSLConstList list, fn_options *options, fn_error *error) {
    static const int VIEWS[] = {1, 4, FN_MAX_VIEWS};
    *options = (fn_options){.tile = -1, .overlap = -1, .max_read = INFINITY};
    const parser p = {options, error};
    int output, augmentation;
    if (!collect(list, options, error) || !read_choice(p, FN_OPTION_OUTPUT, &output) ||
        !read_choice(p, FN_OPTION_TTA, &augmentation))
        return false;
    options->output = (fn_output)output;
    options->views = VIEWS[augmentation];
    options->gsd = how_given(p, FN_OPTION_GSD, "NATIVE");
    return (options->gsd != FN_VALUE || read_number(p, FN_OPTION_GSD, 1e-6, 1e6,
                                                    "NATIVE, or metres such as 0.4", &options->gsd_metres)) &&
           read_whole(p, FN_OPTION_TILE, FN_TILE_MULTIPLE, FN_MAX_TILE, FN_TILE_MULTIPLE,
                      "a multiple of 64 from 64 to 4096", &options->tile) &&
           read_whole(p, FN_OPTION_OVERLAP, 0, FN_MAX_TILE / 2, 1, "a whole number from 0 to half of TILE",
                      &options->overlap) &&
           read_number(p, FN_OPTION_MIN_CONFIDENCE, 0, 1, "a number from 0 to 1", &options->min_confidence) &&
           read_number(p, FN_OPTION_MAX_READ, 1e-6, INFINITY, "a number of megapixels above 0",
                       &options->max_read) &&
           read_imagery(p, &options->imagery) && read_threads(p) &&
           fn_device_parse(options->text[FN_OPTION_DEVICE], options->text[FN_OPTION_PRECISION],
                           &options->device, error);
}

static void describe(CPLXMLNode *list, const fn_option *option) {
    CPLXMLNode *node = CPLCreateXMLNode(list, CXT_Element, "Option");
    CPLAddXMLAttributeAndValue(node, "name", option->name);
    CPLAddXMLAttributeAndValue(node, "type", option->choices[0] ? "string-select" : "string");
    CPLAddXMLAttributeAndValue(node, "description", option->help);
    if (option->fallback)
        CPLAddXMLAttributeAndValue(node, "default", option->fallback);
    for (const char *const *choice = option->choices; *choice; choice++)
        CPLCreateXMLElementAndValue(node, "Value", *choice);
}

char *fn_options_xml(bool for_opening) {
    CPLXMLNode *list =
        CPLCreateXMLNode(nullptr, CXT_Element, for_opening ? "OpenOptionList" : "CreationOptionList");
    for (int id = 0; id < FN_OPTION_COUNT; id++)
        describe(list, &fn_option_table[id]);
    if (for_opening)
        describe(list, &(fn_option){FN_POSITIONS_OPTION,
                                    .help = "For VRT files: the source of the frednet pixel function"});
    char *xml = CPLSerializeXMLTree(list);
    CPLDestroyXMLNode(list);
    return xml;
}
