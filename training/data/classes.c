#include "training/data/classes.h"

#include "engine/base/arithmetic.h"

#include <cpl_string.h>

#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xc2\xa0"
enum { MOST_DIGITS = 18 };

bool fn_label_is_number(const char *label, long long *number) {
    const char *digits = label + (*label == '-' || *label == '+'), *end = digits + strspn(digits, DIGITS);
    if (end == digits || end - digits > MOST_DIGITS || *(*end == '.' ? end + 1 + strspn(end + 1, "0") : end))
        return false;
    *number = strtoll(label, nullptr, 10);
    return true;
}

bool fn_label_is_color(const char *label, unsigned char color[3]) {
    if (*label != '#' || strlen(label) != FN_COLOR_TEXT - 1 ||
        label[1 + strspn(label + 1, DIGITS "abcdefABCDEF")])
        return false;
    for (int channel = 0; channel < 3; channel++)
        color[channel] = (unsigned char)(strtol(label + 1, nullptr, 16) >> (16 - 8 * channel));
    return true;
}

const char *fn_color_text(const unsigned char color[3], char text[FN_COLOR_TEXT]) {
    snprintf(text, FN_COLOR_TEXT, "#%02x%02x%02x", color[0], color[1], color[2]);
    return text;
}

static size_t space_at(const char *text) {
    return *text && strchr(" \t\r\n", *text) ? 1 : STARTS_WITH(text, NO_BREAK_SPACE) ? 2 : 0;
}

const char *fn_label_from(const char *text, char label[FN_LABEL_SIZE]) {
    size_t length = 0;
    while (space_at(text))
        text += space_at(text);
    for (size_t at = 0; text[at] && at < FN_LABEL_SIZE - 1; at += fn_max_size(1, space_at(text + at)))
        length = space_at(text + at) ? length : at + 1;
    while (length && (text[length] & 0xc0) == 0x80) /* a long one is cut between characters */
        length--;
    snprintf(label, FN_LABEL_SIZE, "%.*s", (int)length, text);
    long long number;
    if (fn_label_is_number(label, &number))
        snprintf(label, FN_LABEL_SIZE, "%lld", number);
    return label;
}

