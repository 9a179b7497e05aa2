#include "training/data/label_tally.h"

#include <cpl_conv.h>

static int compare(const fn_label_count *a, const fn_label_count *b) {
    long long first = INT64_MAX, second = INT64_MAX;
    fn_label_is_number(a->label, &first);
    fn_label_is_number(b->label, &second);
    const int order = first != second ? (first > second) - (first < second) : STRCASECMP(a->label, b->label);
    return order ? order : strcmp(a->color, b->color);
}

static void free_texts(fn_label_count count) {
    CPLFree((char *)count.label);
    CPLFree((char *)count.color);
    CPLFree((char *)count.name);
}

/* Of two spellings, the same one stays, whichever came first. */
static void keep_one(const char **kept, const char *other) {
    if (*other && (!**kept || strcmp(other, *kept) < 0)) {
        CPLFree((char *)*kept);
        *kept = CPLStrdup(other);
    }
}

void fn_label_tally_add(fn_label_tally *tally, fn_label_count count) {
    int low = 0, high = tally->count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (compare(&tally->counts[middle], &count) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < tally->count && !compare(&tally->counts[low], &count)) {
        tally->counts[low].pixels += count.pixels;
        keep_one(&tally->counts[low].label, count.label);
        keep_one(&tally->counts[low].name, count.name);
        return;
    }
    tally->counts = CPLRealloc(tally->counts, (tally->count + 1) * sizeof count);
    memmove(tally->counts + low + 1, tally->counts + low, (tally->count++ - low) * sizeof count);
    tally->counts[low] =
        (fn_label_count){CPLStrdup(count.label), CPLStrdup(count.color), CPLStrdup(count.name), count.pixels};
    if (tally->count > FN_MOST_LABELS) {
        tally->other_pixels += tally->counts[--tally->count].pixels;
        free_texts(tally->counts[tally->count]);
    }
}

void fn_label_tally_move(fn_label_tally *tally, fn_label_tally *from) {
    for (int i = 0; i < from->count; i++)
        fn_label_tally_add(tally, from->counts[i]);
    tally->other_pixels += from->other_pixels;
    fn_label_tally_free(from);
}

void fn_label_tally_free(fn_label_tally *tally) {
    for (int i = 0; i < tally->count; i++)
        free_texts(tally->counts[i]);
    CPLFree(tally->counts);
    *tally = (fn_label_tally){};
}
