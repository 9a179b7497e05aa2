/* Cuts the ground in two, again and again, at wide gaps near the middle. */
#include "training/data/split.h"

#include <cpl_conv.h>
#include <math.h>

/* In pixels. Plots that are nearer show the same ground; gaps that are wider are as good as any. */
static constexpr double NARROWEST_GAP = 4;
static constexpr double WIDEST_GAP = 2048;
enum { SMALLEST_SHARE = 8 }; /* a cut leaves an eighth on each side, if it can */

typedef struct {
    double place;
    uint64_t space;
    int plot;
} position;

typedef struct {
    const fn_plot *plots;
    position *positions; /* to work in */
    fn_blocks blocks;
} cutter;

static int compare_positions(const void *first, const void *second) {
    const position *a = first, *b = second;
    return a->space != b->space   ? (a->space > b->space) - (a->space < b->space)
           : a->place != b->place ? (a->place > b->place) - (a->place < b->place)
                                  : a->plot - b->plot;
}

/* Sorts a block's plots along an axis of its first plot's pixels, so that cuts follow the patches' grid.
 * Returns their extent. */
static double sort_along(const cutter *c, fn_span block, int axis) {
    const int *order = c->blocks.order + block.first;
    const fn_plot *first = &c->plots[order[0]];
    const fn_point *p = first->corners;
    const fn_point across = {(p[1].x - p[0].x) / first->window.width,
                             (p[1].y - p[0].y) / first->window.width},
                   down = {(p[3].x - p[0].x) / first->window.height,
                           (p[3].y - p[0].y) / first->window.height};
    const double area = across.x * down.y - across.y * down.x;
    for (int i = 0; i < block.count; i++) {
        const fn_point centre = fn_plot_centre(&c->plots[order[i]]);
        const double x = centre.x - p[0].x, y = centre.y - p[0].y;
        const double place = (axis ? across.x * y - across.y * x : x * down.y - y * down.x) / area;
        c->positions[i] = (position){isfinite(place) ? round(place) : 0, 0, order[i]};
    }
    qsort(c->positions, (size_t)block.count, sizeof *c->positions, compare_positions);
    return c->positions[block.count - 1].place - c->positions[0].place;
}

static int best_cut(const position *positions, int count) {
    int best = 0;
    double best_merit = 0;
    for (int i = 1; i < count; i++) {
        const double gap = positions[i].place - positions[i - 1].place, smaller = fn_min(i, count - i);
        const double merit =
            fmin(gap, WIDEST_GAP) * smaller / (smaller * SMALLEST_SHARE < count ? WIDEST_GAP : 1);
        if (gap >= NARROWEST_GAP && merit > best_merit)
            best = i, best_merit = merit;
    }
    return best;
}

/* The second half becomes the last block. False if all of it is one place. */
static bool cut(cutter *c, int index) {
    fn_span *block = &c->blocks.items[index];
    const double width = sort_along(c, *block, 0);
    if (sort_along(c, *block, 1) <= width)
        sort_along(c, *block, 0);
    const int at = best_cut(c->positions, block->count);
    if (!at)
        return false;
    for (int i = 0; i < block->count; i++)
        c->blocks.order[block->first + i] = c->positions[i].plot;
    c->blocks.items[c->blocks.count++] = (fn_span){block->first + at, block->count - at};
    block->count = at;
    return true;
}

/* How many of a block's plots hold a class, or any class for -1. */
static int holders(const cutter *c, int index, int class) {
    const fn_span block = c->blocks.items[index];
    int count = 0;
    for (int i = block.first; i < block.first + block.count; i++) {
        const fn_plot *plot = &c->plots[c->blocks.order[i]];
        count += class < 0 && plot->class_count;
        for (int k = 0; class >= 0 && k < plot->class_count; k++)
            count += plot->classes[k].index == class;
    }
    return count;
}

static void spread_class(cutter *c, int class, int parts) {
    for (bool progress = true; progress;) {
        int blocks = 0, fullest = 0, most = 0;
        for (int i = 0; i < c->blocks.count && blocks < parts; i++) {
            const int count = holders(c, i, class);
            blocks += count > 0;
            if (count > most)
                fullest = i, most = count;
        }
        progress = blocks < parts && most > 1 && cut(c, fullest);
    }
}

fn_blocks fn_cut_blocks(const fn_plot *plots, int count, int classes, int most, int parts) {
    cutter c = {plots,
                CPLCalloc((size_t)count, sizeof(position)),
                {CPLCalloc((size_t)count, sizeof(int)), CPLCalloc((size_t)count, sizeof(fn_span)), 0}};
    for (int i = 0; i < count; i++)
        c.positions[i] = (position){0, plots[i].space, i};
    qsort(c.positions, (size_t)count, sizeof *c.positions, compare_positions);
    for (int i = 0; i < count; i++) {
        c.blocks.order[i] = c.positions[i].plot;
        if (!i || c.positions[i].space != c.positions[i - 1].space)
            c.blocks.items[c.blocks.count++].first = i;
        c.blocks.items[c.blocks.count - 1].count++;
    }
    for (int i = 0; i < c.blocks.count;)
        if (holders(&c, i, -1) <= most || !cut(&c, i))
            i++;
    for (int class = 0; class < classes; class++)
        spread_class(&c, class, parts);
    CPLFree(c.positions);
    return c.blocks;
}
