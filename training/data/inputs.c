/* Notices and names what has changed since a run began. */
#include "training/data/job.h"
#include "training/data/signature.h"

#include <ctype.h>
#include <inttypes.h>

typedef struct {
    const char *role, *name, *path;
    fn_polygon_layer *vector;   /* if it is a layer that is open */
    const fn_label_layer *like; /* if it is one image's vector file */
    fn_source_scene *scene;     /* if it is an image */
    fn_signature stored, now;
} input;

typedef struct {
    fn_data_job *job;
    input *items; /* by role and name */
    int count;
    char removed[FN_LABEL_SIZE]; /* the first that is gone */
    fn_meter meter;
} input_list;

typedef struct {
    const char *flag;
    char value[FN_LABEL_SIZE];
} setting;

enum { CLASSES, LABEL_FIELD, BACKGROUND, AOI, SPLIT, SEED, GSD, BANDS, SCALE, NODATA, SETTINGS };

/* The class file counts by what it says, however it was saved. */
static void describe_classes(const fn_class_list *list, char text[FN_LABEL_SIZE]) {
    fn_hash hash = {};
    for (int i = 0; i < list->count; i++) {
        const fn_class *class = &list->classes[i];
        char *labels = fn_class_labels(list, i);
        hash = fn_hash_add(fn_hash_add(hash, &class->value, sizeof class->value), class->color,
                           sizeof class->color);
        hash = fn_hash_add(fn_hash_add(hash, class->name, strlen(class->name)), labels, strlen(labels));
        CPLFree(labels);
    }
    if (list->count)
        snprintf(text, FN_LABEL_SIZE, "a list of %d classes (%08" PRIx32 ")", list->count,
                 (uint32_t)hash.low);
}

/* "0.40" is "0.4", and "auto" is "AUTO". */
static void describe_option(const char *given, char text[FN_LABEL_SIZE]) {
    double numbers[FN_MAX_BANDS];
    const int count = given ? fn_parse_numbers(given, numbers, FN_MAX_BANDS) : 0;
    for (int i = 0; i < count; i++)
        CPLStrlcat(text, CPLSPrintf("%s%.12g", i ? "," : "", numbers[i]), FN_LABEL_SIZE);
    for (int i = 0; count < 0 && given[i] && i < FN_LABEL_SIZE - 1; i++)
        text[i] = (char)toupper((unsigned char)given[i]);
}

static void list_settings(const fn_data_job *job, setting settings[SETTINGS]) {
    static const char *const FLAGS[] = {"classes", "label-field", "background", "aoi",   "split",
                                        "seed",    "gsd",         "bands",      "scale", "nodata"};
    const fn_preparation *asked = job->asked;
    for (int i = 0; i < SETTINGS; i++)
        settings[i] = (setting){.flag = FLAGS[i]};
    describe_classes(&job->classes, settings[CLASSES].value);
    CPLStrlcpy(settings[LABEL_FIELD].value, asked->label_field ? asked->label_field : "", FN_LABEL_SIZE);
    CPLStrlcpy(settings[BACKGROUND].value, asked->background ? asked->background : "", FN_LABEL_SIZE);
    CPLStrlcpy(settings[AOI].value, asked->aoi ? CPLGetFilename(asked->aoi) : "", FN_LABEL_SIZE);
    if (!asked->val_images)
        CPLsnprintf(settings[SPLIT].value, FN_LABEL_SIZE, "%.6g:%.6g:%.6g",
                    100 * asked->shares[FN_SPLIT_TRAIN], 100 * asked->shares[FN_SPLIT_VAL],
                    100 * asked->shares[FN_SPLIT_TEST]);
    snprintf(settings[SEED].value, FN_LABEL_SIZE, "%" PRIu64, asked->seed);
    describe_option(asked->options->text[FN_OPTION_GSD], settings[GSD].value);
    describe_option(asked->options->text[FN_OPTION_BANDS], settings[BANDS].value);
    describe_option(asked->options->text[FN_OPTION_SCALE], settings[SCALE].value);
    describe_option(asked->options->text[FN_OPTION_NODATA], settings[NODATA].value);
}

static int compare_inputs(const void *first, const void *second) {
    const input *a = first, *b = second;
    const int order = strcmp(a->role, b->role);
    return order ? order : strcmp(a->name, b->name);
}

static void add_vector(input_list *list, const char *role, fn_polygon_layer *layer) {
    list->items[list->count++] =
        (input){role, OGR_L_GetName(layer->layer), GDALGetDescription(layer->file), .vector = layer};
}

