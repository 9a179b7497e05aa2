/* Goes through the maps and their reference, a window on each thread. */
#include "cli/evaluation/evaluation.h"
#include "cli/results/windows.h"
#include "gdal_plugin/imagery/handles.h"
#include "training/data/crew.h"

#include <stdckdint.h>

/* A row of windows holds about ROW_PIXELS, so that GDAL's cache holds it even if the files are stored by
 * lines. */
enum { WINDOW_WIDTH = 2048, TALLEST_WINDOW = 512, SHORTEST_WINDOW = 32, ROW_PIXELS = 16 << 20 };

/* Each file is read by one thread at a time, so more would only wait. */
enum { MOST_WORKERS = 6 };

/* What one thread holds. It is all zero until its first window. */
typedef struct {
    unsigned char *reference, *map, *piece, *inside; /* each for a window and its margin */
    fn_comparison comparison;
    fn_label_tally unlisted;
} worker;

typedef struct {
    fn_evaluation *evaluation;
    fn_class_list *legend; /* to fill, while surveying; null while comparing */
    int margin, threads;
    fn_progress progress;
    fn_monitor lock; /* of the progress */
    worker workers[MOST_WORKERS];
    unsigned char index_of[FN_MAX_CLASS_VALUE + 1];
} sweep;

typedef struct {
    sweep *all;
    const char *name;
    fn_scored_map map;
    fn_window whole;
    fn_labels *labels;
    fn_polygons *area; /* may be null */
    bool is_virtual;
    int window_height, across, windows, windows_done;
} scene;

static fn_lattice lattice_of(fn_window window) {
    return fn_lattice_of(window, (fn_shape){window.height, window.width});
}

/* GDAL gives two warped VRTs of one file the same handle on it, so they must take turns. */
static bool read_labels(worker *w, scene *in, fn_window piece, fn_label_tally *unlisted, fn_error *error) {
    if (in->is_virtual)
        fn_lock(&in->map.lock);
    const bool ok = fn_labels_read(in->labels, lattice_of(piece), in->area ? w->inside : nullptr, w->piece,
                                   unlisted, error);
    if (in->is_virtual)
        fn_unlock(&in->map.lock);
    return ok;
}

static bool read_piece(worker *w, scene *in, fn_window piece, fn_window held, fn_label_tally *unlisted,
                       fn_error *error) {
    if (!fn_area(piece))
        return true;
    if ((in->area && !fn_polygons_rasterize(in->area, lattice_of(piece), 0, GDT_Byte, w->inside, error)) ||
        !read_labels(w, in, piece, unlisted, error))
        return false;
    for (int y = 0; y < piece.height; y++)
        memcpy(w->reference + (size_t)(piece.y + y - held.y) * held.width + (piece.x - held.x),
               w->piece + (size_t)y * piece.width, (size_t)piece.width);
    return true;
}

/* The margin is read apart, since other windows count its labels. */
static bool read_margin(worker *w, scene *in, fn_window window, fn_window held, fn_error *error) {
    const int right = window.x + window.width, bottom = window.y + window.height;
    const fn_window sides[] = {{held.x, held.y, held.width, window.y - held.y},
                               {held.x, window.y, window.x - held.x, window.height},
                               {right, window.y, held.x + held.width - right, window.height},
                               {held.x, bottom, held.width, held.y + held.height - bottom}};
    bool ok = true;
    for (int i = 0; ok && i < FN_COUNT(sides); i++)
        ok = read_piece(w, in, sides[i], held, nullptr, error);
    return ok;
}

/* The smallest window around the labels in a part of what is held. */
static fn_window labelled_part(const unsigned char *labels, fn_window held, fn_window part) {
    int left = part.width, right = 0, top = part.height, bottom = 0;
    for (int y = 0; y < part.height; y++) {
        const unsigned char *line = labels + (size_t)(part.y + y - held.y) * held.width + (part.x - held.x);
        int first = 0, end = part.width;
        while (first < end && line[first] == FN_UNLABELLED)
            first++;
        while (first < end && line[end - 1] == FN_UNLABELLED)
            end--;
        if (first < end)
            left = fn_min(left, first), right = fn_max(right, end), top = fn_min(top, y), bottom = y + 1;
    }
    return (fn_window){part.x + left, part.y + top, fn_max(0, right - left), fn_max(0, bottom - top)};
}

