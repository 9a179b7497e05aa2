#include "training/data/patch_survey.h"

#include "engine/base/growth.h"
#include "training/data/scene_file.h"
#include "training/scores/byte_vectors.h"

#include <math.h>

enum { COLUMNS = 8 };

typedef struct {
    fn_data_job *job;
    fn_patch_survey *survey;
} surveying;

typedef struct {
    const surveying *all;
    int id;
    fn_scene_file *(*files)[2]; /* for each worker, the imagery and the labels */
    fn_outliner outliner;
    fn_monitor lock; /* of the outliner */
    fn_meter *meter;
} scene_survey;

typedef struct {
    int pixels[UINT8_MAX + 1];
    fn_moments bands[FN_MAX_BANDS];
    float *values; /* a tile's, followed by room for the tile as it is stored */
} contents;

/* Counts a line's labels, and sets its values to zero where it has nodata. */
static void count_line(contents *sum, const unsigned char *labels, float *values, int width, int bands) {
    fn_changes changes = fn_changes_in(labels, labels, (size_t)width);
    for (int x = 0, end; x < width; x = end) {
        end = (int)fn_next_change(&changes);
        sum->pixels[labels[x]] += end - x;
        if (labels[x] == FN_NODATA)
            memset(values + (size_t)x * bands, 0, sizeof *values * bands * (end - x));
    }
}

/* Sums a few columns of values side by side, so that no addition waits for the last. Only `count` are kept.
 */
static void add_columns(contents *sum, const float *values, int first, int count, int height, int bands) {
    double sums[COLUMNS] = {}, squares[COLUMNS] = {};
    for (int y = 0; y < height; y++, values += (size_t)FN_SCENE_TILE * bands)
        for (int i = 0; i < COLUMNS; i++) {
            const double value = values[first + i];
            sums[i] += value, squares[i] += value * value;
        }
    for (int i = 0; i < count; i++) {
        fn_moments *band = &sum->bands[(first + i) % bands];
        band->sum += sums[i], band->squares += squares[i];
    }
}

/* `part` is within the tile. */
static void add_tile(contents *sum, const unsigned char *labels, fn_window part, int bands) {
    const size_t corner = (size_t)part.y * FN_SCENE_TILE + part.x;
    for (size_t y = 0, at = corner; y < (size_t)part.height; y++, at += FN_SCENE_TILE)
        count_line(sum, labels + at, sum->values + at * bands, part.width, bands);
    for (int first = 0; first < part.width * bands; first += COLUMNS)
        add_columns(sum, sum->values + corner * bands, first, fn_min(COLUMNS, part.width * bands - first),
                    part.height, bands);
}

static bool read_contents(const fn_data_job *job, fn_scene_file *const files[2], fn_window window,
                          contents *sum, fn_error *error) {
    const GDALDataType type = GDALGetDataTypeByName(job->model.metadata.type->name);
    const int bands = job->model.graph.bands, count = bands * FN_SCENE_TILE_AREA;
    unsigned char labels[FN_SCENE_TILE_AREA];
    for (int y = window.y - window.y % FN_SCENE_TILE; y < window.y + window.height; y += FN_SCENE_TILE)
        for (int x = window.x - window.x % FN_SCENE_TILE; x < window.x + window.width; x += FN_SCENE_TILE) {
            if (!fn_scene_file_read(files[0], x, y, sum->values + count, error) ||
                !fn_scene_file_read(files[1], x, y, labels, error))
                return false;
            GDALCopyWords(sum->values + count, type, GDALGetDataTypeSizeBytes(type), sum->values, GDT_Float32,
                          sizeof(float), count);
            const fn_window part = fn_intersect(window, (fn_window){x, y, FN_SCENE_TILE, FN_SCENE_TILE});
            add_tile(sum, labels, (fn_window){part.x - x, part.y - y, part.width, part.height}, bands);
        }
    return true;
}

static bool locate(scene_survey *s, fn_plot *plot, fn_error *error) {
    const fn_source_scene *scene = &s->all->job->scenes[s->id];
    const fn_lattice at = fn_lattice_over(scene, plot->window);
    plot->frame = s->outliner.frame;
    plot->space = plot->frame == FN_FRAME_NONE ? scene->identity : plot->frame;
    bool ok = true;
    fn_lock(&s->lock);
    for (int i = 0; ok && i < 4; i++) {
        fn_point *p = &plot->corners[i];
        *p = (fn_point){fmin(at.x + (i == 1 || i == 2) * at.cell_width * at.size.width, scene->source.width),
                        fmin(at.y + (i >= 2) * at.cell_height * at.size.height, scene->source.height)};
        ok = fn_outliner_move(&s->outliner, true, p);
        if (plot->frame == FN_FRAME_EARTH)
            p->x -= 360 * round((p->x - (i ? plot->corners[0].x : 0)) / 360);
    }
    fn_unlock(&s->lock);
    return ok ||
           fn_fail(error, "%s lies off the globe. Check its coordinate system", fn_image_of(scene)->path);
}