static void list_inputs(input_list *list) {
    fn_data_job *job = list->job;
    list->items = CPLCalloc((size_t)job->scene_count + job->pairings[0].labels.count +
                                job->pairings[1].labels.count + 3,
                            sizeof *list->items);
    for (fn_source_scene *scene = job->scenes; scene < job->scenes + job->scene_count; scene++)
        list->items[list->count++] =
            (input){scene->is_val ? "val-images" : "images", fn_image_of(scene)->name,
                    fn_image_of(scene)->path, .scene = scene};
    for (int part = 0; part < FN_COUNT(job->pairings); part++) {
        const fn_pairing *pairing = &job->pairings[part];
        const char *role = part ? "val-labels" : "labels";
        if (fn_common_layer(pairing))
            add_vector(list, role, &pairing->layer->source);
        for (int i = 0; i < pairing->labels.count; i++)
            if (pairing->used[i])
                list->items[list->count++] =
                    (input){role, pairing->labels.items[i].name, .path = pairing->labels.items[i].path,
                            .like = pairing->layer};
    }
    if (job->aoi.layer)
        add_vector(list, "aoi", &job->aoi);
    qsort(list->items, (size_t)list->count, sizeof *list->items, compare_inputs);
}

static bool take_stored(void *context, sqlite3_stmt *row, fn_error *error) {
    input_list *list = context;
    const input stored = {(const char *)sqlite3_column_text(row, 0),
                          .name = (const char *)sqlite3_column_text(row, 1)};
    const char *signature = (const char *)sqlite3_column_text(row, 2);
    if (!stored.role || !stored.name || !signature)
        return fn_fail_memory(error, "the list of inputs");
    input *found = bsearch(&stored, list->items, (size_t)list->count, sizeof stored, compare_inputs);
    if (found)
        CPLStrlcpy(found->stored.text, signature, sizeof found->stored.text);
    else if (!*list->removed)
        snprintf(list->removed, sizeof list->removed, "%s in --%s", stored.name, stored.role);
    return true;
}

static bool sign_input(void *context, int worker, int index, fn_error *error) {
    (void)worker;
    input_list *list = context;
    input *item = &list->items[index];
    fn_handles handles = {};
    fn_label_layer *own = item->like ? fn_label_layer_open_like(item->like, item->path, error) : nullptr;
    fn_polygon_layer *vector = own ? &own->source : item->vector;
    const bool ok =
        (vector || (!item->like && fn_handles_open(&handles, item->path, error))) &&
        fn_sign(vector ? vector->file : handles.first.raster, vector, &item->stored, &item->now, error);
    fn_label_layer_close(own);
    fn_handles_close(&handles);
    if (item->scene)
        item->scene->identity = fn_hash_add((fn_hash){}, fn_signed_contents(&item->now), FN_HASH_TEXT).low;
    return ok && fn_meter_advance(&list->meter, 1, error);
}

static bool check_inputs(const input_list *list, fn_error *error) {
    static const char ADVICE[] =
        "since this run began. Put the files back as they were to resume, or choose another --out";
    if (*list->removed)
        return fn_fail(error, "%s has been removed %s", list->removed, ADVICE);
    for (const input *item = list->items; item < list->items + list->count; item++)
        if (strcmp(fn_signed_contents(&item->stored), fn_signed_contents(&item->now)) != 0)
            return fn_fail(error, "%s in --%s has %s %s", item->path, item->role,
                           *item->stored.text ? "changed" : "been added", ADVICE);
    return true;
}

static bool store_inputs(const input_list *list, bool all, fn_error *error) {
    bool ok = true;
    for (const input *item = list->items; ok && item < list->items + list->count; item++)
        if (all || strcmp(item->stored.text, item->now.text) != 0)
            ok = fn_run_execute(list->job->run, error, "INSERT OR REPLACE INTO inputs VALUES (?, ?, ?)",
                                "ttt", item->role, item->name, item->now.text);
    return ok;
}

static bool settle_all(fn_run *run, const setting settings[SETTINGS], fn_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < SETTINGS; i++)
        ok = fn_run_settle(run, settings[i].flag, settings[i].value, error);
    return ok;
}

static bool start_over(fn_run *run, const setting settings[SETTINGS], fn_error *error) {
    bool ok = fn_run_execute(run, error, "DELETE FROM inputs", "") && fn_forget_scenes(run, error);
    for (int i = 0; ok && i < SETTINGS; i++)
        ok = fn_run_execute(run, error, "DELETE FROM settings WHERE name = ?", "t", settings[i].flag);
    return ok && settle_all(run, settings, error);
}

bool fn_settle_inputs(fn_data_job *job, bool is_prepared, fn_error *error) {
    setting settings[SETTINGS];
    list_settings(job, settings);
    input_list list = {.job = job};
    list_inputs(&list);
    list.meter = fn_meter_of(job->asked->watcher, "Checking the files", list.count);
    bool ok =
        (!is_prepared || settle_all(job->run, settings, error)) &&
        fn_run_query(job->run, take_stored, &list, error, "SELECT role, name, signature FROM inputs", "") &&
        fn_crew_run(job->asked->options->threads, list.count, sign_input, &list, error) &&
        fn_run_begin(job->run, error);
    if (ok) {
        const bool same = settle_all(job->run, settings, error) && check_inputs(&list, error);
        ok = fn_run_end(job->run,
                        (same || (!is_prepared && start_over(job->run, settings, error))) &&
                            store_inputs(&list, !same, error),
                        error);
    }
    CPLFree(list.items);
    return ok;
}
