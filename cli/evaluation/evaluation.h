/* The state of `frednet evaluate`, and its steps. */
#pragma once

#include "cli/evaluation/scored_map.h"
#include "cli/progress.h"
#include "training/data/labels.h"
#include "training/scores/comparison.h"

#define FN_NO_LABELS_MESSAGE "the reference has no label anywhere on the map, or within --aoi"

typedef struct fn_evaluation {
    fn_pairing pairing;    /* its images are the maps */
    bool *passed_over;     /* for each map: it has no reference, or is a mosaic of the others */
    fn_polygon_layer area; /* all zero without one */
    bool quiet;

    fn_class_list classes;
    int background; /* a class's index, or -1 */

    fn_comparison comparison;
    int64_t map_pixels;              /* of all that were compared, labelled or not */
    fn_overall_scores *scene_scores; /* for each map */
    fn_label_tally unlisted;         /* labels that are no class's */
} fn_evaluation;

/* Before there are classes: counts all of the reference's labels in `unlisted`, and gives the classes that
 * the maps name. */
bool fn_survey_reference(fn_evaluation *evaluation, fn_class_list *legend, fn_error *error);
/* Fills in the comparison, which must be started, `scene_scores` and `unlisted`. */
bool fn_compare_maps(fn_evaluation *evaluation, fn_error *error);

/* From the class file, or if that is null from the reference and the maps. `background` may be null. */
bool fn_choose_classes(fn_evaluation *evaluation, const char *class_file, const char *background,
                       fn_error *error);
/* The index of a class by its name or its value. The error names `flag`. */
bool fn_find_class(const fn_class_list *classes, const char *text, const char *flag, int *index,
                   fn_error *error);

void fn_print_score_table(const fn_evaluation *evaluation);
bool fn_print_score_json(const fn_evaluation *evaluation, fn_error *error);
