/* Where the parts lie: within each scene, and on the ground. */
#include "training/report/pictures.h"
#include "training/report/sections.h"

#include <math.h>
#include <ogr_api.h>

enum {
    MOST_NAMED_SCENES = 48,
    SHEET_WIDTH = 1080,
    SHEET_AREA = 400000,
    LARGEST_SCENE_SIDE = 520,
    MOST_BACKDROP_PIXELS = 64 << 20,
    MOST_FOOTPRINTS = 50000,
    GROUND_SIDE = 480,
    GROUND_MARGIN = 12,
    SMALLEST_FOOTPRINT = 3,
};
static const uint32_t COLORS[FN_SPLITS] = {0x4393c3, 0xf4a521, 0xc51b7d, 0x8a9199};
static constexpr double DEGREE_KILOMETRES = 111.2;

static void choose_color(cairo_t *pen, fn_split split, double opacity) {
    const uint32_t color = COLORS[split];
    cairo_set_source_rgba(pen, (color >> 16) / 255.0, (color >> 8 & 255) / 255.0, (color & 255) / 255.0,
                          opacity);
}

static cairo_t *pen_for(cairo_surface_t *surface) {
    cairo_t *pen = cairo_create(surface);
    cairo_set_antialias(pen, CAIRO_ANTIALIAS_NONE);
    return pen;
}

static fn_shape shrunk(fn_shape shape, int side) {
    const double zoom = (double)side / fn_max(shape.width, shape.height);
    return (fn_shape){fn_max(1, (int)lround(shape.height * zoom)),
                      fn_max(1, (int)lround(shape.width * zoom))};
}

/* Paints a scene's patches into a box, from patch `*next` on. */
static void paint_patches(cairo_t *pen, const fn_dataset *data, int scene, int *next, fn_window box,
                          double opacity) {
    const fn_shape shape = data->scenes[scene].shape;
    for (; *next < data->patch_count && data->patches[*next].scene == scene; ++*next) {
        const fn_indexed_patch *patch = &data->patches[*next];
        const fn_window at = patch->window;
        const int left = fn_share(box.width, shape.width, at.x),
                  top = fn_share(box.height, shape.height, at.y);
        choose_color(pen, patch->split, patch->labelled ? opacity : opacity / 3);
        cairo_rectangle(pen, box.x + left, box.y + top,
                        fn_share(box.width, shape.width, at.x + at.width) - left,
                        fn_share(box.height, shape.height, at.y + at.height) - top);
        cairo_fill(pen);
    }
}

static void make_grey(cairo_t *pen, cairo_surface_t *imagery) {
    cairo_save(pen);
    cairo_set_operator(pen, CAIRO_OPERATOR_HSL_SATURATION);
    cairo_set_source_rgb(pen, 0.5, 0.5, 0.5);
    cairo_mask_surface(pen, imagery, 0, 0);
    cairo_restore(pen);
}

static bool put_named_scenes(const fn_page *page, fn_error *error) {
    const fn_dataset *data = page->data;
    const int side = fn_min(LARGEST_SCENE_SIDE, (int)sqrt((double)SHEET_AREA / data->scene_count));
    size_t pixels = 0;
    for (int scene = 0; scene < data->scene_count; scene++)
        pixels += fn_min_size(fn_shape_area(data->scenes[scene].shape), MOST_BACKDROP_PIXELS + 1);
    const bool has_backdrop = pixels <= MOST_BACKDROP_PIXELS;
    bool ok = true;
    fn_page_put(page, "<div class=\"scenes\">");
    for (int scene = 0, next = 0; ok && scene < data->scene_count; scene++) {
        const fn_shape shape = data->scenes[scene].shape, size = shrunk(shape, side);
        cairo_surface_t *surface =
            has_backdrop
                ? fn_imagery_picture(data, scene, (fn_window){0, 0, shape.width, shape.height}, size, error)
                : cairo_image_surface_create(CAIRO_FORMAT_ARGB32, size.width, size.height);
        if (!surface)
            return false;
        cairo_t *pen = pen_for(surface);
        make_grey(pen, surface);
        paint_patches(pen, data, scene, &next, (fn_window){0, 0, size.width, size.height},
                      has_backdrop ? 0.6 : 1);
        cairo_destroy(pen);
        fn_page_put(page, "<figure style=\"width:%dpx\">", side);
        ok = fn_page_picture(page, surface, "the parts of a scene", error);
        fn_page_put(page, "<figcaption>");
        fn_page_text(page, data->scenes[scene].name);
        fn_page_put(page, "</figcaption></figure>\n");
    }
    fn_page_put(page, "</div>\n");
    return ok;
}

