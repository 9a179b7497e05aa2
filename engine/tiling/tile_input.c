#include "engine/tiling/tile_input.h"

#include <math.h>
#include <stdlib.h>

/* Imagery passes through in strips of about this many floats, which stay in the cache. */
enum { STRIP_FLOATS = 96 * 1024, FEWEST_STRIP_LINES = 16, RUN = 32 };

typedef struct {
    const fn_grid *grid;
    fn_source source;
    int column, row;
    fn_span down; /* the model's lines that the tile reaches */
    fn_window footprint;
    int taps;
    int *firsts;         /* for each of the tile's columns, its first tap in the footprint */
    float *weights;      /* [taps][tile width] */
    float *weights_down; /* of the line in hand */
    float *strip;        /* [bands + 1][lines][footprint width]; the last plane is 1 where valid */
    float *summed;       /* a line of the footprint, summed down */
    float *valid;        /* the valid share of each pixel in a line of the tile */
    fn_tile_input *input;
} reader;

fn_window fn_tile_footprint(const fn_grid *grid, int column, int row) {
    const fn_span x = fn_span_before(grid->x.to_model, fn_tile_reach(&grid->x, column));
    const fn_span y = fn_span_before(grid->y.to_model, fn_tile_reach(&grid->y, row));
    return (fn_window){x.first, y.first, x.count, y.count};
}

static void plan_columns(const reader *r) {
    const fn_axis *axis = &r->grid->x;
    for (int x = 0; x < axis->tile; x++) {
        const fn_taps taps = fn_taps_at(axis->to_model, fn_tile_pixel(axis, r->column, x));
        r->firsts[x] = taps.span.first - r->footprint.x;
        for (int tap = 0; tap < r->taps; tap++)
            r->weights[(size_t)tap * axis->tile + x] = fn_tap_weight(&taps, tap);
    }
}

/* `lines` starts at the first of the taps. With a constant count, the sums stay in registers. */
static inline void sum_down(const float *lines, size_t width, const float *weights, int taps, size_t count,
                            float *out) {
    float sums[RUN] = {};
    for (int tap = 0; tap < taps; tap++, lines += width)
        for (size_t x = 0; x < count; x++)
            sums[x] += weights[tap] * lines[x];
    memcpy(out, sums, count * sizeof *out);
}

static void resample_line(const reader *r, const float *lines, int taps, float *restrict out) {
    const size_t width = (size_t)r->footprint.width, tile = (size_t)r->grid->x.tile, rest = width % RUN;
    float *const summed = r->summed;
    for (size_t x = 0; x < width - rest; x += RUN)
        sum_down(lines + x, width, r->weights_down, taps, RUN, summed + x);
    sum_down(lines + width - rest, width, r->weights_down, taps, rest, summed + width - rest);
    const int *firsts = r->firsts;
    for (int tap = 0; tap < r->taps; tap++) {
        const float *weights = r->weights + tap * tile;
        for (size_t x = 0; x < tile; x++)
            out[x] = (tap ? out[x] : 0) + weights[x] * summed[firsts[x] + tap];
    }
}

/* Records the strip's nodata in the mask and in the last plane, and sets it to zero in the others. */
static bool separate_nodata(const reader *r, fn_window strip, fn_coverage coverage, fn_error *error) {
    fn_tile_input *input = r->input;
    const size_t pitch = fn_mask_pitch(r->footprint), area = fn_area(strip);
    if (!input->mask) {
        input->mask_bytes = pitch * (size_t)r->footprint.height;
        input->mask = calloc(input->mask_bytes, 1);
        if (!input->mask)
            return fn_fail_memory(error, "a tile's mask");
    }
    unsigned char *bits = input->mask + pitch * (size_t)(strip.y - r->footprint.y);
    if (coverage == FN_COVERS_NONE) {
        memset(bits, UINT8_MAX, pitch * (size_t)strip.height);
        return true;
    }
    float *valid = r->strip + area * r->source.bands;
    for (size_t i = 0; i < area; i++)
        valid[i] = isnan(r->strip[i]) ? 0 : 1;
    for (size_t y = 0; y < (size_t)strip.height; y++)
        for (size_t x = 0; x < (size_t)strip.width; x++)
            bits[y * pitch + x / 8] |= (unsigned char)((valid[y * strip.width + x] == 0) << (x % 8));
    for (size_t i = 0; i < area * r->source.bands; i++)
        r->strip[i] = isnan(r->strip[i]) ? 0 : r->strip[i];
    return true;
}

