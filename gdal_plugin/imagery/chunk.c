#include "gdal_plugin/imagery/chunk.h"

#include "gdal_plugin/imagery/black_areas.h"
#include "gdal_plugin/trap.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    GDALDatasetH raster;
    const fn_recipe *recipe;
    fn_window window;
    fn_shape size;
    size_t area;
    void *raw;             /* [bands][area], bytes or floats */
    unsigned char *states; /* [area] */
    unsigned char *flags;  /* [area], to work in */
} decoding;

void fn_forget_blocks(GDALDatasetH raster) {
    for (int number = 1; number <= GDALGetRasterCount(raster); number++) {
        GDALRasterBandH band = GDALGetRasterBand(raster, number);
        GDALFlushRasterCache(band);
        if (!(GDALGetMaskFlags(band) & (GMF_ALL_VALID | GMF_ALPHA)))
            GDALFlushRasterCache(GDALGetMaskBand(band));
    }
}

/* Flags the pixels whose bands all hold these values. */
static void flag_equal(const decoding *d, int bands, bool are_bytes, const float *values) {
    unsigned char *restrict flags = d->flags;
    const size_t area = d->area;
    memset(flags, 1, area);
    for (int band = 0; band < bands; band++) {
        const float value = values[band];
        if (!are_bytes) {
            const float *raw = (const float *)d->raw + band * area;
            for (size_t i = 0; i < area; i++)
                flags[i] &= raw[i] == value;
        } else if (value >= 0 && value <= UINT8_MAX && value == floorf(value)) {
            const unsigned char *raw = (const unsigned char *)d->raw + band * area,
                                byte = (unsigned char)value;
            for (size_t i = 0; i < area; i++)
                flags[i] &= raw[i] == byte;
        } else {
            memset(flags, 0, area);
        }
    }
}

static void mark_where(const decoding *d, bool flag) {
    unsigned char *restrict states = d->states;
    const unsigned char *flags = d->flags;
    for (size_t i = 0, area = d->area; i < area; i++)
        states[i] |= (flags[i] != 0) == flag;
}

/* Alpha of more than eight bits saturates, which keeps its zeros. */
static bool apply_mask(const decoding *d, GDALRasterBandH mask) {
    const fn_window w = d->window;
    if (GDALRasterIO(mask, GF_Read, w.x, w.y, w.width, w.height, d->flags, d->size.width, d->size.height,
                     GDT_Byte, 0, 0) != CE_None)
        return false;
    mark_where(d, false);
    return true;
}

static bool read_pixels(const decoding *d, fn_error *error) {
    const fn_recipe *r = d->recipe;
    const fn_window w = d->window;
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok =
        GDALDatasetRasterIOEx(d->raster, GF_Read, w.x, w.y, w.width, w.height, d->raw, d->size.width,
                              d->size.height, r->reads_bytes ? GDT_Byte : GDT_Float32, r->band_count,
                              (int *)r->bands, 0, 0, 0, nullptr) == CE_None &&
        (!r->has_mask || apply_mask(d, GDALGetMaskBand(GDALGetRasterBand(d->raster, r->bands[0])))) &&
        (!r->alpha_band || apply_mask(d, GDALGetRasterBand(d->raster, r->alpha_band)));
    return fn_trap_end(&trap, ok, "read", GDALGetDescription(d->raster), error);
}

/* The indices are in the first plane. */
static void expand_palette(const decoding *d) {
    const fn_recipe *r = d->recipe;
    float *planes = d->raw;
    for (size_t i = 0; i < d->area; i++) {
        const bool listed = planes[i] >= 0 && planes[i] < (float)r->palette_size;
        const unsigned char *colour = r->palette[listed ? (int)planes[i] : 0];
        d->states[i] |= !listed || colour[3] == 0;
        for (int band = 0; band < r->model_bands; band++)
            planes[band * d->area + i] = colour[r->components[band]];
    }
}

