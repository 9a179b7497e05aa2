#include "cli/results/specks.h"

#include "engine/base/growth.h"
#include "gdal_plugin/options.h"

#include <math.h>

/* A patch of just the minimum stays, however the sum of its pixels is rounded. */
static constexpr double TOLERANCE = 1e-9;

/* A run, as part of a patch. The patch's last run is its root, so nothing points at the rows that are let go.
 * Links are distances, which stay true when runs move. */
typedef struct {
    int x, y;
    int to_parent;
    int to_next; /* in a ring through the patch's edge; followed only in specks */
    /* These are the patch's, and hold at its root. */
    int value, top;
    double area;
} run;

typedef struct {
    int value, length;
    run *neighbour;
} border;

struct fn_speck_filter {
    fn_row_reader reader;
    const fn_ground *ground;
    double least_area;
    unsigned cut_sides;
    /* The rows from `first_row` to the last that was read. Each ends with a mark. */
    run *runs;
    size_t *row_starts;
    int first_row, rows;
    int settled_rows, wanted_row;
    border *borders; /* of one speck */
    bool met_neighbour;
    size_t border_count, run_capacity, row_capacity, border_capacity;
};

static run *row_start(const fn_speck_filter *f, int y) {
    return f->runs + f->row_starts[y - f->first_row];
}

static run *row_end(const fn_speck_filter *f, int y) {
    return row_start(f, y + 1) - 1;
}

static run *run_at(const fn_speck_filter *f, int x, int y) {
    run *found = row_start(f, y);
    for (ptrdiff_t count = row_end(f, y) - found; count > 1; count -= count / 2)
        found += found[count / 2].x <= x ? count / 2 : 0;
    return found;
}

static run *root_of(run *r) {
    for (; r->to_parent; r += r->to_parent)
        r->to_parent += r[r->to_parent].to_parent;
    return r;
}

static bool is_speck(const fn_speck_filter *f, const run *r) {
    return !r->to_parent && r->value != FN_NO_CLASS && r->area < f->least_area;
}

static void join(const fn_speck_filter *f, run *a, run *b) {
    a = root_of(a);
    b = root_of(b);
    if (a == b)
        return;
    run *early = a < b ? a : b, *late = a < b ? b : a;
    early->to_parent = (int)(late - early);
    late->area += early->area;
    late->top = fn_min(late->top, early->top);
    if (late->area < f->least_area) {
        const int after_early = early->to_next;
        early->to_next = late->to_next + early->to_parent;
        late->to_next = after_early - early->to_parent;
    }
}

static bool note_border(fn_speck_filter *f, const run *speck, run *neighbour, int length) {
    neighbour = root_of(neighbour);
    if (neighbour == speck || neighbour->value == FN_NO_CLASS)
        return true;
    f->met_neighbour = true;
    for (size_t back = 1; back <= fn_min_size(f->border_count, 4); back++)
        if (f->borders[f->border_count - back].neighbour == neighbour) {
            f->borders[f->border_count - back].length += length;
            return true;
        }
    if (!fn_reserve(&f->borders, &f->border_capacity, f->border_count + 1, sizeof *f->borders))
        return false;
    f->borders[f->border_count++] = (border){neighbour->value, length, neighbour};
    return true;
}

/* Runs that have no neighbour leave the ring, or a speck that grows layer by layer would take too long. */
static bool find_borders(fn_speck_filter *f, run *speck) {
    f->border_count = 0;
    bool ok = true;
    run *r = speck, *kept = speck;
    do {
        f->met_neighbour = false;
        ok = (!r->x || note_border(f, speck, r - 1, 1)) && note_border(f, speck, r + 1, 1);
        for (int y = r->y ? r->y - 1 : 1; y <= r->y + 1 && y < f->reader.source.height; y += 2)
            for (run *other = run_at(f, r->x, y); ok && other->x < r[1].x; other++)
                ok = note_border(f, speck, other, fn_min(other[1].x, r[1].x) - fn_max(other->x, r->x));
        if (f->met_neighbour || r == speck)
            kept = r;
        else
            kept->to_next += r->to_next;
        r += r->to_next;
    } while (ok && r != speck);
    return ok;
}

static int by_value(const void *a, const void *b) {
    const int first = ((const border *)a)->value, second = ((const border *)b)->value;
    return (first > second) - (first < second);
}

/* Of equally long ones, the lowest value. */
static int value_of_longest_border(fn_speck_filter *f) {
    qsort(f->borders, f->border_count, sizeof *f->borders, by_value);
    int best = FN_NO_CLASS;
    int64_t longest = 0, length = 0;
    for (size_t i = 0; i < f->border_count; i++) {
        length = (i && f->borders[i].value == f->borders[i - 1].value ? length : 0) + f->borders[i].length;
        if (length > longest) {
            longest = length;
            best = f->borders[i].value;
        }
    }
    return best;
}

/* A root in this row ends its patch, once the next row has been joined to it. */
static bool dissolve_specks(fn_speck_filter *f, int y) {
    for (run *r = row_start(f, y), *end = row_end(f, y); r < end; r++)
        while (is_speck(f, r)) {
            if (!find_borders(f, r))
                return false;
            if (!f->border_count)
                break;
            r->value = value_of_longest_border(f);
            for (size_t i = 0; i < f->border_count; i++)
                if (f->borders[i].value == r->value)
                    join(f, r, f->borders[i].neighbour);
        }
    return true;
}

