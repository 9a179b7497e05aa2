#include "training/data/alignment.h"

#include "gdal_plugin/georeferencing.h"
#include "gdal_plugin/trap.h"

#include <gdal_alg.h>
#include <math.h>

enum { SAMPLES = 33 };
/* In pixels. A centre on the border of two pixels takes the second, however it was rounded. */
static constexpr double SAME_PLACE = 0.01;
static constexpr double TIE = 1e-5;
static constexpr double APPROXIMATION = 0.01;

static fn_shape shape_of(GDALDatasetH raster) {
    return (fn_shape){GDALGetRasterYSize(raster), GDALGetRasterXSize(raster)};
}

static void extend(OGREnvelope *box, double x, double y) {
    *box = (OGREnvelope){fmin(box->MinX, x), fmax(box->MaxX, x), fmin(box->MinY, y), fmax(box->MaxY, y)};
}

static fn_window window_in(OGREnvelope box, double margin, fn_shape limit) {
    const double left = fmax(floor(box.MinX - margin), 0), right = fmin(ceil(box.MaxX + margin), limit.width);
    const double top = fmax(floor(box.MinY - margin), 0),
                 bottom = fmin(ceil(box.MaxY + margin), limit.height);
    return left < right && top < bottom
               ? (fn_window){(int)left, (int)top, (int)(right - left), (int)(bottom - top)}
               : (fn_window){};
}

static OGREnvelope moved_box(const double affine[6], double x, double y, double width, double height) {
    OGREnvelope box = {INFINITY, -INFINITY, INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        double to_x, to_y;
        GDALApplyGeoTransform((double *)affine, x + (corner & 1) * width, y + (corner >> 1) * height, &to_x,
                              &to_y);
        extend(&box, to_x, to_y);
    }
    return box;
}

static bool compose(fn_alignment *a, GDALDatasetH image, GDALDatasetH labels) {
    double of_image[6], of_labels[6], to_labels[6], back[6];
    if (GDALGetGeoTransform(image, of_image) != CE_None ||
        GDALGetGeoTransform(labels, of_labels) != CE_None || !GDALInvGeoTransform(of_labels, to_labels))
        return false;
    GDALComposeGeoTransforms(of_image, to_labels, a->affine);
    if (GDALInvGeoTransform(a->affine, back))
        a->covered =
            window_in(moved_box(back, 0, 0, a->labels.width, a->labels.height), -SAME_PLACE, a->image);
    return true;
}

static bool is_same_grid(const fn_alignment *a) {
    const OGREnvelope box = moved_box(a->affine, 0, 0, a->image.width, a->image.height);
    return fabs(box.MinX) + fabs(box.MinY) + fabs(box.MaxX - a->labels.width) +
               fabs(box.MaxY - a->labels.height) <
           SAME_PLACE;
}

/* Adds the image's pixels at which a sample of one raster lies in the other. */
static void sample_overlap(const fn_alignment *a, bool from_labels, OGREnvelope *box) {
    const fn_shape from = from_labels ? a->labels : a->image, to = from_labels ? a->image : a->labels;
    for (int i = 0; i < SAMPLES * SAMPLES; i++) {
        const int row = i / SAMPLES, column = i % SAMPLES;
        const double own_x = 0.5 + (from.width - 1.0) * column / (SAMPLES - 1),
                     own_y = 0.5 + (from.height - 1.0) * row / (SAMPLES - 1);
        double x = own_x, y = own_y, z = 0;
        int ok = 0;
        if (GDALApproxTransform(a->transformer, from_labels, 1, &x, &y, &z, &ok) && ok && x >= 0 && y >= 0 &&
            x < to.width && y < to.height)
            extend(box, from_labels ? x : own_x, from_labels ? y : own_y);
    }
}

static bool reproject(fn_alignment *a, GDALDatasetH image, GDALDatasetH labels, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    void *exact = GDALCreateGenImgProjTransformer2(image, labels, nullptr);
    if (exact) {
        a->transformer = GDALCreateApproxTransformer(GDALGenImgProjTransform, exact, APPROXIMATION);
        GDALApproxTransformerOwnsSubtransformer(a->transformer, TRUE);
        OGREnvelope box = {INFINITY, -INFINITY, INFINITY, -INFINITY};
        sample_overlap(a, false, &box);
        sample_overlap(a, true, &box);
        a->covered = window_in(box, 1 + 2.0 * fn_max(a->image.width, a->image.height) / SAMPLES, a->image);
        trap.failed = false; /* points far from a projection's zone */
    }
    return fn_trap_end(&trap, exact != nullptr, "align the labels", GDALGetDescription(labels), error);
}

static bool stretch(fn_alignment *a) {
    const double across = (double)a->labels.width / a->image.width,
                 down = (double)a->labels.height / a->image.height;
    memcpy(a->affine, (double[]){0, across, 0, 0, 0, down}, sizeof a->affine);
    a->covered = (fn_window){0, 0, a->image.width, a->image.height};
    /* A mask that was resized may be rounded by a pixel. */
    return fabs(across - down) * fn_min(a->image.width, a->image.height) <= fmax(1, across);
}

