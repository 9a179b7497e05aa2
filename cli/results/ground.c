#include "cli/results/ground.h"

#include "gdal_plugin/georeferencing.h"
#include "gdal_plugin/trap.h"

#include <cpl_conv.h>
#include <math.h>

/* Interpolating over this many metres errs by less than a millionth, away from the poles. */
static constexpr double NODE_SPACING = 5000;
/* Steps of this many metres are long against PROJ's rounding, and short against the globe. */
static constexpr double PROBE = 5;
enum { MOST_NODES = 257, LONGEST_PROBE = 32 };

typedef struct {
    double east, north;
} vector;

/* The ground under one pixel's side, by central differences over `reach` pixels each way. */
static bool measure_side(const fn_surveyor *surveyor, double x, double y, int axis, double reach,
                         vector *side) {
    *side = (vector){};
    for (int way = -1; way <= 1; way += 2) {
        fn_ground_step step;
        if (!fn_survey(surveyor, x, y, axis ? 0 : way * reach, axis ? way * reach : 0, &step))
            return false;
        side->east += way * step.metres * sin(step.azimuth * M_PI / 180) / (2 * reach);
        side->north += way * step.metres * cos(step.azimuth * M_PI / 180) / (2 * reach);
    }
    return true;
}

/* 0 if the pixel is off the globe. */
static double measure_pixel(const fn_surveyor *surveyor, double x, double y, double reach, vector sides[2]) {
    if (!measure_side(surveyor, x, y, 0, reach, &sides[0]) ||
        !measure_side(surveyor, x, y, 1, reach, &sides[1]))
        return 0;
    return fabs(sides[0].east * sides[1].north - sides[0].north * sides[1].east);
}

static void lay_lattice(fn_ground *ground, fn_window window, const vector sides[2]) {
    const int spans[] = {window.width - 1, window.height - 1};
    for (int axis = 0; axis < 2; axis++) {
        const double cells = ceil(spans[axis] * hypot(sides[axis].east, sides[axis].north) / NODE_SPACING);
        ground->nodes[axis] = 1 + (int)fmax(1, fmin(cells, fn_min(spans[axis], MOST_NODES - 1)));
        ground->nodes_per_pixel[axis] = (ground->nodes[axis] - 1.0) / fn_max(1, spans[axis]);
    }
    ground->stretch = fn_max(1, window.width / (ground->nodes[0] - 1));
    ground->areas = CPLCalloc((size_t)ground->nodes[0] * (size_t)ground->nodes[1], sizeof(double));
}

/* A world map has corners off the globe. They take the area of a pixel on it, in the same row if there is
 * one. */
static void fill_gaps(double *row, int count, double fallback) {
    int first = 0;
    while (first < count && row[first] == 0)
        first++;
    double last = first < count ? row[first] : fallback;
    for (int i = 0; i < count; i++)
        last = row[i] = row[i] > 0 ? row[i] : last;
}

/* Tries the centre first. */
static double measure_any_pixel(const fn_surveyor *surveyor, fn_window window, vector sides[2]) {
    static const double PLACES[] = {0.5, 0.25, 0.75, 0.05, 0.95};
    const int count = FN_COUNT(PLACES);
    double area = 0;
    for (int i = 0; area == 0 && i < count * count; i++)
        area = measure_pixel(surveyor, window.x + window.width * PLACES[i % count],
                             window.y + window.height * PLACES[i / count], 0.5, sides);
    return area;
}

static bool measure_lattice(fn_ground *ground, const fn_surveyor *surveyor, fn_window window) {
    vector sides[2] = {};
    const double typical = surveyor ? measure_any_pixel(surveyor, window, sides) : 1;
    if (typical == 0)
        return false;
    lay_lattice(ground, window, sides);
    const double reach = fmax(0.5, fmin(PROBE / sqrt(typical), LONGEST_PROBE));
    for (int j = 0; j < ground->nodes[1]; j++) {
        double *row = ground->areas + (size_t)j * (size_t)ground->nodes[0];
        for (int i = 0; surveyor && i < ground->nodes[0]; i++)
            row[i] = measure_pixel(surveyor, window.x + 0.5 + i / ground->nodes_per_pixel[0],
                                   window.y + 0.5 + j / ground->nodes_per_pixel[1], reach, sides);
        fill_gaps(row, ground->nodes[0], typical);
    }
    return true;
}

bool fn_ground_measure(fn_ground *ground, GDALDatasetH raster, fn_window window, fn_error *error) {
    *ground = (fn_ground){};
    fn_trap trap;
    fn_trap_begin(&trap);
    fn_surveyor *surveyor = fn_surveyor_open(raster, &ground->assumed);
    ground->known = surveyor != nullptr;
    const bool ok = measure_lattice(ground, surveyor, window);
    /* PROJ complains of places off the globe. */
    trap.failed &= !ok || !surveyor;
    fn_surveyor_close(surveyor);
    return fn_trap_end(&trap, ok, "measure areas on the ground (check the coordinate system) in",
                       GDALGetDescription(raster), error);
}

void fn_ground_free(fn_ground *ground) {
    CPLFree(ground->areas);
    ground->areas = nullptr;
}

static double between(double from, double to, double share) {
    return from + (to - from) * share;
}

double fn_ground_area(const fn_ground *ground, int x, int y, int length) {
    const double v = y * ground->nodes_per_pixel[1];
    const int j = fn_min((int)v, ground->nodes[1] - 2);
    const double *above = ground->areas + (size_t)j * (size_t)ground->nodes[0],
                 *below = above + ground->nodes[0];
    double area = 0;
    for (int piece; length > 0; x += piece, length -= piece) {
        piece = fn_min(length, ground->stretch);
        const double u = (x + 0.5 * (piece - 1)) * ground->nodes_per_pixel[0];
        const int i = fn_min((int)u, ground->nodes[0] - 2);
        area += piece * between(between(above[i], above[i + 1], u - i),
                                between(below[i], below[i + 1], u - i), v - j);
    }
    return area;
}
