#include "cli/batch/context.h"

#include "gdal_plugin/imagery/black_areas.h"

#include <math.h>

enum { WIDEST_MARGIN = 2048 };

static int compare_addresses(const void *a, const void *b) {
    const fn_sheet *first = *(fn_sheet *const *)a, *second = *(fn_sheet *const *)b;
    return (first > second) - (first < second);
}

fn_sheet **fn_sheets_under(const fn_mosaic *mosaic, fn_window window, int *count) {
    /* Touching is not meeting. */
    const CPLRectObj inside = {window.x + 0.5, window.y + 0.5, window.x + window.width - 0.5,
                               window.y + window.height - 0.5};
    fn_sheet **sheets = (fn_sheet **)CPLQuadTreeSearch(mosaic->index, &inside, count);
    if (*count)
        qsort(sheets, (size_t)*count, sizeof(fn_sheet *), compare_addresses);
    return sheets;
}

bool fn_grid_of_view(const fn_plan *plan, fn_view_of_mosaic view, fn_grid *grid, fn_error *error) {
    const fn_ratio *ratios = plan->mosaics[view.mosaic].ratios;
    return fn_grid_plan(grid, (fn_shape){view.frame.height, view.frame.width}, ratios[0], ratios[1],
                        plan->blank->tiling, error);
}

/* Where an axis starts whose sheets start at `first`. Before the anchor it grows by whole tiles and whole
 * pixels of the model's, and by one such period more than it must, so that growing again changes no pixel. */
static int start_of_axis(int first, fn_ratio ratio, fn_tiling tiling) {
    int64_t length = (int64_t)(tiling.tile - tiling.overlap) * ratio.source;
    for (const int64_t step = length; length % ratio.model;)
        length += step;
    const int period = (int)(length / ratio.model);
    return first >= 0 ? 0 : -fn_round_up(-first, period) - period;
}

static fn_window frame_of(const fn_plan *plan, const fn_mosaic *mosaic, bool west, bool north) {
    const fn_window all = mosaic->extent;
    const int x = west ? start_of_axis(all.x, mosaic->ratios[0], plan->blank->tiling) : 0;
    const int y = north ? start_of_axis(all.y, mosaic->ratios[1], plan->blank->tiling) : 0;
    return (fn_window){x, y, all.x + all.width - x, all.y + all.height - y};
}

/* Wide enough for all but very long and thin specks. */
static int speck_margin(const fn_plan *plan, const fn_mosaic *mosaic) {
    if (plan->min_area == 0 || mosaic->ground[0] == 0)
        return 0;
    const double pixels = plan->min_area / (mosaic->ground[0] * mosaic->ground[1]);
    return (int)fmin(WIDEST_MARGIN, 32 + fmin(4 * pixels, 16 * sqrt(pixels)));
}

/* Sets the window and its tiles, and returns the pixels that go into them. A grid past its limits is reported
 * when the sheet is mapped. */
static fn_window reach_of(const fn_plan *plan, fn_context *c, fn_hash *layout) {
    const fn_window frame = c->view.frame;
    c->window = fn_intersect(
        frame, fn_window_grown(c->sheet->window, speck_margin(plan, &plan->mosaics[c->view.mosaic])));
    fn_grid grid;
    fn_error ignored;
    if (!fn_grid_of_view(plan, c->view, &grid, &ignored))
        return c->window;
    const fn_tile_range tiles = fn_tiles_under_window(&grid, fn_window_moved(c->window, -frame.x, -frame.y));
    const int right = tiles.columns.first + tiles.columns.count - 1,
              bottom = tiles.rows.first + tiles.rows.count - 1;
    c->tiles = (int)fn_min_size(INT_MAX / 4, (size_t)tiles.columns.count * (size_t)tiles.rows.count);
    /* The frame's end matters only to its last tiles, which it reflects. */
    const int facts[] = {grid.x.tile,
                         grid.y.tile,
                         frame.x < 0,
                         frame.y < 0,
                         right == grid.x.tiles - 1 ? frame.x + frame.width : INT_MAX,
                         bottom == grid.y.tiles - 1 ? frame.y + frame.height : INT_MAX};
    *layout = fn_hash_add(plan->settings, facts, sizeof facts);
    const fn_window reach = fn_window_around(fn_tile_footprint(&grid, tiles.columns.first, tiles.rows.first),
                                             fn_tile_footprint(&grid, right, bottom));
    return fn_window_grown(fn_window_moved(reach, frame.x, frame.y), FN_BLACK_MARGIN);
}

