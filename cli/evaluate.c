/* frednet evaluate */
#include "cli/arguments.h"
#include "cli/evaluation/evaluation.h"
#include "cli/results/table.h"
#include "gdal_plugin/paths.h"

#include <inttypes.h>

enum { CLASSES, LABEL_FIELD, BACKGROUND, AOI, LEAVE_OUT, ERODE, TOLERANCE, JSON, QUIET };
enum { USUAL_TOLERANCE = 3 };

static bool parse_reach(const fn_arguments *arguments, int flag, int *pixels, fn_error *error) {
    int64_t number = *pixels;
    const bool ok = fn_flag_whole(arguments, flag, 0, FN_MAX_REACH, &number, error);
    *pixels = (int)number;
    return ok;
}

/* Scoring both a mosaic and its sheets would count them twice. */
static bool is_mosaic_of_others(const fn_raster_list *maps, int index) {
    if (maps->count == 1 || !EQUAL(CPLGetExtension(maps->items[index].path), "vrt"))
        return false;
    GDALDatasetH raster = GDALOpenEx(maps->items[index].path, GDAL_OF_RASTER, nullptr, nullptr, nullptr);
    char **files = raster ? GDALGetFileList(raster) : nullptr;
    const char *last = CSLGetField(files, CSLCount(files) - 1);
    bool found = false;
    for (int i = 0; !found && i < maps->count; i++)
        found = i != index && !strcmp(CPLGetFilename(last), CPLGetFilename(maps->items[i].path)) &&
                fn_same_file(last, maps->items[i].path);
    CSLDestroy(files);
    if (raster)
        GDALClose(raster);
    return found;
}

static void warn_of_files(int count, const char *first, const char *lack) {
    if (count == 1)
        CPLError(CE_Warning, CPLE_AppDefined, "%s has no %s, and is not scored", first, lack);
    else if (count)
        CPLError(CE_Warning, CPLE_AppDefined, "%s and %d more have no %s, and are not scored", first,
                 count - 1, lack);
}

static bool find_scenes(fn_evaluation *evaluation, const fn_arguments *arguments, fn_error *error) {
    const char *const *flags = arguments->flags;
    fn_pairing *pairing = &evaluation->pairing;
    if (!fn_pair_labels(arguments->operands[0], arguments->operands[1], flags[LABEL_FIELD], flags[BACKGROUND],
                        pairing, error))
        return false;
    evaluation->passed_over = CPLCalloc((size_t)pairing->images.count, sizeof *evaluation->passed_over);
    evaluation->scene_scores = CPLCalloc((size_t)pairing->images.count, sizeof *evaluation->scene_scores);
    const char *first = nullptr;
    int lone = 0;
    for (int i = 0; i < pairing->images.count; i++) {
        const bool is_mosaic = is_mosaic_of_others(&pairing->images, i);
        evaluation->passed_over[i] = is_mosaic || !fn_has_labels(pairing, i);
        if (evaluation->passed_over[i] && !is_mosaic && !lone++)
            first = pairing->images.items[i].path;
    }
    warn_of_files(lone, first, "reference");
    lone = 0;
    for (int i = 0; i < pairing->labels.count; i++)
        if (!pairing->used[i] && !lone++)
            first = pairing->labels.items[i].path;
    warn_of_files(lone, first, "map");
    return !flags[AOI] || fn_polygon_layer_open(&evaluation->area, flags[AOI], "the area of interest", error);
}

/* A name may hold a comma itself. */
static bool leave_out(fn_evaluation *evaluation, const char *list, fn_error *error) {
    const bool is_one = fn_class_named(&evaluation->classes, list) >= 0;
    char **names = is_one ? CSLAddString(nullptr, list) : CSLTokenizeString2(list, ",", CSLT_HONOURSTRINGS);
    bool ok = true;
    for (int i = 0, index; ok && names && names[i]; i++)
        if ((ok = fn_find_class(&evaluation->classes, names[i], "leave-out", &index, error)))
            evaluation->comparison.matrix->left_out[index] = true;
    CSLDestroy(names);
    return ok;
}

static bool explain_no_pixels(const fn_evaluation *evaluation, fn_error *error) {
    const fn_comparison *comparison = &evaluation->comparison;
    if (comparison->labelled > comparison->unmapped)
        return fn_fail(error, "--erode %d leaves no pixel to score", comparison->erosion);
    if (comparison->unmapped)
        return fn_fail(error, "the map has nodata wherever the reference has a label");
    if (evaluation->unlisted.count)
        return fn_fail(error, "none of the reference's labels, such as %s, is in the class file",
                       evaluation->unlisted.counts[0].label);
    return fn_fail(error, FN_NO_LABELS_MESSAGE);
}

