/* Ground that sheets on different grids share. Each has counted it, so the one beneath gives it back. */
#include "cli/batch/footprint.h"
#include "cli/batch/summary.h"
#include "cli/progress.h"
#include "cli/results/class_map.h"
#include "gdal_plugin/polygon_layer.h"
#include "gdal_plugin/trap.h"

#include <gdalwarper.h>
#include <math.h>

enum { BLOCK = 512, STEPS = 8 };
static constexpr double WARP_ERROR = 0.01; /* pixels */

/* A sheet that lies above the one at hand, and a window of that one which holds all that they share. */
typedef struct {
    const fn_sheet *sheet;
    fn_window window;
} cover;

typedef struct {
    bool is_open;
    OGRCoordinateTransformationH to_degrees; /* null if the system is not on the earth */
} unprojection;

typedef struct {
    const fn_plan *plan;
    const int *layers;
    unprojection *systems;
    CPLQuadTree *index;
    fn_tally *total;

    const fn_sheet *own;
    fn_class_map map;
    cover *covers;
    int cover_count;
    double pixels[BLOCK * BLOCK];
    unsigned char hidden[BLOCK * BLOCK];
} audit;

static int system_of(const audit *a, const fn_sheet *sheet) {
    return a->plan->mosaics[sheet->mosaic].system;
}

static void transform_of(const audit *a, const fn_sheet *sheet, int x, int y, double t[6]) {
    fn_move_geotransform(a->plan->mosaics[sheet->mosaic].transform, sheet->window.x + x, sheet->window.y + y,
                         t);
}

static void enclose(CPLRectObj *box, double x, double y) {
    *box = fn_rectangle_around(*box, (CPLRectObj){x, y, x, y});
}

/* In degrees, or else in the sheet's own system. */
static CPLRectObj box_of(const audit *a, const fn_sheet *sheet) {
    CPLRectObj box = FN_NO_RECTANGLE, degrees;
    double t[6], x, y;
    transform_of(a, sheet, 0, 0, t);
    for (int corner = 0; corner < 4; corner++) {
        GDALApplyGeoTransform(t, corner & 1 ? sheet->window.width : 0, corner & 2 ? sheet->window.height : 0,
                              &x, &y);
        enclose(&box, x, y);
    }
    OGRCoordinateTransformationH unproject = a->systems[system_of(a, sheet)].to_degrees;
    if (!unproject || !OCTTransformBounds(unproject, box.minx, box.miny, box.maxx, box.maxy, &degrees.minx,
                                          &degrees.miny, &degrees.maxx, &degrees.maxy, STEPS))
        return box;
    return degrees.minx <= degrees.maxx ? degrees : (CPLRectObj){-180, degrees.miny, 180, degrees.maxy};
}

static fn_window window_under(const audit *a, const fn_sheet *sheet) {
    const int from = system_of(a, sheet), to = system_of(a, a->own);
    if (from != to && !(a->systems[from].to_degrees && a->systems[to].to_degrees))
        return (fn_window){};
    double upper[6], lower[6];
    transform_of(a, sheet, 0, 0, upper);
    transform_of(a, a->own, 0, 0, lower);
    void *transformer = GDALCreateGenImgProjTransformer3(from == to ? nullptr : a->plan->systems[from], upper,
                                                         from == to ? nullptr : a->plan->systems[to], lower);
    CPLRectObj box = FN_NO_RECTANGLE;
    for (int row = 0; transformer && row <= STEPS; row++)
        for (int column = 0, located = 0; column <= STEPS; column++) {
            double x = (double)sheet->window.width * column / STEPS,
                   y = (double)sheet->window.height * row / STEPS, z = 0;
            if (GDALGenImgProjTransform(transformer, FALSE, 1, &x, &y, &z, &located) && located)
                enclose(&box, x, y);
        }
    if (transformer)
        GDALDestroyGenImgProjTransformer(transformer);
    /* In another system, the sides bend between those points. */
    const double margin = from == to ? 0 : 0.01 * fmax(0, box.maxx - box.minx + box.maxy - box.miny);
    const double left = fmax(0, round(box.minx - margin)), top = fmax(0, round(box.miny - margin)),
                 right = fmin(a->own->window.width, round(box.maxx + margin)),
                 bottom = fmin(a->own->window.height, round(box.maxy + margin));
    return left < right && top < bottom
               ? (fn_window){(int)left, (int)top, (int)(right - left), (int)(bottom - top)}
               : (fn_window){};
}

