/* Writes each scene's imagery and labels on the network's grid. */
#include "training/data/scene_file.h"
#include "training/data/scene_labels.h"

#include <errno.h>
#include <math.h>

typedef struct {
    fn_data_job *job;
    fn_label_tally unlisted; /* of the scenes that are not stored yet */
} writing;

typedef struct {
    const fn_data_job *job;
    fn_imagery imagery;
    fn_scene_labels labels;
    fn_scene_file *image_file, *label_file;
    fn_monitor lock; /* of the files */
    fn_meter *meter;
} scene_writing;

/* One square on its way. */
typedef struct {
    fn_window window;
    unsigned char classes[FN_LARGEST_PATCH * FN_LARGEST_PATCH]; /* [height][width] */
    fn_tile_input input;
    void *image_tile;
    unsigned char label_tile[FN_SCENE_TILE_AREA];
} square;

static void mark_nodata(const float *pixels, const unsigned char *classes, int count,
                        unsigned char *restrict labels) {
    for (int x = 0; x < count; x++)
        labels[x] = classes[x] | (isnan(pixels[x]) ? FN_NODATA : 0);
}

static void fill_tiles(const scene_writing *w, square *s, fn_window part) {
    const fn_shape read = fn_grid_tile(&w->labels.scene->grid);
    const GDALDataType type = GDALGetDataTypeByName(w->job->model.metadata.type->name);
    const int bands = w->job->model.graph.bands, size = GDALGetDataTypeSizeBytes(type);
    float line[FN_SCENE_TILE * FN_MAX_BANDS];
    memset(s->label_tile, FN_NODATA, sizeof s->label_tile);
    memset(s->image_tile, 0, (size_t)FN_SCENE_TILE_AREA * bands * size);
    for (size_t y = 0; y < (size_t)part.height; y++) {
        const float *pixels = s->input.pixels + (part.y + y) * read.width + part.x;
        const unsigned char *classes = s->classes + (part.y + y) * s->window.width + part.x;
        mark_nodata(pixels, classes, part.width, s->label_tile + y * FN_SCENE_TILE);
        for (int band = 0; band < bands; band++)
#pragma GCC unroll 4
            for (size_t x = 0; x < (size_t)part.width; x++)
                line[x * bands + band] = pixels[band * fn_shape_area(read) + x];
        /* GDAL converts packed values several times as fast as spaced ones. */
        GDALCopyWords(line, GDT_Float32, sizeof(float),
                      (char *)s->image_tile + y * FN_SCENE_TILE * bands * size, type, size,
                      part.width * bands);
    }
}

static bool write_tiles(scene_writing *w, square *s, fn_error *error) {
    const fn_window at = s->window;
    bool ok = true;
    for (int y = 0; y < at.height; y += FN_SCENE_TILE)
        for (int x = 0; ok && x < at.width; x += FN_SCENE_TILE) {
            fill_tiles(
                w, s,
                (fn_window){x, y, fn_min(FN_SCENE_TILE, at.width - x), fn_min(FN_SCENE_TILE, at.height - y)});
            fn_lock(&w->lock);
            ok = fn_scene_file_write(w->image_file, at.x + x, at.y + y, s->image_tile, error) &&
                 fn_scene_file_write(w->label_file, at.x + x, at.y + y, s->label_tile, error);
            fn_unlock(&w->lock);
        }
    return ok;
}

static bool write_square(void *context, int worker, int index, fn_error *error) {
    scene_writing *w = context;
    const fn_grid *grid = &w->labels.scene->grid;
    square s;
    s.window = fn_square_at(w->labels.scene, index);
    bool found, ok = fn_scene_labels_read(&w->labels, worker, s.window, s.classes, &found, error);
    if (ok && found) {
        const size_t bands = (size_t)w->job->model.graph.bands,
                     floats = bands * fn_shape_area(fn_grid_tile(grid));
        s.input = (fn_tile_input){.pixels = malloc((floats + bands * FN_SCENE_TILE_AREA) * sizeof(float))};
        s.image_tile = s.input.pixels ? s.input.pixels + floats : nullptr;
        ok = (s.input.pixels || fn_fail_memory(error, "the imagery")) &&
             fn_tile_read(grid, fn_imagery_source(&w->imagery), index % grid->x.tiles, index / grid->x.tiles,
                          &s.input, error) &&
             (s.input.coverage == FN_COVERS_NONE || write_tiles(w, &s, error));
        free(s.input.mask);
        free(s.input.pixels);
    }
    return ok && fn_meter_advance(w->meter, 1, error);
}

static bool open_sources(scene_writing *w, fn_data_job *job, int id, int threads, fn_error *error) {
    const fn_source_scene *scene = &job->scenes[id];
    const fn_options *options = job->asked->options;
    if (!fn_imagery_open(&w->imagery, fn_image_of(scene)->path, &job->model, &options->imagery, error)) {
        fn_error_prefix(error, fn_image_of(scene)->path);
        return false;
    }
    /* Scenes that are read side by side share one cache, and each needs its own strips there. */
    const fn_window read = fn_tile_footprint(&scene->grid, 0, 0);
    const int width = !threads && w->imagery.chunks.striped ? scene->source.width : read.width;
    fn_chunk_cache_expect(&w->imagery.chunks, (fn_shape){read.height, width}, options->threads);
    return fn_scene_labels_open(&w->labels, job, id, fn_imagery_raster(&w->imagery), threads, error);
}

