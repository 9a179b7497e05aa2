#include "training/data/scene_file.h"

#include "training/run/scene_files.h"

#include <errno.h>
#include <gdal.h>
#include <tiffio.h>

#define LARGEST_CLASSIC_TIFF 3e9

struct fn_scene_file {
    TIFF *tiff;
    bool is_new;
    char path[FN_MAX_PATH];
};

static bool fail(const fn_scene_file *file, fn_error *error) {
    return fn_fail(error, "cannot %s %s: %s", file->is_new ? "write" : "read", file->path,
                   errno ? strerror(errno) : "it is damaged");
}

static fn_scene_file *open_as(const char *path, const char *mode, fn_error *error) {
    fn_scene_file *file = calloc(1, sizeof *file);
    if (!file) {
        fn_error_set(error, "out of memory for a scene");
        return nullptr;
    }
    file->is_new = mode[0] == 'w';
    snprintf(file->path, sizeof file->path, "%s", path);
    errno = 0;
    if ((file->tiff = fn_open_tiff(path, mode)) || fail(file, error))
        return file;
    free(file);
    return nullptr;
}

fn_scene_file *fn_scene_file_open(const char *path, fn_error *error) {
    return open_as(path, "rm", error); /* a mapped file would count as the process's memory */
}

fn_scene_file *fn_scene_file_create(const char *path, fn_shape shape, int bands, const fn_value_type *type,
                                    fn_error *error) {
    static const uint16_t UNSPECIFIED[FN_MAX_BANDS];
    const GDALDataType stored = GDALGetDataTypeByName(type->name);
    const double bytes = (double)fn_round_up(shape.width, FN_SCENE_TILE) *
                         fn_round_up(shape.height, FN_SCENE_TILE) * bands * GDALGetDataTypeSizeBytes(stored);
    fn_scene_file *file = open_as(path, bytes > LARGEST_CLASSIC_TIFF ? "w8" : "w", error);
    if (!file)
        return nullptr;
    const struct {
        uint32_t tag;
        int value;
    } fields[] = {{TIFFTAG_IMAGEWIDTH, shape.width},
                  {TIFFTAG_IMAGELENGTH, shape.height},
                  {TIFFTAG_TILEWIDTH, FN_SCENE_TILE},
                  {TIFFTAG_TILELENGTH, FN_SCENE_TILE},
                  {TIFFTAG_SAMPLESPERPIXEL, bands},
                  {TIFFTAG_BITSPERSAMPLE, GDALGetDataTypeSizeBits(stored)},
                  {TIFFTAG_SAMPLEFORMAT, !type->whole          ? SAMPLEFORMAT_IEEEFP
                                         : stored == GDT_Int16 ? SAMPLEFORMAT_INT
                                                               : SAMPLEFORMAT_UINT},
                  {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
                  {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK}};
    bool ok = true;
    for (int i = 0; ok && i < FN_COUNT(fields); i++)
        ok = TIFFSetField(file->tiff, fields[i].tag, fields[i].value);
    if ((ok && (bands == 1 || TIFFSetField(file->tiff, TIFFTAG_EXTRASAMPLES, bands - 1, UNSPECIFIED)) &&
         TIFFWriteCheck(file->tiff, 1, "FreDNet")) ||
        fail(file, error))
        return file;
    fn_scene_file_close(file, false, error);
    return nullptr;
}

bool fn_scene_file_close(fn_scene_file *file, bool ok, fn_error *error) {
    if (!file)
        return ok;
    errno = 0;
    ok = ok && (!file->is_new || (TIFFFlush(file->tiff) && fn_sync_file(file->path)) || fail(file, error));
    TIFFClose(file->tiff);
    if (file->is_new && !ok)
        remove(file->path);
    free(file);
    return ok;
}

static uint32_t tile_at(const fn_scene_file *file, int x, int y) {
    return TIFFComputeTile(file->tiff, (uint32_t)x, (uint32_t)y, 0, 0);
}

bool fn_scene_file_write(fn_scene_file *file, int x, int y, void *tile, fn_error *error) {
    errno = 0;
    return TIFFWriteRawTile(file->tiff, tile_at(file, x, y), tile, TIFFTileSize(file->tiff)) >= 0 ||
           fail(file, error);
}

bool fn_scene_file_holds(fn_scene_file *file, int x, int y) {
    return TIFFGetStrileOffset(file->tiff, tile_at(file, x, y)) != 0;
}

bool fn_scene_file_read(fn_scene_file *file, int x, int y, void *tile, fn_error *error) {
    errno = 0;
    return TIFFReadEncodedTile(file->tiff, tile_at(file, x, y), tile, TIFFTileSize(file->tiff)) >= 0 ||
           fail(file, error);
}
