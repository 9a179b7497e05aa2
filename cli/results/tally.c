#include "cli/results/tally.h"

#include <cpl_conv.h>

enum { PIECE = 2048 }; /* pixels of a row whose runs are found at once */

/* Where the value is, or would go. */
static int place_of(const fn_tally *tally, int value) {
    int low = 0;
    for (int high = tally->count; low < high;) {
        const int middle = (low + high) / 2;
        if (tally->classes[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const fn_tally *tally, int place, int value) {
    return place < tally->count && tally->classes[place].value == value;
}

static bool make_place(fn_tally *tally, int value, uint16_t *place, fn_error *error) {
    *place = (uint16_t)place_of(tally, value);
    if (is_at(tally, *place, value))
        return true;
    if (tally->count == FN_MOST_VALUES)
        return fn_fail(error, "it holds more than %d values, so it is not a map of classes", FN_MOST_VALUES);
    tally->classes = CPLRealloc(tally->classes, ((size_t)tally->count + 1) * sizeof *tally->classes);
    fn_class_area *entry = &tally->classes[*place];
    memmove(entry + 1, entry, (size_t)(tally->count++ - *place) * sizeof *entry);
    *entry = (fn_class_area){.value = value};
    return true;
}

bool fn_tally_add(fn_tally *tally, fn_class_area more, fn_error *error) {
    uint16_t *place = &tally->hints[(unsigned)more.value % FN_TALLY_HINTS];
    if (!is_at(tally, *place, more.value) && !make_place(tally, more.value, place, error))
        return false;
    tally->classes[*place].pixels += more.pixels;
    tally->classes[*place].square_metres += more.square_metres;
    return true;
}

static bool add_piece(fn_tally *tally, const fn_ground *ground, fn_class_format format, fn_window piece,
                      const void *pixels, fn_error *error) {
    fn_value_run runs[PIECE + 1];
    const int count = fn_find_runs(format, pixels, piece.x, piece.width, runs, error);
    bool ok = count >= 0;
    for (int i = 0; ok && i < count; i++) {
        const int length = runs[i + 1].x - runs[i].x;
        const fn_class_area more = {runs[i].value, length,
                                    fn_ground_area(ground, runs[i].x, piece.y, length)};
        ok = fn_tally_add(tally, more, error);
    }
    return ok;
}

bool fn_tally_pixels(fn_tally *tally, const fn_ground *ground, fn_class_format format, fn_window window,
                     const void *pixels, const unsigned char *inside, fn_error *error) {
    const size_t pixel_bytes = (size_t)GDALGetDataTypeSizeBytes(format.type);
    for (int y = 0; y < window.height; y++)
        for (int x = 0, length; x < window.width; x += fn_max(length, 1)) {
            const size_t at = (size_t)y * (size_t)window.width + (size_t)x;
            length = fn_min(PIECE, window.width - x);
            if (inside)
                length = inside[at] ? (int)strnlen((const char *)inside + at, (size_t)length) : 0;
            if (length &&
                !add_piece(tally, ground, format, (fn_window){window.x + x, window.y + y, length, 1},
                           (const char *)pixels + at * pixel_bytes, error))
                return false;
        }
    return true;
}

fn_class_area fn_tally_of(const fn_tally *tally, int value) {
    const int place = place_of(tally, value);
    return is_at(tally, place, value) ? tally->classes[place] : (fn_class_area){.value = value};
}

fn_class_area fn_tally_mapped(const fn_tally *tally) {
    fn_class_area sum = {};
    for (int i = is_at(tally, 0, FN_NO_CLASS); i < tally->count; i++) {
        sum.pixels += tally->classes[i].pixels;
        sum.square_metres += tally->classes[i].square_metres;
    }
    return sum;
}

void fn_tally_free(fn_tally *tally) {
    CPLFree(tally->classes);
    *tally = (fn_tally){};
}
