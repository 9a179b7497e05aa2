#include "training/data/outline.h"

#include <gdal_alg.h>
#include <math.h>

fn_outliner fn_outliner_open(GDALDatasetH raster) {
    CPLPushErrorHandler(CPLQuietErrorHandler);
    fn_outliner outliner = {.locator = fn_locator_open(raster)};
    const bool located = fn_is_located(raster, outliner.locator);
    fn_point centre = {GDALGetRasterXSize(raster) / 2.0, GDALGetRasterYSize(raster) / 2.0};
    outliner.frame = located ? FN_FRAME_LOCAL : FN_FRAME_NONE;
    if (located && fn_outliner_move(&outliner, false, &centre))
        outliner.to_earth = fn_open_unprojection(outliner.locator.crs, centre.x, centre.y);
    if (outliner.to_earth)
        outliner.frame = FN_FRAME_EARTH;
    CPLPopErrorHandler();
    return outliner;
}

void fn_outliner_close(fn_outliner outliner) {
    if (outliner.to_earth)
        OCTDestroyCoordinateTransformation(outliner.to_earth);
    fn_locator_close(outliner.locator);
}

bool fn_outliner_move(const fn_outliner *outliner, bool to_frame, fn_point *point) {
    if (outliner->frame == FN_FRAME_NONE)
        return true;
    double z = 0;
    int located = 0;
    CPLPushErrorHandler(CPLQuietErrorHandler);
    const bool ok = GDALGenImgProjTransform(outliner->locator.transformer, FALSE, 1, &point->x, &point->y, &z,
                                            &located) &&
                    located &&
                    (!to_frame || !outliner->to_earth ||
                     OCTTransform(outliner->to_earth, 1, &point->x, &point->y, nullptr));
    CPLPopErrorHandler();
    return ok && isfinite(point->x + point->y);
}
