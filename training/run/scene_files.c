#include "training/run/scene_files.h"

#include "engine/base/cache.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiffio.h>

enum { MOST_IDLE_FILES = 32, LONGEST_TILE_SIDE = 2048 };
#define CACHE_BYTES (512 * FN_MEGABYTE)

typedef enum { BYTE, UINT16, INT16, FLOAT32 } sample_kind;

static const struct {
    const char *name;
    uint16_t bits, format;
} SAMPLES[] = {[BYTE] = {"Byte", 8, SAMPLEFORMAT_UINT},
               [UINT16] = {"UInt16", 16, SAMPLEFORMAT_UINT},
               [INT16] = {"Int16", 16, SAMPLEFORMAT_INT},
               [FLOAT32] = {"Float32", 32, SAMPLEFORMAT_IEEEFP}};

typedef struct {
    int scene;
    bool of_labels;
} file_id;

/* Serves one thread at a time. */
typedef struct {
    file_id id;
    TIFF *tiff;
    fn_shape tile;
} open_file;

/* What changes is guarded by fn_shared. */
struct fn_scene_files {
    const fn_run *run;
    const fn_dataset *data;
    sample_kind kind;
    fn_cache tiles;
    open_file idle[MOST_IDLE_FILES]; /* oldest first */
    int idle_count;
    fn_shape tile_shapes[][2]; /* by scene and of_labels; zero until the file was first opened */
};

const char *fn_scene_path(const fn_run *run, int scene, bool of_labels, char path[FN_MAX_PATH]) {
    char name[48];
    snprintf(name, sizeof name, "scenes/%d.%s.tif", scene, of_labels ? "labels" : "image");
    return fn_run_path(run, name, path);
}

static bool refuse(const fn_scene_files *files, file_id id, const char *cause, fn_error *error) {
    char path[FN_MAX_PATH];
    return fn_fail(
        error, "cannot read %s, which was prepared from %s: %s. Restore it, or choose another --out",
        fn_scene_path(files->run, id.scene, id.of_labels, path), files->data->scenes[id.scene].name, cause);
}

/* Unmapped, since a mapped file that is cut short kills the process. Tiles' offsets are read when needed. */
#define OPEN_MODE "rmO"

#if TIFFLIB_VERSION >= 20221213
static int stay_silent(TIFF *tiff, void *context, const char *module, const char *format, va_list values) {
    (void)tiff, (void)context, (void)module, (void)format, (void)values;
    return true;
}

TIFF *fn_open_tiff(const char *path, const char *mode) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return nullptr;
    TIFFOpenOptionsSetErrorHandlerExtR(options, stay_silent, nullptr);
    TIFFOpenOptionsSetWarningHandlerExtR(options, stay_silent, nullptr);
    TIFF *tiff = TIFFOpenExt(path, mode, options);
    TIFFOpenOptionsFree(options);
    return tiff;
}
#else
TIFF *fn_open_tiff(const char *path, const char *mode) {
    return TIFFOpen(path, mode);
}
#endif

static bool has_short_field(TIFF *tiff, uint32_t tag, int wanted) {
    uint16_t value;
    return TIFFGetFieldDefaulted(tiff, tag, &value) && value == wanted;
}

static int length_field(TIFF *tiff, uint32_t tag) {
    uint32_t value;
    return TIFFGetField(tiff, tag, &value) && value <= INT32_MAX ? (int)value : 0;
}

static bool is_as_indexed(const fn_scene_files *files, const open_file *file) {
    const fn_shape shape = files->data->scenes[file->id.scene].shape;
    const sample_kind kind = file->id.of_labels ? BYTE : files->kind;
    const int bands = file->id.of_labels ? 1 : files->data->bands;
    return file->tile.width > 0 && file->tile.height > 0 &&
           fn_max(file->tile.width, file->tile.height) <= LONGEST_TILE_SIDE &&
           length_field(file->tiff, TIFFTAG_IMAGEWIDTH) == shape.width &&
           length_field(file->tiff, TIFFTAG_IMAGELENGTH) == shape.height &&
           has_short_field(file->tiff, TIFFTAG_SAMPLESPERPIXEL, bands) &&
           has_short_field(file->tiff, TIFFTAG_BITSPERSAMPLE, SAMPLES[kind].bits) &&
           has_short_field(file->tiff, TIFFTAG_SAMPLEFORMAT, SAMPLES[kind].format) &&
           (bands == 1 || has_short_field(file->tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG));
}

/* Call with fn_shared held. */
static open_file remove_idle(fn_scene_files *files, int index) {
    const open_file file = files->idle[index];
    memmove(files->idle + index, files->idle + index + 1,
            (size_t)(--files->idle_count - index) * sizeof file);
    return file;
}

