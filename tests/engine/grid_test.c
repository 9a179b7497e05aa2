/* What the kernels' buffers and the seamlessness of a map rest on, for seeded random grids. */
#include "engine/backend.h"
#include "engine/tiling/tile_input.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { GRIDS = 1500 };

static int random_below(uint64_t *state, int limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)limit);
}

static void for_random_axes(void (*check)(const fn_axis *axis)) {
    uint64_t state = 1;
    for (int i = 0; i < GRIDS; i++) {
        const double factor = pow(FN_MAX_COARSER * 16, random_below(&state, 1001) / 1000.0) / FN_MAX_COARSER;
        const int tile = FN_TILE_MULTIPLE * (1 + random_below(&state, 4));
        const int overlaps[] = {0, tile / 2, random_below(&state, tile / 2)};
        const fn_ratio ratio = fn_ratio_near(factor);
        assert_true(fabs(ratio.source / factor / ratio.model - 1) < 0.021);
        fn_grid grid;
        fn_error error;
        assert_true(fn_grid_plan(&grid, (fn_shape){1, 1 + random_below(&state, i % 4 ? 1500 : 20)}, ratio,
                                 ratio, (fn_tiling){tile, overlaps[i % 3], 1}, &error));
        check(&grid.x);
    }
}

static void check_taps(fn_scale scale, int outputs) {
    for (int i = 0; i < outputs; i++) {
        const fn_taps taps = fn_taps_at(scale, i);
        assert_true(taps.span.first >= 0 && taps.span.first + taps.span.count <= scale.limit);
        assert_true(taps.span.count >= 1 && taps.span.count <= fn_most_taps(scale));
        double sum = 0;
        for (int tap = 0; tap < fn_most_taps(scale); tap++)
            sum += fn_tap_weight(&taps, tap);
        assert_true(fabs(sum - 1) < 1e-6);
    }
}

static void check_resampling(const fn_axis *axis) {
    check_taps(axis->to_model, axis->model_length);
    check_taps(axis->to_source, axis->source_length);
}

static void check_blending(const fn_axis *axis) {
    for (int pixel = 0; pixel < axis->model_length; pixel++) {
        double sum = 0;
        for (int tile = fn_max(0, pixel / axis->step - 2); tile < fn_min(axis->tiles, pixel / axis->step + 2);
             tile++)
            sum += fn_blend_weight(axis, tile, pixel);
        assert_true(fabs(sum - 1) < 1e-6);
    }
}

static void check_reach(const fn_axis *axis) {
    for (int tile = 0; tile < axis->tiles; tile++) {
        const fn_span reach = fn_tile_reach(axis, tile);
        assert_true(reach.first >= 0 && reach.first + reach.count <= axis->model_length);
        for (int offset = 0; offset < axis->tile; offset++) {
            const int pixel = fn_tile_pixel(axis, tile, offset);
            assert_true(pixel >= reach.first && pixel < reach.first + reach.count);
        }
    }
}

/* A pixel's mask comes from the footprint of one of its tiles. */
static void check_patches(const fn_axis *axis) {
    for (int start = 0, end; start < axis->source_length; start = end) {
        end = fn_next_tile_boundary(axis, start);
        assert_true(end > start &&
                    fn_tiles_under(axis, (fn_span){start, end - start}).count <= FN_PATCH_TILES);
    }
    for (int pixel = 0; pixel < axis->source_length; pixel++) {
        const fn_span tiles = fn_tiles_under(axis, (fn_span){pixel, 1});
        bool covered = false;
        for (int tile = tiles.first; tile < tiles.first + tiles.count; tile++) {
            const fn_span footprint = fn_span_before(axis->to_model, fn_tile_reach(axis, tile));
            covered |= pixel >= footprint.first && pixel < footprint.first + footprint.count;
        }
        assert_true(covered);
    }
}

static void taps_stay_inside_and_sum_to_one(void **unused) {
    (void)unused;
    for_random_axes(check_resampling);
}

static void blend_weights_sum_to_one(void **unused) {
    (void)unused;
    for_random_axes(check_blending);
}

static void reflections_stay_within_reach(void **unused) {
    (void)unused;
    for_random_axes(check_reach);
}

static void patches_have_few_tiles_and_a_mask(void **unused) {
    (void)unused;
    for_random_axes(check_patches);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(taps_stay_inside_and_sum_to_one), cmocka_unit_test(blend_weights_sum_to_one),
        cmocka_unit_test(reflections_stay_within_reach), cmocka_unit_test(patches_have_few_tiles_and_a_mask)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