static bool equip(const sweep *s, worker *w, fn_error *error) {
    const size_t bytes = fn_area(fn_window_grown((fn_window){0, 0, WINDOW_WIDTH, TALLEST_WINDOW}, s->margin));
    const fn_comparison *total = &s->evaluation->comparison;
    if (!(w->reference = calloc(4, bytes)))
        return fn_fail_memory(error, "the scores");
    w->map = w->reference + bytes, w->piece = w->map + bytes, w->inside = w->piece + bytes;
    w->comparison.tolerance = total->tolerance, w->comparison.erosion = total->erosion;
    return s->legend || fn_comparison_start(&w->comparison, total->matrix->classes, error);
}

static bool visit_window(worker *w, scene *in, fn_window window, fn_error *error) {
    const sweep *s = in->all;
    if ((in->area && !fn_polygons_may_touch(in->area, lattice_of(window))) ||
        !fn_labels_may_cover(in->labels, lattice_of(window)))
        return true;
    const fn_window held = fn_intersect(in->whole, fn_window_grown(window, s->margin));
    if ((!w->reference && !equip(s, w, error)) || !read_piece(w, in, window, held, &w->unlisted, error))
        return false;
    if (s->legend || !fn_area(labelled_part(w->reference, held, window)))
        return true;
    if (!read_margin(w, in, window, held, error))
        return false;
    /* Where there is no label the map counts for nothing, and it may be costly to compute. */
    const fn_window needed = labelled_part(w->reference, held, held);
    if (!fn_scored_map_read(&in->map, needed, s->index_of,
                            w->map + (size_t)(needed.y - held.y) * held.width + (needed.x - held.x),
                            (size_t)held.width, error))
        return false;
    fn_comparison_add(&w->comparison, (fn_compared_pixels){w->reference, w->map, held}, window);
    return true;
}

static bool take_window(void *context, int thread, int index, fn_error *error) {
    scene *in = context;
    sweep *s = in->all;
    const int x = index % in->across * WINDOW_WIDTH, y = index / in->across * in->window_height;
    const fn_window window = {x, y, fn_min(WINDOW_WIDTH, in->whole.width - x),
                              fn_min(in->window_height, in->whole.height - y)};
    const bool ok = visit_window(&s->workers[thread], in, window, error);
    fn_lock(&s->lock);
    fn_progress_report((double)++in->windows_done / in->windows, nullptr, &s->progress);
    fn_unlock(&s->lock);
    return ok;
}

static bool visit_windows(scene *in, fn_error *error) {
    in->window_height = TALLEST_WINDOW;
    while (in->window_height > SHORTEST_WINDOW && in->window_height > ROW_PIXELS / in->whole.width)
        in->window_height /= 2;
    in->across = fn_divide_up(in->whole.width, WINDOW_WIDTH);
    if (ckd_mul(&in->windows, in->across, fn_divide_up(in->whole.height, in->window_height)))
        return fn_fail(error, "%s is too large to score", in->name);
    return fn_crew_run(in->windows > 1 ? in->all->threads : 0, in->windows, take_window, in, error);
}

static bool adopt_legend(fn_class_list *legend, const fn_scored_map *map, fn_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < map->legend_count && legend->count < FN_MAX_CLASSES; i++)
        ok = fn_class_with_value(legend, map->legend[i].value) >= 0 ||
             fn_class_list_add(legend, map->legend[i], FN_NO_LABELS, error);
    return ok;
}