static bool put_sheet(const fn_page *page, fn_error *error) {
    const fn_dataset *data = page->data;
    const int pitch = fn_max(1, (int)sqrt((double)SHEET_AREA / data->scene_count)),
              columns = SHEET_WIDTH / pitch;
    const int side = pitch - fn_min(3, pitch / 5);
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, columns * pitch,
                                                          fn_divide_up(data->scene_count, columns) * pitch);
    cairo_t *pen = pen_for(surface);
    for (int scene = 0, next = 0; scene < data->scene_count; scene++) {
        const fn_shape size = shrunk(data->scenes[scene].shape, side);
        paint_patches(pen, data, scene, &next,
                      (fn_window){scene % columns * pitch, scene / columns * pitch, size.width, size.height},
                      1);
    }
    cairo_destroy(pen);
    fn_page_put(page, "<figure>");
    const bool ok = fn_page_picture(page, surface, "the parts of all scenes", error);
    fn_page_put(page,
                "<figcaption>All scenes, row by row in the order of their ids.</figcaption></figure>\n");
    return ok;
}

/* The footprints are read twice: for their bounds, and then with a pen. */
typedef struct {
    cairo_t *pen;
    int count;
    double meridian; /* longitudes lie within 180 degrees of it, so a data set may cross the date line */
    OGREnvelope bounds;
    double across, down; /* pixels to a degree */
} ground_map;

static void add_corner(ground_map *map, double longitude, double latitude) {
    OGREnvelope *bounds = &map->bounds;
    if (!map->count++) {
        map->meridian = longitude;
        *bounds = (OGREnvelope){longitude, longitude, latitude, latitude};
    }
    longitude = map->meridian + remainder(longitude - map->meridian, 360);
    if (map->pen)
        cairo_line_to(map->pen, GROUND_MARGIN + (longitude - bounds->MinX) * map->across,
                      GROUND_MARGIN + (bounds->MaxY - latitude) * map->down);
    *bounds = (OGREnvelope){fmin(bounds->MinX, longitude), fmax(bounds->MaxX, longitude),
                            fmin(bounds->MinY, latitude), fmax(bounds->MaxY, latitude)};
}

static void fill_footprint(cairo_t *pen, fn_split split) {
    double left, top, right, bottom;
    cairo_path_extents(pen, &left, &top, &right, &bottom);
    if (fmax(right - left, bottom - top) < SMALLEST_FOOTPRINT) {
        cairo_new_path(pen);
        cairo_rectangle(pen, left - 1, top - 1, SMALLEST_FOOTPRINT, SMALLEST_FOOTPRINT);
    }
    choose_color(pen, split, 1);
    cairo_fill(pen);
}

static bool read_footprint(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    ground_map *map = context;
    char *text = (char *)sqlite3_column_text(row, 0);
    OGRGeometryH polygon = nullptr;
    if (text && OGR_G_CreateFromWkt(&text, nullptr, &polygon) == OGRERR_NONE &&
        OGR_G_GetGeometryCount(polygon)) {
        OGRGeometryH ring = OGR_G_GetGeometryRef(polygon, 0);
        for (int i = 0; i < OGR_G_GetPointCount(ring); i++)
            add_corner(map, OGR_G_GetX(ring, i), OGR_G_GetY(ring, i));
        if (map->pen)
            fill_footprint(map->pen, fn_split_named((const char *)sqlite3_column_text(row, 1)));
    }
    OGR_G_DestroyGeometry(polygon);
    return true;
}

static bool read_footprints(const fn_page *page, ground_map *map, fn_error *error) {
    return fn_run_query(page->run, read_footprint, map, error,
                        "SELECT footprint, split FROM patches WHERE footprint NOT NULL AND id % ? = 0", "i",
                        1 + page->data->patch_count / MOST_FOOTPRINTS);
}

