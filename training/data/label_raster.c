#include "training/data/label_raster.h"

#include "gdal_plugin/trap.h"

#include <cpl_string.h>
#include <math.h>

enum { MOST_PIXELS_AT_ONCE = 1 << 19 };

static GDALRasterBandH band_of(const fn_label_raster *raster, int number) {
    return GDALGetRasterBand(raster->handles.first.raster, number);
}

static bool wake(fn_label_raster *raster, fn_error *error) {
    if (raster->handles.name || fn_handles_open(&raster->handles, raster->path, error))
        return true;
    fn_label_raster_rest(raster);
    return false;
}

void fn_label_raster_rest(fn_label_raster *raster) {
    fn_handles_close(&raster->handles);
    raster->handles = (fn_handles){};
}

static const char *palette_color(GDALColorTableH palette, int index, char text[FN_COLOR_TEXT]) {
    const GDALColorEntry *entry = palette ? GDALGetColorEntry(palette, index) : nullptr;
    *text = '\0';
    return entry ? fn_color_text((unsigned char[]){entry->c1, entry->c2, entry->c3}, text) : text;
}

static bool is_grey_ramp(GDALColorTableH palette) {
    for (int i = 0; i < GDALGetColorEntryCount(palette); i++) {
        const GDALColorEntry *entry = GDALGetColorEntry(palette, i);
        if (entry->c1 != i || entry->c2 != i || entry->c3 != i)
            return false;
    }
    return true;
}

/* A palette is read by colour if most of its colours, or of the classes', are the other's too. Black does not
 * count, since it pads palettes. */
static bool knows_colors(const fn_class_list *classes, GDALColorTableH palette) {
    bool has_values = false, matched[FN_MAX_CLASSES] = {};
    long long number;
    for (int i = 0; i < classes->meaning_count; i++)
        has_values |= fn_label_is_number(classes->meanings[i].label, &number);
    int colors = 0, matches = 0;
    for (int i = 0; i < GDALGetColorEntryCount(palette); i++) {
        char color[FN_COLOR_TEXT];
        if (!strcmp(palette_color(palette, i, color), "#000000"))
            continue;
        const int class = fn_class_of_label(classes, color);
        colors++;
        if (class >= 0 && !matched[class])
            matched[class] = true, matches++;
    }
    return classes->count && (!has_values || 2 * matches > fn_min(colors, classes->count));
}

static void note_if_plain(fn_label_raster *raster) {
    GDALRasterBandH band = band_of(raster, 1);
    const int mask = GDALGetMaskFlags(band);
    const double nodata = mask == GMF_NODATA ? GDALGetRasterNoDataValue(band, nullptr) : -1;
    raster->nodata = nodata >= 0 && nodata <= UINT8_MAX ? (int)nodata : -1;
    raster->plain = raster->bands == 1 && GDALGetRasterDataType(band) == GDT_Byte &&
                    fn_is_upright(&raster->alignment) &&
                    (mask == GMF_ALL_VALID || (nodata >= 0 && nodata == raster->nodata));
}

bool fn_label_raster_open(fn_label_raster *raster, const char *path, GDALDatasetH image,
                          const fn_class_list *classes, fn_error *error) {
    raster->path = path;
    if (!wake(raster, error) ||
        !fn_align_labels(&raster->alignment, image, raster->handles.first.raster, error))
        return false;
    GDALRasterBandH band = band_of(raster, 1);
    const int count = GDALGetRasterCount(raster->handles.first.raster);
    const GDALDataType type = GDALGetRasterDataType(band);
    raster->bands = count >= 3 ? 3 : 1;
    if (count > 4 || (count >= 3 && type != GDT_Byte) ||
        (count == 2 && GDALGetRasterColorInterpretation(band_of(raster, 2)) != GCI_AlphaBand))
        return fn_fail(error, "%s has %d bands of %s. Labels are one band of values, or 8-bit colours", path,
                       count, GDALGetDataTypeName(type));
    GDALColorTableH palette = raster->bands == 1 ? GDALGetRasterColorTable(band) : nullptr;
    if (palette && !is_grey_ramp(palette)) {
        raster->palette = GDALCloneColorTable(palette);
        raster->by_palette = knows_colors(classes, palette);
    }
    raster->categories = raster->bands == 1 ? CSLDuplicate(GDALGetRasterCategoryNames(band)) : nullptr;
    note_if_plain(raster);
    return true;
}

