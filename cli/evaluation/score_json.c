#include "cli/evaluation/evaluation.h"

#include "cli/output/json.h"

#include <math.h>

enum { FORMAT = 1 };

static void put_fraction(json_object *to, const char *key, double fraction) {
    fn_json_put(to, key, isnan(fraction) ? nullptr : json_object_new_double(fraction));
}

static void add_classes(json_object *root, const fn_evaluation *evaluation) {
    const fn_confusion *matrix = evaluation->comparison.matrix;
    json_object *covered = fn_json_put(root, "means_cover", json_object_new_array()),
                *classes = fn_json_put(root, "classes", json_object_new_array()),
                *rows = fn_json_put(root, "confusion", json_object_new_array());
    for (int index = 0; index < matrix->classes; index++) {
        const fn_class *class = &evaluation->classes.classes[index];
        const fn_class_scores scores = fn_score_class(matrix, index);
        json_object *entry = fn_json_append(classes, json_object_new_object()),
                    *row = fn_json_append(rows, json_object_new_array());
        fn_json_put_whole(entry, "value", class->value);
        fn_json_put_text(entry, "name", class->name);
        fn_json_put_whole(entry, "pixels", scores.reference);
        fn_json_put_whole(entry, "predicted_pixels", scores.predicted);
        put_fraction(entry, "precision", scores.precision);
        put_fraction(entry, "recall", scores.recall);
        put_fraction(entry, "f1", scores.f1);
        put_fraction(entry, "iou", scores.iou);
        put_fraction(entry, "boundary_f1", fn_boundary_f1(&evaluation->comparison, index));
        fn_json_put(entry, "in_means", json_object_new_boolean(scores.in_means));
        if (scores.in_means)
            fn_json_append(covered, json_object_new_string(class->name));
        for (int predicted = 0; predicted <= matrix->classes; predicted++)
            fn_json_append(
                row, json_object_new_int64(matrix->pixels[fn_confusion_cell(matrix, index, predicted)]));
    }
}

static void add_overall(json_object *root, const fn_comparison *comparison) {
    const fn_overall_scores overall = fn_score_overall(comparison->matrix);
    put_fraction(root, "miou", overall.miou);
    put_fraction(root, "oa", overall.oa);
    put_fraction(root, "af", overall.af);
    json_object *of_all = fn_json_put(root, "with_left_out", json_object_new_object());
    put_fraction(of_all, "miou", overall.miou_of_all);
    put_fraction(of_all, "af", overall.af_of_all);
    put_fraction(root, "boundary_f1", fn_mean_boundary_f1(comparison));
    json_object *ratio = fn_json_put(root, "high_frequency_error_ratio", json_object_new_object());
    put_fraction(ratio, "all", fn_detail_share(fn_whole_energy(comparison)));
    put_fraction(ratio, "near_boundaries", fn_detail_share(comparison->near));
    put_fraction(ratio, "away_from_boundaries", fn_detail_share(comparison->away));
    fn_json_put_whole(root, "tolerance", comparison->tolerance);
    fn_json_put_whole(root, "erode", comparison->erosion);
    fn_json_put_whole(root, "pixels", overall.pixels);
    fn_json_put_whole(root, "unmapped_pixels", comparison->unmapped);
}

static void add_inputs(json_object *root, const fn_evaluation *evaluation) {
    json_object *ignored = fn_json_put(root, "ignored_labels", json_object_new_array()),
                *scenes = fn_json_put(root, "scenes", json_object_new_array());
    for (int i = 0; evaluation->background < 0 && i < evaluation->unlisted.count; i++) {
        json_object *entry = fn_json_append(ignored, json_object_new_object());
        fn_json_put_text(entry, "label", evaluation->unlisted.counts[i].label);
        fn_json_put_whole(entry, "pixels", evaluation->unlisted.counts[i].pixels);
    }
    for (int i = 0; i < evaluation->pairing.images.count; i++) {
        if (!evaluation->scene_scores[i].pixels)
            continue;
        json_object *entry = fn_json_append(scenes, json_object_new_object());
        fn_json_put_text(entry, "name", evaluation->pairing.images.items[i].name);
        fn_json_put_whole(entry, "pixels", evaluation->scene_scores[i].pixels);
        put_fraction(entry, "oa", evaluation->scene_scores[i].oa);
        put_fraction(entry, "miou", evaluation->scene_scores[i].miou);
    }
}

bool fn_print_score_json(const fn_evaluation *evaluation, fn_error *error) {
    json_object *root = json_object_new_object();
    fn_json_put_whole(root, "format", FORMAT);
    add_overall(root, &evaluation->comparison);
    add_classes(root, evaluation);
    add_inputs(root, evaluation);
    const char *text = json_object_to_json_string_ext(root, FN_JSON_PRETTY);
    const bool ok = text || fn_fail_memory(error, "the scores");
    if (ok)
        puts(text);
    json_object_put(root);
    return ok;
}
