#include "gdal_plugin/imagery/chunk_cache.h"

#include "gdal_plugin/trap.h"

#include <math.h>

enum {
    CHUNK_SIDE = 256,
    MOSAIC_CHUNK_SIDE = 512,
    STRIP_PIXELS = 1 << 20,
    SMALL_VRT_BYTES = 32 << 10,
    VRT_BLOCK_LINES = 128
};
#define LEAST_BYTES (16 * FN_MEGABYTE)
/* Past this, the blocks that two rows of tiles share are decoded twice. Strips would be decoded for every
 * tile. */
#define MOST_TILED_BYTES (96 * FN_MEGABYTE)
#define MOST_STRIPED_BYTES (2048 * FN_MEGABYTE)
#define MOSAIC_FLUSH_BYTES (16 * FN_MEGABYTE)

static const char *const SEQUENTIAL_DRIVERS[] = {"JPEG", "PNG", "GIF", "BIGGIF", "WEBP", "JPEGXL", nullptr};
static const char *const MOSAIC_DRIVERS[] = {"VRT", "GTI", nullptr};

static void evict_chunk(const fn_entry *entry) {
    fn_chunk_free(entry->value);
}

static fn_cache chunks = {.evict = evict_chunk};
static int users;
static uint64_t last_id;
static int mosaic_readers;

/* GDAL shows a large TIFF of one compressed strip as blocks of one line. */
static bool is_one_strip(GDALDatasetH raster, fn_shape block) {
    return block.height == 1 && fn_has_driver(raster, (const char *[]){"GTiff", nullptr}) &&
           GDALGetMetadataItem(raster, "COMPRESSION", "IMAGE_STRUCTURE") &&
           !GDALGetMetadataItem(GDALGetRasterBand(raster, 1), "BLOCK_OFFSET_0_1", "TIFF");
}

static void read_layout(fn_chunk_cache *cache, GDALDatasetH stored) {
    fn_shape block;
    GDALGetBlockSize(GDALGetRasterBand(stored, 1), &block.width, &block.height);
    const int width = cache->raster.width;
    cache->mosaic = fn_has_driver(stored, MOSAIC_DRIVERS);
    cache->sequential = fn_has_driver(stored, SEQUENTIAL_DRIVERS) || is_one_strip(stored, block);
    cache->striped = !cache->mosaic && block.width >= GDALGetRasterXSize(stored);
    const int side = cache->mosaic ? MOSAIC_CHUNK_SIDE : CHUNK_SIDE;
    cache->chunk.width = cache->striped ? width : fn_round_up(side, block.width);
    cache->chunk.height =
        fn_round_up(cache->striped ? fn_clamp(STRIP_PIXELS / width, 1, side) : side, block.height);
}

/* A VRT around one striped file must be read in strips too. Listing a large mosaic's files would be slow. */
static void read_wrapped_layout(fn_chunk_cache *cache, GDALDatasetH raster) {
    VSIStatBufL status;
    if (VSIStatL(cache->handles->name, &status) == 0 && status.st_size > SMALL_VRT_BYTES)
        return;
    fn_trap trap;
    fn_trap_begin(&trap);
    char **files = GDALGetFileList(raster);
    const int own = files && files[0] && !strcmp(files[0], cache->handles->name);
    GDALDatasetH stored = files && CSLCount(files) == own + 1
                              ? GDALOpenEx(files[own], GDAL_OF_RASTER, nullptr, nullptr, nullptr)
                              : nullptr;
    fn_chunk_cache wrapped = *cache;
    if (stored && GDALGetRasterCount(stored))
        read_layout(&wrapped, stored);
    if (wrapped.striped && cache->raster.width / 2 <= GDALGetRasterXSize(stored)) {
        cache->striped = true;
        cache->chunk = (fn_shape){fn_round_up(wrapped.chunk.height, VRT_BLOCK_LINES), wrapped.chunk.width};
    }
    if (stored)
        GDALClose(stored);
    CSLDestroy(files);
    fn_error ignored; /* reading will meet the same fault, and report it */
    fn_trap_end(&trap, true, "open", cache->handles->name, &ignored);
}

