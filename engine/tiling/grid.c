#include "engine/tiling/grid.h"

#include "engine/base/arithmetic.h"

#include <math.h>

static constexpr double RATIO_TOLERANCE = 0.02;

fn_ratio fn_ratio_near(double factor) {
    const double larger = fmax(factor, 1 / factor);
    int small = 1;
    while (fabs(round(larger * small) / (larger * small) - 1) > RATIO_TOLERANCE)
        small++;
    const int large = (int)round(larger * small);
    return factor >= 1 ? (fn_ratio){large, small} : (fn_ratio){small, large};
}

static bool measure_axis(fn_axis *axis, int length, fn_ratio ratio, fn_error *error) {
    const int64_t model_length = ((int64_t)length * ratio.model + ratio.source - 1) / ratio.source;
    if (model_length > FN_MAX_MODEL_LENGTH || length > FN_MAX_MODEL_LENGTH)
        return fn_fail(error,
                       "a side of the raster may have %d pixels, at its own resolution and the model's",
                       FN_MAX_MODEL_LENGTH);
    axis->source_length = length;
    axis->model_length = (int)model_length;
    axis->to_model = (fn_scale){ratio.source, ratio.model, length};
    axis->to_source = (fn_scale){ratio.model, ratio.source, axis->model_length};
    return true;
}

/* A raster smaller than the tile gets a smaller tile, rather than one that is mostly reflection. */
static void tile_axis(fn_axis *axis, fn_tiling tiling, int length_to_cover) {
    axis->tile = fn_min(tiling.tile, fn_round_up(length_to_cover, FN_TILE_MULTIPLE));
    axis->overlap = axis->model_length > axis->tile ? tiling.overlap : 0;
    axis->step = axis->tile - axis->overlap;
    axis->tiles = fn_divide_up(axis->model_length - axis->overlap, axis->step);
}

bool fn_grid_plan(fn_grid *grid, fn_shape source, fn_ratio across, fn_ratio down, fn_tiling tiling,
                  fn_error *error) {
    if (!measure_axis(&grid->x, source.width, across, error) ||
        !measure_axis(&grid->y, source.height, down, error))
        return false;
    const bool transposes = tiling.views == FN_MAX_VIEWS;
    const int longer = fn_max(grid->x.model_length, grid->y.model_length);
    tile_axis(&grid->x, tiling, transposes ? longer : grid->x.model_length);
    tile_axis(&grid->y, tiling, transposes ? longer : grid->y.model_length);
    grid->views = tiling.views;
    return true;
}

fn_span fn_tiles_under(const fn_axis *axis, fn_span source) {
    const fn_span model = fn_span_before(axis->to_source, source);
    const int first = model.first < axis->tile ? 0 : (model.first - axis->tile) / axis->step + 1;
    const int last = fn_min((model.first + model.count - 1) / axis->step, axis->tiles - 1);
    return (fn_span){first, last - first + 1};
}

static int last_tile_under(const fn_axis *axis, int pixel) {
    const fn_span tiles = fn_tiles_under(axis, (fn_span){pixel, 1});
    return tiles.first + tiles.count - 1;
}

int fn_next_tile_boundary(const fn_axis *axis, int pixel) {
    const int tile = last_tile_under(axis, pixel);
    int low = pixel + 1, high = axis->source_length;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (last_tile_under(axis, middle) > tile)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

fn_span fn_tile_reach(const fn_axis *axis, int tile) {
    const int start = tile * axis->step, beyond = start + axis->tile - axis->model_length;
    if (beyond <= 0)
        return (fn_span){start, axis->tile};
    const int first = fn_clamp(axis->model_length - 1 - beyond, 0, start);
    return (fn_span){first, axis->model_length - first};
}

int fn_tile_pixel(const fn_axis *axis, int tile, int offset) {
    const int period = fn_max(1, 2 * (axis->model_length - 1));
    const int pixel = (tile * axis->step + offset) % period;
    return pixel < axis->model_length ? pixel : period - pixel;
}
