#include "engine/tiling/mapper.h"

#include <math.h>
#include <stdlib.h>

enum { PATCH_SIDE = 1024, FEWEST_PATCH_LINES = 16, MOST_LATER = 512 };
#define PATCH_BYTES (8 * FN_MEGABYTE)
#define MAX_SCORE_BYTES (1024 * FN_MEGABYTE)

struct fn_mapper {
    fn_mapper_settings settings;
    fn_team *team;
    fn_network *network;
    fn_schedule *schedule;
};

fn_mapper *fn_mapper_open(const fn_mapper_settings *settings, fn_error *error) {
    const size_t score_bytes = fn_tile_score_bytes(&settings->grid, settings->model);
    if (score_bytes > MAX_SCORE_BYTES) {
        fn_error_set(error,
                     "one tile's class scores would take %zu MB, and the limit is %zu: use a smaller TILE",
                     score_bytes / FN_MEGABYTE, MAX_SCORE_BYTES / FN_MEGABYTE);
        return nullptr;
    }
    fn_team *team = fn_team_open(settings->threads, error);
    fn_mapper *mapper = team ? malloc(sizeof *mapper) : nullptr;
    if (!mapper) {
        fn_error_set(error, "out of memory for the map");
        fn_team_close(team);
        return nullptr;
    }
    *mapper = (fn_mapper){.settings = *settings, .team = team};
    fn_lock(&fn_shared);
    fn_tile_cache_join(settings->cache_bytes, settings->spill_folder);
    fn_unlock(&fn_shared);
    return mapper;
}

void fn_mapper_close(fn_mapper *mapper) {
    if (!mapper)
        return;
    fn_team_close(mapper->team);
    fn_schedule_close(mapper->schedule);
    fn_lock(&fn_shared);
    fn_network_close(mapper->network);
    fn_tile_cache_leave();
    fn_unlock(&fn_shared);
    free(mapper);
}

const fn_device_choice *fn_mapper_start(fn_mapper *mapper, fn_error *error) {
    const fn_mapper_settings *settings = &mapper->settings;
    fn_lock(&fn_shared);
    if (!mapper->network)
        mapper->network = fn_network_open(settings->model, settings->device, mapper->team, error);
    const bool first = mapper->network && !mapper->schedule;
    if (first) {
        const fn_tile_maker maker = {.grid = settings->grid,
                                     .source = settings->source,
                                     .network = mapper->network,
                                     .capacity = fn_network_capacity(
                                         mapper->network, fn_grid_tile(&settings->grid), settings->threads),
                                     .team = mapper->team,
                                     .archive = settings->archive_folder};
        mapper->schedule = fn_schedule_open(&maker, error);
    }
    const fn_device_choice *choice = mapper->schedule ? &mapper->network->choice : nullptr;
    fn_unlock(&fn_shared);
    if (first && choice && settings->reads_freely)
        fn_schedule_enter(mapper->schedule);
    return choice;
}

long fn_mapper_computed(fn_mapper *mapper) {
    fn_lock(&fn_shared);
    const long computed = mapper->schedule ? fn_schedule_computed(mapper->schedule) : 0;
    fn_unlock(&fn_shared);
    return computed;
}

fn_tile_range fn_tiles_under_window(const fn_grid *grid, fn_window window) {
    return (fn_tile_range){fn_tiles_under(&grid->x, (fn_span){window.x, window.width}),
                           fn_tiles_under(&grid->y, (fn_span){window.y, window.height})};
}

static void fill_nodata(const fn_patch *patch, size_t first, size_t count, void *pixels) {
    if (patch->product.output == FN_OUTPUT_CLASSES) {
        memset((unsigned char *)pixels + first, FN_NODATA, count);
        return;
    }
    for (int plane = 0; plane < fn_product_planes(patch->product); plane++)
        for (size_t i = first; i < first + count; i++)
            ((float *)pixels)[plane * fn_area(patch->window) + i] = NAN;
}

/* A missing tile masks all of its footprint. */
static void apply_mask(const fn_patch *patch, const fn_tile *tile, fn_window footprint, void *pixels) {
    const fn_window window = patch->window, part = fn_intersect(window, footprint);
    for (int y = part.y; y < part.y + part.height; y++) {
        const unsigned char *bits =
            tile ? tile->mask + fn_mask_pitch(footprint) * (size_t)(y - footprint.y) : nullptr;
        for (int x = part.x, end = part.x + part.width; x < end; x++) {
            const int start = x;
            while (bits && x < end && fn_mask_bit(bits, x - footprint.x))
                x++;
            x = bits ? x : end;
            if (x > start)
                fill_nodata(patch, (size_t)(y - window.y) * window.width + (start - window.x),
                            (size_t)(x - start), pixels);
        }
    }
}