static void find_states(const decoding *d) {
    static const float BLACK[FN_MAX_BANDS];
    unsigned char *const states = d->states, *const flags = d->flags;
    const fn_recipe *r = d->recipe;
    if (r->has_nodata) {
        flag_equal(d, r->band_count, r->reads_bytes, r->nodata);
        mark_where(d, true);
    }
    for (int band = 0; !r->reads_bytes && band < r->band_count; band++) {
        const float *raw = (const float *)d->raw + band * d->area;
        for (size_t i = 0, area = d->area; i < area; i++)
            states[i] |= !(fabsf(raw[i]) < FLT_MAX);
    }
    if (r->palette)
        expand_palette(d);
    if (r->drops_black) {
        flag_equal(d, r->model_bands, r->reads_bytes, BLACK);
        /* What lies under a mask must not matter. */
        for (size_t i = 0, area = d->area; i < area; i++)
            flags[i] &= states[i] == FN_PIXEL_VALID;
        fn_mark_black_runs(d->flags, d->size, d->states);
    }
}

/* Rounding makes 8-bit imagery that was stored in a wider type give the very map of the original. */
static void scale_values(const fn_recipe *r, float *values, size_t count) {
    const float from = (float)r->scale_range[0], low = (float)r->type->low, high = (float)r->type->high;
    const float gain = (float)((r->type->high - r->type->low) / (r->scale_range[1] - r->scale_range[0]));
    const float rounder = r->type->whole ? 0x1.8p23F : 0;
    for (size_t i = 0; i < count; i++) {
        const float scaled = low + (values[i] - from) * gain, above = scaled > low ? scaled : low;
        values[i] = ((above < high ? above : high) + rounder) - rounder;
    }
}

/* Hands the buffers that are worth keeping over to the chunk. */
static bool finish(decoding *d, fn_chunk *chunk, fn_error *error) {
    const fn_recipe *r = d->recipe;
    const size_t count = d->area * r->model_bands;
    const bool uniform = !memcmp(d->states, d->states + 1, d->area - 1);
    if (uniform && d->states[0] == FN_PIXEL_NODATA)
        return true;
    if (r->scales)
        scale_values(r, d->raw, count);
    if (chunk->holds_bytes && !r->reads_bytes) {
        chunk->values = malloc(count);
        if (!chunk->values)
            return fn_fail_memory(error, "the imagery");
        GDALCopyWords64(d->raw, GDT_Float32, sizeof(float), chunk->values, GDT_Byte, 1, (GPtrDiff_t)count);
    } else {
        chunk->values = d->raw;
        d->raw = nullptr;
    }
    chunk->bytes += count * (chunk->holds_bytes ? 1 : sizeof(float));
    if (!uniform || d->states[0] != FN_PIXEL_VALID) {
        chunk->states = d->states;
        chunk->bytes += d->area;
        d->states = nullptr;
    }
    return true;
}

fn_chunk *fn_chunk_read(GDALDatasetH raster, const fn_recipe *recipe, fn_window window, fn_error *error) {
    return fn_chunk_read_resized(raster, recipe, window, (fn_shape){window.height, window.width}, error);
}

fn_chunk *fn_chunk_read_resized(GDALDatasetH raster, const fn_recipe *recipe, fn_window window, fn_shape size,
                                fn_error *error) {
    decoding d = {raster, recipe, window, size, .area = fn_shape_area(size)};
    fn_chunk *chunk = malloc(sizeof *chunk);
    d.raw = malloc(d.area * recipe->model_bands * (recipe->reads_bytes ? 1 : sizeof(float)));
    d.states = calloc(d.area, 1);
    d.flags = malloc(d.area);
    bool ok = ((chunk && d.raw && d.states && d.flags) || fn_fail_memory(error, "the imagery")) &&
              read_pixels(&d, error);
    if (ok) {
        *chunk = (fn_chunk){window, fn_recipe_makes_bytes(recipe), .bytes = sizeof *chunk};
        find_states(&d);
        ok = finish(&d, chunk, error);
    }
    free(d.raw);
    free(d.states);
    free(d.flags);
    if (!ok)
        free(chunk);
    return ok ? chunk : nullptr;
}

void fn_chunk_free(fn_chunk *chunk) {
    if (!chunk)
        return;
    free(chunk->values);
    free(chunk->states);
    free(chunk);
}
