/* Reads a class file as people and spreadsheets save it. */
#include "training/data/classes.h"

#include "engine/base/arithmetic.h"
#include "gdal_plugin/options.h"

#include <cpl_csv.h>
#include <errno.h>

enum { VALUE, NAME, COLOR, LABELS, LABEL, COLUMNS };
enum { LARGEST_FILE = 1 << 20 };

static const char *const HEADINGS[COLUMNS][5] = {[VALUE] = {"value", "code", "id"},
                                                 [NAME] = {"name", "class name", "class_name", "class"},
                                                 [COLOR] = {"color", "colour"},
                                                 [LABELS] = {"labels"},
                                                 [LABEL] = {"label"}};

typedef struct {
    VSILFILE *file;
    char delimiter;
    int row, width;
    int columns[COLUMNS]; /* -1 if absent */
} table;

static char **next_row(table *t) {
    t->row++;
    return CSVReadParseLine2L(t->file, t->delimiter);
}

/* The earlier of a column's headings wins. */
static int find_column(char **cells, const char *const *headings) {
    char text[FN_LABEL_SIZE];
    for (; *headings; headings++)
        for (int i = 0; cells[i]; i++)
            if (EQUAL(fn_label_from(cells[i], text), *headings))
                return i;
    return -1;
}

static bool take_header(table *t, char **cells) {
    int known = 0;
    for (int column = 0; column < COLUMNS; column++)
        known += (t->columns[column] = find_column(cells, HEADINGS[column])) >= 0;
    /* Legends call a class's name its label. */
    const int meant = t->columns[NAME] < 0 ? NAME : LABELS;
    if (t->columns[meant] < 0)
        t->columns[meant] = t->columns[LABEL];
    t->width = CSLCount(cells);
    return known >= 2;
}

static bool find_header(table *t) {
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        *t = (table){t->file, .delimiter = *delimiter};
        VSIRewindL(t->file);
        for (char **cells; (cells = next_row(t));) {
            const bool found = take_header(t, cells);
            CSLDestroy(cells);
            if (found)
                return true;
        }
    }
    return false;
}

static const char *cell(const table *t, char **cells, int column) {
    return CSLGetField(cells, t->columns[column]);
}

static bool parse_color(const char *cell_text, unsigned char color[3]) {
    char text[FN_LABEL_SIZE];
    const char *start = cell_text + strspn(cell_text, " \t");
    start += *start == '#';
    if (fn_label_is_color(fn_label_from(CPLSPrintf("#%.64s", start), text), color))
        return true;
    double numbers[3];
    bool ok = fn_parse_numbers(cell_text, numbers, 3) == 3;
    for (int i = 0; ok && i < 3; i++) {
        ok = numbers[i] >= 0 && numbers[i] <= UINT8_MAX && numbers[i] == (int)numbers[i];
        color[i] = ok ? (unsigned char)numbers[i] : 0;
    }
    return ok;
}

static bool check_cells(const table *t, char **cells, bool *is_blank, fn_error *error) {
    char text[FN_LABEL_SIZE];
    *is_blank = true;
    for (int i = 0; cells[i]; i++) {
        *is_blank &= !*fn_label_from(cells[i], text);
        if (*text && i >= t->width)
            return fn_fail(error,
                           "it has more cells than the header. Put quotes around a text that holds '%c'",
                           t->delimiter);
    }
    for (int column = 0; column < LABEL; column++) {
        if (!CPLIsUTF8(cell(t, cells, column), -1))
            return fn_fail(error, "it is not in UTF-8. Save the file as CSV UTF-8");
        if (strchr(fn_label_from(cell(t, cells, column), text), '\n'))
            return fn_fail(error, "a cell has a line break, or a quote that is not closed");
    }
    return true;
}

static bool add_row(const table *t, char **cells, fn_class_list *list, fn_error *error) {
    char value[FN_LABEL_SIZE], name[FN_LABEL_SIZE], text[FN_LABEL_SIZE];
    long long number = list->count + 1;
    fn_label_from(cell(t, cells, VALUE), value);
    if (t->columns[VALUE] >= 0 &&
        !(fn_label_is_number(value, &number) && number >= 0 && number <= FN_MAX_CLASS_VALUE))
        return fn_fail(error, "value must be a whole number from 0 to %d, not '%s'", FN_MAX_CLASS_VALUE,
                       value);
    if (!*fn_label_from(cell(t, cells, NAME), name))
        snprintf(name, sizeof name, "class %lld", number);
    fn_class class = {.value = (int)number, .name = name};
    fn_choose_class_color(list->count, class.color);
    const bool has_color = *fn_label_from(cell(t, cells, COLOR), text);
    if (has_color && !parse_color(cell(t, cells, COLOR), class.color))
        return fn_fail(error, "color must be like #db0e9a, not '%s'", text);
    /* A colour that was chosen here says nothing about the labels. */
    snprintf(value, sizeof value, "%lld", number);
    const char *labels = cell(t, cells, LABELS);
    return fn_class_list_add(list, class,
                             *fn_label_from(labels, text) ? labels
                             : has_color                  ? ""
                                                          : value,
                             error);
}

static bool read_table(table *t, fn_class_list *list, fn_error *error) {
    if (!find_header(t))
        return fn_fail(error,
                       "no row has the headings value, name, color and labels, or two of them. The file "
                       "must be CSV in UTF-8");
    bool ok = true;
    for (char **cells; ok && (cells = next_row(t)); CSLDestroy(cells)) {
        bool is_blank;
        ok = check_cells(t, cells, &is_blank, error) && (is_blank || add_row(t, cells, list, error));
        if (!ok)
            fn_error_prefix(error, CPLSPrintf("row %d", t->row));
    }
    return ok && (list->count || fn_fail(error, "it lists no classes"));
}

/* GDAL would end a line at a zero byte. */
static bool check_text(VSILFILE *file, fn_error *error) {
    GByte *bytes = nullptr;
    vsi_l_offset size = 0;
    const bool ok =
        VSIIngestFile(file, nullptr, &bytes, &size, LARGEST_FILE) && strlen((const char *)bytes) == size;
    VSIFree(bytes);
    return ok || fn_fail(error, "it is not plain text. The file must be CSV in UTF-8");
}

bool fn_class_file_read(const char *path, fn_class_list *list, fn_error *error) {
    VSIStatBufL status;
    errno = 0;
    const bool found = VSIStatL(path, &status) == 0;
    if (found && (VSI_ISDIR(status.st_mode) || status.st_size > LARGEST_FILE))
        return fn_fail(error, "%s is not a class file: it is a folder, or larger than 1 MB", path);
    table t = {.file = found ? VSIFOpenL(path, "rb") : nullptr};
    if (!t.file)
        return fn_fail(error, "cannot open the class file %s: %s", path, VSIStrerror(errno ? errno : ENOENT));
    const bool ok = check_text(t.file, error) && read_table(&t, list, error);
    VSIFCloseL(t.file);
    CPLReadLineL(nullptr); /* frees GDAL's buffer */
    if (!ok)
        fn_error_prefix(error, path);
    return ok;
}
