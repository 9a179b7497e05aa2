#include "training/scores/comparison.h"

#include "training/scores/byte_vectors.h"

#include <math.h>
#include <stdlib.h>

/* A block and its margin are copied into planes that stay in the cache, and worked on as flat arrays: what a
 * shift carries over a row's end lands in the margin. */
enum { BLOCK_WIDTH = 512, BLOCK_HEIGHT = 256, NONE = FN_NODATA };
enum { REFERENCE, MAP, FIRST, SECOND, WIDENED, SPARE, PLANES };

typedef unsigned char byte;

typedef struct {
    byte *planes[PLANES];
    fn_shape core;
    size_t margin, pitch, count;
} block;

/* Up to a vector's length of one row of a disc. */
typedef struct fn_probe {
    fn_byte_vector lanes; /* all ones within the disc */
    int across, down;     /* from the centre */
    ptrdiff_t offset;     /* the same in the block at hand */
} probe;
enum { PROBES_AT_ONCE = 7 }; /* the whole of the usual disc */

int fn_comparison_margin(const fn_comparison *comparison) {
    return fn_max(comparison->tolerance + 1, comparison->erosion);
}

/* With room for vectors and flags that pass the end. */
static size_t plane_bytes(const fn_comparison *comparison) {
    const size_t margins = 2 * (size_t)fn_comparison_margin(comparison);
    return fn_align((BLOCK_WIDTH + margins) * (BLOCK_HEIGHT + margins) + FN_FLAG_BITS, FN_FLAG_BITS);
}

static int half_chord(int radius, int offset) {
    return (int)sqrt(radius * radius - offset * offset);
}

/* From the middle row outwards, where a match is likeliest. Probes without lanes fill up the last group. */
static bool lay_probes(fn_comparison *comparison) {
    const int radius = comparison->tolerance, side = 2 * radius + 1;
    comparison->probes =
        calloc((size_t)side * fn_divide_up(side, FN_BYTE_LANES) + PROBES_AT_ONCE, sizeof(probe));
    for (int row = 0; comparison->probes && row < side; row++) {
        const int down = row % 2 ? (row + 1) / 2 : -row / 2, reach = half_chord(radius, down);
        for (int across = -reach; across <= reach; across += FN_BYTE_LANES) {
            probe *next = &comparison->probes[comparison->probe_count++];
            *next = (probe){.across = across, .down = down};
            memset(&next->lanes, UINT8_MAX, (size_t)fn_min(FN_BYTE_LANES, reach - across + 1));
        }
    }
    return comparison->probes;
}

bool fn_comparison_start(fn_comparison *comparison, int classes, fn_error *error) {
    comparison->scratch = calloc(PLANES, plane_bytes(comparison));
    comparison->matrix = fn_confusion_create(classes, error);
    return (comparison->scratch && comparison->matrix && lay_probes(comparison)) ||
           fn_fail_memory(error, "the scores");
}

void fn_comparison_free(fn_comparison *comparison) {
    free(comparison->scratch);
    free(comparison->matrix);
    free(comparison->probes);
}

/* The offset of a row of the core. */
static size_t row_start(const block *b, int y) {
    return (b->margin + (size_t)y) * b->pitch + b->margin;
}

static void count_labels(fn_comparison *comparison, const byte *reference, const byte *map, int count) {
    const byte classes = (byte)comparison->matrix->classes;
    uint16_t labelled = 0, unmapped = 0;
    for (int i = 0; i < count; i++) {
        labelled += reference[i] < classes;
        unmapped += (reference[i] < classes) & (map[i] == FN_NODATA);
    }
    comparison->labelled += labelled;
    comparison->unmapped += unmapped;
}

/* A pixel is scored only if both have it. Returns whether any is. */
static bool mask_unscored(byte *restrict reference, byte *restrict map, size_t count, byte classes) {
    byte all_unscored = NONE;
    for (size_t i = 0; i < count; i++) {
        const byte unscored = (byte) - ((reference[i] >= classes) | (map[i] == FN_NODATA));
        reference[i] |= unscored;
        map[i] |= unscored;
        all_unscored &= unscored;
    }
    return !all_unscored;
}

