/* The VRTs. Each has the largest grid of its coordinate system, and other grids lie beneath that one. */
#include "cli/batch/summary.h"
#include "gdal_plugin/georeferencing.h"
#include "gdal_plugin/map_description.h"
#include "gdal_plugin/trap.h"

#include <math.h>

typedef struct {
    double x, y, width, height;
} rectangle;

typedef struct {
    const fn_plan *plan;
    const int *layers;
    fn_hash contents;
    int leader;    /* the mosaic whose grid it has */
    rectangle all; /* in whole pixels of the leader */
    const char *head;
} vrt;

static bool is_upright(const fn_mosaic *mosaic) {
    const double *t = mosaic->transform;
    return t[1] > 0 && t[2] == 0 && t[4] == 0 && t[5] < 0;
}

/* In whole pixels, since GDAL would give a sheet every pixel that it touches, and so too much area. */
static rectangle place_of(const vrt *v, const fn_sheet *sheet) {
    const fn_window w = sheet->window;
    const double *own = v->plan->mosaics[sheet->mosaic].transform, *t = v->plan->mosaics[v->leader].transform;
    if (sheet->mosaic == v->leader)
        return (rectangle){w.x, w.y, w.width, w.height};
    const double x = (own[0] - t[0] + w.x * own[1]) / t[1], y = (own[3] - t[3] + w.y * own[5]) / t[5];
    const double left = floor(x + 0.5), top = floor(y + 0.5);
    return (rectangle){left, top, fmax(1, floor(x + w.width * (own[1] / t[1]) + 0.5) - left),
                       fmax(1, floor(y + w.height * (own[5] / t[5]) + 0.5) - top)};
}

static bool shows(const vrt *v, const fn_sheet *sheet) {
    return !sheet->fault &&
           (sheet->mosaic == v->leader || v->layers[sheet->mosaic] == v->layers[v->leader] + 1);
}

static void write_source(FILE *file, const vrt *v, const fn_sheet *sheet, int band) {
    const fn_map *blank = v->plan->blank;
    const rectangle to = place_of(v, sheet);
    const fn_window w = sheet->window;
    char *name = CPLEscapeString(sheet->name, -1, CPLES_XML);
    fprintf(file,
            "  <ComplexSource>\n      <SourceFilename relativeToVRT=\"1\">./%s.tif</SourceFilename>\n"
            "      <SourceBand>%d</SourceBand>\n"
            "      <SourceProperties RasterXSize=\"%d\" RasterYSize=\"%d\" DataType=\"%s\" "
            "BlockXSize=\"512\" BlockYSize=\"512\"/>\n"
            "      <SrcRect xOff=\"0\" yOff=\"0\" xSize=\"%d\" ySize=\"%d\"/>\n"
            "      <DstRect xOff=\"%.15g\" yOff=\"%.15g\" xSize=\"%.15g\" ySize=\"%.15g\"/>\n"
            "      <NODATA>%g</NODATA>\n    </ComplexSource>\n  ",
            name, band, w.width, w.height, GDALGetDataTypeName(blank->type), w.width, w.height,
            to.x - v->all.x, to.y - v->all.y, to.width, to.height, blank->nodata);
    CPLFree(name);
}

/* GDAL has written all but the sources, which would not fit in memory as a tree. */
static void write_vrt(FILE *file, const void *context) {
    const vrt *v = context;
    const char *rest = v->head;
    for (int band = 1; band <= v->plan->blank->bands; band++) {
        const char *end = strstr(rest + 1, "</VRTRasterBand>");
        fwrite(rest, 1, (size_t)(end - rest), file);
        rest = end;
        for (int leads = 0; leads < 2; leads++)
            for (const fn_sheet *sheet = v->plan->sheets; sheet < v->plan->sheets + v->plan->count; sheet++)
                if (shows(v, sheet) && (sheet->mosaic == v->leader) == leads)
                    write_source(file, v, sheet, band);
    }
    fputs(rest, file);
}

static rectangle measure(const vrt *v) {
    double left = INFINITY, top = INFINITY, right = -INFINITY, bottom = -INFINITY;
    for (const fn_sheet *sheet = v->plan->sheets; sheet < v->plan->sheets + v->plan->count; sheet++) {
        if (!shows(v, sheet))
            continue;
        const rectangle r = place_of(v, sheet);
        left = fmin(left, r.x), right = fmax(right, r.x + r.width);
        top = fmin(top, r.y), bottom = fmax(bottom, r.y + r.height);
    }
    return (rectangle){left, top, fmin(right - left, INT_MAX), fmin(bottom - top, INT_MAX)};
}

