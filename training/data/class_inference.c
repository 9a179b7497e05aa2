/* The classes of labels that come without a class file. */
#include "training/data/label_tally.h"

#include "engine/base/arithmetic.h"

#include <cpl_string.h>

/* What kinds of label there are. */
typedef struct {
    int plain, paletted, colors, greys, words;
    bool palettes_differ;
} kinds;

static kinds kinds_in(const fn_label_tally *tally) {
    kinds found = {};
    for (int i = 0; i < tally->count; i++) {
        const fn_label_count *count = &tally->counts[i];
        long long number;
        unsigned char color[3];
        if (fn_label_is_color(count->label, color)) {
            found.colors++;
            found.greys += color[0] == color[1] && color[1] == color[2];
        } else if (!fn_label_is_number(count->label, &number)) {
            found.words++;
        } else {
            ++*(*count->color ? &found.paletted : &found.plain);
            found.palettes_differ |= i && *count[-1].color && !strcmp(count->label, count[-1].label);
        }
    }
    return found;
}

/* Leaves one entry for each class. */
static bool unify(const fn_label_tally *tally, fn_label_tally *unified, fn_error *error) {
    const kinds found = kinds_in(tally);
    const bool greys_are_values = found.colors == found.greys && !found.paletted && !found.words;
    const bool by_color = !found.words && !greys_are_values && (found.colors || found.palettes_differ);
    if (by_color && found.plain)
        return fn_fail(error, "some labels are values and others colours. Say what they mean with --classes");
    for (int i = 0; i < tally->count; i++) {
        fn_label_count count = tally->counts[i];
        unsigned char color[3];
        char grey[FN_COLOR_TEXT];
        if (greys_are_values && fn_label_is_color(count.label, color)) {
            snprintf(grey, sizeof grey, "%d", color[0]);
            count.label = grey;
        } else if (by_color && *count.color) {
            count.label = count.color;
            count.color = "";
        } else if (i + 1 < tally->count && !strcmp(count.label, tally->counts[i + 1].label)) {
            count.color = tally->counts[i + 1].color;
        }
        fn_label_tally_add(unified, count);
    }
    return (unified->count <= FN_MAX_CLASSES && !tally->other_pixels) ||
           fn_fail(error,
                   "the labels hold more than %d different %s, and a model can have no more classes. If "
                   "these are "
                   "the right labels, list the classes with --classes",
                   FN_MAX_CLASSES, by_color ? "colours (masks must not be JPEG, or smoothed)" : "values");
}

static const fn_class *find_known(const char *label, bool by_value, const fn_class *known, int count) {
    for (int i = 0; i < count; i++) {
        char color[FN_COLOR_TEXT];
        if (by_value ? !strcmp(label, CPLSPrintf("%d", known[i].value))
                     : EQUAL(label, known[i].name) || EQUAL(label, fn_color_text(known[i].color, color)))
            return &known[i];
    }
    return nullptr;
}

/* A new class takes no value that means something else to the known ones. */
static int free_value(const fn_class_list *list, const fn_class *known, int known_count) {
    int value = 1;
    while (fn_class_with_value(list, value) >= 0 ||
           find_known(CPLSPrintf("%d", value), true, known, known_count))
        value++;
    return value;
}

static bool add_class(const fn_label_count *count, bool by_value, const fn_class *known, int known_count,
                      fn_class_list *list, fn_error *error) {
    char name[FN_LABEL_SIZE];
    long long value = 0;
    if (!by_value)
        value = free_value(list, known, known_count);
    else if (fn_label_is_number(count->label, &value) && (value < 0 || value > FN_MAX_CLASS_VALUE))
        return fn_fail(error,
                       "the labels hold the value %lld, and a map can hold 0 to %d. Declare it as nodata, or "
                       "list the classes with --classes",
                       value, FN_MAX_CLASS_VALUE);
    snprintf(name, sizeof name, "%s%s", by_value ? "class " : "", count->label);
    fn_class class = {.value = (int)value, .name = name};
    const fn_class *same = find_known(count->label, by_value, known, known_count);
    fn_choose_class_color(list->count, class.color);
    if (same && fn_class_with_value(list, same->value) < 0)
        class = *same;
    else if (!fn_label_is_color(count->color, class.color))
        fn_label_is_color(count->label, class.color);
    if (*count->name)
        class.name = count->name;
    if (!CPLIsUTF8(class.name, -1))
        return fn_fail(error,
                       "a class's name in the labels is not in UTF-8. A shapefile needs a .cpg file that "
                       "names its encoding");
    return fn_class_list_add(list, class, FN_NO_LABELS, error) &&
           fn_class_list_add_label(list, list->count - 1, count->label, error);
}

bool fn_classes_from_tally(const fn_label_tally *tally, const fn_class *known, int known_count,
                           bool shares_values, fn_class_list *list, fn_error *error) {
    fn_label_tally unified = {};
    bool ok = unify(tally, &unified, error);
    const kinds found = kinds_in(&unified);
    const bool by_value = !found.words && !found.colors;
    int shared = 0, same_colors = 0;
    for (int i = 0; ok && i < unified.count; i++) {
        char color[FN_COLOR_TEXT];
        const fn_class *same = find_known(unified.counts[i].label, by_value, known, known_count);
        shared += same != nullptr;
        same_colors += same && EQUAL(unified.counts[i].color, fn_color_text(same->color, color));
    }
    if (by_value && !shares_values && same_colors < shared && shared < fn_max(known_count, unified.count))
        shared = 0;
    for (int i = 0; ok && i < unified.count; i++)
        ok = add_class(&unified.counts[i], by_value, known, shared ? known_count : 0, list, error);
    fn_label_tally_free(&unified);
    return ok;
}
