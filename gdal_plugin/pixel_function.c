#include "gdal_plugin/pixel_function.h"

#include <math.h>
#include <stdlib.h>

/* A position is ticket * 2^42 + row * width + column, which a double holds exactly. */
enum { TICKETS = 2048, PLACE_BITS = 42 };
#define TICKET_UNIT ((int64_t)1 << PLACE_BITS)

static const char HOW_TO[] =
    "the frednet pixel function cannot run on imagery bands, since GDAL gives it no margin "
    "around them. It needs one Float64 source that is a .frednet file opened with "
    "POSITIONS=YES: `frednet map ortho.tif map.vrt` writes such a VRT";

static fn_map *enrolled[TICKETS];

void fn_positions_key(const fn_map *map, char key[FN_HASH_TEXT]) {
    double t[6] = {};
    GDALGetGeoTransform(fn_imagery_raster(&map->imagery), t);
    const char *text = CPLSPrintf("%d %d %d %g %.10g %.6g %.6g %.10g %.6g %.6g", map->width, map->height,
                                  map->bands, map->nodata, t[0], t[1], t[2], t[3], t[4], t[5]);
    fn_hash_text(fn_hash_add((fn_hash){}, text, strlen(text)), key);
}

int fn_positions_enrol(fn_map *map, const char *key, fn_error *error) {
    static int latest;
    char own[FN_HASH_TEXT];
    fn_positions_key(map, own);
    if (!EQUAL(key, "YES") && !EQUAL(key, own)) {
        fn_error_set(
            error,
            "the map of %s no longer has the size, place or bands that its VRT states: write the VRT again",
            map->imagery.handles.name);
        return 0;
    }
    if ((int64_t)map->width * map->height > TICKET_UNIT) {
        fn_error_set(error, "the pixel function takes up to 2^%d pixels: use the .frednet file itself",
                     PLACE_BITS);
        return 0;
    }
    int ticket = 0;
    fn_lock(&fn_shared);
    /* In turn, so that a ticket does not pass to another map while its positions are still in a buffer. */
    for (int tries = 1; !ticket && tries < TICKETS; tries++) {
        latest = latest % (TICKETS - 1) + 1;
        ticket = enrolled[latest] ? 0 : latest;
    }
    if (ticket)
        enrolled[ticket] = map;
    fn_unlock(&fn_shared);
    if (!ticket)
        fn_error_set(error, "%d maps are open for the pixel function, which is the limit", TICKETS - 1);
    return ticket;
}

void fn_positions_withdraw(int ticket) {
    fn_lock(&fn_shared);
    enrolled[ticket] = nullptr;
    fn_unlock(&fn_shared);
}

bool fn_positions_read(const fn_map *map, int ticket, const fn_request *request, fn_error *error) {
    if (request->type != GDT_Float64)
        return fn_fail(
            error,
            "positions are Float64: the VRT band needs <SourceTransferType>Float64</SourceTransferType>");
    for (int y = 0; y < request->rows.count; y++) {
        const double start =
            (double)(ticket * TICKET_UNIT + (int64_t)fn_sample_at(request->rows, y) * map->width);
        char *line = (char *)request->buffer + y * request->line_space;
        for (int x = 0; x < request->columns.count; x++) {
            const double position = start + fn_sample_at(request->columns, x);
            memcpy(line + x * request->pixel_space, &position, sizeof position);
        }
    }
    return true;
}

static bool is_position(double value) {
    return value >= (double)TICKET_UNIT && value < (double)(TICKETS * TICKET_UNIT);
}

static fn_map *borrow_map(double position) {
    fn_lock(&fn_shared);
    fn_map *map = enrolled[(int64_t)position >> PLACE_BITS];
    if (map)
        map->references++;
    fn_unlock(&fn_shared);
    return map;
}

static bool is_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* The rectangle that the source covers. GDAL has filled the rest with one value: the band's nodata, or zero.
 */
