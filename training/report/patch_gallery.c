#include "training/report/pictures.h"
#include "training/report/sections.h"
#include "training/scores/prediction.h"

#include <stdlib.h>

enum { SHOWN = 4, SAMPLED = 32 };

typedef struct {
    const fn_indexed_patch *patch;
    double accuracy;
    double rank;           /* while sorting; the highest comes first */
    unsigned char *pixels; /* the labels, then the prediction; may be null */
} example;

typedef struct {
    const fn_dataset *data;
    example *examples;
    int count, best, worst; /* the best come first, then the worst */
} gallery;

static int compare_ranks(const void *left, const void *right) {
    const example *a = left, *b = right;
    return a->rank != b->rank ? (a->rank < b->rank) - (a->rank > b->rank) : (int)(a->patch - b->patch);
}

static bool is_mixed(const fn_indexed_patch *patch) {
    int largest = 0;
    for (int i = 0; i < patch->class_count; i++)
        largest = fn_max(largest, patch->classes[i].pixels);
    return largest <= 0.8 * patch->labelled;
}

/* A sliver says little, and so does a success on one class: those come after all others. */
static void rank_examples(gallery *g) {
    double mean_labelled = 0;
    for (int i = 0; i < g->count; i++)
        mean_labelled += (double)g->examples[i].patch->labelled / g->count;
    g->best = fn_min(SHOWN, (g->count + 1) / 2);
    g->worst = fn_min(SHOWN, g->count - g->best);
    int telling = 0;
    for (example *e = g->examples; e < g->examples + g->count; e++) {
        const bool is_large = e->patch->labelled >= mean_labelled / 2;
        telling += is_large;
        e->rank = 2 * is_large + e->accuracy;
    }
    qsort(g->examples, (size_t)g->count, sizeof(example), compare_ranks);
    const int ranked = fn_max(telling, g->best + g->worst), better = fn_max(g->best, ranked / 2);
    for (example *e = g->examples; e < g->examples + ranked; e++)
        e->rank = e->accuracy;
    qsort(g->examples, (size_t)ranked, sizeof(example), compare_ranks);
    for (example *e = g->examples; e < g->examples + better; e++)
        e->rank += 2 * is_mixed(e->patch);
    qsort(g->examples, (size_t)better, sizeof(example), compare_ranks);
    for (example *e = g->examples; e < g->examples + ranked; e++)
        e->rank = e < g->examples + g->best ? e->accuracy : -e->accuracy;
    qsort(g->examples, (size_t)g->best, sizeof(example), compare_ranks);
    qsort(g->examples + g->best, (size_t)(ranked - g->best), sizeof(example), compare_ranks);
}

static bool read_score(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    gallery *g = context;
    const fn_indexed_patch *patch = fn_dataset_patch_at(
        g->data, sqlite3_column_int(row, 0), sqlite3_column_int(row, 1), sqlite3_column_int(row, 2));
    if (patch)
        g->examples[g->count++] = (example){patch, .accuracy = sqlite3_column_double(row, 3)};
    return true;
}

static bool keep_prediction(void *context, const fn_indexed_patch *patch, const unsigned char *labels,
                            const unsigned char *predicted, fn_error *error) {
    example *e = ((gallery *)context)->examples;
    while (e->patch != patch)
        e++;
    const size_t area = fn_area(patch->window);
    if (!(e->pixels = malloc(2 * area)))
        return fn_fail_memory(error, "the report's pictures");
    memcpy(e->pixels, labels, area);
    memcpy(e->pixels + area, predicted, area);
    int correct = 0;
    for (size_t i = 0; i < area; i++)
        correct += labels[i] < FN_UNLABELLED && labels[i] == predicted[i];
    e->accuracy = fn_fraction(correct, patch->labelled);
    return true;
}

/* Each of its patches has a recorded score, so only those that are shown are mapped again. */
static bool choose_from_test_part(gallery *g, const fn_predictor *predictor, fn_predictions out,
                                  fn_error *error) {
    if (!fn_run_query(
            predictor->assessor->run, read_score, g, error,
            "SELECT scene, x, y, 1.0 * correct / pixels FROM patch_scores JOIN patches ON id = patch", ""))
        return false;
    rank_examples(g);
    const fn_indexed_patch *patches[2 * SHOWN];
    for (int i = 0; i < g->best + g->worst; i++)
        patches[i] = g->examples[i].patch;
    const fn_metadata *about = &predictor->network->model->metadata;
    return fn_predict_mapped(predictor, (fn_tiling){about->tile, about->overlap, 1}, 0,
                             (fn_patch_list){patches, g->best + g->worst}, out, error);
}

