#include "gdal_plugin/georeferencing.h"

#include "gdal_plugin/trap.h"

#include <cpl_string.h>
#include <gdal_alg.h>
#include <geodesic.h>
#include <math.h>

struct fn_surveyor {
    fn_locator locator;
    OGRCoordinateTransformationH unproject; /* null on a plane */
    struct geod_geodesic ellipsoid;
    double unit; /* in degrees; on a plane, in metres. 0 if the system has no ellipsoid to be found */
};

static bool read_geotransform(GDALDatasetH raster, double t[6]) {
    return GDALGetGeoTransform(raster, t) == CE_None &&
           !(t[0] == 0 && t[1] == 1 && t[2] == 0 && t[3] == 0 && t[4] == 0 && t[5] == 1);
}

fn_locator fn_locator_open(GDALDatasetH raster) {
    double transform[6];
    const char *height = GDALGetMetadataItem(raster, "HEIGHT_OFF", "RPC");
    char **options = nullptr;
    OGRSpatialReferenceH crs = nullptr;
    fn_locator locator = {};
    if (read_geotransform(raster, transform)) {
        options = CSLSetNameValue(nullptr, "SRC_METHOD", "GEOTRANSFORM");
        crs = GDALGetSpatialRef(raster);
    } else if (GDALGetGCPCount(raster) > 0) {
        options = CSLSetNameValue(nullptr, "SRC_METHOD", "GCP_POLYNOMIAL");
        crs = GDALGetGCPSpatialRef(raster);
    } else if (height) {
        options = CSLSetNameValue(CSLSetNameValue(nullptr, "SRC_METHOD", "RPC"), "RPC_HEIGHT", height);
        locator.crs = OSRNewSpatialReference(SRS_WKT_WGS84_LAT_LONG);
        OSRSetAxisMappingStrategy(locator.crs, OAMS_TRADITIONAL_GIS_ORDER);
    }
    if (crs)
        locator.crs = OSRClone(crs);
    if (options)
        locator.transformer = GDALCreateGenImgProjTransformer2(raster, nullptr, options);
    CSLDestroy(options);
    return locator;
}

bool fn_is_located(GDALDatasetH raster, fn_locator locator) {
    double t[6];
    return locator.transformer &&
           (fn_is_on_earth(locator.crs) || !read_geotransform(raster, t) || fabs(t[0]) > 1 || t[1] != 1);
}

void fn_locator_close(fn_locator locator) {
    if (locator.transformer)
        GDALDestroyGenImgProjTransformer(locator.transformer);
    if (locator.crs)
        OSRRelease(locator.crs);
}

static OGRCoordinateTransformationH unprojection_to(OGRSpatialReferenceH crs, const char *geographic) {
    OGRSpatialReferenceH target = OSRNewSpatialReference(nullptr);
    OSRSetFromUserInput(target, geographic);
    OSRSetAxisMappingStrategy(target, OAMS_TRADITIONAL_GIS_ORDER);
    OGRCoordinateTransformationH unproject = OCTNewCoordinateTransformation(crs, target);
    OSRRelease(target);
    return unproject;
}

OGRCoordinateTransformationH fn_open_unprojection(OGRSpatialReferenceH crs, double x, double y) {
    OGRCoordinateTransformationH shifted = fn_is_on_earth(crs) ? unprojection_to(crs, "EPSG:4326") : nullptr;
    if (!shifted || OCTTransform(shifted, 1, &x, &y, nullptr))
        return shifted;
    OCTDestroyCoordinateTransformation(shifted);
    return unprojection_to(crs, "+proj=longlat +ellps=WGS84"); /* which names no datum */
}

/* A world file names no unit. Degrees would be far smaller, and pixel counts start near zero. */
static bool looks_metric(GDALDatasetH raster) {
    const double smallest_pixel = 1e-3, nearest_origin = 1e4;
    double t[6];
    return read_geotransform(raster, t) && hypot(t[1], t[4]) >= smallest_pixel &&
           fmin(fabs(t[0]), fabs(t[3])) > nearest_origin;
}

/* The system's own, so no datum shift is looked for. */
static void find_ellipsoid(fn_surveyor *s) {
    OGRSpatialReferenceH geographic = OSRCloneGeogCS(s->locator.crs);
    if (!geographic)
        return;
    OSRSetAxisMappingStrategy(geographic, OAMS_TRADITIONAL_GIS_ORDER);
    s->unproject = OCTNewCoordinateTransformation(s->locator.crs, geographic);
    s->unit = s->unproject ? OSRGetAngularUnits(geographic, nullptr) * 180 / M_PI : 0;
    const double inverse_flattening = OSRGetInvFlattening(geographic, nullptr);
    geod_init(&s->ellipsoid, OSRGetSemiMajor(geographic, nullptr),
              inverse_flattening > 0 ? 1 / inverse_flattening : 0);
    OSRRelease(geographic);
}

fn_surveyor *fn_surveyor_open(GDALDatasetH raster, bool *assumed) {
    const fn_locator locator = fn_locator_open(raster);
    *assumed = !locator.crs && looks_metric(raster);
    if (!locator.transformer || (!locator.crs && !*assumed)) {
        fn_locator_close(locator);
        return nullptr;
    }
    fn_surveyor *s = CPLCalloc(1, sizeof *s);
    s->locator = locator;
    if (locator.crs && !OSRIsLocal(locator.crs))
        find_ellipsoid(s);
    else
        s->unit = locator.crs ? OSRGetLinearUnits(locator.crs, nullptr) : 1;
    return s;
}