static bool put_ground_map(const fn_page *page, fn_error *error) {
    ground_map map = {};
    if (!read_footprints(page, &map, error))
        return false;
    const OGREnvelope bounds = map.bounds;
    const double latitude = (bounds.MinY + bounds.MaxY) / 2, narrowing = cos(latitude * M_PI / 180);
    const double longitude = remainder((bounds.MinX + bounds.MaxX) / 2, 360);
    const double width = (bounds.MaxX - bounds.MinX) * narrowing, height = bounds.MaxY - bounds.MinY;
    if (!(width > 0 && width <= 360 && height > 0 && height <= 180))
        return true;
    map.down = GROUND_SIDE / fmax(width, 1.5 * height);
    map.across = map.down * narrowing;
    cairo_surface_t *surface =
        cairo_image_surface_create(CAIRO_FORMAT_ARGB32, (int)(width * map.down) + 2 * GROUND_MARGIN,
                                   (int)(height * map.down) + 2 * GROUND_MARGIN);
    map.pen = pen_for(surface);
    const bool drawn = read_footprints(page, &map, error);
    cairo_destroy(map.pen);
    if (!drawn) {
        cairo_surface_destroy(surface);
        return false;
    }
    fn_page_put(page, "<div><h3>On the ground</h3><figure class=\"ground\">");
    const bool ok = fn_page_picture(page, surface, "the parts on the ground", error);
    const double kilometres[] = {width * DEGREE_KILOMETRES, height * DEGREE_KILOMETRES};
    const int decimals = fmin(kilometres[0], kilometres[1]) < 10 ? 2 : 0;
    fn_page_put(
        page,
        "<figcaption>%.*f &times; %.*f km around %.3f&deg; %c, %.3f&deg; %c. North is up.</figcaption>"
        "</figure></div>\n",
        decimals, kilometres[0], decimals, kilometres[1], fabs(latitude), latitude < 0 ? 'S' : 'N',
        fabs(longitude), longitude < 0 ? 'W' : 'E');
    return ok;
}

static bool put_part(void *context, sqlite3_stmt *row, fn_error *error) {
    (void)error;
    const fn_page *page = context;
    const fn_split split = fn_split_named((const char *)sqlite3_column_text(row, 0));
    const int patches = sqlite3_column_int(row, 1);
    fn_page_put(page, "<span>");
    fn_page_swatch(page, COLORS[split]);
    fn_page_put(page, "%s, ", fn_part_name(split));
    fn_page_count(page, patches);
    fn_page_put(page, " patch%s</span> ", patches == 1 ? "" : "es");
    return true;
}

static bool put_balance(const fn_page *page, fn_error *error) {
    static const fn_page_column COLUMNS[] = {{"Class", FN_CELL_CLASS},
                                             {"Pixels", FN_CELL_COUNT},
                                             {"Training", FN_CELL_PERCENT},
                                             {"Validation", FN_CELL_PERCENT},
                                             {"Test", FN_CELL_PERCENT}};
    return fn_page_table(
        page, "Share of each part's labels, in per cent", COLUMNS,
        "SELECT id, sum(pixels), sum(CASE split WHEN 'train' THEN share END), "
        "sum(CASE split WHEN 'val' THEN share END), sum(CASE split WHEN 'test' THEN share END) "
        "FROM classes LEFT JOIN class_balance ON class = id GROUP BY id",
        error);
}

bool fn_report_split(const fn_page *page, fn_error *error) {
    fn_page_put(page, "<h2>The split</h2><p class=\"legend\">");
    if (!fn_run_query(page->run, put_part, (void *)page, error,
                      "SELECT split, patches FROM parts ORDER BY instr('train val test none', split)", ""))
        return false;
    fn_page_put(page, "</p>\n");
    if (!(page->data->scene_count > MOST_NAMED_SCENES ? put_sheet : put_named_scenes)(page, error))
        return false;
    fn_page_put(page, "<p class=\"note\">Patches without labels are paler.</p><div class=\"halves\">\n");
    const bool ok = put_balance(page, error) && put_ground_map(page, error);
    fn_page_put(page, "</div>\n");
    return ok;
}
