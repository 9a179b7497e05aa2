#include "cli/results/runs.h"

#include "training/scores/byte_vectors.h"

#include <math.h>
#include <stdlib.h>

enum { STRIP_ROWS = 512 };
#define STRIP_BYTES (256 * FN_MEGABYTE)

/* The first offset from `at` on whose byte differs from that one pixel before it, or `end`. */
static inline size_t next_change(const unsigned char *bytes, size_t at, size_t end, size_t pixel_bytes) {
    for (uint64_t here, before; at + sizeof here <= end; at += sizeof here) {
        memcpy(&here, bytes + at, sizeof here);
        memcpy(&before, bytes + at - pixel_bytes, sizeof before);
        uint64_t changes = here ^ before;
        CPL_LSBPTR64(&changes);
        if (changes)
            return at + (size_t)__builtin_ctzll(changes) / CHAR_BIT;
    }
    while (at < end && bytes[at] == bytes[at - pixel_bytes])
        at++;
    return at;
}

static inline int find_runs(const void *pixels, size_t pixel_bytes, double nodata, int x, int width,
                            fn_value_run *runs, fn_error *error) {
    int count = 0;
    for (size_t i = 0; i < (size_t)width;) {
        const double value = pixel_bytes == 2 ? ((const uint16_t *)pixels)[i] : ((const double *)pixels)[i];
        const bool empty = value == nodata || isnan(value);
        if (pixel_bytes > 2 && !empty && (fabs(value) > INT_MAX || value != floor(value))) {
            fn_error_set(error, "it holds the value %g, so it is not a map of classes", value);
            return -1;
        }
        runs[count] = (fn_value_run){x + (int)i, empty ? FN_NO_CLASS : (int)value};
        /* Floats spell zero and nodata in several ways. */
        count += pixel_bytes == 2 || !count || runs[count].value != runs[count - 1].value;
        i = next_change(pixels, (i + 1) * pixel_bytes, (size_t)width * pixel_bytes, pixel_bytes) /
            pixel_bytes;
    }
    runs[count] = (fn_value_run){x + width, FN_NO_CLASS};
    return count;
}

static int find_byte_runs(const uint8_t *pixels, double nodata, int x, int width, fn_value_run *runs) {
    const int empty = nodata >= 0 && nodata <= UINT8_MAX && nodata == floor(nodata) ? (int)nodata : -1;
    int count = 0;
    fn_changes changes = fn_changes_in(pixels, pixels, (size_t)width);
    for (size_t at = 0; at < (size_t)width; at = fn_next_change(&changes))
        runs[count++] = (fn_value_run){x + (int)at, pixels[at] == empty ? FN_NO_CLASS : pixels[at]};
    runs[count] = (fn_value_run){x + width, FN_NO_CLASS};
    return count;
}

int fn_find_runs(fn_class_format format, const void *pixels, int x, int width, fn_value_run *runs,
                 fn_error *error) {
    return format.type == GDT_Byte ? find_byte_runs(pixels, format.nodata, x, width, runs)
           : format.type == GDT_UInt16
               ? find_runs(pixels, sizeof(uint16_t), format.nodata, x, width, runs, error)
               : find_runs(pixels, sizeof(double), format.nodata, x, width, runs, error);
}

void fn_fill_run(fn_class_format format, void *pixels, size_t from, size_t to, int value) {
    const double number = value == FN_NO_CLASS ? format.nodata : value;
    if (format.type == GDT_Byte)
        memset((uint8_t *)pixels + from, (int)number, to - from);
    for (size_t i = from; format.type == GDT_UInt16 && i < to; i++)
        ((uint16_t *)pixels)[i] = (uint16_t)number;
    for (size_t i = from; format.type == GDT_Float64 && i < to; i++)
        ((double *)pixels)[i] = number;
}

bool fn_read_row(fn_row_reader *r, fn_error *error) {
    const fn_class_source *source = &r->source;
    const size_t row_bytes = (size_t)source->width * (size_t)GDALGetDataTypeSizeBytes(source->format.type);
    if (r->y == r->strip.y + r->strip.height) {
        int rows = STRIP_ROWS;
        while (rows > 1 && (size_t)rows * row_bytes > STRIP_BYTES)
            rows /= 2;
        r->strip = (fn_window){0, r->y, source->width, fn_min(rows, source->height - r->y)};
        if (!r->y) {
            r->pixels = malloc(row_bytes * (size_t)r->strip.height);
            r->runs = malloc(((size_t)source->width + 1) * sizeof *r->runs);
        }
        if (!r->pixels || !r->runs)
            return fn_fail_memory(error, "the map's rows");
        if (!source->read(source->context, r->strip, r->pixels, error))
            return false;
    }
    r->count = fn_find_runs(source->format, r->pixels + (size_t)(r->y++ - r->strip.y) * row_bytes, 0,
                            source->width, r->runs, error);
    return r->count >= 0;
}

void fn_row_reader_free(fn_row_reader *reader) {
    free(reader->pixels);
    free(reader->runs);
}