/* Sheets before the anchor widen the frame only for those that they give context to. The others' maps stay.
 */
static fn_window choose_frame(const fn_plan *plan, const fn_mosaic *mosaic, fn_context c) {
    bool west = false, north = false;
    c.view.frame = frame_of(plan, mosaic, true, true);
    int count = 0;
    fn_hash unused;
    fn_sheet **near = c.view.frame.x || c.view.frame.y
                          ? fn_sheets_under(mosaic, reach_of(plan, &c, &unused), &count)
                          : nullptr;
    for (int i = 0; i < count; i++) {
        west |= near[i]->window.x < 0;
        north |= near[i]->window.y < 0;
    }
    CPLFree(near);
    return frame_of(plan, mosaic, west, north);
}

static fn_hash hash_sheet(fn_hash hash, const fn_sheet *sheet) {
    hash = fn_hash_add(hash, &sheet->stamp, sizeof sheet->stamp);
    hash = fn_hash_add(hash, &sheet->place, sizeof sheet->place);
    return fn_hash_add(hash, &sheet->window, sizeof sheet->window);
}

static fn_hash sum_of(fn_hash a, fn_hash b) {
    return (fn_hash){a.high + b.high, a.low + b.low};
}

/* The inputs' order counts only between sheets that overlap. */
static fn_hash hash_neighbour(fn_sheet **near, int index) {
    fn_hash beneath = {};
    for (int i = 0; i < index; i++)
        if (fn_area(fn_intersect(near[i]->window, near[index]->window)))
            beneath = sum_of(beneath, hash_sheet((fn_hash){}, near[i]));
    return hash_sheet(beneath, near[index]);
}

fn_context fn_context_of(const fn_plan *plan, fn_sheet *sheet) {
    const fn_mosaic *mosaic = &plan->mosaics[sheet->mosaic];
    fn_context c = {sheet, .view = {.mosaic = sheet->mosaic, .top = -1}};
    c.view.frame = choose_frame(plan, mosaic, c);
    fn_hash own = {}, others = {};
    int count;
    fn_sheet **near = fn_sheets_under(mosaic, reach_of(plan, &c, &own), &count);
    for (int i = 0; i < count; i++) {
        const fn_hash hash = hash_neighbour(near, i);
        others = sum_of(others, hash);
        if (near[i]->left_out) {
            c.gaps = sum_of(c.gaps, hash);
        } else if (near[i] != sheet && fn_area(fn_intersect(near[i]->window, sheet->window))) {
            c.overlaps = true;
            c.view.top = near[i] > sheet ? (int)(sheet - plan->sheets) : c.view.top;
        }
    }
    CPLFree(near);
    own = fn_hash_add(own, mosaic->ratios, sizeof mosaic->ratios);
    own = fn_hash_add(own, mosaic->scale, sizeof mosaic->scale);
    own = fn_hash_add(own, &c.window, sizeof c.window);
    c.fingerprint = fn_hash_add(hash_sheet(own, sheet), &others, sizeof others);
    return c;
}

int fn_part_count(const fn_plan *plan, const fn_context *context) {
    const fn_window own = context->sheet->window, all = context->window;
    const bool large = fn_area(own) > (size_t)plan->task_side * (size_t)plan->task_side;
    return large ? (int)fn_min_size(INT_MAX, (size_t)fn_divide_up(all.width, plan->task_side) *
                                                 (size_t)fn_divide_up(all.height, plan->task_side))
                 : 0;
}

fn_window fn_part_window(const fn_plan *plan, const fn_context *context, int part) {
    const fn_window all = context->window;
    const int side = plan->task_side, across = fn_divide_up(all.width, side);
    return fn_intersect(all,
                        (fn_window){all.x + part % across * side, all.y + part / across * side, side, side});
}