static bool load_block(fn_comparison *comparison, const block *b, fn_compared_pixels pixels, fn_window core) {
    const int margin = (int)b->margin;
    const fn_window whole = {core.x - margin, core.y - margin, core.width + 2 * margin,
                             core.height + 2 * margin};
    const fn_window part = fn_intersect(whole, pixels.held);
    if (fn_area(part) < b->count)
        memset(b->planes[REFERENCE], NONE, b->count);
    for (int y = part.y; y < part.y + part.height; y++) {
        const size_t from = (size_t)(y - pixels.held.y) * pixels.held.width + (part.x - pixels.held.x),
                     to = (size_t)(y - whole.y) * b->pitch + (part.x - whole.x);
        memcpy(b->planes[REFERENCE] + to, pixels.reference + from, (size_t)part.width);
        memcpy(b->planes[MAP] + to, pixels.map + from, (size_t)part.width);
    }
    for (int y = 0; y < core.height; y++)
        count_labels(comparison, b->planes[REFERENCE] + row_start(b, y), b->planes[MAP] + row_start(b, y),
                     core.width);
    return mask_unscored(b->planes[REFERENCE], b->planes[MAP], b->count, (byte)comparison->matrix->classes);
}

static byte differs(byte own, byte neighbour) {
    return (own != neighbour) & (neighbour != NONE);
}

/* A boundary pixel keeps its class, and all others become NONE. */
static void find_boundaries(const block *b, const byte *restrict classes, byte *restrict out) {
    const size_t pitch = b->pitch, end = b->count - pitch;
    for (size_t i = pitch; i < end; i++) {
        const byte own = classes[i];
        const byte touches = differs(own, classes[i - 1]) | differs(own, classes[i + 1]) |
                             differs(own, classes[i - pitch]) | differs(own, classes[i + pitch]);
        out[i] = own | (byte)(touches - 1);
    }
}

static bool group_finds(const probe *group, const byte *centre, byte value) {
    fn_byte_vector hits = {};
    for (int i = 0; i < PROBES_AT_ONCE; i++)
        hits |= fn_lanes_with(centre + group[i].offset, value) & group[i].lanes;
    return fn_any_lane(hits);
}

static void match_boundaries(const fn_comparison *comparison, const block *b, const byte *own,
                             const byte *other, fn_boundary_count *counts) {
    probe first[PROBES_AT_ONCE]; /* a copy stays in registers */
    memcpy(first, comparison->probes, sizeof first);
    const probe *rest = comparison->probes + PROBES_AT_ONCE,
                *end = comparison->probes + comparison->probe_count;
    const size_t width = (size_t)b->core.width;
    byte flags[BLOCK_WIDTH] = {};
    for (int y = 0; y < b->core.height; y++) {
        const byte *line = own + row_start(b, y), *other_line = other + row_start(b, y);
        for (size_t x = 0; x < width; x++)
            flags[x] = line[x] < FN_MAX_CLASSES;
        for (size_t left = 0; left < width; left += FN_FLAG_BITS)
            for (uint64_t bits = fn_flag_bits(flags + left); bits; bits &= bits - 1) {
                const size_t x = left + (size_t)__builtin_ctzll(bits);
                bool found = group_finds(first, other_line + x, line[x]);
                for (const probe *group = rest; group < end && !found; group += PROBES_AT_ONCE)
                    found = group_finds(group, other_line + x, line[x]);
                counts[line[x]].matched += found;
                counts[line[x]].pixels++;
            }
    }
}

static byte larger(byte a, byte b) {
    return a > b ? a : b;
}

static void widen(const byte *restrict in, byte *restrict out, size_t count) {
    for (size_t i = 1; i < count - 1; i++)
        out[i] = larger(in[i], larger(in[i - 1], in[i + 1]));
}