/* Gives `mark` to the block's pixels whose centres the cover's map has a class for. */
static bool mark_covered(audit *a, cover above, fn_window block, unsigned char mark, fn_error *error) {
    const fn_window part = fn_intersect(block, above.window);
    if (!fn_area(part))
        return true;
    const fn_map *blank = a->plan->blank;
    char path[FN_MAX_PATH];
    double t[6];
    transform_of(a, a->own, part.x, part.y, t);
    fn_plan_path(a->plan, path, "%s.tif", above.sheet->name);
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH upper = GDALOpenEx(path, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR, nullptr, nullptr, nullptr),
                 seen = GDALCreate(GDALGetDriverByName("MEM"), "", part.width, part.height, 1, blank->type,
                                   nullptr);
    bool ok = upper && seen;
    if (ok) {
        GDALRasterBandH band = GDALGetRasterBand(seen, 1);
        GDALSetGeoTransform(seen, t);
        GDALFillRaster(band, blank->nodata, 0);
        const int from = system_of(a, above.sheet), to = system_of(a, a->own);
        ok = GDALReprojectImage(upper, a->plan->systems[from], seen, a->plan->systems[to],
                                GRA_NearestNeighbour, 0, WARP_ERROR, nullptr, nullptr, nullptr) == CE_None &&
             GDALRasterIO(band, GF_Read, 0, 0, part.width, part.height, a->pixels, part.width, part.height,
                          GDT_Float64, 0, 0) == CE_None;
    }
    for (int y = 0; ok && y < part.height; y++)
        for (int x = 0; x < part.width; x++)
            if (a->pixels[y * part.width + x] != blank->nodata)
                a->hidden[(part.y - block.y + y) * block.width + part.x - block.x + x] = mark;
    if (seen)
        GDALClose(seen);
    if (upper)
        GDALClose(upper);
    return fn_trap_end(&trap, ok, "read", path, error);
}

/* What sheets of its own grid hide, the sheet has not counted. */
static bool count_hidden(audit *a, fn_window block, fn_tally *hidden, fn_error *error) {
    bool ok = true, any = true;
    memset(a->hidden, 0, fn_area(block));
    for (int own_grid = 0; any && own_grid < 2; own_grid++) {
        for (int i = 0; ok && i < a->cover_count; i++)
            if ((a->covers[i].sheet->mosaic == a->own->mosaic) == own_grid)
                ok = mark_covered(a, a->covers[i], block, !own_grid, error);
        any = memchr(a->hidden, 1, fn_area(block)) != nullptr;
    }
    return ok && (!any || (fn_class_map_read(&a->map, block, a->pixels, error) &&
                           fn_tally_pixels(hidden, &a->map.ground, a->map.format, block, a->pixels, a->hidden,
                                           error)));
}

static bool give_back(audit *a, fn_window shared, fn_error *error) {
    char path[FN_MAX_PATH];
    fn_tally hidden = {};
    a->map = (fn_class_map){};
    bool ok =
        fn_class_map_open_unmeasured(&a->map, fn_plan_path(a->plan, path, "%s.tif", a->own->name), error) &&
        fn_ground_measure(&a->map.ground, a->map.raster, a->map.whole, error);
    for (int y = shared.y; ok && y < shared.y + shared.height; y += BLOCK)
        for (int x = shared.x; ok && x < shared.x + shared.width; x += BLOCK)
            ok = count_hidden(a, fn_intersect(shared, (fn_window){x, y, BLOCK, BLOCK}), &hidden, error) &&
                 fn_check_interruption(error);
    for (int i = 0; ok && i < hidden.count; i++) {
        const fn_class_area less = hidden.classes[i];
        ok = fn_tally_add(a->total, (fn_class_area){less.value, -less.pixels, -less.square_metres}, error);
    }
    fn_tally_free(&hidden);
    fn_class_map_close(&a->map);
    return ok;
}

