#include "gdal_plugin/imagery/black_areas.h"

#include "gdal_plugin/imagery/chunk.h"

#include <stdlib.h>

void fn_mark_black_runs(const unsigned char *flags, fn_shape shape, unsigned char *states) {
    for (int y = 0; y < shape.height; y++, flags += shape.width, states += shape.width) {
        const unsigned char *const end = flags + shape.width;
        for (const unsigned char *start = flags; (start = memchr(start, 1, (size_t)(end - start)));) {
            const unsigned char *stop = memchr(start, 0, (size_t)(end - start));
            stop = stop ? stop : end;
            if (stop - start >= FN_BLACK_SIDE || start == flags || stop == end)
                memset(states + (start - flags), FN_PIXEL_BLACK, (size_t)(stop - start));
            start = stop;
        }
    }
}

/* Combines each element with the FN_BLACK_SIDE - 1 that follow it at this step (or precede it, growing), by
 * doubling the reach. The buffers swap roles at each pass. */
static void sweep(unsigned char **from, unsigned char **to, size_t count, size_t step, bool grows) {
    for (size_t shift = step; shift < FN_BLACK_SIDE * step; shift *= 2) {
        const unsigned char *in = *from;
        unsigned char *restrict out = *to;
        for (size_t i = 0; !grows && i < count - shift; i++)
            // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the margins alone are longer than any shift
            out[i] = in[i] & in[i + shift];
        for (size_t i = shift; grows && i < count; i++)
            out[i] = in[i] | in[i - shift];
        memset(grows ? out : out + count - shift, 0, shift);
        *to = *from;
        *from = out;
    }
}

bool fn_find_black_squares(unsigned char *states, fn_shape shape) {
    const size_t count = fn_shape_area(shape);
    for (size_t i = 0; i < count; i++)
        states[i] = states[i] == FN_PIXEL_BLACK;
    if (!count || !memchr(states, 0, count))
        return true;
    unsigned char *const spare = malloc(count), *from = states, *to = spare;
    if (!spare)
        return false;
    /* The corners of all-black squares, and then the squares. An even number of passes ends in `states`. */
    for (int grows = 0; grows < 2; grows++) {
        sweep(&from, &to, count, 1, grows);
        sweep(&from, &to, count, (size_t)shape.width, grows);
    }
    free(spare);
    return true;
}