static const char *name_of(int number) {
    return number == 1 ? FN_MOSAIC_STEM ".vrt" : CPLSPrintf(FN_MOSAIC_STEM "-%d.vrt", number);
}

static bool publish(vrt v, int number, fn_error *error) {
    const fn_map *blank = v.plan->blank;
    const fn_mosaic *leader = &v.plan->mosaics[v.leader];
    v.all = measure(&v);
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH raster = GDALCreate(GDALGetDriverByName("VRT"), "", (int)v.all.width, (int)v.all.height,
                                     blank->bands, blank->type, nullptr);
    if (raster) {
        double t[6];
        char hash[FN_HASH_TEXT];
        fn_move_geotransform(leader->transform, v.all.x, v.all.y, t);
        GDALSetGeoTransform(raster, t);
        GDALSetProjection(raster, v.plan->systems[leader->system]);
        fn_hash_text(blank->model->file.hash, hash);
        GDALSetMetadataItem(raster, FN_MODEL_HASH_KEY, hash, nullptr);
        /* So that overviews and statistics of other maps do not pass for this one's. */
        fn_hash_text(v.contents, hash);
        GDALSetMetadataItem(raster, "FREDNET_FINGERPRINT", hash, nullptr);
        fn_map_describe_bands(blank, raster);
        v.head = CSLGetField(GDALGetMetadata(raster, "xml:VRT"), 0);
    }
    const bool ok = fn_trap_end(&trap, raster && *v.head, "write", name_of(number), error) &&
                    fn_publish_text(v.plan, name_of(number), write_vrt, &v, error);
    if (raster)
        GDALClose(raster);
    return ok;
}

/* The mosaic with the most pixels of those that no VRT shows yet, or -1. */
static int next_leader(const fn_plan *plan, const double *pixels, const int *layers) {
    int best = -1;
    for (int i = 0; i < plan->mosaic_count; i++)
        if (layers[i] == FN_NO_LAYER && pixels[i] > 0 && (best < 0 || pixels[i] > pixels[best]))
            best = i;
    return best;
}

int *fn_layer_mosaics(const fn_plan *plan) {
    double *pixels = calloc((size_t)plan->mosaic_count, sizeof *pixels);
    int *layers = pixels ? malloc((size_t)plan->mosaic_count * sizeof *layers) : nullptr;
    if (!layers) {
        free(pixels);
        return nullptr;
    }
    for (int i = 0; i < plan->mosaic_count; i++)
        layers[i] = FN_NO_LAYER;
    for (const fn_sheet *sheet = plan->sheets; sheet < plan->sheets + plan->count; sheet++)
        if (!sheet->fault && plan->mosaics[sheet->mosaic].joins)
            pixels[sheet->mosaic] += (double)fn_area(sheet->window);
    for (int leader, layer = 0; (leader = next_leader(plan, pixels, layers)) >= 0; layer += 2) {
        const fn_mosaic *first = &plan->mosaics[leader];
        for (int i = 0; i < plan->mosaic_count; i++)
            if (pixels[i] > 0 && plan->mosaics[i].system == first->system && is_upright(first) &&
                is_upright(&plan->mosaics[i]))
                layers[i] = layer + 1;
        layers[leader] = layer;
    }
    free(pixels);
    return layers;
}

bool fn_write_mosaics(const fn_plan *plan, const int *layers, fn_hash contents, fn_error *error) {
    int written = 0;
    for (int i = 0; i < plan->mosaic_count; i++) {
        if (layers[i] == FN_NO_LAYER || layers[i] % 2)
            continue;
        if (!publish((vrt){plan, layers, contents, .leader = i}, 1 + layers[i] / 2, error))
            return false;
        written++;
    }
    if (written > 1)
        CPLError(CE_Warning, CPLE_AppDefined,
                 "the sheets differ in coordinate system or rotation, so " FN_MOSAIC_STEM
                 ".vrt is only the first of %d mosaics",
                 written);
    char path[FN_MAX_PATH];
    while (VSIUnlink(fn_plan_path(plan, path, "%s", name_of(written + 1))) == 0)
        written++;
    return true;
}
