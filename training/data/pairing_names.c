/* Pairs "Tile 1/images/a_RGB.jpg" with "Tile 1/masks/a_label.png". */
#include "training/data/pairing.h"

#include "gdal_plugin/options.h"

#include <ctype.h>

static const char *const LABEL_WORDS[] = {
    "mask", "masks",     "msk",         "label",  "labels",  "lbl",        "gt",
    "gts",  "truth",     "groundtruth", "ann",    "annot",   "annotation", "annotations",
    "ref",  "reference", "references",  "target", "targets", nullptr};
static const char *const IMAGE_WORDS[] = {"image", "images", "img",   "imgs", "imagery", "ortho", "orthos",
                                          "rgb",   "rgbi",   "rgbir", "irrg", "sat",     nullptr};
static const char *const EMPTY_WORDS[] = {"png",        "jpg",         "tif",  "tiff", "dir",
                                          "ground",     "noboundary",  "map",  "maps", "pred",
                                          "prediction", "predictions", nullptr};

/* From the strictest. */
typedef enum { WHOLE_NAME, WORDS_OF_PATH, FILE_NAME, WORDS_OF_FILE, NUMBERS_OF_FILE } key_kind;

typedef struct {
    char *key;
    int index;
    bool is_label;
} entry;

static int kind_of(char character) {
    const unsigned char c = (unsigned char)character;
    return isdigit(c) ? 1 : isalpha(c) || c > 127 ? 2 : 0;
}

/* Copies the next run of letters or of digits, and returns what follows it; null at the end. */
static const char *next_word(const char *text, char word[FN_MAX_PATH]) {
    while (*text && !kind_of(*text))
        text++;
    size_t length = 0;
    for (; text[length] && kind_of(text[length]) == kind_of(*text) && length < FN_MAX_PATH - 1; length++)
        word[length] = text[length];
    word[length] = '\0';
    return length ? text + length : nullptr;
}

/* The innermost folder that tells counts. */
int fn_label_likeness(const char *name) {
    int likeness = 0;
    char word[FN_MAX_PATH], **parts = CSLTokenizeString2(CPLResetExtension(name, ""), "/", 0);
    const int count = CSLCount(parts);
    for (int i = 0; i < count; i++) {
        int own = 0;
        for (const char *at = parts[i]; (at = next_word(at, word));)
            own = fn_find_word(LABEL_WORDS, word) >= 0           ? 1
                  : !own && fn_find_word(IMAGE_WORDS, word) >= 0 ? -1
                                                                 : own;
        /* Masks are often named after their images, as in masks/image_1.png. */
        likeness = own > 0 || (own && i + 1 < count) ? own : likeness;
    }
    CSLDestroy(parts);
    return likeness;
}

static bool is_common_word(const char *word) {
    return fn_find_word(LABEL_WORDS, word) >= 0 || fn_find_word(IMAGE_WORDS, word) >= 0 ||
           fn_find_word(EMPTY_WORDS, word) >= 0;
}

static char *key_of(const char *name, key_kind kind) {
    char *stem = CPLStrdup(CPLResetExtension(kind >= FILE_NAME ? CPLGetFilename(name) : name, ""));
    if (kind == WHOLE_NAME || kind == FILE_NAME)
        return stem;
    const size_t size = 2 * strlen(stem) + 2;
    char word[FN_MAX_PATH], *key = CPLCalloc(size, 1);
    for (const char *at = stem; (at = next_word(at, word));)
        if (kind == NUMBERS_OF_FILE ? isdigit((unsigned char)*word) : !is_common_word(word)) {
            CPLStrlcat(key, word, size);
            CPLStrlcat(key, " ", size);
        }
    CPLFree(stem);
    return key;
}

static int compare_entries(const void *first, const void *second) {
    const entry *a = first, *b = second;
    const int order = STRCASECMP(a->key, b->key);
    return order ? order : a->is_label - b->is_label;
}

bool fn_has_pairs(const fn_pairing *pairing) {
    for (int i = 0; i < pairing->images.count; i++)
        if (pairing->pairs[i].count)
            return true;
    return false;
}

static void pair_by_key(fn_pairing *pairing, key_kind kind, entry *entries) {
    int count = 0;
    for (int i = 0; i < pairing->images.count; i++)
        if (!pairing->pairs[i].count)
            entries[count++] = (entry){key_of(pairing->images.items[i].name, kind), i, false};
    for (int i = 0; i < pairing->labels.count; i++)
        if (!pairing->used[i])
            entries[count++] = (entry){key_of(pairing->labels.items[i].name, kind), i, true};
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    for (int first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && EQUAL(entries[end].key, entries[first].key);)
            end++;
        if (end - first != 2 || entries[first].is_label || !entries[first + 1].is_label ||
            (kind == NUMBERS_OF_FILE && !*entries[first].key))
            continue;
        fn_pair *pair = &pairing->pairs[entries[first].index];
        *pair = (fn_pair){1, CPLRealloc(pair->labels, sizeof *pair->labels), true};
        pair->labels[0] = entries[first + 1].index;
        pairing->used[pair->labels[0]] = true;
    }
    for (int i = 0; i < count; i++)
        CPLFree(entries[i].key);
}

void fn_pair_by_name(fn_pairing *pairing) {
    entry *entries = CPLCalloc((size_t)pairing->images.count + pairing->labels.count + 1, sizeof *entries);
    /* If any pair matches with its folders, then files in other folders are other scenes. */
    for (key_kind kind = 0; kind <= WORDS_OF_FILE && !(kind == FILE_NAME && fn_has_pairs(pairing)); kind++)
        pair_by_key(pairing, kind, entries);
    /* Polygons have a place, which shows a wrong guess. */
    if (pairing->of_vector_files && !fn_has_pairs(pairing))
        pair_by_key(pairing, NUMBERS_OF_FILE, entries);
    CPLFree(entries);
}