void fn_label_raster_close(fn_label_raster *raster) {
    fn_label_raster_rest(raster);
    fn_alignment_free(&raster->alignment);
    if (raster->palette)
        GDALDestroyColorTable(raster->palette);
    CSLDestroy(raster->categories);
}

bool fn_label_raster_may_cover(const fn_label_raster *raster, fn_lattice lattice, bool nodata_counts) {
    const fn_window w = fn_align_window(&raster->alignment, lattice);
    if (!fn_area(w) || nodata_counts || !raster->handles.name || raster->alignment.transformer)
        return fn_area(w);
    return GDALGetMaskFlags(band_of(raster, 1)) != GMF_NODATA ||
           GDALGetDataCoverageStatus(band_of(raster, 1), w.x, w.y, w.width, w.height,
                                     GDAL_DATA_COVERAGE_STATUS_DATA,
                                     nullptr) != GDAL_DATA_COVERAGE_STATUS_EMPTY;
}

/* A window of the label raster. */
typedef struct {
    fn_window window;
    bool holds_bytes;     /* else doubles */
    void *pixels;         /* [height][width][bands] */
    unsigned char *valid; /* null if all are */
} excerpt;

/* A colour is nodata only if all its bands are. */
static bool read_validity(const fn_label_raster *raster, const excerpt *e) {
    const fn_window w = e->window;
    const size_t area = fn_area(w);
    const int masks = GDALGetMaskFlags(band_of(raster, 1)) & GMF_PER_DATASET ? 1 : raster->bands;
    for (int band = 0; band < masks; band++) {
        if (GDALRasterIO(GDALGetMaskBand(band_of(raster, band + 1)), GF_Read, w.x, w.y, w.width, w.height,
                         e->valid + band * area, w.width, w.height, GDT_Byte, 0, 0) != CE_None)
            return false;
        for (size_t i = 0; band && i < area; i++)
            e->valid[i] |= e->valid[band * area + i];
    }
    return true;
}

static bool read_excerpt(const fn_label_raster *raster, excerpt *e, bool with_mask, fn_error *error) {
    const fn_window w = e->window;
    const bool masked = with_mask && GDALGetMaskFlags(band_of(raster, 1)) != GMF_ALL_VALID;
    e->holds_bytes = GDALGetRasterDataType(band_of(raster, 1)) == GDT_Byte;
    const int size = e->holds_bytes ? 1 : sizeof(double), step = size * raster->bands;
    e->pixels = malloc(fn_area(w) * step);
    e->valid = masked ? malloc(fn_area(w) * raster->bands) : nullptr;
    if (!e->pixels || (masked && !e->valid))
        return fn_fail_memory(error, "the labels");
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = GDALDatasetRasterIO(raster->handles.first.raster, GF_Read, w.x, w.y, w.width, w.height,
                                        e->pixels, w.width, w.height, e->holds_bytes ? GDT_Byte : GDT_Float64,
                                        raster->bands, nullptr, step, step * w.width, size) == CE_None &&
                    (!masked || read_validity(raster, e));
    return fn_trap_end(&trap, ok, "read", raster->path, error);
}

static bool code_at(const fn_label_raster *raster, const excerpt *e, size_t at, int32_t *code,
                    fn_error *error) {
    if (e->valid && !e->valid[at]) {
        *code = FN_CODE_NODATA;
    } else if (e->holds_bytes) {
        const unsigned char *bytes = (const unsigned char *)e->pixels + at * raster->bands;
        *code = raster->bands == 1 ? bytes[0] : bytes[0] << 16 | bytes[1] << 8 | bytes[2];
    } else {
        const double value = ((const double *)e->pixels)[at];
        /* The ends of a wide type's range are fill values. */
        *code = fabs(value) < INT32_MAX ? (int32_t)lround(value) : FN_CODE_NODATA;
        if (*code != FN_CODE_NODATA && *code != value)
            return fn_fail(error,
                           "%s holds %g, and labels must be whole numbers. Resample them only by nearest "
                           "neighbour",
                           raster->path, value);
    }
    return true;
}

static bool find_codes(const fn_label_raster *raster, excerpt e, const int *columns, const int *rows,
                       int count, int32_t *restrict codes, fn_error *error) {
    for (int x = 0; x < count; x++) {
        const size_t at = (size_t)(rows[x] - e.window.y) * e.window.width + (columns[x] - e.window.x);
        if (columns[x] < 0 || !e.pixels)
            codes[x] = FN_CODE_OUTSIDE;
        else if (!code_at(raster, &e, at, &codes[x], error))
            return false;
    }
    return true;
}