/* Classes may have other names than in the map, but one name under two values is a mix-up. */
static bool check_legend(const fn_class_list *classes, const scene *in, fn_error *error) {
    for (const fn_class *entry = in->map.legend; entry < in->map.legend + in->map.legend_count; entry++) {
        const int named = fn_class_named(classes, entry->name),
                  valued = fn_class_with_value(classes, entry->value);
        if (named >= 0 && (valued < 0 || !EQUAL(classes->classes[valued].name, entry->name)))
            return fn_fail(
                error,
                "%s has '%s' as the value %d, and the classes have it as %d. Give --classes with the "
                "map's values under `value`, and the reference's under `labels`",
                in->name, entry->name, entry->value, classes->classes[named].value);
    }
    return true;
}

static bool visit_scene(sweep *s, int index, fn_error *error) {
    fn_evaluation *evaluation = s->evaluation;
    scene in = {s, .name = evaluation->pairing.images.items[index].path};
    bool ok = fn_scored_map_open(&in.map, in.name, error) &&
              (s->legend ? adopt_legend(s->legend, &in.map, error)
                         : check_legend(&evaluation->classes, &in, error)) &&
              (!evaluation->area.layer ||
               (in.area = fn_polygons_read(&evaluation->area, in.map.raster, nullptr, nullptr, error))) &&
              (in.labels = fn_labels_open(&evaluation->pairing, index, in.map.raster, &evaluation->classes,
                                          evaluation->background, error));
    if (ok) {
        in.whole = (fn_window){0, 0, GDALGetRasterXSize(in.map.raster), GDALGetRasterYSize(in.map.raster)};
        evaluation->map_pixels += s->legend ? 0 : (int64_t)fn_area(in.whole);
        in.is_virtual = !s->legend && fn_has_driver(in.map.raster, (const char *[]){"VRT", nullptr});
        ok = visit_windows(&in, error);
    }
    fn_labels_close(in.labels);
    fn_polygons_free(in.area);
    fn_scored_map_close(&in.map);
    return ok;
}

/* The scene is counted in an empty matrix, which gives its own scores. */
static bool score_scene(sweep *s, int index, fn_error *error) {
    fn_comparison *comparison = &s->evaluation->comparison;
    fn_confusion *total = comparison->matrix, *own = fn_confusion_create(total->classes, error);
    if (!own)
        return false;
    memcpy(own->left_out, total->left_out, sizeof own->left_out);
    comparison->matrix = own;
    const bool ok = visit_scene(s, index, error);
    for (worker *w = s->workers; ok && w < s->workers + s->threads; w++)
        if (w->reference)
            fn_comparison_move(comparison, &w->comparison);
    comparison->matrix = total;
    s->evaluation->scene_scores[index] = fn_score_overall(own);
    fn_confusion_move(total, own);
    free(own);
    return ok;
}

static bool run_sweep(fn_evaluation *evaluation, fn_class_list *legend, fn_error *error) {
    sweep s = {evaluation,
               legend,
               legend ? 0 : fn_comparison_margin(&evaluation->comparison),
               fn_min(fn_crew_usual_threads(), MOST_WORKERS),
               fn_progress_begin(legend ? "Finding the classes" : "Scoring", evaluation->quiet),
               .lock = FN_MONITOR_INIT};
    memset(s.index_of, FN_UNCERTAIN, sizeof s.index_of);
    for (int i = 0; i < evaluation->classes.count; i++)
        s.index_of[evaluation->classes.classes[i].value] = (unsigned char)i;
    bool ok = true;
    for (int i = 0, count = evaluation->pairing.images.count; ok && i < count; i++) {
        s.progress.from = (double)i / count;
        s.progress.to = (double)(i + 1) / count;
        ok = evaluation->passed_over[i] || (legend ? visit_scene : score_scene)(&s, i, error);
    }
    fn_progress_end(&s.progress);
    for (worker *w = s.workers; w < s.workers + s.threads; w++) {
        fn_label_tally_move(&evaluation->unlisted, &w->unlisted);
        fn_comparison_free(&w->comparison);
        free(w->reference);
    }
    return ok;
}

bool fn_survey_reference(fn_evaluation *evaluation, fn_class_list *legend, fn_error *error) {
    return run_sweep(evaluation, legend, error);
}

bool fn_compare_maps(fn_evaluation *evaluation, fn_error *error) {
    return run_sweep(evaluation, nullptr, error);
}