static bool render(const fn_mapper *mapper, fn_patch *patch,
                   const fn_tile *tiles[FN_PATCH_TILES][FN_PATCH_TILES], void *pixels, fn_error *error) {
    bool has_imagery = false;
    for (int row = 0; row < patch->rows.count; row++)
        for (int column = 0; column < patch->columns.count; column++) {
            patch->scores[row][column] = tiles[row][column] ? tiles[row][column]->scores : nullptr;
            has_imagery |= tiles[row][column] != nullptr;
        }
    if (!has_imagery) {
        fill_nodata(patch, 0, fn_area(patch->window), pixels);
        return true;
    }
    const fn_network *network = mapper->network;
    if (!network->choice.device.backend->render(network->weights, patch, mapper->team, pixels, error))
        return false;
    for (int row = 0; row < patch->rows.count; row++)
        for (int column = 0; column < patch->columns.count; column++)
            if (!tiles[row][column] || tiles[row][column]->mask)
                apply_mask(
                    patch, tiles[row][column],
                    fn_tile_footprint(&patch->grid, patch->columns.first + column, patch->rows.first + row),
                    pixels);
    return true;
}

/* How many of `tiles` no pixel from `next` to `end` needs. */
static int tiles_behind(const fn_axis *axis, fn_span tiles, int next, int end) {
    return next >= end ? tiles.count : fn_tiles_under(axis, (fn_span){next, 1}).first - tiles.first;
}

static bool read_patch(fn_mapper *mapper, const fn_read *read, fn_outlook outlook, fn_window window,
                       void *pixels, fn_error *error) {
    const fn_grid *grid = &mapper->settings.grid;
    const fn_tile_range range = fn_tiles_under_window(grid, window);
    const fn_tile *tiles[FN_PATCH_TILES][FN_PATCH_TILES];
    if (!fn_schedule_hold(mapper->schedule, range, outlook, tiles, error))
        return false;
    fn_patch patch = {*grid,         window,     read->product, mapper->settings.model->graph.classes,
                      range.columns, range.rows, {{0}}};
    const bool ok = render(mapper, &patch, tiles, pixels, error);
    const fn_window region = read->region;
    const int spent_columns =
        tiles_behind(&grid->x, range.columns, window.x + window.width, region.x + region.width);
    const int spent_rows =
        tiles_behind(&grid->y, range.rows, window.y + window.height, region.y + region.height);
    fn_schedule_let_go(mapper->schedule, range, outlook, read->single_pass ? spent_columns : 0, spent_rows);
    return ok && read->deliver(read->context, window, pixels, error);
}

/* A patch ends where a new tile begins, so it waits for no more tiles than it must. */
static int patch_length(const fn_axis *axis, int start, int end, int longest) {
    return fn_min(fn_min(fn_next_tile_boundary(axis, start), end) - start, longest);
}

bool fn_mapper_read(fn_mapper *mapper, const fn_read *read, fn_error *error) {
    if (!fn_mapper_start(mapper, error))
        return false;
    const fn_grid *grid = &mapper->settings.grid;
    const fn_window window = read->window;
    const size_t line_bytes = fn_product_bytes(read->product) * (size_t)fn_min(window.width, PATCH_SIDE);
    const int most_lines =
        fn_min(window.height, fn_clamp((int)(PATCH_BYTES / line_bytes), FEWEST_PATCH_LINES, PATCH_SIDE));
    void *pixels = malloc(line_bytes * (size_t)most_lines);
    bool ok = pixels || fn_fail_memory(error, "the map's pixels");
    fn_tile_range later[MOST_LATER];
    const fn_outlook outlook = {fn_tiles_under_window(grid, read->region), later,
                                fn_min(read->later_count, MOST_LATER)};
    for (int i = 0; i < outlook.later_count; i++)
        later[i] = fn_tiles_under_window(grid, read->later[i]);
    fn_window patch = window;
    fn_schedule_enter(mapper->schedule);
    for (; ok && patch.y < window.y + window.height; patch.y += patch.height) {
        patch.height = patch_length(&grid->y, patch.y, window.y + window.height, most_lines);
        for (patch.x = window.x; ok && patch.x < window.x + window.width; patch.x += patch.width) {
            patch.width = patch_length(&grid->x, patch.x, window.x + window.width, PATCH_SIDE);
            ok = read_patch(mapper, read, outlook, patch, pixels, error);
        }
    }
    fn_schedule_leave(mapper->schedule);
    free(pixels);
    return ok;
}
