#include "training/run/dataset.h"

#include "training/run/scene_files.h"

#include <stdlib.h>

const char *const fn_split_names[FN_SPLITS] = {"train", "val", "test", "none"};

fn_split fn_split_named(const char *name) {
    fn_split split = name ? FN_SPLIT_TRAIN : FN_SPLIT_NONE;
    while (split < FN_SPLIT_NONE && strcmp(fn_split_names[split], name) != 0)
        split++;
    return split;
}

struct fn_dataset_storage {
    fn_run *run;
    fn_scene_files *files;
    fn_class_pixels *counts; /* of all patches */
    int count_count;
};

static bool refuse(const fn_dataset *data, const char *table, fn_error *error) {
    char path[FN_MAX_PATH];
    return fn_fail(error, "%s: the table %s is damaged",
                   fn_run_path(data->storage->run, FN_RUN_DATABASE, path), table);
}

static bool copy_name(sqlite3_stmt *row, const char **name, fn_error *error) {
    *name = strdup(fn_text_at(row, 1));
    return *name || fn_fail_memory(error, "the run's index");
}

static bool read_run(void *context, sqlite3_stmt *row, fn_error *error) {
    fn_dataset *data = context;
    if (!strcmp(fn_text_at(row, 0), "preparing"))
        return fn_fail(error, "the run's data is not prepared yet");
    data->about.type = fn_value_type_named(fn_text_at(row, 1));
    data->about.gsd = sqlite3_column_double(row, 2);
    data->patch_side = sqlite3_column_int(row, 3);
    data->scenes = calloc((size_t)sqlite3_column_int(row, 4) + 1, sizeof *data->scenes);
    data->patches = calloc((size_t)sqlite3_column_int(row, 5) + 1, sizeof *data->patches);
    data->storage->counts = calloc((size_t)sqlite3_column_int(row, 6) + 1, sizeof(fn_class_pixels));
    if (!data->scenes || !data->patches || !data->storage->counts)
        return fn_fail_memory(error, "the run's index");
    return (data->about.type && data->patch_side > 0 && data->patch_side <= FN_MAX_TILE &&
            data->patch_side % FN_TILE_MULTIPLE == 0) ||
           refuse(data, "run", error);
}

static bool read_band(void *context, sqlite3_stmt *row, fn_error *error) {
    fn_dataset *data = context;
    if (data->bands == FN_MAX_BANDS || sqlite3_column_int(row, 0) != data->bands)
        return refuse(data, "bands", error);
    fn_band *band = &data->about.bands[data->bands++];
    band->mean = (float)sqlite3_column_double(row, 2);
    band->std = (float)sqlite3_column_double(row, 3);
    return copy_name(row, &band->name, error);
}

static bool read_class(void *context, sqlite3_stmt *row, fn_error *error) {
    fn_dataset *data = context;
    if (data->classes == FN_MAX_CLASSES || sqlite3_column_int(row, 0) != data->classes)
        return refuse(data, "classes", error);
    fn_class *class = &data->about.classes[data->classes++];
    class->value = sqlite3_column_int(row, 2);
    const long color = strtol(fn_text_at(row, 3), nullptr, 16);
    for (int channel = 0; channel < 3; channel++)
        class->color[channel] = (unsigned char)(color >> (16 - 8 * channel));
    return copy_name(row, &class->name, error);
}

static bool read_scene(void *context, sqlite3_stmt *row, fn_error *error) {
    fn_dataset *data = context;
    const fn_shape shape = {sqlite3_column_int(row, 2), sqlite3_column_int(row, 3)};
    if (sqlite3_column_int(row, 0) != data->scene_count || fn_min(shape.height, shape.width) < 1 ||
        fn_max(shape.height, shape.width) > FN_MAX_MODEL_LENGTH)
        return refuse(data, "scenes", error);
    fn_scene *scene = &data->scenes[data->scene_count++];
    scene->shape = shape;
    return copy_name(row, &scene->name, error);
}

static bool add_patch(fn_dataset *data, sqlite3_stmt *row) {
    fn_indexed_patch *patch = &data->patches[data->patch_count++];
    *patch = (fn_indexed_patch){.id = sqlite3_column_int(row, 0),
                                .scene = sqlite3_column_int(row, 1),
                                .window = {sqlite3_column_int(row, 2), sqlite3_column_int(row, 3),
                                           sqlite3_column_int(row, 4), sqlite3_column_int(row, 5)},
                                .split = fn_split_named(fn_text_at(row, 6)),
                                .classes = data->storage->counts + data->storage->count_count};
    if (patch->scene < 0 || patch->scene >= data->scene_count)
        return false;
    const fn_shape shape = data->scenes[patch->scene].shape;
    const fn_window at = patch->window;
    const int side = data->patch_side;
    return at.x >= 0 && at.y >= 0 && at.x % side == 0 && at.y % side == 0 && at.width > 0 && at.height > 0 &&
           at.width <= fn_min(side, shape.width - at.x) && at.height <= fn_min(side, shape.height - at.y);
}