/* Where a label is, or belongs. */
static int place_of(const fn_class_list *list, const char *label, bool *found) {
    int low = 0, high = list->meaning_count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (STRCASECMP(list->meanings[middle].label, label) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *found = low < list->meaning_count && EQUAL(list->meanings[low].label, label);
    return low;
}

int fn_class_of_label(const fn_class_list *list, const char *label) {
    bool found;
    const int place = place_of(list, label, &found);
    return found ? list->meanings[place].class : -1;
}

int fn_class_named(const fn_class_list *list, const char *name) {
    for (int i = 0; i < list->count; i++)
        if (EQUAL(list->classes[i].name, name))
            return i;
    return -1;
}

int fn_class_with_value(const fn_class_list *list, int value) {
    for (int i = 0; i < list->count; i++)
        if (list->classes[i].value == value)
            return i;
    return -1;
}

int fn_class_called(const fn_class_list *list, const char *text) {
    char label[FN_LABEL_SIZE];
    long long value;
    const int named = fn_class_named(list, fn_label_from(text, label));
    return named < 0 && fn_label_is_number(label, &value) && value == (int)value
               ? fn_class_with_value(list, (int)value)
               : named;
}

static bool add_meaning(fn_class_list *list, int class, const char *text, bool implied, fn_error *error) {
    char label[FN_LABEL_SIZE];
    bool found;
    const int place = place_of(list, fn_label_from(text, label), &found);
    if (!found) {
        list->meanings = CPLRealloc(list->meanings, (list->meaning_count + 1) * sizeof *list->meanings);
        memmove(list->meanings + place + 1, list->meanings + place,
                (list->meaning_count++ - place) * sizeof *list->meanings);
        list->meanings[place] = (fn_meaning){CPLStrdup(label), class, implied};
        return true;
    }
    fn_meaning *known = &list->meanings[place];
    if (known->implied && !implied)
        *known = (fn_meaning){known->label, class, false};
    /* What two classes imply means neither. */
    if (known->implied && known->class != class)
        known->class = -1;
    return implied || known->class == class ||
           fn_fail(error, "the label %s stands for both '%s' and '%s'", label,
                   list->classes[known->class].name, list->classes[class].name);
}

bool fn_class_list_add_label(fn_class_list *list, int class, const char *label, fn_error *error) {
    return add_meaning(list, class, label, false, error);
}

/* Spaces and commas separate numbers and colours, but are part of words. */
static bool add_phrase(fn_class_list *list, int class, const char *phrase, fn_error *error) {
    char **words = CSLTokenizeString2(phrase, " ,\t\r\n", 0);
    const int count = CSLCount(words);
    int numbers = 0, colors = 0, bytes = 0;
    for (int i = 0; i < count; i++) {
        long long number = -1;
        unsigned char color[3];
        numbers += fn_label_is_number(words[i], &number);
        bytes += number >= 0 && number <= UINT8_MAX;
        colors += fn_label_is_color(words[i], color);
    }
    bool ok = count != 3 || bytes != 3 || !strchr(phrase, ',') ||
              fn_fail(error,
                      "the labels '%s' may be three values or one colour. Put only spaces between "
                      "values, and write colours as #rrggbb",
                      phrase);
    if (numbers + colors < count)
        ok = fn_class_list_add_label(list, class, phrase, error);
    for (int i = 0; ok && numbers + colors == count && i < count; i++)
        ok = fn_class_list_add_label(list, class, words[i], error);
    CSLDestroy(words);
    return ok;
}

bool fn_class_list_add(fn_class_list *list, fn_class class, const char *labels, fn_error *error) {
    const int index = list->count, same = fn_class_with_value(list, class.value);
    if (index == FN_MAX_CLASSES)
        return fn_fail(error, "a model can have at most %d classes", FN_MAX_CLASSES);
    if (same >= 0)
        return fn_fail(error,
                       "'%s' and '%s' both have the value %d. To merge labels, list them in one row's "
                       "column labels",
                       list->classes[same].name, class.name, class.value);
    class.name = CPLStrdup(class.name);
    list->classes[list->count++] = class;
    char color[FN_COLOR_TEXT], **phrases = CSLTokenizeString2(labels, "|;", 0);
    bool ok = add_meaning(list, index, class.name, true, error) &&
              (*labels || (add_meaning(list, index, CPLSPrintf("%d", class.value), false, error) &&
                           add_meaning(list, index, fn_color_text(class.color, color), true, error)));
    for (int i = 0; ok && phrases && phrases[i]; i++)
        ok = add_phrase(list, index, phrases[i], error);
    CSLDestroy(phrases);
    return ok;
}

char *fn_class_labels(const fn_class_list *list, int class) {
    const size_t size = (size_t)(list->meaning_count + 1) * (FN_LABEL_SIZE + 1);
    char *text = CPLCalloc(size, 1);
    bool after_words = false;
    size_t length = 0;
    for (int i = 0; i < list->meaning_count; i++) {
        const fn_meaning *meaning = &list->meanings[i];
        long long number;
        unsigned char color[3];
        if (meaning->class != class || meaning->implied)
            continue;
        const bool is_words =
            !fn_label_is_number(meaning->label, &number) && !fn_label_is_color(meaning->label, color);
        const char *separator = !length ? "" : is_words || after_words ? "|" : " ";
        length += (size_t)snprintf(text + length, size - length, "%s%s", separator, meaning->label);
        after_words = is_words;
    }
    return text;
}

void fn_class_list_free(fn_class_list *list) {
    for (int i = 0; i < list->count; i++)
        CPLFree((char *)list->classes[i].name);
    for (int i = 0; i < list->meaning_count; i++)
        CPLFree(list->meanings[i].label);
    CPLFree(list->meanings);
}