bool fn_align_labels(fn_alignment *a, GDALDatasetH image, GDALDatasetH labels, fn_error *error) {
    *a = (fn_alignment){.image = shape_of(image), .labels = shape_of(labels)};
    /* The same grid is no accident, whatever coordinate systems they name. */
    const bool composed = compose(a, image, labels);
    if (composed && is_same_grid(a))
        return true;
    const fn_locator first = fn_locator_open(image), second = fn_locator_open(labels);
    const bool located = fn_is_located(image, first) && fn_is_located(labels, second);
    const bool affine =
        located && composed &&
        (!fn_is_on_earth(first.crs) || !fn_is_on_earth(second.crs) || OSRIsSame(first.crs, second.crs));
    fn_locator_close(first);
    fn_locator_close(second);
    if (located)
        return affine || reproject(a, image, labels, error);
    return stretch(a) || fn_fail(error,
                                 "%s has %d x %d pixels, and its labels %s have %d x %d. Only georeferencing "
                                 "in both could align them",
                                 GDALGetDescription(image), a->image.width, a->image.height,
                                 GDALGetDescription(labels), a->labels.width, a->labels.height);
}

void fn_alignment_free(fn_alignment *alignment) {
    if (alignment->transformer)
        GDALDestroyApproxTransformer(alignment->transformer);
}

/* The last cell may reach beyond the image. */
static double centre(double origin, double size, int cell, int limit) {
    const double start = origin + size * cell;
    return start < limit ? (start + fmin(start + size, limit)) / 2 : NAN;
}

static void align_line(const fn_alignment *a, const double *across, double down, int count, double *x,
                       double *y) {
    const double *t = a->affine;
    if (!a->transformer) {
        for (int i = 0; i < count; i++) {
            x[i] = t[0] + t[1] * across[i] + t[2] * down;
            y[i] = t[3] + t[4] * across[i] + t[5] * down;
        }
        return;
    }
    double z[FN_ALIGNED_SIDE] = {};
    int located[FN_ALIGNED_SIDE] = {}, inside = 0;
    for (; inside < count && !isnan(across[inside] + down); inside++)
        x[inside] = across[inside], y[inside] = down;
    CPLPushErrorHandler(CPLQuietErrorHandler);
    if (inside)
        GDALApproxTransform(a->transformer, FALSE, inside, x, y, z, located);
    CPLPopErrorHandler();
    for (int i = 0; i < count; i++)
        if (!located[i])
            x[i] = y[i] = NAN;
}

fn_window fn_align_cells(const fn_alignment *a, fn_lattice lattice, fn_window part, int *columns, int *rows) {
    double across[FN_ALIGNED_SIDE], x[FN_ALIGNED_SIDE], y[FN_ALIGNED_SIDE];
    const double width = a->labels.width, height = a->labels.height;
    const int *repeats = nullptr; /* a line of columns that all others have too */
    int left = INT32_MAX, top = INT32_MAX, right = -1, bottom = -1;
    for (int i = 0; i < part.width; i++)
        across[i] = centre(lattice.x, lattice.cell_width, part.x + i, a->image.width);
    for (int line = 0; line < part.height; line++, columns += part.width, rows += part.width) {
        const double down = centre(lattice.y, lattice.cell_height, part.y + line, a->image.height);
        const double upright_row = a->affine[3] + a->affine[5] * down + TIE;
        if (repeats && upright_row >= 0 && upright_row < height) {
            memcpy(columns, repeats, part.width * sizeof *columns);
            for (int i = 0; i < part.width; i++)
                rows[i] = (int)upright_row;
            top = fn_min(top, (int)upright_row), bottom = fn_max(bottom, (int)upright_row);
            continue;
        }
        align_line(a, across, down, part.width, x, y);
        for (int i = 0; i < part.width; i++) {
            const double column = x[i] + TIE, row = y[i] + TIE;
            columns[i] = rows[i] = -1;
            if (!(column >= 0 && row >= 0 && column < width && row < height))
                continue;
            columns[i] = (int)column, rows[i] = (int)row;
            left = fn_min(left, columns[i]), right = fn_max(right, columns[i]);
            top = fn_min(top, rows[i]), bottom = fn_max(bottom, rows[i]);
        }
        if (fn_is_upright(a) && columns[0] >= 0 && columns[part.width - 1] >= 0)
            repeats = columns;
    }
    return right < 0 ? (fn_window){} : (fn_window){left, top, right - left + 1, bottom - top + 1};
}

fn_window fn_align_window(const fn_alignment *a, fn_lattice lattice) {
    const double width = lattice.cell_width * lattice.size.width,
                 height = lattice.cell_height * lattice.size.height;
    if (!fn_area(fn_intersect(
            a->covered, window_in((OGREnvelope){lattice.x, lattice.x + width, lattice.y, lattice.y + height},
                                  0, a->image))))
        return (fn_window){};
    return a->transformer
               ? (fn_window){0, 0, a->labels.width, a->labels.height}
               : window_in(moved_box(a->affine, lattice.x, lattice.y, width, height), 0, a->labels);
}
