/* GDAL's rasterizer tries every edge of a polygon on every row, so a detailed boundary is slow on each window
 * that it is near. This takes away the detail that a window cannot see. */
#pragma once

#include <cpl_quad_tree.h>
#include <ogr_api.h>

/* A new polygon with the same inside within `bounds`, which need not be valid outside them. null if this one
 * has too few points for that to pay, or if memory runs out. */
OGRGeometryH fn_prune_polygon(OGRGeometryH polygon, CPLRectObj bounds);