static bool choose_from_sample(gallery *g, const fn_predictor *predictor, fn_predictions out,
                               fn_error *error) {
    fn_patch_list list;
    if (!fn_list_patches(g->data, FN_SPLIT_VAL, SAMPLED, &list, error))
        return false;
    for (; g->count < list.count; g->count++)
        g->examples[g->count].patch = list.patches[g->count];
    const bool ok = fn_predict_alone(predictor, list, out, error);
    free(list.patches);
    if (ok)
        rank_examples(g);
    return ok;
}

static bool put_example(const fn_page *page, const example *e, fn_error *error) {
    const fn_dataset *data = page->data;
    const fn_window window = e->patch->window;
    const fn_shape size = {window.height, window.width};
    cairo_surface_t *imagery = fn_imagery_picture(data, e->patch->scene, window, size, error);
    fn_page_put(page, "<figure style=\"--width:%.1f%%\"><div class=\"thirds\">",
                100.0 * window.width / fn_max(window.width, window.height));
    const bool ok =
        imagery && fn_page_picture(page, imagery, "image", error) &&
        fn_page_picture(page, fn_class_picture(data, e->pixels, e->pixels, size), "labels", error) &&
        fn_page_picture(page, fn_class_picture(data, e->pixels + fn_area(window), e->pixels, size),
                        "prediction", error);
    fn_page_put(page, "</div><figcaption><b>%.1f%% right</b> &middot; ", 100 * e->accuracy);
    fn_page_text(page, data->scenes[e->patch->scene].name);
    fn_page_put(page, " at %d, %d</figcaption></figure>\n", window.x, window.y);
    return ok;
}

static bool put_column(const fn_page *page, const char *title, const example *examples, int count,
                       fn_error *error) {
    if (!count)
        return true;
    fn_page_put(page,
                "<div><h3>%s</h3><div class=\"thirds note\"><span>Image</span><span>Labels</span>"
                "<span>Prediction</span></div>\n",
                title);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = put_example(page, &examples[i], error);
    fn_page_put(page, "</div>\n");
    return ok;
}

static bool put_gallery(const fn_page *page, const gallery *g, fn_split split, fn_error *error) {
    fn_page_put(page, "<h2>Best and worst patches</h2><p class=\"legend\">");
    for (int index = 0; index < page->data->classes; index++) {
        fn_page_put(page, "<span>");
        fn_page_class(page, index);
        fn_page_put(page, "</span> ");
    }
    fn_page_put(page, "<span><i class=\"blank\"></i>no label</span></p><div class=\"halves\">\n");
    const bool ok = put_column(page, "Best", g->examples, g->best, error) &&
                    put_column(page, "Worst", g->examples + g->best, g->worst, error);
    fn_page_put(
        page,
        "</div><p class=\"note\">Of %d %s patches, passing over those with few labels, and among the best "
        "those that are nearly all one class. Places are in pixels of the prepared scene. A patch can be "
        "among the worst because its labels are wrong.</p>\n",
        g->count, fn_part_name(split));
    return ok;
}

bool fn_report_patches(const fn_page *page, const fn_assessor *assessor, const fn_model *model,
                       fn_split split, fn_error *error) {
    gallery g = {page->data, .examples = calloc((size_t)page->data->patch_count + 1, sizeof(example))};
    if (!g.examples)
        return fn_fail_memory(error, "the report's pictures");
    const fn_predictions out = {"Drawing the report", keep_prediction, &g};
    fn_predictor predictor;
    bool ok =
        fn_predictor_open(&predictor, assessor, model, error) &&
        (split == FN_SPLIT_TEST ? choose_from_test_part : choose_from_sample)(&g, &predictor, out, error);
    fn_predictor_close(&predictor);
    ok = ok && (!g.count || put_gallery(page, &g, split, error));
    for (int i = 0; i < g.count; i++)
        free(g.examples[i].pixels);
    free(g.examples);
    return ok;
}