static bool write_scene(void *context, int id, int threads, fn_meter *meter, fn_error *error) {
    writing *all = context;
    fn_data_job *job = all->job;
    const fn_source_scene *scene = &job->scenes[id];
    char path[FN_MAX_PATH];
    scene_writing w = {job, .lock = FN_MONITOR_INIT, .meter = meter};
    bool ok =
        (w.image_file =
             fn_scene_file_create(fn_scene_path(job->run, id, false, path), fn_prepared_shape(scene),
                                  job->model.graph.bands, job->model.metadata.type, error)) &&
        (w.label_file =
             fn_scene_file_create(fn_scene_path(job->run, id, true, path), fn_prepared_shape(scene), 1,
                                  fn_value_type_named("Byte"), error)) &&
        (!fn_square_count(scene) || (open_sources(&w, job, id, threads, error) &&
                                     fn_crew_run(threads, fn_square_count(scene), write_square, &w, error)));
    ok = fn_scene_file_close(w.image_file, ok, error);
    ok = fn_scene_file_close(w.label_file, ok, error);
    fn_scene_labels_close(&w.labels, job, &all->unlisted);
    fn_imagery_close(&w.imagery);
    return ok;
}

static bool store_scene(const fn_data_job *job, int id, fn_error *error) {
    const fn_source_scene *scene = &job->scenes[id];
    const fn_pairing *pairing = scene->pairing;
    const fn_pair *pair = &pairing->pairs[scene->index];
    const char *labels = fn_common_layer(pairing) ? GDALGetDescription(pairing->layer->source.file)
                         : pair->count            ? pairing->labels.items[pair->labels[0]].path
                                                  : nullptr;
    return fn_run_execute(job->run, error, "INSERT INTO scenes VALUES (?, ?, ?, ?, ?, ?, 0)", "itttii", id,
                          fn_image_of(scene)->name, fn_image_of(scene)->path, labels,
                          scene->grid.x.model_length, scene->grid.y.model_length);
}

static bool store_ignored(fn_run *run, const char *label, int64_t pixels, fn_error *error) {
    return !pixels || fn_run_execute(run, error,
                                     "INSERT INTO ignored_labels VALUES (?1, ?2) ON CONFLICT (label) DO "
                                     "UPDATE SET pixels = pixels + ?2",
                                     "tl", label, pixels);
}

/* A scene's row says that its files are whole. */
static bool store_scenes(void *context, int first, int end, fn_error *error) {
    writing *all = context;
    fn_run *run = all->job->run;
    if (!fn_run_begin(run, error))
        return false;
    bool ok = store_ignored(run, "(others)", all->unlisted.other_pixels, error);
    for (int i = 0; ok && i < all->unlisted.count; i++)
        ok = store_ignored(run, all->unlisted.counts[i].label, all->unlisted.counts[i].pixels, error);
    for (int id = first; ok && id < end; id++)
        ok = store_scene(all->job, id, error);
    fn_label_tally_free(&all->unlisted);
    return fn_run_end(run, ok, error);
}

/* An earlier attempt may have had more scenes. */
static void remove_surplus(const fn_data_job *job) {
    char path[FN_MAX_PATH];
    for (int id = job->scene_count, removed = 1; removed; id++) {
        removed = remove(fn_scene_path(job->run, id, false, path)) == 0;
        removed |= remove(fn_scene_path(job->run, id, true, path)) == 0;
    }
}

/* The model to fine-tune has a say in these, and is not among the settings. */
static bool settle_layout(const fn_data_job *job, fn_error *error) {
    fn_hash hash = fn_hash_add((fn_hash){}, job->band_names, sizeof job->band_names);
    for (int i = 0; i < job->classes.count; i++)
        hash = fn_hash_add(hash, &job->classes.classes[i].value, sizeof(int));
    char layout[FN_LABEL_SIZE];
    CPLsnprintf(layout, sizeof layout, "%s %.17g %llx", job->model.metadata.type->name, job->gsd,
                (unsigned long long)hash.low);
    fn_run *run = job->run;
    double same;
    return fn_run_number(run, &same, error,
                         "SELECT 1 FROM settings WHERE name = '" FN_LAYOUT_SETTING "' AND value = ?", "t",
                         layout) &&
           (same == 1 ||
            (fn_run_begin(run, error) &&
             fn_run_end(run,
                        fn_forget_scenes(run, error) &&
                            fn_run_execute(run, error,
                                           "INSERT OR REPLACE INTO settings VALUES ('" FN_LAYOUT_SETTING
                                           "', ?)",
                                           "t", layout),
                        error)));
}

bool fn_forget_scenes(fn_run *run, fn_error *error) {
    return fn_run_execute(run, error, "DELETE FROM scenes", "") &&
           fn_run_execute(run, error, "DELETE FROM ignored_labels", "");
}

bool fn_write_scenes(fn_data_job *job, fn_error *error) {
    char path[FN_MAX_PATH];
    if (VSIMkdir(fn_run_path(job->run, "scenes", path), 0777) != 0 && errno != EEXIST)
        return fn_fail(error, "cannot make the folder %s: %s", path, VSIStrerror(errno));
    remove_surplus(job);
    writing all = {.job = job};
    double stored;
    const bool ok =
        settle_layout(job, error) &&
        fn_run_number(job->run, &stored, error, "SELECT count(*) FROM scenes", "") &&
        fn_for_each_scene(job, "Preparing the scenes", (int)stored, write_scene, store_scenes, &all, error);
    fn_label_tally_free(&all.unlisted);
    return ok;
}