static bool take_file(fn_scene_files *files, file_id id, open_file *file, fn_error *error) {
    *file = (open_file){.id = id};
    fn_lock(&fn_shared);
    for (int i = files->idle_count - 1; i >= 0 && !file->tiff; i--)
        if (files->idle[i].id.scene == id.scene && files->idle[i].id.of_labels == id.of_labels)
            *file = remove_idle(files, i);
    fn_unlock(&fn_shared);
    if (file->tiff)
        return true;
    char path[FN_MAX_PATH];
    errno = 0;
    file->tiff = fn_open_tiff(fn_scene_path(files->run, id.scene, id.of_labels, path), OPEN_MODE);
    if (!file->tiff)
        return refuse(files, id, errno ? strerror(errno) : "it is damaged", error);
    file->tile =
        (fn_shape){length_field(file->tiff, TIFFTAG_TILELENGTH), length_field(file->tiff, TIFFTAG_TILEWIDTH)};
    if (is_as_indexed(files, file))
        return true;
    TIFFClose(file->tiff);
    return refuse(files, id, "its size, bands, type or tiles are not those of this run", error);
}

static void return_file(fn_scene_files *files, open_file file) {
    fn_lock(&fn_shared);
    TIFF *oldest = files->idle_count == MOST_IDLE_FILES ? remove_idle(files, 0).tiff : nullptr;
    files->idle[files->idle_count++] = file;
    fn_unlock(&fn_shared);
    if (oldest)
        TIFFClose(oldest);
}

/* Zeros on failure. */
static fn_shape find_tile_shape(fn_scene_files *files, file_id id, fn_error *error) {
    fn_lock(&fn_shared);
    const fn_shape known = files->tile_shapes[id.scene][id.of_labels];
    fn_unlock(&fn_shared);
    open_file file;
    if (known.width || !take_file(files, id, &file, error))
        return known;
    return_file(files, file);
    fn_lock(&fn_shared);
    files->tile_shapes[id.scene][id.of_labels] = file.tile;
    fn_unlock(&fn_shared);
    return file.tile;
}

static size_t tile_bytes(const fn_scene_files *files, file_id id, fn_window tile) {
    return fn_area(tile) * (id.of_labels ? 1 : (size_t)files->data->bands * SAMPLES[files->kind].bits / 8);
}

/* Labels serve as indices, so none may be out of range. */
static bool are_labels(const unsigned char *labels, size_t count, int classes) {
    unsigned char highest = 0;
    for (size_t i = 0; i < count; i++) {
        const unsigned char shifted = (unsigned char)(labels[i] - FN_UNLABELLED);
        highest = shifted > highest ? shifted : highest;
    }
    return highest < classes + 2;
}

/* A tile that was never written has no imagery. */
static bool read_tile(const open_file *file, fn_window tile, void *pixels, size_t bytes) {
    const uint32_t index = TIFFComputeTile(file->tiff, (uint32_t)tile.x, (uint32_t)tile.y, 0, 0);
    int failed = false;
    if (TIFFGetStrileOffsetWithErr(file->tiff, index, &failed) > 0)
        return TIFFReadEncodedTile(file->tiff, index, pixels, (tmsize_t)bytes) == (tmsize_t)bytes;
    memset(pixels, file->id.of_labels ? FN_NODATA : 0, bytes);
    return !failed;
}

static void *decode_tile(fn_scene_files *files, file_id id, fn_window tile, fn_error *error) {
    open_file file;
    if (!take_file(files, id, &file, error))
        return nullptr;
    const size_t bytes = tile_bytes(files, id, tile);
    void *pixels = malloc(bytes);
    const bool ok = pixels && file.tile.width == tile.width && file.tile.height == tile.height &&
                    read_tile(&file, tile, pixels, bytes) &&
                    (!id.of_labels || are_labels(pixels, bytes, files->data->classes));
    if (ok) {
        return_file(files, file);
        return pixels;
    }
    refuse(files, id, pixels ? "it is damaged" : "out of memory", error);
    TIFFClose(file.tiff);
    free(pixels);
    return nullptr;
}

/* Returns the tile's entry, pinned. */
static fn_entry *hold_tile(fn_scene_files *files, file_id id, fn_window tile, fn_error *error) {
    const int place[] = {id.scene, id.of_labels, tile.x, tile.y};
    const fn_hash key = fn_hash_add((fn_hash){}, place, sizeof place);
    fn_lock(&fn_shared);
    fn_entry *entry;
    /* If another thread fails to make it, this one tries, and so learns the cause. */
    while ((entry = fn_cache_find(&files->tiles, key)) && !fn_cache_await(entry))
        fn_cache_unpin(&files->tiles, entry);
    if (!entry && (entry = fn_cache_claim(&files->tiles, key))) {
        fn_unlock(&fn_shared);
        void *pixels = decode_tile(files, id, tile, error);
        fn_lock(&fn_shared);
        fn_cache_fill(&files->tiles, entry, pixels, tile_bytes(files, id, tile));
        if (!pixels) {
            fn_cache_unpin(&files->tiles, entry);
            entry = nullptr;
        }
    } else if (!entry) {
        fn_error_set(error, "out of memory for a scene's tiles");
    }
    fn_unlock(&fn_shared);
    return entry;
}

