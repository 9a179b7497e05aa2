/* From tiles' scores to a map's pixels, line by line: enlarge, softmax, blend, resample to the source's grid,
 * and pick the class. Lines are padded to whole vectors, so every pixel takes the same arithmetic. */
#include "engine/cpu/enlarge.h"
#include "engine/cpu/kernels/vector.h"

#include <stdlib.h>

enum { STRIP_LINES = 64, PADDING = 2 * FN_BLOCK + FN_MAX_TAPS };

/* What all lines of a patch share. */
typedef struct {
    const fn_patch *patch;
    void *pixels;
    fn_span model;   /* the model's columns under the patch */
    fn_span classes; /* those that are resampled */
    size_t model_pitch, pitch;
    int taps, ring;  /* across, and down */
    int32_t *firsts; /* for each column, its first tap among the model's columns */
    float *weights;  /* [taps][pitch] */
    float *blend;    /* [tile][model_pitch] */
} plan;

typedef struct {
    float *line, *logits, *blended; /* [classes][model_pitch] for the last two */
    float *resampled;               /* [ring][resampled classes][pitch] */
} strip_memory;

static size_t strip_floats(const plan *p) {
    return (1 + 2 * (size_t)p->patch->classes) * p->model_pitch + p->pitch * p->ring * p->classes.count;
}

/* Adds softmax(logits) * weights * factor to `blended`. */
static void add_softmax(const plan *p, float *logits, const float *weights, float factor, int count,
                        float *blended) {
    const size_t pitch = p->model_pitch, end = pitch * p->patch->classes;
    const size_t from = pitch * p->classes.first, to = from + pitch * p->classes.count;
    for (size_t x = 0; x < (size_t)count; x += LANES) {
        vec most = load(logits + x), total = splat(0);
        for (size_t k = pitch; k < end; k += pitch)
            most = larger(most, load(logits + k + x));
        for (size_t k = 0; k < end; k += pitch) {
            const vec odds = exponential(load(logits + k + x) - most);
            store(logits + k + x, odds);
            total += odds;
        }
        const vec share = load(weights + x) * factor / total;
        for (size_t k = from; k < to; k += pitch)
            store(blended + k + x, fused(load(logits + k + x), share, load(blended + k + x)));
    }
}

static void add_tile(const plan *p, const strip_memory *memory, int row, int column, int y, float factor) {
    const fn_patch *patch = p->patch;
    const fn_axis *across = &patch->grid.x;
    const fn_shape tile = fn_grid_tile(&patch->grid), half = {tile.height / 2, tile.width / 2};
    const int origin = (patch->columns.first + column) * across->step;
    const int left = fn_max(p->model.first - origin, 0);
    const int right = fn_min(p->model.first + p->model.count - origin, tile.width);
    const fn_span columns = {left / 2, (right + 1) / 2 - left / 2};
    const size_t offset = (size_t)(origin + left - p->model.first);
    const float *scores = patch->scores[row][column];
    for (int view = 0; view < patch->grid.views; view++) {
        for (int k = 0; k < patch->classes; k++)
            if (scores)
                fn_enlarge_line(scores + fn_shape_area(half) * (view * patch->classes + k), half,
                                (size_t)half.width, y, columns, memory->line,
                                memory->logits + k * p->model_pitch);
            else
                memset(memory->logits + k * p->model_pitch, 0, p->model_pitch * sizeof(float));
        add_softmax(p, memory->logits + left % 2, p->blend + column * p->model_pitch + offset,
                    factor / (float)patch->grid.views, right - left, memory->blended + offset);
    }
}

static void blend_line(const plan *p, const strip_memory *memory, int y) {
    const fn_patch *patch = p->patch;
    memset(memory->blended + p->classes.first * p->model_pitch, 0,
           p->classes.count * p->model_pitch * sizeof(float));
    for (int row = 0; row < patch->rows.count; row++) {
        const int tile = patch->rows.first + row;
        const float weight = fn_blend_weight(&patch->grid.y, tile, y);
        for (int column = 0; weight > 0 && column < patch->columns.count; column++)
            add_tile(p, memory, row, column, y - tile * patch->grid.y.step, weight);
    }
}

static void resample_line(const plan *p, const float *blended, float *out) {
    const fn_scale scale = p->patch->grid.x.to_source;
    blended += p->classes.first * p->model_pitch;
    for (size_t x = 0; x < p->pitch; x += LANES) {
        ivec offsets;
        memcpy(&offsets, p->firsts + x, sizeof offsets);
        offsets -= p->firsts[x];
        for (size_t k = 0; k < (size_t)p->classes.count; k++) {
            const float *line = blended + k * p->model_pitch + p->firsts[x];
            vec sum = splat(0);
            for (int tap = 0; tap < p->taps; tap++) {
                vec values = {};
                if (scale.in <= scale.out)
                    values = pick_near(line + tap, offsets);
                else
                    for (int lane = 0; lane < LANES; lane++)
                        values[lane] = line[tap + offsets[lane]];
                sum = fused(values, load(p->weights + tap * p->pitch + x), sum);
            }
            store(out + k * p->pitch + x, sum);
        }
    }
}

INLINE void store_first(float *to, vec values, size_t count) {
    if (count >= LANES)
        store(to, values);
    else
        memcpy(to, &values, count * sizeof(float));
}

INLINE void store_first_as_bytes(unsigned char *to, ivec values, size_t count) {
    typedef unsigned char bytes __attribute__((vector_size(LANES)));
    const bytes narrow = __builtin_convertvector(values, bytes);
    if (count >= LANES)
        memcpy(to, &narrow, LANES);
    else
        memcpy(to, &narrow, count);
}