void fn_chunk_cache_open(fn_chunk_cache *cache, fn_handles *handles, const fn_recipe *recipe) {
    GDALDatasetH raster = handles->first.raster;
    *cache =
        (fn_chunk_cache){handles, recipe, .raster = {GDALGetRasterYSize(raster), GDALGetRasterXSize(raster)}};
    read_layout(cache, raster);
    if (cache->mosaic)
        read_wrapped_layout(cache, raster);
    /* Each reader holds a place in GDAL's pool of open sources for each level of mosaic. A full pool can hang
     * it. */
    cache->most_mosaic_readers =
        (int)fmax(1, fmin(CPLAtof(CPLGetConfigOption("GDAL_MAX_DATASET_POOL_SIZE", "100")), 1000) / 4);
    fn_lock(&fn_shared);
    cache->id = ++last_id;
    chunks.budget = users++ ? chunks.budget : LEAST_BYTES;
    fn_unlock(&fn_shared);
}

static size_t pixel_bytes(const fn_chunk_cache *cache) {
    return cache->recipe->model_bands * (fn_recipe_makes_bytes(cache->recipe) ? 1 : sizeof(float));
}

void fn_chunk_cache_expect(fn_chunk_cache *cache, fn_shape window, int threads) {
    const size_t lines = (size_t)fn_round_up(window.height - 1, cache->chunk.height) + cache->chunk.height;
    const size_t row = lines * cache->raster.width * pixel_bytes(cache);
    const size_t in_use = lines * window.width * threads * pixel_bytes(cache);
    /* Strips of the next row come in while this one's are still in use, and may carry states. */
    const size_t wanted = cache->striped ? fn_min_size(row * 5 / 2 + in_use, MOST_STRIPED_BYTES)
                                         : fn_min_size(row * 9 / 8 + in_use, MOST_TILED_BYTES);
    fn_lock(&fn_shared);
    cache->threads = threads;
    chunks.budget = fn_max_size(chunks.budget, wanted);
    fn_unlock(&fn_shared);
}

void fn_chunk_cache_close(fn_chunk_cache *cache) {
    fn_lock(&fn_shared);
    if (cache->id && --users == 0)
        fn_cache_shrink(&chunks, 0);
    fn_unlock(&fn_shared);
}

static fn_hash key_of(const fn_chunk_cache *cache, int column, int row) {
    const uint64_t parts[] = {cache->id, (uint64_t)column, (uint64_t)row};
    return fn_hash_add((fn_hash){}, parts, sizeof parts);
}

static fn_chunk *decode(fn_chunk_cache *cache, int column, int row, fn_error *error) {
    const fn_shape size = cache->chunk;
    const fn_window window =
        fn_intersect((fn_window){column * size.width, row * size.height, size.width, size.height},
                     (fn_window){0, 0, cache->raster.width, cache->raster.height});
    fn_imagery_work_begin();
    fn_handle *handle = fn_handles_take(cache->handles, cache->sequential, error);
    fn_chunk *chunk = handle ? fn_chunk_read(handle->raster, cache->recipe, window, error) : nullptr;
    if (handle && !chunk)
        fn_handle_discard(handle);
    /* A mosaic's sources may have strips or blocks that the next chunks share. */
    if (chunk && (!cache->mosaic ||
                  (handle->bytes_since_flush += fn_area(window) * pixel_bytes(cache)) > MOSAIC_FLUSH_BYTES)) {
        fn_forget_blocks(handle->raster);
        handle->bytes_since_flush = 0;
    }
    fn_imagery_work_end();
    return chunk;
}

