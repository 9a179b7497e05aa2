#include "gdal_plugin/imagery/band_choice.h"

#include <ctype.h>

enum { NAME_SIZE = FN_BAND_NAME_SIZE, PALETTE_BANDS = 3 };

/* Words that name a colour anywhere in a name, the more specific first. Single letters must be the whole
 * name. */
static const struct {
    const char *words, *colour;
} COLOURS[] = {{" red edge ", "red edge"},
               {" rededge ", "red edge"},
               {" near infrared ", "nir"},
               {" infrared ", "nir"},
               {" nir ", "nir"},
               {" ir ", "nir"},
               {" coastal ", "coastal"},
               {" red ", "red"},
               {" green ", "green"},
               {" blue ", "blue"},
               {" r ", "red"},
               {" g ", "green"},
               {" b ", "blue"}};

typedef struct {
    GDALDatasetH raster;
    bool paletted;
    int count;
    unsigned in_title; /* a colour that every band's name holds is part of a title, as in "Red River 1" */
} candidates;

/* "BlueBand1" becomes " blue 1 ". */
static void split_words(const char *name, char words[NAME_SIZE]) {
    size_t length = 1;
    words[0] = ' ';
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it stops at the end of the name
    for (const unsigned char *at = (const unsigned char *)name; *at && length < NAME_SIZE - 3; at++) {
        const bool starts_word = at != (const unsigned char *)name &&
                                 (!isalpha(at[-1]) != !isalpha(*at) || (islower(at[-1]) && isupper(*at)));
        if ((starts_word || !isalnum(*at)) && words[length - 1] != ' ')
            words[length++] = ' ';
        if (isalnum(*at))
            words[length++] = (char)tolower(*at);
    }
    snprintf(words + length, 2, "%s", words[length - 1] == ' ' ? "" : " ");
    char *noise = strstr(words, " band ");
    if (noise)
        memmove(noise, noise + strlen(" band"), strlen(noise + strlen(" band")) + 1);
}

/* A bit for each entry of COLOURS that a name holds. */
static unsigned colours_in(const char *name) {
    char words[NAME_SIZE];
    split_words(name, words);
    unsigned found = 0;
    for (int i = 0; i < FN_COUNT(COLOURS); i++)
        if (strlen(COLOURS[i].words) == 3 ? !strcmp(words, COLOURS[i].words)
                                          : strstr(words, COLOURS[i].words) != nullptr)
            found |= 1U << i;
    return found;
}

static const char *first_colour(unsigned colours) {
    return colours ? COLOURS[__builtin_ctz(colours)].colour : nullptr;
}
static const char *colour_in(const char *name) {
    return first_colour(colours_in(name));
}

static const char *description(candidates from, int band) {
    return from.paletted ? "" : GDALGetDescription(GDALGetRasterBand(from.raster, band));
}

static candidates candidates_of(GDALDatasetH raster, bool paletted) {
    candidates from = {raster, paletted, paletted ? PALETTE_BANDS : GDALGetRasterCount(raster), 0};
    from.in_title = from.count > 1 ? ~0U : 0;
    for (int band = 1; from.in_title && band <= from.count; band++)
        from.in_title &= colours_in(description(from, band));
    return from;
}

/* The name wins, since GeoTIFF writers tag any three bands as red, green and blue. */
static const char *colour_of(candidates from, int band) {
    const char *named = first_colour(colours_in(description(from, band)) & ~from.in_title);
    const GDALColorInterp tag = from.paletted
                                    ? (GDALColorInterp)(GCI_RedBand + band - 1)
                                    : GDALGetRasterColorInterpretation(GDALGetRasterBand(from.raster, band));
    return named ? named : colour_in(GDALGetColorInterpretationName(tag));
}

static int find_named(candidates from, const char *name) {
    const char *colour = colour_in(name);
    for (int band = 1; *name && band <= from.count; band++)
        if (EQUAL(description(from, band), name))
            return band;
    for (int band = 1; colour && band <= from.count; band++)
        if (colour_of(from, band) && !strcmp(colour_of(from, band), colour))
            return band;
    for (int band = 1; STARTS_WITH(name, "band ") && band <= from.count; band++)
        if (!strcmp(name, CPLSPrintf("band %d", band)))
            return band;
    return 0;
}

static bool is_only_one(candidates from, int band, const char *colour) {
    for (int other = 1; other <= from.count; other++)
        if (other != band && colour_of(from, other) && !strcmp(colour_of(from, other), colour))
            return false;
    return true;
}

void fn_name_band(GDALDatasetH raster, bool paletted, int band, bool by_number,
                  char name[FN_BAND_NAME_SIZE]) {
    const candidates from = candidates_of(raster, paletted);
    const char *colour = colour_of(from, band), *own = description(from, band);
    const bool can_stay =
        strlen(own) < FN_BAND_NAME_SIZE && CPLIsUTF8(own, -1) && find_named(from, own) == band;
    if (colour && is_only_one(from, band, colour))
        snprintf(name, FN_BAND_NAME_SIZE, "%s", colour);
    else if (can_stay || !by_number)
        snprintf(name, FN_BAND_NAME_SIZE, "%s", can_stay ? own : "");
    else
        snprintf(name, FN_BAND_NAME_SIZE, "band %d", band);
}

static bool is_among(int band, const int *bands, int count) {
    for (int i = 0; i < count; i++)
        if (bands[i] == band)
            return true;
    return false;
}

static bool take_given(candidates from, int wanted, const fn_imagery_options *options, int *bands,
                       fn_error *error) {
    if (options->band_count != wanted)
        return fn_fail(error, "BANDS lists %d bands, and the model takes %d", options->band_count, wanted);
    for (int i = 0; i < wanted; i++) {
        bands[i] = options->bands[i];
        if (bands[i] > from.count)
            return fn_fail(error, "BANDS names band %d, and the imagery has %d", bands[i], from.count);
    }
    return true;
}

bool fn_choose_bands(GDALDatasetH raster, bool paletted, int alpha_band, const fn_model *model,
                     const fn_imagery_options *options, int *bands, fn_error *error) {
    const candidates from = candidates_of(raster, paletted);
    const int wanted = model->graph.bands, usable = from.count - (alpha_band && !paletted);
    if (options->band_count)
        return take_given(from, wanted, options, bands, error);
    if (usable < wanted)
        return fn_fail(
            error,
            "the imagery has %d band%s%s, and the model takes %d. BANDS can use one several times, "
            "as in BANDS=1,1,1",
            usable, usable == 1 ? "" : "s", alpha_band ? " besides alpha" : "", wanted);
    for (int i = 0; i < wanted; i++) {
        const int band = find_named(from, model->metadata.bands[i].name);
        bands[i] = is_among(band, bands, i) ? 0 : band;
    }
    for (int i = 0, next = 1; i < wanted; i++) {
        if (bands[i])
            continue;
        while (is_among(next, bands, wanted) || (next == alpha_band && !paletted))
            next++;
        const char *name = model->metadata.bands[i].name;
        if (colour_in(name) && colour_of(from, next))
            return fn_fail(
                error,
                "the model needs a %s band, and the imagery's band %d is %s. Choose the bands with BANDS",
                name, next, colour_of(from, next));
        bands[i] = next;
    }
    return true;
}