static bool keep_plot(scene_survey *s, fn_window window, const contents *sum, fn_error *error) {
    fn_data_job *job = s->all->job;
    fn_patch_survey *survey = s->all->survey;
    fn_plot plot = {s->id, window, .valid = (int)fn_area(window) - sum->pixels[FN_NODATA]};
    if (!plot.valid)
        return true;
    if (!locate(s, &plot, error))
        return false;
    fn_class_pixels classes[FN_MAX_CLASSES];
    for (int class = 0; class < job->classes.count; class++)
        if (sum->pixels[class])
            classes[plot.class_count++] = (fn_class_pixels){class, sum->pixels[class]};
    const size_t band_bytes = job->model.graph.bands * sizeof *plot.bands,
                 class_bytes = plot.class_count * sizeof *classes;
    if (!(plot.bands = malloc(band_bytes + class_bytes)))
        return fn_fail_memory(error, "the patches");
    memcpy(plot.bands, sum->bands, band_bytes);
    plot.classes = memcpy((char *)plot.bands + band_bytes, classes, class_bytes);
    fn_lock(&job->lock);
    const bool ok = fn_reserve(&survey->plots, &survey->capacity, (size_t)survey->count + 1, sizeof plot);
    if (ok)
        survey->plots[survey->count++] = plot;
    else
        free(plot.bands);
    fn_unlock(&job->lock);
    return ok || fn_fail_memory(error, "the patches");
}

static bool survey_patches_of(scene_survey *s, fn_scene_file *const files[2], fn_window square,
                              fn_error *error) {
    const fn_data_job *job = s->all->job;
    const int side = s->all->survey->side;
    float *values = malloc(2 * sizeof *values * job->model.graph.bands * FN_SCENE_TILE_AREA);
    bool ok = values || fn_fail_memory(error, "the imagery");
    for (int y = 0; y < square.height; y += side)
        for (int x = 0; ok && x < square.width; x += side) {
            const fn_window window =
                fn_intersect(square, (fn_window){square.x + x, square.y + y, side, side});
            contents sum = {.values = values};
            ok = read_contents(job, files, window, &sum, error) && keep_plot(s, window, &sum, error);
        }
    free(values);
    return ok;
}

static bool survey_square(void *context, int worker, int index, fn_error *error) {
    scene_survey *s = context;
    const fn_data_job *job = s->all->job;
    const fn_window square = fn_square_at(&job->scenes[s->id], index);
    fn_scene_file **files = s->files[worker];
    char path[FN_MAX_PATH];
    for (int i = 0; i < 2; i++)
        if (!files[i] && !(files[i] = fn_scene_file_open(fn_scene_path(job->run, s->id, i, path), error)))
            return false;
    return (!fn_scene_file_holds(files[1], square.x, square.y) ||
            survey_patches_of(s, files, square, error)) &&
           fn_meter_advance(s->meter, 1, error);
}

static bool survey_scene(void *context, int id, int threads, fn_meter *meter, fn_error *error) {
    const surveying *all = context;
    const fn_source_scene *scene = &all->job->scenes[id];
    const int workers = fn_max(1, threads);
    scene_survey s = {all, id, CPLCalloc((size_t)workers, sizeof *s.files), .lock = FN_MONITOR_INIT,
                      .meter = meter};
    fn_handles handles = {};
    bool ok = fn_handles_open(&handles, fn_image_of(scene)->path, error);
    if (ok)
        s.outliner = fn_outliner_open(handles.first.raster);
    ok = ok && fn_crew_run(threads, fn_square_count(scene), survey_square, &s, error);
    for (int i = 0; i < 2 * workers; i++)
        ok = fn_scene_file_close(s.files[i / 2][i % 2], ok, error);
    CPLFree(s.files);
    fn_outliner_close(s.outliner);
    fn_handles_close(&handles);
    return ok;
}

static int compare_places(const void *first, const void *second) {
    const fn_plot *a = first, *b = second;
    return a->scene != b->scene         ? a->scene - b->scene
           : a->window.y != b->window.y ? a->window.y - b->window.y
                                        : a->window.x - b->window.x;
}

bool fn_survey_patches(fn_data_job *job, int side, fn_patch_survey *survey, fn_error *error) {
    fn_patch_survey_free(survey);
    *survey = (fn_patch_survey){.side = side};
    if (!fn_for_each_scene(job, "Indexing the patches", 0, survey_scene, nullptr, &(surveying){job, survey},
                           error))
        return false;
    if (survey->count)
        qsort(survey->plots, (size_t)survey->count, sizeof *survey->plots, compare_places);
    return true;
}

void fn_patch_survey_free(fn_patch_survey *survey) {
    for (int i = 0; i < survey->count; i++)
        free(survey->plots[i].bands);
    free(survey->plots);
}