static void raise_to(const byte *restrict above, const byte *restrict below, byte *restrict out,
                     size_t count) {
    for (size_t i = 0; i < count; i++)
        out[i] = larger(out[i], larger(above[i], below[i]));
}

/* The core's largest values of the plane WIDENED within a disc, which is taken row by row from its tips. */
static void disc_maximum(const block *b, int radius, byte *out) {
    byte *widened = b->planes[WIDENED], *spare = b->planes[SPARE];
    const size_t first = b->margin * b->pitch, count = b->count - 2 * first;
    memset(out + first, 0, count);
    for (int dy = radius, width = 0; dy >= 0; dy--) {
        for (; width < half_chord(radius, dy); width++) {
            widen(widened, spare, b->count);
            byte *const swapped = widened;
            widened = spare, spare = swapped;
        }
        raise_to(widened + first - dy * b->pitch, widened + first + dy * b->pitch, out + first, count);
    }
}

/* Makes the plane FIRST the reference, with NONE wherever another class lies within the radius. Adding one,
 * and inverting, both turn NONE into zero, so the two maxima give the highest and the lowest class around. */
static void erode_reference(const block *b, int radius) {
    const byte *restrict reference = b->planes[REFERENCE];
    byte *widened = b->planes[WIDENED], *highest = b->planes[FIRST], *lowest = b->planes[SECOND];
    const size_t count = b->count;
    for (size_t i = 0; i < count; i++)
        widened[i] = (byte)(reference[i] + 1);
    disc_maximum(b, radius, highest);
    for (size_t i = 0; i < count; i++)
        widened[i] = (byte)~reference[i];
    disc_maximum(b, radius, lowest);
    for (size_t i = 0; i < count; i++)
        highest[i] = reference[i] | (byte) - ((byte)(highest[i] - 1) != (byte)~lowest[i]);
}

/* With n errors among its four pixels, a square's energy is n, of which n^2 / 4 lies in the mean's band. Each
 * pixel's code says whether it is wrong, near a boundary or unscored, in fields that four codes can be summed
 * in.
 */
static void add_energy(fn_comparison *comparison, const block *b) {
    enum { NEAR = 8, UNSCORED = 64 };
    const byte *restrict reference = b->planes[REFERENCE], *restrict map = b->planes[MAP],
                         *restrict eroded = b->planes[FIRST];
    byte *restrict codes = b->planes[SECOND];
    const size_t count = b->count, pitch = b->pitch, squares = (size_t)b->core.width / 2;
    for (size_t i = 0; i < count; i++)
        codes[i] =
            (byte)((reference[i] != map[i]) + NEAR * (eroded[i] == NONE) + UNSCORED * (reference[i] == NONE));
    for (int y = 0; y + 1 < b->core.height; y += 2) {
        const byte *top = codes + row_start(b, y), *bottom = top + pitch;
        uint16_t total = 0, detail = 0, near_total = 0, near_detail = 0;
        for (size_t x = 0; x < squares; x++) {
            const uint16_t sum = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1];
            const uint16_t errors = sum < UNSCORED ? sum % NEAR : 0, near_errors = sum >= NEAR ? errors : 0;
            total += 4 * errors, detail += errors * (4 - errors);
            near_total += 4 * near_errors, near_detail += near_errors * (4 - near_errors);
        }
        comparison->near.total += near_total, comparison->near.detail += near_detail;
        comparison->away.total += total - near_total, comparison->away.detail += detail - near_detail;
    }
}