static bool find_covered(const double *positions, fn_shape size, fn_window *covered) {
    const size_t count = fn_shape_area(size);
    size_t first = 0, last = count - 1;
    while (first < count && !is_position(positions[first]))
        if (!is_same(positions[first++], positions[0]))
            return false;
    while (last > first && !is_position(positions[last]))
        last--;
    const int left = (int)(first % size.width), top = (int)(first / size.width);
    *covered = first == count ? (fn_window){}
                              : (fn_window){left, top, (int)(last % size.width) - left + 1,
                                            (int)(last / size.width) - top + 1};
    return first == count || covered->width > 0;
}

/* Turns a line or column of positions into pixels of the map, which must be in order. */
static bool decode(const fn_map *map, const double *positions, size_t step, int count, bool rows, int *picks,
                   fn_samples *samples) {
    bool consecutive = true;
    for (int i = 0; i < count; i++) {
        const double position = positions[i * step];
        if (!is_position(position) || (int64_t)position >> PLACE_BITS != (int64_t)positions[0] >> PLACE_BITS)
            return false;
        const int64_t place = (int64_t)position % TICKET_UNIT,
                      pixel = rows ? place / map->width : place % map->width;
        if (place / map->width >= map->height || (i && pixel < picks[i - 1]))
            return false;
        picks[i] = (int)pixel;
        consecutive &= picks[i] == picks[0] + i;
    }
    *samples = (fn_samples){count, picks[0], consecutive ? nullptr : picks};
    return true;
}

static bool read_covered(const double *positions, int pitch, fn_window covered, const char *band_text,
                         fn_request request, fn_error *error) {
    positions += (size_t)covered.y * pitch + covered.x;
    fn_map *map = borrow_map(positions[0]);
    if (!map)
        return fn_fail(error, "%s", HOW_TO);
    double number = 0;
    const bool has_band = fn_parse_numbers(band_text, &number, 1) == 1 && number >= 1 && number <= map->bands;
    const int band = has_band ? (int)number : 0;
    int *picks = malloc(((size_t)covered.width + covered.height) * sizeof *picks);
    request.buffer =
        (char *)request.buffer + covered.y * request.line_space + covered.x * request.pixel_space;
    request.band_count = 1;
    request.bands = &band;
    const bool ok =
        (picks || fn_fail_memory(error, "the pixel function")) &&
        (has_band || fn_fail(error, "the frednet pixel function's band must be from 1 to %d, not '%s'",
                             map->bands, band_text)) &&
        ((decode(map, positions, 1, covered.width, false, picks, &request.columns) &&
          decode(map, positions, (size_t)pitch, covered.height, true, picks + covered.width,
                 &request.rows)) ||
         fn_fail(error, "%s", HOW_TO)) &&
        fn_map_read(map, &request, error);
    free(picks);
    fn_map_release(map);
    return ok;
}

static CPLErr look_up(void **sources, int source_count, void *buffer, int width, int height,
                      GDALDataType source_type, GDALDataType type, int pixel_space, int line_space,
                      CSLConstList arguments) {
    fn_error error;
    fn_window covered;
    bool ok = (source_count == 1 && source_type == GDT_Float64 &&
               find_covered(sources[0], (fn_shape){height, width}, &covered)) ||
              fn_fail(&error, "%s", HOW_TO);
    const bool partly = ok && fn_area(covered) < (size_t)width * height;
    for (int y = 0; partly && y < height; y++)
        GDALCopyWords((const double *)sources[0] + (size_t)y * width, GDT_Float64, sizeof(double),
                      (char *)buffer + (GSpacing)y * line_space, type, pixel_space, width);
    const fn_request request = {
        .buffer = buffer, .type = type, .pixel_space = pixel_space, .line_space = line_space};
    ok = ok &&
         (!fn_area(covered) || read_covered(sources[0], width, covered,
                                            CSLFetchNameValueDef(arguments, "band", "1"), request, &error));
    if (!ok)
        CPLError(CE_Failure, CPLE_AppDefined, "%s", error.message);
    return ok ? CE_None : CE_Failure;
}

void fn_register_pixel_function(void) {
    GDALAddDerivedBandPixelFuncWithArgs(
        FN_PIXEL_FUNCTION, look_up,
        "<PixelFunctionArgumentsList><Argument name='band' type='integer' default='1' "
        "description='The band of the map'/></PixelFunctionArgumentsList>");
}
