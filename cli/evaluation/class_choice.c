/* Which classes are scored, and what the map and the reference hold for each. */
#include "cli/evaluation/evaluation.h"

#include <cpl_string.h>

enum { MOST_NAMES_SHOWN = 12 };

static void append_name(char *text, size_t size, int place, const char *name) {
    if (place <= MOST_NAMES_SHOWN) {
        CPLStrlcat(text, place ? ", " : "", size);
        CPLStrlcat(text, place < MOST_NAMES_SHOWN ? name : "...", size);
    }
}

bool fn_find_class(const fn_class_list *classes, const char *text, const char *flag, int *index,
                   fn_error *error) {
    if ((*index = fn_class_called(classes, text)) >= 0)
        return true;
    char names[sizeof error->message] = "";
    for (int i = 0; i < classes->count; i++)
        append_name(names, sizeof names, i, classes->classes[i].name);
    return fn_fail(error, "--%s: no class has the name or the value '%s'. The classes are %s", flag, text,
                   names);
}

/* Numbers are taken to mean what they do in the map. Words and colours need the map's legend. */
static bool check_match(const fn_class_list *classes, const fn_class_list *legend, fn_error *error) {
    char strangers[sizeof error->message / 2] = "";
    int unknown = 0;
    bool by_value = true;
    for (int i = 0; i < classes->count; i++) {
        const fn_class *class = &classes->classes[i];
        char *labels = fn_class_labels(classes, i);
        long long number;
        const bool is_value = fn_label_is_number(labels, &number) && number == class->value;
        const int same = fn_class_with_value(legend, class->value);
        if (same < 0 || (!is_value && !EQUAL(legend->classes[same].name, class->name)))
            append_name(strangers, sizeof strangers, unknown++, labels);
        by_value &= is_value;
        CPLFree(labels);
    }
    if (!unknown || (by_value && !legend->count))
        return true;
    if (unknown == classes->count)
        return fn_fail(
            error,
            "the reference holds %s, and the map names no such class. Give --classes with the map's "
            "values under `value`, and the reference's under `labels`",
            strangers);
    CPLError(
        CE_Warning, CPLE_AppDefined,
        "the reference holds %s, which the map has no class for, so it is wrong there. If the two do not "
        "have the same classes, say how they match with --classes",
        strangers);
    return true;
}

static int compare_values(const void *a, const void *b) {
    return ((const fn_class *)a)->value - ((const fn_class *)b)->value;
}

/* The classes of both, by value. Only those that were `found` in the reference have labels. */
static bool merge(const fn_class_list *found, const fn_class_list *others, fn_class_list *classes,
                  fn_error *error) {
    fn_class *all = CPLMalloc(sizeof found->classes);
    int count = found->count;
    memcpy(all, found->classes, (size_t)count * sizeof *all);
    for (int i = 0; i < others->count && count < FN_MAX_CLASSES; i++)
        if (fn_class_with_value(found, others->classes[i].value) < 0)
            all[count++] = others->classes[i];
    qsort(all, (size_t)count, sizeof *all, compare_values);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = fn_class_list_add(classes, all[i], FN_NO_LABELS, error);
    CPLFree(all);
    for (const fn_meaning *meaning = found->meanings; ok && meaning < found->meanings + found->meaning_count;
         meaning++)
        ok = meaning->implied ||
             fn_class_list_add_label(classes,
                                     fn_class_with_value(classes, found->classes[meaning->class].value),
                                     meaning->label, error);
    return ok;
}

/* A map without a legend can have its background named by value. */
static bool add_numbered(fn_class_list *legend, const char *text, fn_error *error) {
    long long value;
    if (!text || fn_class_called(legend, text) >= 0 || !fn_label_is_number(text, &value) || value < 0 ||
        value > FN_MAX_CLASS_VALUE)
        return true;
    return fn_class_list_add(legend, (fn_class){.value = (int)value, .name = "background"}, FN_NO_LABELS,
                             error);
}

static bool infer_classes(fn_evaluation *evaluation, const char *background, fn_error *error) {
    fn_class_list legend = {}, found = {};
    bool ok = fn_survey_reference(evaluation, &legend, error) &&
              (evaluation->unlisted.count || background || fn_fail(error, FN_NO_LABELS_MESSAGE));
    /* Whatever their layer is called, such polygons are the class that is not the background. */
    if (fn_is_one_class(evaluation->pairing.layer) && legend.count == 2 && background &&
        fn_class_called(&legend, background) >= 0)
        fn_label_tally_free(&evaluation->unlisted);
    ok = ok &&
         fn_classes_from_tally(&evaluation->unlisted, legend.classes, legend.count, true, &found, error) &&
         check_match(&found, &legend, error) && add_numbered(&legend, background, error) &&
         merge(&found, &legend, &evaluation->classes, error);
    fn_label_tally_free(&evaluation->unlisted);
    fn_class_list_free(&legend);
    fn_class_list_free(&found);
    return ok;
}

bool fn_choose_classes(fn_evaluation *evaluation, const char *class_file, const char *background,
                       fn_error *error) {
    evaluation->background = -1;
    return (class_file ? fn_class_file_read(class_file, &evaluation->classes, error)
                       : infer_classes(evaluation, background, error)) &&
           (!background ||
            fn_find_class(&evaluation->classes, background, "background", &evaluation->background, error)) &&
           fn_label_layer_classify(evaluation->pairing.layer, &evaluation->classes, evaluation->background,
                                   error);
}
