#include "gdal_plugin/pruning.h"

#include <stdlib.h>

enum { FEW_POINTS = 1024, SMALLEST_RING = 3 };

typedef struct {
    double x, y;
} point;

/* A bit for each side that the point lies beyond. */
static int sides_passed(point p, CPLRectObj b) {
    return (p.x < b.minx) | (p.x > b.maxx) << 1 | (p.y < b.miny) << 2 | (p.y > b.maxy) << 3;
}

/* Leaving out a point changes only the triangle between it and its neighbours. */
static bool add_pruned_ring(OGRGeometryH polygon, OGRGeometryH ring, CPLRectObj bounds) {
    const int count = OGR_G_GetPointCount(ring);
    point *p = calloc((size_t)count + 1, sizeof *p);
    if (!p)
        return false;
    OGR_G_GetPoints(ring, &p->x, sizeof *p, &p->y, sizeof *p, nullptr, 0);
    int kept = 1;
    for (int i = 1; i < count; i++)
        if (i == count - 1 || !(sides_passed(p[kept - 1], bounds) & sides_passed(p[i], bounds) &
                                sides_passed(p[i + 1], bounds)))
            p[kept++] = p[i];
    bool ok = true;
    if (kept >= SMALLEST_RING) {
        OGRGeometryH pruned = OGR_G_CreateGeometry(wkbLinearRing);
        OGR_G_SetPoints(pruned, kept, &p->x, sizeof *p, &p->y, sizeof *p, nullptr, 0);
        ok = OGR_G_GetPointCount(pruned) == kept && OGR_G_AddGeometryDirectly(polygon, pruned) == OGRERR_NONE;
        if (!ok)
            OGR_G_DestroyGeometry(pruned);
    }
    free(p);
    return ok;
}

OGRGeometryH fn_prune_polygon(OGRGeometryH polygon, CPLRectObj bounds) {
    const int rings = OGR_G_GetGeometryCount(polygon);
    int points = 0;
    for (int i = 0; i < rings && points <= FEW_POINTS; i++)
        points += OGR_G_GetPointCount(OGR_G_GetGeometryRef(polygon, i));
    OGRGeometryH pruned = points > FEW_POINTS ? OGR_G_CreateGeometry(wkbPolygon) : nullptr;
    for (int i = 0; pruned && i < rings; i++)
        if (!add_pruned_ring(pruned, OGR_G_GetGeometryRef(polygon, i), bounds)) {
            OGR_G_DestroyGeometry(pruned);
            return nullptr;
        }
    return pruned;
}