/* Decodes a chunk that the cache lacks, and returns it pinned. Lets go of fn_shared meanwhile. */
static fn_entry *load(fn_chunk_cache *cache, int column, int row, fn_error *error) {
    fn_entry *entry = fn_cache_claim(&chunks, key_of(cache, column, row));
    cache->next_row = row + 1;
    if (!entry) {
        fn_error_set(error, "out of memory for the imagery");
        return nullptr;
    }
    cache->decoder_busy = cache->sequential;
    mosaic_readers += cache->mosaic;
    fn_unlock(&fn_shared);
    fn_chunk *chunk = decode(cache, column, row, error);
    fn_lock(&fn_shared);
    cache->decoder_busy = false;
    mosaic_readers -= cache->mosaic;
    /* GDAL may name a mosaic's missing source only the first time. */
    if (!chunk && STARTS_WITH(cache->last_failure.message, error->message))
        *error = cache->last_failure;
    if (!chunk)
        cache->last_failure = *error;
    fn_cache_fill(&chunks, entry, chunk, chunk ? chunk->bytes : 0);
    if (!chunk)
        fn_cache_unpin(&chunks, entry);
    return chunk ? entry : nullptr;
}

static int64_t index_of(const fn_chunk_cache *cache, int column, int row) {
    return (int64_t)row * fn_divide_up(cache->raster.width, cache->chunk.width) + column;
}

/* Loads the first of these chunks, in reading order, that the cache lacks. Its errors are for whoever comes
 * to need it. Returns whether one was missing. */
static bool load_first_missing(fn_chunk_cache *cache, int64_t first, int count) {
    const int64_t across = index_of(cache, 0, 1),
                  all = index_of(cache, 0, fn_divide_up(cache->raster.height, cache->chunk.height));
    for (int64_t index = first; index < first + count && index < all; index++) {
        const int column = (int)(index % across), row = (int)(index / across);
        fn_error ignored;
        fn_entry *entry = fn_cache_find(&chunks, key_of(cache, column, row));
        const bool missing = !entry;
        if (missing)
            entry = load(cache, column, row, &ignored);
        if (entry)
            fn_cache_unpin(&chunks, entry);
        if (missing)
            return true;
    }
    return false;
}

/* A sequential decoder keeps the strips that it passes, if they fit: other threads are about to ask for them.
 */
static bool catch_up(fn_chunk_cache *cache, int row) {
    const int gap = row - cache->next_row;
    return cache->sequential && gap > 0 &&
           gap * fn_shape_area(cache->chunk) * pixel_bytes(cache) < chunks.budget / 2 &&
           load_first_missing(cache, index_of(cache, 0, cache->next_row), gap);
}

static bool must_wait(const fn_chunk_cache *cache) {
    return cache->decoder_busy || (cache->mosaic && mosaic_readers >= cache->most_mosaic_readers);
}

fn_entry *fn_chunk_cache_take(fn_chunk_cache *cache, int column, int row, fn_error *error) {
    const fn_hash key = key_of(cache, column, row);
    fn_lock(&fn_shared);
    fn_entry *entry;
    for (;;) {
        entry = fn_cache_find(&chunks, key);
        /* Many tiles need the same strip or large block, so decode a later one rather than wait for this. */
        const bool is_shared = cache->striped || cache->chunk.width > MOSAIC_CHUNK_SIDE;
        if (entry && entry->in_making && is_shared && !cache->sequential && !must_wait(cache))
            load_first_missing(cache, index_of(cache, column, row) + 1, 2 * cache->threads - 1);
        if (entry && fn_cache_await(entry))
            break;
        if (entry) {
            fn_cache_unpin(&chunks, entry); /* it failed for another thread; find out why */
        } else if (must_wait(cache)) {
            fn_wait(&fn_shared);
        } else if (!catch_up(cache, row)) {
            entry = load(cache, column, row, error);
            break;
        }
    }
    fn_unlock(&fn_shared);
    return entry;
}

void fn_chunk_cache_return(fn_entry *entry) {
    fn_lock(&fn_shared);
    fn_cache_unpin(&chunks, entry);
    fn_unlock(&fn_shared);
}