static void convert_line(sample_kind kind, const void *samples, size_t first, size_t step, size_t count,
                         float *restrict out) {
    for (size_t x = 0; kind == BYTE && x < count; x++)
        out[x] = ((const uint8_t *)samples)[first + x * step];
    for (size_t x = 0; kind == UINT16 && x < count; x++)
        out[x] = ((const uint16_t *)samples)[first + x * step];
    for (size_t x = 0; kind == INT16 && x < count; x++)
        out[x] = ((const int16_t *)samples)[first + x * step];
    for (size_t x = 0; kind == FLOAT32 && x < count; x++)
        out[x] = ((const float *)samples)[first + x * step];
}

static void copy_part(const fn_scene_files *files, file_id id, const void *pixels, fn_window tile,
                      fn_window part, fn_window window, void *out) {
    const size_t bands = (size_t)files->data->bands;
    for (int y = part.y; y < part.y + part.height; y++) {
        const size_t from = (size_t)(y - tile.y) * tile.width + (part.x - tile.x),
                     to = (size_t)(y - window.y) * window.width + (part.x - window.x);
        if (id.of_labels)
            memcpy((unsigned char *)out + to, (const unsigned char *)pixels + from, (size_t)part.width);
        for (size_t band = 0; !id.of_labels && band < bands; band++)
            convert_line(files->kind, pixels, from * bands + band, bands, (size_t)part.width,
                         (float *)out + band * fn_area(window) + to);
    }
}

/* Fills the part of the window that is `inside` the scene. */
static bool read_file(fn_scene_files *files, file_id id, fn_window inside, fn_window window, void *out,
                      fn_error *error) {
    const fn_shape shape = find_tile_shape(files, id, error);
    if (!shape.width || !shape.height)
        return false;
    for (int y = inside.y - inside.y % shape.height; y < inside.y + inside.height; y += shape.height)
        for (int x = inside.x - inside.x % shape.width; x < inside.x + inside.width; x += shape.width) {
            const fn_window tile = {x, y, shape.width, shape.height};
            fn_entry *entry = hold_tile(files, id, tile, error);
            if (!entry)
                return false;
            copy_part(files, id, entry->value, tile, fn_intersect(tile, inside), window, out);
            fn_lock(&fn_shared);
            fn_cache_unpin(&files->tiles, entry);
            fn_unlock(&fn_shared);
        }
    return true;
}

static void blank_nodata(const unsigned char *labels, size_t area, int bands, float *planes) {
    const unsigned char *end = labels + area;
    for (const unsigned char *at = labels; (at = memchr(at, FN_NODATA, (size_t)(end - at)));) {
        const size_t first = (size_t)(at - labels);
        while (at < end && *at == FN_NODATA)
            at++;
        for (int band = 0; band < bands; band++)
            for (size_t i = first; i < (size_t)(at - labels); i++)
                planes[band * area + i] = NAN;
    }
}

bool fn_scene_files_read(fn_scene_files *files, int scene, fn_window window, float *planes,
                         unsigned char *labels, fn_error *error) {
    const fn_shape shape = files->data->scenes[scene].shape;
    const fn_window inside = fn_intersect(window, (fn_window){0, 0, shape.width, shape.height});
    if (fn_area(inside) < fn_area(window))
        memset(labels, FN_NODATA, fn_area(window));
    if (fn_area(inside) &&
        (!read_file(files, (file_id){scene, true}, inside, window, labels, error) ||
         (planes && !read_file(files, (file_id){scene, false}, inside, window, planes, error))))
        return false;
    if (planes)
        blank_nodata(labels, fn_area(window), files->data->bands, planes);
    return true;
}

static void evict(const fn_entry *entry) {
    free(entry->value);
}

fn_scene_files *fn_scene_files_open(const fn_run *run, const fn_dataset *data, fn_error *error) {
    fn_scene_files *files = calloc(1, sizeof *files + (size_t)data->scene_count * sizeof *files->tile_shapes);
    if (!files) {
        fn_error_set(error, "out of memory for the scenes");
        return nullptr;
    }
    *files = (fn_scene_files){.run = run, .data = data, .tiles = {.budget = CACHE_BYTES, .evict = evict}};
    while (files->kind < FLOAT32 && strcmp(SAMPLES[files->kind].name, data->about.type->name) != 0)
        files->kind++;
    return files;
}

void fn_scene_files_close(fn_scene_files *files) {
    if (!files)
        return;
    for (int i = 0; i < files->idle_count; i++)
        TIFFClose(files->idle[i].tiff);
    fn_cache_shrink(&files->tiles, 0);
    free(files->tiles.buckets);
    free(files);
}
