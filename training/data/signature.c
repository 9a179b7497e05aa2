#include "training/data/signature.h"

#include "engine/base/arithmetic.h"
#include "gdal_plugin/options.h"
#include "gdal_plugin/trap.h"

#include <errno.h>

#define MOST_HASHED_BYTES (256 * FN_MEGABYTE)
enum { BUFFER_BYTES = 1 << 16 };

/* A GIS writes these when it only shows a file. What matters in an .aux.xml is hashed from the data set. */
static bool is_incidental(const char *path) {
    static const char *const EXTENSIONS[] = {"xml", "aux", "ovr", "rrd",  "qix",
                                             "sbn", "sbx", "gfs", "lock", nullptr};
    return fn_find_word(EXTENSIONS, CPLGetExtension(path)) >= 0;
}

static fn_hash hash_description(GDALDatasetH data) {
    double facts[7] = {};
    if (!GDALGetRasterCount(data))
        return (fn_hash){};
    GDALGetGeoTransform(data, facts);
    int has_nodata = 0;
    facts[6] = GDALGetRasterNoDataValue(GDALGetRasterBand(data, 1), &has_nodata);
    return fn_hash_add((fn_hash){}, facts, (6 + (has_nodata != 0)) * sizeof *facts);
}

static bool hash_contents(const char *path, fn_hash *hash, fn_error *error) {
    errno = 0;
    VSILFILE *file = VSIFOpenL(path, "rb");
    if (!file)
        return fn_fail(error, "cannot read %s: %s", path, VSIStrerror(errno));
    char buffer[BUFFER_BYTES];
    for (size_t bytes; (bytes = VSIFReadL(buffer, 1, sizeof buffer, file));)
        *hash = fn_hash_add(*hash, buffer, bytes);
    VSIFCloseL(file);
    return true;
}

static bool hash_feature(void *context, OGRFeatureH feature) {
    fn_hash *hash = context;
    OGRGeometryH geometry = OGR_F_GetGeometryRef(feature);
    const size_t size = OGR_G_WkbSizeEx(geometry);
    unsigned char *bytes = VSI_MALLOC_VERBOSE(size);
    const bool ok = bytes && OGR_G_ExportToIsoWkb(geometry, wkbNDR, bytes) == OGRERR_NONE;
    if (ok)
        *hash = fn_hash_add(*hash, bytes, size);
    VSIFree(bytes);
    for (int i = 0; i < OGR_F_GetFieldCount(feature); i++) {
        const char *text = OGR_F_GetFieldAsString(feature, i);
        *hash = fn_hash_add(*hash, text, strlen(text));
    }
    return ok;
}

/* Its file may change with another layer, or with a style that a GIS stores there. */
static bool hash_layer(fn_polygon_layer *layer, fn_hash *hash, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = fn_polygon_layer_search(layer, nullptr, hash_feature, hash);
    return fn_trap_end(&trap, ok, "read", GDALGetDescription(layer->file), error);
}

static char **files_of(GDALDatasetH data, fn_hash *stamp, uint64_t *bytes) {
    char **listed = GDALGetFileList(data);
    /* A GeoPackage's latest edits, while a GIS has it open. */
    if (!GDALGetRasterCount(data))
        listed = CSLAddString(listed, CPLSPrintf("%.4096s-wal", GDALGetDescription(data)));
    char **files = CPLCalloc((size_t)CSLCount(listed) + 1, sizeof *files);
    for (int i = 0, count = 0; listed && listed[i]; i++) {
        VSIStatBufL status = {};
        if ((i && is_incidental(listed[i])) || VSIStatL(listed[i], &status) != 0 ||
            !VSI_ISREG(status.st_mode) || !status.st_size)
            continue;
        const int64_t facts[] = {status.st_size, status.st_mtime, status.st_mtim.tv_nsec};
        *stamp = fn_hash_add(*stamp, facts, sizeof facts);
        *bytes += (uint64_t)status.st_size;
        files[count++] = CPLStrdup(listed[i]);
    }
    CSLDestroy(listed);
    return files;
}

bool fn_sign(GDALDatasetH data, fn_polygon_layer *layer, const fn_signature *known, fn_signature *signature,
             fn_error *error) {
    fn_hash stamp = hash_description(data), contents = stamp;
    uint64_t bytes = 0;
    char **files = files_of(data, &stamp, &bytes);
    fn_hash_text(stamp, signature->text);
    const bool is_known = files[0] && STARTS_WITH(known->text, signature->text);
    const bool is_large = bytes > MOST_HASHED_BYTES, reads = !is_known && !is_large;
    bool ok = !reads || !layer || hash_layer(layer, &contents, error);
    for (int i = 0; ok && reads && !layer && files[i]; i++)
        ok = hash_contents(files[i], &contents, error);
    CSLDestroy(files);
    signature->text[FN_HASH_TEXT - 1] = ' ';
    fn_hash_text(is_large ? stamp : contents, signature->text + FN_HASH_TEXT);
    if (is_known)
        *signature = *known;
    return ok;
}
