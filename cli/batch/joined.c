#include "cli/batch/joined.h"

#include "cli/batch/faults.h"
#include "cli/batch/open_sheets.h"

#include <math.h>

enum { STRIP_PIXELS = 1 << 18 };

static size_t index_in(fn_window window, int x, int y) {
    return (size_t)(y - window.y) * (size_t)window.width + (size_t)(x - window.x);
}

static fn_window within(const fn_sheet *sheet, fn_window window) {
    return fn_window_moved(window, -sheet->window.x, -sheet->window.y);
}

static bool blame(const fn_plan *plan, fn_sheet *sheet, bool ok, const fn_error *error) {
    if (!ok)
        fn_note_fault(plan, sheet, error);
    return ok;
}

bool fn_mark_imagery(const fn_plan *plan, fn_sheet *sheet, fn_window window, unsigned char mark,
                     unsigned char *bytes, fn_error *error) {
    const fn_window part = fn_intersect(window, sheet->window);
    if (!fn_area(part))
        return true;
    const int lines = fn_clamp(STRIP_PIXELS / part.width, 1, part.height);
    float *planes =
        malloc(sizeof(float) * (size_t)lines * (size_t)part.width * (size_t)plan->blank->model->graph.bands);
    fn_entry *entry =
        planes || fn_fail_memory(error, "a sheet's mask") ? fn_sheet_take(plan, sheet, error) : nullptr;
    bool ok = entry != nullptr;
    for (int top = part.y; ok && top < part.y + part.height; top += lines) {
        const fn_window strip = fn_intersect(part, (fn_window){part.x, top, part.width, lines});
        const fn_source source = fn_imagery_source(&fn_taken_sheet(entry)->imagery);
        fn_coverage coverage;
        ok = blame(plan, sheet, source.read(source.context, within(sheet, strip), planes, &coverage, error),
                   error);
        for (int y = top; ok && coverage != FN_COVERS_NONE && y < top + strip.height; y++)
            for (int x = part.x; x < part.x + part.width; x++)
                if (!isnan(planes[index_in(strip, x, y)]))
                    bytes[index_in(window, x, y)] = mark;
    }
    fn_sheet_return(entry);
    free(planes);
    return ok;
}

/* The canvas counts from the anchor, and has its states. */
static bool paint_sheet(const fn_plan *plan, fn_sheet *sheet, fn_canvas onto, fn_error *error) {
    fn_entry *entry = fn_sheet_take(plan, sheet, error);
    onto.window = within(sheet, onto.window);
    const bool ok =
        entry && blame(plan, sheet, fn_imagery_paint(&fn_taken_sheet(entry)->imagery, &onto, error), error);
    fn_sheet_return(entry);
    return ok;
}

/* A sheet's nodata hides nothing, and its black collar hides no imagery. */
static void lay_over(const fn_canvas *from, const unsigned char *has_imagery, const fn_canvas *onto,
                     int bands) {
    const fn_window part = from->window;
    for (int y = part.y; y < part.y + part.height; y++)
        for (int x = part.x; x < part.x + part.width; x++) {
            const size_t i = index_in(part, x, y), to = index_in(onto->window, x, y);
            const unsigned char state = from->states[i];
            if (state == FN_PIXEL_NODATA ||
                (state == FN_PIXEL_BLACK && !has_imagery[i] && onto->states[to] == FN_PIXEL_VALID))
                continue;
            onto->states[to] = state;
            for (size_t band = 0; onto->planes && band < (size_t)bands; band++)
                onto->planes[band * fn_area(onto->window) + to] = from->planes[band * fn_area(part) + i];
        }
}

static bool paint_over(const fn_plan *plan, fn_sheet *sheet, fn_canvas onto, fn_error *error) {
    const int bands = plan->blank->model->graph.bands;
    fn_canvas own = {.window = fn_intersect(onto.window, sheet->window)};
    const size_t area = fn_area(own.window);
    if (!area)
        return true;
    own.planes = onto.planes ? malloc(area * (size_t)bands * sizeof(float)) : nullptr;
    own.states = calloc(2, area);
    const bool ok = ((own.states && (own.planes || !onto.planes)) || fn_fail_memory(error, "the imagery")) &&
                    paint_sheet(plan, sheet, own, error) &&
                    (!memchr(own.states, FN_PIXEL_BLACK, area) ||
                     fn_mark_imagery(plan, sheet, own.window, 1, own.states + area, error));
    if (ok)
        lay_over(&own, own.states + area, &onto, bands);
    free(own.planes);
    free(own.states);
    return ok;
}

static bool covers_any(fn_sheet **sheets, int index) {
    for (int i = 0; i < index; i++)
        if (fn_area(fn_intersect(sheets[i]->window, sheets[index]->window)))
            return true;
    return false;
}

/* From the lowest, and without those that are left out. Returns how many remain. */
static int stack(const fn_joined *joined, fn_sheet **sheets, int count) {
    fn_sheet *top = nullptr;
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (sheets[i] - joined->plan->sheets == joined->view.top)
            top = sheets[i];
        else if (!sheets[i]->left_out)
            sheets[kept++] = sheets[i];
    if (top)
        sheets[kept++] = top;
    return kept;
}

/* Where no sheet lies there is nodata. A canvas that comes with states is searched for collars, and keeps its
 * black there, as it does beyond a raster's edge. */
static bool paint(void *context, fn_canvas *onto, fn_error *error) {
    const fn_joined *joined = context;
    if (!onto->states) {
        if (!(onto->states = malloc(fn_area(onto->window))))
            return fn_fail_memory(error, "the imagery's mask");
        memset(onto->states, FN_PIXEL_NODATA, fn_area(onto->window));
    }
    const fn_canvas placed = {fn_window_moved(onto->window, joined->view.frame.x, joined->view.frame.y),
                              onto->planes, onto->states};
    int count;
    fn_sheet **sheets = fn_sheets_under(&joined->plan->mosaics[joined->view.mosaic], placed.window, &count);
    count = stack(joined, sheets, count);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = (covers_any(sheets, i) ? paint_over : paint_sheet)(joined->plan, sheets[i], placed, error);
    CPLFree(sheets);
    return ok;
}

static bool read_window(void *context, fn_window window, float *planes, fn_coverage *coverage,
                        fn_error *error) {
    const fn_joined *joined = context;
    return fn_read_painted((fn_painter){paint, context, joined->plan->blank->model->graph.bands}, window,
                           planes, coverage, error);
}

fn_source fn_joined_source(fn_joined *joined) {
    return (fn_source){read_window, joined, joined->plan->blank->model->graph.bands};
}