void fn_surveyor_close(fn_surveyor *s) {
    if (!s)
        return;
    if (s->unproject)
        OCTDestroyCoordinateTransformation(s->unproject);
    fn_locator_close(s->locator);
    CPLFree(s);
}

bool fn_survey(const fn_surveyor *s, double column, double row, double across, double down,
               fn_ground_step *step) {
    double x[] = {column, column + across}, y[] = {row, row + down}, z[2] = {};
    int found[2];
    if (!GDALGenImgProjTransform(s->locator.transformer, FALSE, 2, x, y, z, found) || !found[0] || !found[1])
        return false;
    if (s->unproject && (!OCTTransformEx(s->unproject, 2, x, y, nullptr, found) || !found[0] || !found[1]))
        return false;
    if (s->unproject)
        geod_inverse(&s->ellipsoid, y[0] * s->unit, x[0] * s->unit, y[1] * s->unit, x[1] * s->unit,
                     &step->metres, &step->azimuth, nullptr);
    else
        *step = (fn_ground_step){hypot(x[1] - x[0], y[1] - y[0]) * s->unit,
                                 atan2(x[1] - x[0], y[1] - y[0]) * 180 / M_PI};
    return step->metres > 0 && isfinite(step->metres);
}

bool fn_ground_resolution(GDALDatasetH raster, double metres[2], bool *assumed, fn_error *error) {
    const double column = GDALGetRasterXSize(raster) / 2.0, row = GDALGetRasterYSize(raster) / 2.0;
    fn_ground_step across = {}, down = {};
    fn_trap trap;
    fn_trap_begin(&trap);
    fn_surveyor *surveyor = fn_surveyor_open(raster, assumed);
    const bool ok = !surveyor || (fn_survey(surveyor, column, row, 1, 0, &across) &&
                                  fn_survey(surveyor, column, row, 0, 1, &down));
    metres[0] = across.metres;
    metres[1] = down.metres;
    /* What PROJ had to say on the way does not matter once there is a result. */
    trap.failed &= metres[0] == 0 || !ok;
    fn_surveyor_close(surveyor);
    return fn_trap_end(&trap, ok,
                       "measure a pixel on the ground (check the coordinate system, or set GSD=NATIVE) in",
                       GDALGetDescription(raster), error);
}

bool fn_choose_ratios(const char *name, const double ground[2], double gsd, fn_ratio ratios[2],
                      fn_error *error) {
    for (int axis = 0; axis < 2; axis++) {
        const double factor = gsd / ground[axis];
        const bool plausible = factor > 0.5 / FN_MAX_COARSER && factor < 2 * FN_MAX_FINER;
        const fn_ratio ratio = ratios[axis] = plausible ? fn_ratio_near(factor) : (fn_ratio){};
        if (!plausible || ratio.source > FN_MAX_FINER * ratio.model ||
            ratio.model > FN_MAX_COARSER * ratio.source)
            return fn_fail(error,
                           "%s has pixels of %.3g m, and the network is to run at %.3g m. It can use imagery "
                           "up to %d times coarser or %d times finer. Use a model for this resolution, or "
                           "set GSD (GSD=NATIVE takes the pixels as they are)",
                           name, ground[axis], gsd, FN_MAX_COARSER, FN_MAX_FINER);
    }
    return true;
}

static void copy_control_points(GDALDatasetH from, int x, int y, GDALDatasetH to) {
    const int count = GDALGetGCPCount(from);
    GDAL_GCP *points = GDALDuplicateGCPs(count, GDALGetGCPs(from));
    for (int i = 0; i < count; i++) {
        points[i].dfGCPPixel -= x;
        points[i].dfGCPLine -= y;
    }
    GDALSetGCPs2(to, count, points, GDALGetGCPSpatialRef(from));
    GDALDeinitGCPs(count, points);
    CPLFree(points);
}

static char **shift_item(char **items, const char *name, int by) {
    return by ? CSLSetNameValue(items, name,
                                CPLSPrintf("%.17g", CPLAtof(CSLFetchNameValueDef(items, name, "0")) - by))
              : items;
}

void fn_move_geotransform(const double from[6], double x, double y, double to[6]) {
    double grid[6];
    memcpy(grid, from, sizeof grid);
    memcpy(to, grid, sizeof grid);
    GDALApplyGeoTransform(grid, x, y, &to[0], &to[3]);
}

void fn_copy_georeferencing(GDALDatasetH from, int x, int y, GDALDatasetH to) {
    double transform[6];
    if (read_geotransform(from, transform)) {
        fn_move_geotransform(transform, x, y, transform);
        GDALSetGeoTransform(to, transform);
    } else if (GDALGetGCPCount(from) > 0) {
        copy_control_points(from, x, y, to);
    }
    if (GDALGetSpatialRef(from) && !GDALGetGCPCount(to))
        GDALSetSpatialRef(to, GDALGetSpatialRef(from));
    char **rpc = CSLDuplicate(GDALGetMetadata(from, "RPC"));
    if (rpc) {
        rpc = shift_item(shift_item(rpc, "SAMP_OFF", x), "LINE_OFF", y);
        GDALSetMetadata(to, rpc, "RPC");
    }
    CSLDestroy(rpc);
}