/* Against the outlines of one class alone, a map of nothing else would be perfect. */
static bool check_result(const fn_evaluation *evaluation, bool has_class_file, fn_error *error) {
    const fn_comparison *comparison = &evaluation->comparison;
    int held = 0, covered = 0, last = 0;
    for (int index = 0; index < evaluation->classes.count; index++) {
        const fn_class_scores scores = fn_score_class(comparison->matrix, index);
        held += scores.reference > 0;
        covered += scores.in_means;
        last = scores.reference ? index : last;
    }
    if (!held)
        return explain_no_pixels(evaluation, error);
    if (!covered)
        return fn_fail(error, "--leave-out names every class that the reference holds");
    if (held == 1 && evaluation->background < 0 && !comparison->erosion &&
        comparison->labelled < evaluation->map_pixels) {
        fn_error_set(error,
                     "the reference labels only '%s', so nothing that is falsely mapped as that counts. Name "
                     "the class of the rest with --background, within --aoi if not all was surveyed",
                     evaluation->classes.classes[last].name);
        /* A class file of several says that the others would have been labelled. */
        if (!has_class_file || evaluation->classes.count == 1)
            return false;
        CPLError(CE_Warning, CPLE_AppDefined, "%s", error->message);
    }
    if (comparison->unmapped)
        CPLError(CE_Warning, CPLE_AppDefined,
                 "the map has nodata at %" PRId64 " labelled pixels, which have no score",
                 comparison->unmapped);
    return true;
}

static bool evaluate(fn_evaluation *evaluation, const fn_arguments *arguments, fn_error *error) {
    const char *const *flags = arguments->flags;
    fn_comparison *comparison = &evaluation->comparison;
    if (!parse_reach(arguments, ERODE, &comparison->erosion, error) ||
        !parse_reach(arguments, TOLERANCE, &comparison->tolerance, error) ||
        !find_scenes(evaluation, arguments, error) ||
        !fn_choose_classes(evaluation, flags[CLASSES], flags[BACKGROUND], error) ||
        !fn_comparison_start(comparison, evaluation->classes.count, error) ||
        (flags[LEAVE_OUT] && !leave_out(evaluation, flags[LEAVE_OUT], error)) ||
        !fn_compare_maps(evaluation, error) || !check_result(evaluation, flags[CLASSES], error))
        return false;
    if (!flags[JSON])
        fn_print_score_table(evaluation);
    return (!flags[JSON] || fn_print_score_json(evaluation, error)) && fn_finish_printing(error);
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    fn_evaluation evaluation = {.quiet = arguments->flags[QUIET], .comparison.tolerance = USUAL_TOLERANCE};
    const bool ok = evaluate(&evaluation, arguments, error);
    fn_label_tally_free(&evaluation.unlisted);
    fn_comparison_free(&evaluation.comparison);
    fn_class_list_free(&evaluation.classes);
    fn_polygon_layer_close(&evaluation.area);
    fn_pairing_free(&evaluation.pairing);
    CPLFree(evaluation.passed_over);
    CPLFree(evaluation.scene_scores);
    return ok;
}

const fn_command fn_evaluate_command = {
    .name = "evaluate",
    .summary = "Score maps against a reference",
    .details =
        "MAP is a raster of classes, a .frednet file, or a folder of maps. REFERENCE is a raster of values "
        "or\n"
        "colours, a folder of them, or polygons. It is read on the map's grid. Pixels without a label, and\n"
        "those where the map has nodata, have no score.\n",
    .operands = {"MAP", "REFERENCE"},
    .flags = {[CLASSES] = {"classes", "FILE",
                           "A class file: the map's values, and the reference's labels for each"},
              [LABEL_FIELD] = {"label-field", "NAME", "The polygons' field that holds the class"},
              [BACKGROUND] = {"background", "NAME", "The class of all that the reference leaves unlabelled"},
              [AOI] = {"aoi", "FILE", "Score only inside these polygons"},
              [LEAVE_OUT] = {"leave-out", "A,B", "Classes, by name or value, that the means do not cover"},
              [ERODE] = {"erode", "N", "Drop reference pixels within N pixels of another class. Default: 0"},
              [TOLERANCE] = {"tolerance", "N", "Pixels that count as near a boundary. Default: 3"},
              [JSON] = {"json", nullptr, "Print JSON, with scores as fractions"},
              [QUIET] = {"quiet", nullptr, "Show no progress"}},
    .run = run};
