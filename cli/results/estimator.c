#include "cli/results/estimator.h"

#include <math.h>
#include <stddef.h>

static constexpr double Z_95 = 1.96;
static constexpr double LARGEST_VARIANCE = 0.25;

typedef struct {
    double value, variance;
} quantity;

int fn_points_mapped_as(fn_error_matrix m, int k) {
    int points = 0;
    for (int j = 0; j < m.classes; j++)
        points += m.counts[(size_t)k * m.classes + j];
    return points;
}

/* The area that is `mapped` on the map and `actual` on the ground. */
static quantity part(fn_error_matrix m, int mapped, int actual) {
    const double area = m.areas[mapped];
    if (area == 0)
        return (quantity){};
    const int points = fn_points_mapped_as(m, mapped);
    const double share = (double)m.counts[(size_t)mapped * m.classes + actual] / points;
    return (quantity){area * share,
                      area * area * (points > 1 ? share * (1 - share) / (points - 1) : LARGEST_VARIANCE)};
}

/* Strata are sampled independently. */
static quantity sum(quantity a, quantity b) {
    return (quantity){a.value + b.value, a.variance + b.variance};
}

/* The class's area that the map gives to others. */
static quantity missed(fn_error_matrix m, int k) {
    quantity total = {};
    for (int i = 0; i < m.classes; i++)
        if (i != k)
            total = sum(total, part(m, i, k));
    return total;
}

static fn_estimate divided(quantity q, double by) {
    return by > 0 ? (fn_estimate){q.value / by, Z_95 * sqrt(q.variance) / by} : (fn_estimate){NAN, NAN};
}

fn_estimate fn_adjusted_area(fn_error_matrix m, int k) {
    return divided(sum(part(m, k, k), missed(m, k)), 1);
}

fn_estimate fn_users_accuracy(fn_error_matrix m, int k) {
    return divided(part(m, k, k), m.areas[k]);
}

fn_estimate fn_producers_accuracy(fn_error_matrix m, int k) {
    const quantity found = part(m, k, k), lost = missed(m, k);
    const double area = found.value + lost.value, share = area > 0 ? found.value / area : 0;
    return divided(
        (quantity){found.value, (1 - share) * (1 - share) * found.variance + share * share * lost.variance},
        area);
}

fn_estimate fn_overall_accuracy(fn_error_matrix m) {
    quantity right = {};
    double area = 0;
    for (int k = 0; k < m.classes; k++) {
        right = sum(right, part(m, k, k));
        area += m.areas[k];
    }
    return divided(right, area);
}
