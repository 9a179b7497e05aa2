/* Keeps the parts apart where scenes overlap. */
#include "training/data/split.h"

#include "gdal_plugin/polygon_layer.h"

#include <cpl_conv.h>
#include <math.h>

/* Scenes that only touch may overlap by this many pixels, through rounding. */
static constexpr double SLACK = 0.25;
static constexpr double FULL_TURN = 360;
static constexpr double NEAR_ANTIMERIDIAN = 179;

typedef struct {
    fn_point corners[4];
} quad;

static quad inner_quad(const fn_plot *plot, double shift) {
    const fn_point *p = plot->corners;
    const double across = SLACK / plot->window.width, down = SLACK / plot->window.height;
    quad inner;
    for (int i = 0; i < 4; i++) {
        const fn_point beside = p[i ^ 1], below = p[3 - i];
        inner.corners[i] =
            (fn_point){p[i].x + across * (beside.x - p[i].x) + down * (below.x - p[i].x) + shift,
                       p[i].y + across * (beside.y - p[i].y) + down * (below.y - p[i].y)};
    }
    return inner;
}

/* Spaces without a place on the ground all start at zero, so the index lays them out in a row. */
static CPLRectObj bounds_of(const fn_plot *plot, double shift) {
    const double offset = plot->frame == FN_FRAME_NONE ? (double)(plot->space >> 44) * 1024 : shift;
    CPLRectObj bounds = FN_NO_RECTANGLE;
    for (const fn_point *p = plot->corners; p < plot->corners + 4; p++)
        bounds = fn_rectangle_around(bounds, (CPLRectObj){p->x + offset, p->y, p->x + offset, p->y});
    return bounds;
}

/* Whether all of `b` lies beyond one of the edges of `a`. */
static bool lies_beyond(const quad *a, const quad *b) {
    for (int edge = 0; edge < 4; edge++) {
        const fn_point from = a->corners[edge], to = a->corners[(edge + 1) % 4],
                       inside = a->corners[(edge + 2) % 4];
        const double x = to.x - from.x, y = to.y - from.y,
                     side = x * (inside.y - from.y) - y * (inside.x - from.x);
        int beyond = 0;
        for (const fn_point *p = b->corners; p < b->corners + 4; p++)
            beyond += (x * (p->y - from.y) - y * (p->x - from.x) < 0) == (side > 0);
        if (beyond == 4)
            return true;
    }
    return false;
}

static bool meets_any(const fn_plot *plot, const CPLQuadTree *index, double shift) {
    const CPLRectObj bounds = bounds_of(plot, shift);
    const quad own = inner_quad(plot, shift);
    int count = 0;
    void **near = CPLQuadTreeSearch(index, &bounds, &count);
    bool meets = false;
    for (int i = 0; !meets && i < count; i++) {
        const fn_plot *other = near[i];
        const quad theirs = inner_quad(other, 0);
        meets = other->space == plot->space && other->scene != plot->scene && !lies_beyond(&own, &theirs) &&
                !lies_beyond(&theirs, &own);
    }
    CPLFree(near);
    return meets;
}

/* Moves the plots of the other parts out of the way of this one's. */
static int clear_ground(fn_plot *plots, int count, fn_frame frame, fn_split kept) {
    CPLRectObj all = FN_NO_RECTANGLE;
    for (int i = 0; i < count; i++)
        if (plots[i].frame == frame)
            all = fn_rectangle_around(all, bounds_of(&plots[i], 0));
    CPLQuadTree *index = CPLQuadTreeCreate(&all, nullptr);
    for (int i = 0; i < count; i++) {
        const CPLRectObj bounds = bounds_of(&plots[i], 0);
        if (plots[i].frame == frame && plots[i].split == kept)
            CPLQuadTreeInsertWithBounds(index, &plots[i], &bounds);
    }
    int moved = 0;
    for (fn_plot *plot = plots; plot < plots + count; plot++) {
        const double x = plot->corners[0].x;
        if (plot->frame == frame && plot->split != kept && plot->split != FN_SPLIT_NONE &&
            (meets_any(plot, index, 0) || (frame == FN_FRAME_EARTH && fabs(x) > NEAR_ANTIMERIDIAN &&
                                           meets_any(plot, index, -copysign(FULL_TURN, x)))))
            plot->split = FN_SPLIT_NONE, moved++;
    }
    CPLQuadTreeDestroy(index);
    return moved;
}

int fn_separate_plots(fn_plot *plots, int count) {
    int moved = 0;
    for (fn_frame frame = FN_FRAME_NONE; frame <= FN_FRAME_EARTH; frame++) {
        moved += clear_ground(plots, count, frame, FN_SPLIT_VAL);
        moved += clear_ground(plots, count, frame, FN_SPLIT_TEST);
    }
    return moved;
}