static bool audit_sheet(audit *a, const fn_sheet *own, fn_error *error) {
    const CPLRectObj box = box_of(a, own);
    int count;
    const fn_sheet **near = (const fn_sheet **)CPLQuadTreeSearch(a->index, &box, &count);
    fn_window shared = {};
    a->own = own;
    a->covers = calloc((size_t)count + 1, sizeof *a->covers);
    a->cover_count = 0;
    for (int i = 0; a->covers && i < count; i++) {
        const int depth = a->layers[near[i]->mosaic] - a->layers[own->mosaic];
        if (depth > 0 || (depth == 0 && near[i] <= own))
            continue;
        const cover above = a->covers[a->cover_count++] = (cover){near[i], window_under(a, near[i])};
        if (above.sheet->mosaic != own->mosaic)
            shared = fn_window_around(shared, above.window);
    }
    const bool ok = (a->covers || fn_fail_memory(error, "the overlaps")) &&
                    (!fn_area(shared) || give_back(a, shared, error));
    free(a->covers);
    CPLFree(near);
    return ok;
}

static bool takes_part(const audit *a, const fn_sheet *sheet) {
    return !sheet->fault && a->layers[sheet->mosaic] != FN_NO_LAYER;
}

/* A datum's shift may need a grid for only some of a system's sheets. If one must do without, all do. */
static void open_to_degrees(const audit *a, const fn_sheet *sheet) {
    unprojection *system = &a->systems[system_of(a, sheet)];
    double t[6];
    transform_of(a, sheet, sheet->window.width / 2, sheet->window.height / 2, t);
    if (system->is_open && (!system->to_degrees ||
                            OCTTransform(system->to_degrees, 1, &(double){t[0]}, &(double){t[3]}, nullptr)))
        return;
    system->is_open = true;
    const char *text = a->plan->systems[system_of(a, sheet)];
    OGRSpatialReferenceH crs = *text ? OSRNewSpatialReference(text) : nullptr;
    if (!crs)
        return;
    OSRSetAxisMappingStrategy(crs, OAMS_TRADITIONAL_GIS_ORDER);
    OCTDestroyCoordinateTransformation(system->to_degrees);
    system->to_degrees = fn_open_unprojection(crs, t[0], t[3]);
    OSRRelease(crs);
}

static bool audit_sheets(audit *a, fn_error *error) {
    const fn_sheet *first = a->plan->sheets, *end = first + a->plan->count;
    for (const fn_sheet *sheet = first; sheet < end; sheet++)
        if (takes_part(a, sheet))
            open_to_degrees(a, sheet);
    CPLRectObj all = FN_NO_RECTANGLE;
    for (const fn_sheet *sheet = first; sheet < end; sheet++)
        if (takes_part(a, sheet))
            all = fn_rectangle_around(all, box_of(a, sheet));
    a->index = CPLQuadTreeCreate(&all, nullptr);
    for (const fn_sheet *sheet = first; sheet < end; sheet++)
        if (takes_part(a, sheet)) {
            const CPLRectObj box = box_of(a, sheet);
            CPLQuadTreeInsertWithBounds(a->index, (void *)sheet, &box);
        }
    bool ok = true;
    for (const fn_sheet *sheet = first; ok && sheet < end; sheet++)
        ok = !takes_part(a, sheet) || audit_sheet(a, sheet, error);
    CPLQuadTreeDestroy(a->index);
    return ok;
}

bool fn_subtract_overlaps(const fn_plan *plan, const int *layers, fn_tally *total, fn_error *error) {
    int grids = 0;
    for (int i = 0; i < plan->mosaic_count; i++)
        grids += layers[i] != FN_NO_LAYER;
    if (grids < 2)
        return true;
    const int count = CSLCount(plan->systems);
    unprojection *systems = calloc((size_t)count, sizeof *systems);
    audit *a = systems ? calloc(1, sizeof *a) : nullptr;
    if (a)
        a->plan = plan, a->layers = layers, a->total = total, a->systems = systems;
    CPLPushErrorHandler(CPLQuietErrorHandler); /* PROJ complains of places outside a system */
    const bool ok = a ? audit_sheets(a, error) : fn_fail_memory(error, "the overlaps");
    CPLPopErrorHandler();
    for (int i = 0; a && i < count; i++)
        OCTDestroyCoordinateTransformation(systems[i].to_degrees);
    free(systems);
    free(a);
    return ok;
}