static void add_block(fn_comparison *comparison, fn_compared_pixels pixels, fn_window core) {
    block b = {.core = {core.height, core.width}, .margin = (size_t)fn_comparison_margin(comparison)};
    b.pitch = core.width + 2 * b.margin;
    b.count = b.pitch * (core.height + 2 * b.margin);
    for (int plane = 0; plane < PLANES; plane++)
        b.planes[plane] = comparison->scratch + plane * plane_bytes(comparison);
    if (!load_block(comparison, &b, pixels, core))
        return;
    find_boundaries(&b, b.planes[REFERENCE], b.planes[FIRST]);
    find_boundaries(&b, b.planes[MAP], b.planes[SECOND]);
    for (probe *each = comparison->probes; each < comparison->probes + comparison->probe_count; each++)
        each->offset = each->down * (ptrdiff_t)b.pitch + each->across;
    match_boundaries(comparison, &b, b.planes[FIRST], b.planes[SECOND], comparison->reference_boundaries);
    match_boundaries(comparison, &b, b.planes[SECOND], b.planes[FIRST], comparison->map_boundaries);
    erode_reference(&b, comparison->tolerance);
    add_energy(comparison, &b);
    if (comparison->erosion && comparison->erosion != comparison->tolerance)
        erode_reference(&b, comparison->erosion);
    const byte *reference = b.planes[comparison->erosion ? FIRST : REFERENCE];
    for (int y = 0; y < core.height; y++)
        fn_confusion_add(comparison->matrix, reference + row_start(&b, y), b.planes[MAP] + row_start(&b, y),
                         (size_t)core.width);
}

void fn_comparison_add(fn_comparison *comparison, fn_compared_pixels pixels, fn_window window) {
    for (int y = window.y; y < window.y + window.height; y += BLOCK_HEIGHT)
        for (int x = window.x; x < window.x + window.width; x += BLOCK_WIDTH)
            add_block(comparison, pixels, fn_intersect(window, (fn_window){x, y, BLOCK_WIDTH, BLOCK_HEIGHT}));
}

static void move_count(int64_t *sum, int64_t *from) {
    *sum += *from;
    *from = 0;
}

static void move_boundaries(fn_boundary_count *sum, fn_boundary_count *from) {
    move_count(&sum->pixels, &from->pixels);
    move_count(&sum->matched, &from->matched);
}

static void move_energy(fn_haar_energy *sum, fn_haar_energy *from) {
    move_count(&sum->total, &from->total);
    move_count(&sum->detail, &from->detail);
}

void fn_comparison_move(fn_comparison *comparison, fn_comparison *from) {
    fn_confusion_move(comparison->matrix, from->matrix);
    move_count(&comparison->labelled, &from->labelled);
    move_count(&comparison->unmapped, &from->unmapped);
    move_energy(&comparison->near, &from->near);
    move_energy(&comparison->away, &from->away);
    for (int index = 0; index < comparison->matrix->classes; index++) {
        move_boundaries(&comparison->reference_boundaries[index], &from->reference_boundaries[index]);
        move_boundaries(&comparison->map_boundaries[index], &from->map_boundaries[index]);
    }
}

static bool reference_has_boundaries(const fn_comparison *comparison) {
    for (int index = 0; index < comparison->matrix->classes; index++)
        if (comparison->reference_boundaries[index].pixels)
            return true;
    return false;
}

double fn_boundary_f1(const fn_comparison *comparison, int index) {
    const fn_boundary_count reference = comparison->reference_boundaries[index],
                            map = comparison->map_boundaries[index];
    if (!reference.matched)
        return reference.pixels || (map.pixels && reference_has_boundaries(comparison)) ? 0 : NAN;
    const double precision = (double)map.matched / (double)map.pixels,
                 recall = (double)reference.matched / (double)reference.pixels;
    return 2 * precision * recall / (precision + recall);
}

double fn_mean_boundary_f1(const fn_comparison *comparison) {
    double sum = 0;
    int covered = 0;
    for (int index = 0; index < comparison->matrix->classes; index++)
        if (fn_score_class(comparison->matrix, index).in_means && !isnan(fn_boundary_f1(comparison, index)))
            sum += fn_boundary_f1(comparison, index), covered++;
    return fn_fraction(sum, covered);
}

fn_haar_energy fn_whole_energy(const fn_comparison *comparison) {
    return (fn_haar_energy){comparison->near.total + comparison->away.total,
                            comparison->near.detail + comparison->away.detail};
}

double fn_detail_share(fn_haar_energy energy) {
    return fn_fraction((double)energy.detail, (double)energy.total);
}