/* Moves what is kept only when that is the smaller part, so each run moves about once. */
static void drop_old_rows(fn_speck_filter *f) {
    const int dropped = fn_min(f->wanted_row, f->settled_rows - 1) - f->first_row;
    if (dropped <= 0 || f->row_starts[dropped] < f->row_starts[f->rows] / 2)
        return;
    const size_t shift = f->row_starts[dropped];
    memmove(f->runs, f->runs + shift, (f->row_starts[f->rows] - shift) * sizeof *f->runs);
    f->first_row += dropped;
    f->rows -= dropped;
    for (int i = 0; i <= f->rows; i++)
        f->row_starts[i] = f->row_starts[i + dropped] - shift;
}

static bool touches_cut(const fn_speck_filter *f, const fn_value_run *r, int y) {
    return f->cut_sides & (FN_CUT_LEFT * !r->x | FN_CUT_RIGHT * (r[1].x == f->reader.source.width) |
                           FN_CUT_TOP * !y | FN_CUT_BOTTOM * (y == f->reader.source.height - 1));
}

static bool store_row(fn_speck_filter *f, int y) {
    const size_t start = f->rows ? f->row_starts[f->rows] : 0, end = start + (size_t)f->reader.count + 1;
    if (end > INT_MAX || !fn_reserve(&f->runs, &f->run_capacity, end, sizeof *f->runs) ||
        !fn_reserve(&f->row_starts, &f->row_capacity, (size_t)f->rows + 2, sizeof *f->row_starts))
        return false;
    f->row_starts[f->rows++] = start;
    f->row_starts[f->rows] = end;
    for (int i = 0; i <= f->reader.count; i++) {
        const fn_value_run *r = &f->reader.runs[i];
        const double area = r->value == FN_NO_CLASS || touches_cut(f, r, y)
                                ? INFINITY
                                : fn_ground_area(f->ground, r->x, y, r[1].x - r->x);
        f->runs[start + (size_t)i] = (run){r->x, y, .value = r->value, .top = y, .area = area};
    }
    return true;
}

/* The row above still has the values that it was read with: a patch changes only when it has ended. */
static void join_to_row_above(const fn_speck_filter *f, int y) {
    for (run *above = row_start(f, y - 1), *r = row_start(f, y), *end = row_end(f, y); r < end;) {
        if (above->value == r->value && r->value != FN_NO_CLASS)
            join(f, above, r);
        const int next = fn_min(above[1].x, r[1].x);
        above += above[1].x == next;
        r += r[1].x == next;
    }
}

static bool take_row(fn_speck_filter *f, fn_error *error) {
    const int y = f->reader.y;
    const bool last = y == f->reader.source.height - 1;
    drop_old_rows(f);
    if (!fn_read_row(&f->reader, error))
        return false;
    const bool stored = store_row(f, y);
    if (stored && y)
        join_to_row_above(f, y);
    if (!stored || (y && !dissolve_specks(f, y - 1)) || (last && !dissolve_specks(f, y)))
        return fn_fail_memory(error, "removing specks");
    f->settled_rows = y + 1;
    for (const run *r = row_start(f, y), *end = row_end(f, y); !last && r < end; r++)
        if (is_speck(f, r))
            f->settled_rows = fn_min(f->settled_rows, r->top);
    return true;
}

static bool read_filtered(void *context, fn_window window, void *pixels, fn_error *error) {
    fn_speck_filter *f = context;
    if (window.y < f->wanted_row)
        return fn_fail(error, "a map without specks can only be read from the top");
    f->wanted_row = window.y;
    while (f->settled_rows < window.y + window.height)
        if (!take_row(f, error))
            return false;
    size_t done = 0;
    for (int y = window.y, right = window.x + window.width; y < window.y + window.height; y++)
        for (run *r = run_at(f, window.x, y); r->x < right; r++) {
            const size_t length = (size_t)(fn_min(r[1].x, right) - fn_max(r->x, window.x));
            fn_fill_run(f->reader.source.format, pixels, done, done + length, root_of(r)->value);
            done += length;
        }
    return true;
}

fn_speck_filter *fn_speck_filter_open(fn_class_source source, const fn_ground *ground, double square_metres,
                                      unsigned cut_sides, fn_error *error) {
    if (!ground->known) {
        fn_error_set(error, "--min-area is in square metres, so it needs a raster that is georeferenced");
        return nullptr;
    }
    fn_speck_filter *filter = CPLMalloc(sizeof *filter);
    *filter = (fn_speck_filter){
        {.source = source}, ground, square_metres * (1 - TOLERANCE), .cut_sides = cut_sides};
    return filter;
}

void fn_speck_filter_close(fn_speck_filter *filter) {
    if (!filter)
        return;
    fn_row_reader_free(&filter->reader);
    free(filter->runs);
    free(filter->row_starts);
    free(filter->borders);
    CPLFree(filter);
}

fn_class_source fn_speck_filter_source(fn_speck_filter *filter) {
    fn_class_source filtered = filter->reader.source;
    filtered.read = read_filtered;
    filtered.context = filter;
    return filtered;
}

bool fn_parse_min_area(const char *text, double *square_metres, fn_error *error) {
    *square_metres = 0;
    return !text ||
           (fn_parse_numbers(text, square_metres, 1) == 1 && *square_metres >= 0 &&
            isfinite(*square_metres)) ||
           fn_fail(error, "--min-area takes square metres, such as 25 or 2.5, and not '%s'", text);
}