static void fill_line(const reader *r, fn_window strip, fn_coverage coverage, int line, int offset) {
    const size_t tile = (size_t)r->grid->x.tile, plane = fn_shape_area(fn_grid_tile(r->grid));
    const fn_taps taps = fn_taps_at(r->grid->y.to_model, line);
    const float *lines = r->strip + (size_t)(taps.span.first - strip.y) * strip.width;
    for (int tap = 0; tap < taps.span.count; tap++)
        r->weights_down[tap] = fn_tap_weight(&taps, tap);
    if (coverage == FN_COVERS_SOME)
        resample_line(r, lines + fn_area(strip) * r->source.bands, taps.span.count, r->valid);
    for (int band = 0; band < r->source.bands; band++) {
        float *out = r->input->pixels + band * plane + offset * tile;
        if (coverage != FN_COVERS_NONE)
            resample_line(r, lines + fn_area(strip) * band, taps.span.count, out);
        for (size_t x = 0; coverage == FN_COVERS_SOME && x < tile; x++)
            out[x] = r->valid[x] > 0 ? out[x] / r->valid[x] : NAN;
        for (size_t x = 0; coverage == FN_COVERS_NONE && x < tile; x++)
            out[x] = NAN;
    }
}

/* Fills the tile's lines that show these of the model's: their own places, and their reflections. */
static bool read_strip(const reader *r, fn_span lines, fn_error *error) {
    const fn_axis *axis = &r->grid->y;
    const fn_span rows = fn_span_before(axis->to_model, lines);
    const fn_window strip = {r->footprint.x, rows.first, r->footprint.width, rows.count};
    fn_coverage coverage;
    if (!r->source.read(r->source.context, strip, r->strip, &coverage, error) ||
        (coverage != FN_COVERS_ALL && !separate_nodata(r, strip, coverage, error)))
        return false;
    r->input->coverage |= coverage;
    for (int offset = 0; offset < axis->tile; offset++) {
        const int line = fn_tile_pixel(axis, r->row, offset);
        if (line >= lines.first && line < lines.first + lines.count)
            fill_line(r, strip, coverage, line, offset);
    }
    return true;
}

bool fn_tile_read(const fn_grid *grid, fn_source source, int column, int row, fn_tile_input *input,
                  fn_error *error) {
    *input = (fn_tile_input){.pixels = input->pixels};
    reader r = {grid,
                source,
                column,
                row,
                fn_tile_reach(&grid->y, row),
                fn_tile_footprint(grid, column, row),
                fn_most_taps(grid->x.to_model),
                .input = input};
    const fn_scale down = grid->y.to_model;
    const size_t width = (size_t)r.footprint.width, tile = (size_t)grid->x.tile;
    const int wanted_rows = fn_max(FEWEST_STRIP_LINES, STRIP_FLOATS / r.footprint.width / source.bands);
    const int lines = fn_clamp((int)((int64_t)wanted_rows * down.out / down.in), 1, r.down.count);
    const size_t rows = (size_t)lines * down.in / down.out + 3,
                 strip_floats = rows * width * (source.bands + 1);
    r.firsts = malloc(tile * sizeof *r.firsts);
    r.strip = malloc(strip_floats * sizeof(float));
    r.weights = calloc((r.taps + 1) * tile + width + r.taps + fn_most_taps(down), sizeof(float));
    bool ok = (r.firsts && r.strip && r.weights) || fn_fail_memory(error, "a tile's imagery");
    if (ok) {
        r.valid = r.weights + r.taps * tile;
        r.summed = r.valid + tile;
        r.weights_down = r.summed + width + r.taps;
        plan_columns(&r);
    }
    for (int done = 0; ok && done < r.down.count; done += lines)
        ok = read_strip(&r, (fn_span){r.down.first + done, fn_min(lines, r.down.count - done)}, error);
    if (!ok || input->coverage != FN_COVERS_SOME) {
        free(input->mask);
        input->mask = nullptr;
        input->mask_bytes = 0;
    }
    free(r.firsts);
    free(r.strip);
    free(r.weights);
    return ok;
}