/* A patch comes once for each of its classes. */
static bool read_patch(void *context, sqlite3_stmt *row, fn_error *error) {
    fn_dataset *data = context;
    const bool is_new =
        !data->patch_count || data->patches[data->patch_count - 1].id != sqlite3_column_int(row, 0);
    if (is_new && !add_patch(data, row))
        return refuse(data, "patches", error);
    fn_indexed_patch *patch = &data->patches[data->patch_count - 1];
    const fn_class_pixels count = {sqlite3_column_int(row, 7), sqlite3_column_int(row, 8)};
    if (!count.pixels)
        return true;
    if (count.index < 0 || count.index >= data->classes || count.pixels < 0 ||
        count.pixels > (int)fn_area(patch->window) - patch->labelled)
        return refuse(data, "patch_pixels", error);
    data->storage->counts[data->storage->count_count++] = count;
    patch->class_count++;
    patch->labelled += count.pixels;
    return true;
}

static bool read_index(fn_dataset *data, fn_run *run, fn_error *error) {
    return fn_run_query(
               run, read_run, data, error,
               "SELECT state, data_type, gsd, patch_side, (SELECT count(*) FROM scenes), "
               "(SELECT count(*) FROM patches), (SELECT count(*) FROM patch_pixels) FROM run LIMIT 1",
               "") &&
           (data->scenes || refuse(data, "run", error)) &&
           fn_run_query(run, read_band, data, error, "SELECT id, name, mean, std FROM bands ORDER BY id",
                        "") &&
           (data->bands || refuse(data, "bands", error)) &&
           fn_run_query(run, read_class, data, error,
                        "SELECT id, name, value, substr(color, 2) FROM classes ORDER BY id", "") &&
           (data->classes || refuse(data, "classes", error)) &&
           fn_run_query(run, read_scene, data, error,
                        "SELECT id, name, height, width FROM scenes ORDER BY id", "") &&
           fn_run_query(run, read_patch, data, error,
                        "SELECT id, scene, x, y, width, height, split, class, pixels FROM patches "
                        "LEFT JOIN patch_pixels ON patch = id ORDER BY scene, y, x, class",
                        "");
}

fn_dataset *fn_dataset_open(fn_run *run, fn_error *error) {
    fn_dataset *data = calloc(1, sizeof *data);
    if (!data || !(data->storage = calloc(1, sizeof *data->storage))) {
        fn_error_set(error, "out of memory for the run's index");
        free(data);
        return nullptr;
    }
    data->storage->run = run;
    data->about.credit = "";
    /* One snapshot, so that the rows are those that were counted. A savepoint nests in any transaction. */
    bool ok = fn_run_execute(run, error, "SAVEPOINT reading", "");
    if (ok) {
        fn_error later;
        ok = read_index(data, run, error);
        ok = fn_run_execute(run, ok ? error : &later, "RELEASE reading", "") && ok;
    }
    if (ok && (data->storage->files = fn_scene_files_open(run, data, error)))
        return data;
    fn_dataset_close(data);
    return nullptr;
}

void fn_dataset_close(fn_dataset *data) {
    if (!data)
        return;
    fn_scene_files_close(data->storage->files);
    for (int i = 0; i < data->bands; i++)
        free((char *)data->about.bands[i].name);
    for (int i = 0; i < data->classes; i++)
        free((char *)data->about.classes[i].name);
    for (int i = 0; i < data->scene_count; i++)
        free((char *)data->scenes[i].name);
    free(data->scenes);
    free(data->patches);
    free(data->storage->counts);
    free(data->storage);
    free(data);
}

static int compare_places(const void *left, const void *right) {
    const fn_indexed_patch *a = left, *b = right;
    return a->scene != b->scene         ? a->scene - b->scene
           : a->window.y != b->window.y ? a->window.y - b->window.y
                                        : a->window.x - b->window.x;
}

const fn_indexed_patch *fn_dataset_patch_at(const fn_dataset *data, int scene, int x, int y) {
    if (x < 0 || y < 0)
        return nullptr;
    const fn_indexed_patch place = {.scene = scene,
                                    .window = {.x = x - x % data->patch_side, .y = y - y % data->patch_side}};
    const fn_indexed_patch *patch =
        bsearch(&place, data->patches, (size_t)data->patch_count, sizeof place, compare_places);
    return patch && x - patch->window.x < patch->window.width && y - patch->window.y < patch->window.height
               ? patch
               : nullptr;
}

bool fn_dataset_read(const fn_dataset *data, int scene, fn_window window, float *planes,
                     unsigned char *labels, fn_error *error) {
    if (!fn_area(window))
        return true;
    /* The labels say where there is imagery. */
    unsigned char *own = labels ? nullptr : malloc(fn_area(window));
    const bool ok = labels || own ? fn_scene_files_read(data->storage->files, scene, window, planes,
                                                        labels ? labels : own, error)
                                  : fn_fail_memory(error, "a scene's labels");
    free(own);
    return ok;
}