INLINE void write_pixels(const plan *p, const float *const *lines, const float *weights, int taps,
                         fn_output output, size_t y) {
    const float min_confidence = p->patch->product.min_confidence;
    const int classes = p->classes.count;
    const size_t pitch = p->pitch;
    void *const pixels = p->pixels;
    const size_t width = (size_t)p->patch->window.width, area = fn_area(p->patch->window);
    for (size_t x = 0, at = y * width; x < width; x += LANES, at += LANES) {
        vec best = splat(-1);
        ivec winner = {};
        for (int k = 0; k < classes; k++) {
            vec sum = weights[0] * load(lines[0] + k * pitch + x);
            for (int tap = 1; tap < taps; tap++)
                sum = scale_add(weights[tap], load(lines[tap] + k * pitch + x), sum);
            if (output == FN_OUTPUT_PROBABILITIES)
                store_first((float *)pixels + k * area + at, smaller(splat(1), sum), width - x);
            winner = (ivec)choose(sum > best, (vec)(k + (ivec){}), (vec)winner);
            best = larger(best, sum);
        }
        if (output == FN_OUTPUT_CONFIDENCE)
            store_first((float *)pixels + at, smaller(splat(1), best), width - x);
        if (output == FN_OUTPUT_CLASSES) {
            winner = (ivec)choose(best < min_confidence, (vec)(FN_UNCERTAIN + (ivec){}), (vec)winner);
            store_first_as_bytes((unsigned char *)pixels + at, winner, width - x);
        }
    }
}

/* Imagery finer than the model has the most pixels, and each takes one or two lines. */
static void write_line(const plan *p, const float *const *lines, const float *weights, int taps, size_t y) {
    const fn_output output = p->patch->product.output;
    if (output == FN_OUTPUT_CLASSES && taps == 1)
        write_pixels(p, lines, weights, 1, FN_OUTPUT_CLASSES, y);
    else if (output == FN_OUTPUT_CLASSES && taps == 2)
        write_pixels(p, lines, weights, 2, FN_OUTPUT_CLASSES, y);
    else
        write_pixels(p, lines, weights, taps, output, y);
}

static void render_strip(const void *context, int index, void *scratch) {
    const plan *p = context;
    const fn_window window = p->patch->window;
    /* The padding takes part in the arithmetic with a weight of zero, so it must be finite. */
    memset(scratch, 0, strip_floats(p) * sizeof(float));
    const size_t planes = p->patch->classes * p->model_pitch, slot = p->classes.count * p->pitch;
    strip_memory memory = {.line = scratch};
    memory.logits = memory.line + p->model_pitch;
    memory.blended = memory.logits + planes;
    memory.resampled = memory.blended + planes;
    int next_line = 0;
    for (int y = index * STRIP_LINES; y < fn_min((index + 1) * STRIP_LINES, window.height); y++) {
        const fn_taps taps = fn_taps_at(p->patch->grid.y.to_source, window.y + y);
        const float *lines[FN_MAX_TAPS] = {memory.resampled};
        float weights[FN_MAX_TAPS] = {};
        for (int tap = 0; tap < taps.span.count; tap++) {
            const int line = taps.span.first + tap;
            float *resampled = memory.resampled + line % p->ring * slot;
            if (line >= next_line) {
                blend_line(p, &memory, line);
                resample_line(p, memory.blended, resampled);
                next_line = line + 1;
            }
            lines[tap] = resampled;
            weights[tap] = fn_tap_weight(&taps, tap);
        }
        write_line(p, lines, weights, taps.span.count, (size_t)y);
    }
}

static void fill_tables(const plan *p) {
    const fn_patch *patch = p->patch;
    for (size_t x = 0; x < p->pitch; x++) {
        const fn_taps taps =
            fn_taps_at(patch->grid.x.to_source, patch->window.x + fn_min((int)x, patch->window.width - 1));
        p->firsts[x] = taps.span.first - p->model.first;
        for (int tap = 0; tap < p->taps; tap++)
            p->weights[tap * p->pitch + x] = fn_tap_weight(&taps, tap);
    }
    for (int column = 0; column < patch->columns.count; column++)
        for (size_t x = 0; x < p->model_pitch; x++)
            p->blend[column * p->model_pitch + x] =
                fn_blend_weight(&patch->grid.x, patch->columns.first + column, p->model.first + (int)x);
}

bool KERNEL(render)(const fn_patch *patch, fn_team *team, void *pixels, fn_error *error) {
    const fn_window window = patch->window;
    plan p = {.patch = patch,
              .pixels = pixels,
              .model = fn_span_before(patch->grid.x.to_source, (fn_span){window.x, window.width}),
              .classes = patch->product.output == FN_OUTPUT_PROBABILITIES ? patch->product.classes
                                                                          : (fn_span){0, patch->classes},
              .pitch = fn_align((size_t)window.width, FN_BLOCK),
              .taps = fn_most_taps(patch->grid.x.to_source),
              .ring = fn_most_taps(patch->grid.y.to_source)};
    p.model_pitch = fn_align((size_t)p.model.count + PADDING, FN_BLOCK);
    const size_t table_floats = (1 + p.taps) * p.pitch + FN_PATCH_TILES * p.model_pitch;
    float *memory =
        aligned_alloc(FN_BLOCK * sizeof(float), (table_floats + strip_floats(&p)) * sizeof(float));
    if (!memory)
        return fn_fail_memory(error, "blending");
    p.firsts = (int32_t *)memory;
    p.weights = memory + p.pitch;
    p.blend = p.weights + p.taps * p.pitch;
    fill_tables(&p);
    fn_team_loop(team, (fn_loop){render_strip, &p, fn_divide_up(window.height, STRIP_LINES),
                                 memory + table_floats, strip_floats(&p) * sizeof(float)});
    free(memory);
    return true;
}