/* `codes` is the part's first, in lines of `pitch`; `places` has room for two ints a cell. */
static bool read_part(fn_label_raster *raster, fn_lattice lattice, fn_window part, int32_t *codes,
                      size_t pitch, int *places, fn_error *error) {
    int *columns = places, *rows = places + fn_area(part);
    excerpt e = {.window = fn_align_cells(&raster->alignment, lattice, part, columns, rows)};
    if (fn_area(e.window) > MOST_PIXELS_AT_ONCE) {
        const int down = part.height / 2, across = down ? 0 : part.width / 2;
        const fn_window first = {part.x, part.y, down ? part.width : across, down ? down : 1};
        const fn_window second = {part.x + across, part.y + down, part.width - across, part.height - down};
        return read_part(raster, lattice, first, codes, pitch, places, error) &&
               read_part(raster, lattice, second, codes + down * pitch + across, pitch, places, error);
    }
    bool ok = !fn_area(e.window) || (wake(raster, error) && read_excerpt(raster, &e, true, error));
    for (int y = 0; ok && y < part.height; y++, columns += part.width, rows += part.width, codes += pitch)
        ok = find_codes(raster, e, columns, rows, part.width, codes, error);
    free(e.pixels);
    free(e.valid);
    return ok;
}

bool fn_label_raster_read(fn_label_raster *raster, fn_lattice lattice, fn_window part, int32_t *codes,
                          fn_error *error) {
    int *places = malloc(2 * fn_area(part) * sizeof *places);
    const bool ok = places ? read_part(raster, lattice, part, codes, (size_t)part.width, places, error)
                           : fn_fail_memory(error, "the labels");
    free(places);
    return ok;
}

static void pick_values(excerpt e, const int *columns, const int *rows, fn_window part,
                        unsigned char *restrict values) {
    bool in_step = true;
    for (int x = 0; x < part.width; x++)
        in_step &= columns[x] == e.window.x + x;
    for (int y = 0; y < part.height; y++, values += part.width) {
        const unsigned char *line =
            (const unsigned char *)e.pixels + (size_t)(rows[y] - e.window.y) * e.window.width;
        if (in_step)
            memcpy(values, line, (size_t)part.width);
        else
#pragma GCC unroll 4
            for (int x = 0; x < part.width; x++)
                values[x] = line[columns[x] - e.window.x];
    }
}

bool fn_label_raster_read_plain(fn_label_raster *raster, fn_lattice lattice, fn_window part,
                                unsigned char *values, bool *done, fn_error *error) {
    if (!(*done = raster->plain))
        return true;
    int columns[FN_ALIGNED_SIDE], rows[FN_ALIGNED_SIDE], unused[FN_ALIGNED_SIDE];
    const fn_alignment *alignment = &raster->alignment;
    const fn_window across = fn_align_cells(alignment, lattice, (fn_window){part.x, part.y, part.width, 1},
                                            columns, unused),
                    down = fn_align_cells(alignment, lattice, (fn_window){part.x, part.y, 1, part.height},
                                          unused, rows);
    excerpt e = {.window = {across.x, down.y, across.width, down.height}};
    *done = columns[0] >= 0 && columns[part.width - 1] >= 0 && rows[part.height - 1] >= 0 &&
            fn_area(e.window) <= MOST_PIXELS_AT_ONCE;
    const bool ok = !*done || (wake(raster, error) && read_excerpt(raster, &e, false, error));
    if (ok && *done)
        pick_values(e, columns, rows, part, values);
    free(e.pixels);
    return ok;
}

int fn_label_raster_class(const fn_label_raster *raster, const fn_class_list *classes, int32_t code,
                          fn_label_count *count, char texts[2][FN_LABEL_SIZE]) {
    *count = (fn_label_count){.label = texts[0], .color = "", .name = ""};
    if (raster->bands == 3) {
        const unsigned char color[] = {code >> 16, code >> 8, code};
        const int class = fn_class_of_label(classes, fn_color_text(color, texts[0]));
        /* Values that were saved as a colour picture are greys. */
        return class < 0 && color[0] == color[1] && color[1] == color[2]
                   ? fn_class_of_label(classes, CPLSPrintf("%d", color[0]))
                   : class;
    }
    snprintf(texts[0], FN_LABEL_SIZE, "%d", code);
    palette_color(raster->palette, code, texts[1]);
    *(raster->by_palette && *texts[1] ? &count->label : &count->color) = texts[1];
    count->name = CSLGetField(raster->categories, code);
    return fn_class_of_label(classes, count->label);
}
