/* The options of a map, declared once. The driver's option lists, the descriptor, the command's flags and its
 * help all come from this table. */
#pragma once

#include "engine/device.h"

#include <cpl_string.h>

typedef enum fn_option_id {
    FN_OPTION_MODEL,
    FN_OPTION_OUTPUT,
    FN_OPTION_BANDS,
    FN_OPTION_SCALE,
    FN_OPTION_NODATA,
    FN_OPTION_GSD,
    FN_OPTION_TILE,
    FN_OPTION_OVERLAP,
    FN_OPTION_TTA,
    FN_OPTION_MIN_CONFIDENCE,
    FN_OPTION_DEVICE,
    FN_OPTION_PRECISION,
    FN_OPTION_MAX_READ,
    FN_OPTION_NUM_THREADS,
    FN_OPTION_CACHE_DIR,
    FN_OPTION_COUNT
} fn_option_id;

/* An open option that only the pixel function's VRT files set; see pixel_function.h. */
#define FN_POSITIONS_OPTION "POSITIONS"

typedef struct fn_option {
    const char *name, *placeholder, *help;
    const char *fallback;   /* the default, where that is a value */
    const char *choices[4]; /* null if it takes other values */
    bool is_path;
} fn_option;

extern const fn_option fn_option_table[FN_OPTION_COUNT];

/* How a value that may come from elsewhere was given. */
typedef enum fn_given { FN_UNSET, FN_KEYWORD, FN_VALUE } fn_given;

/* What the imagery's reader needs. */
typedef struct fn_imagery_options {
    int band_count, bands[FN_MAX_BANDS];
    fn_given scale; /* the keyword is AUTO */
    double scale_range[2];
    fn_given nodata; /* the keyword is NONE */
    double nodata_value;
} fn_imagery_options;

typedef struct fn_options {
    const char *text[FN_OPTION_COUNT]; /* as given, else the fallback; points into the parsed list */
    fn_output output;
    fn_imagery_options imagery;
    fn_given gsd; /* the keyword is NATIVE */
    double gsd_metres;
    int tile, overlap; /* negative: the model's */
    int views, threads;
    double min_confidence, max_read;
    fn_device_request device;
} fn_options;

/* The option with this name in any letter case, or -1. */
int fn_option_find(const char *name);

/* Reads a list of NAME=VALUE. An unknown name is an error: a misspelt MODEL would give another model's map.
 */
bool fn_options_parse(CSLConstList list, fn_options *options, fn_error *error);

/* GDAL's XML for the open options or for the creation options. Free it with CPLFree. */
char *fn_options_xml(bool for_opening);

/* Reads up to `capacity` numbers that commas separate, whatever the locale. Returns how many, or -1. */
int fn_parse_numbers(const char *text, double *numbers, int capacity);

/* The index of a word, in any letter case, in a list that ends with null; or -1. */
static inline int fn_find_word(const char *const *list, const char *word) {
    return CSLFindString((CSLConstList)list, word);
}
