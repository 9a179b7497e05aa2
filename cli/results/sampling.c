/* Each pixel has an exponentially distributed key whose rate is its area, and the lowest keys of a class are
 * its sample. Only the keys that beat those at hand are ever drawn: the area between two such is exponential
 * too (Efraimidis and Spirakis 2006). */
#include "cli/results/sampling.h"

#include "cli/results/map_sweep.h"
#include "engine/base/growth.h"
#include "engine/base/random.h"

#include <math.h>

/* By default the sample has this many points, or so many for each class if that is more. */
enum { USUAL_POINTS = 500, USUAL_POINTS_A_CLASS = 75, USUAL_LEAST = 50, FEWEST = 2, HINTS = 256 };

typedef struct {
    double key;
    int x, y;
} candidate;

typedef struct {
    fn_class_area mapped;
    fn_random random;
    double bar, skip; /* the key to beat, and the area until a pixel does */
    candidate *candidates;
    size_t count, capacity;
    int drawn;
} stratum;

typedef struct {
    const fn_class_map *map;
    fn_sample_design design;
    size_t most_drawn; /* from one stratum */
    fn_value_run *runs;
    size_t run_capacity;
    int count;
    stratum strata[FN_MOST_STRATA];
    uint8_t hints[HINTS];
} sampler;

static int by_key(const void *a, const void *b) {
    const double first = ((const candidate *)a)->key, second = ((const candidate *)b)->key;
    return (first > second) - (first < second);
}

static void keep_lowest(stratum *s, size_t count) {
    qsort(s->candidates, s->count, sizeof *s->candidates, by_key);
    s->count = fn_min_size(s->count, count);
    s->bar = s->candidates[s->count - 1].key;
}

static bool offer(stratum *s, size_t most_drawn, int x, int y, int length, double area) {
    const double pixel = area / length;
    s->mapped.pixels += length;
    s->mapped.square_metres += area;
    for (const int end = x + length; s->skip < (end - x) * pixel; x++) {
        x = fn_min(end - 1, x + (int)(s->skip / pixel));
        if (!fn_reserve(&s->candidates, &s->capacity, s->count + 1, sizeof *s->candidates))
            return false;
        const double key = -log1p(fn_random_between(&s->random, 0, 1) * expm1(-pixel * s->bar)) / pixel;
        s->candidates[s->count++] = (candidate){key, x, y};
        if (s->count == 2 * most_drawn)
            keep_lowest(s, most_drawn);
        s->skip = -log1p(-fn_random_between(&s->random, 0, 1)) / s->bar;
        length = end - x - 1;
    }
    s->skip -= length * pixel;
    return true;
}

static stratum *stratum_of(sampler *s, int value) {
    uint8_t *hint = &s->hints[(unsigned)value % HINTS];
    if (*hint < s->count && s->strata[*hint].mapped.value == value)
        return &s->strata[*hint];
    int i = 0;
    while (i < s->count && s->strata[i].mapped.value != value)
        i++;
    if (i == FN_MOST_STRATA)
        return nullptr;
    if (i == s->count)
        s->strata[s->count++] =
            (stratum){{.value = value}, fn_random_stream(s->design.seed, (uint64_t)value), .bar = INFINITY};
    *hint = (uint8_t)i;
    return &s->strata[i];
}

static bool offer_run(sampler *s, const fn_value_run *run, int y, fn_error *error) {
    const fn_ground *ground = &s->map->ground;
    stratum *own = stratum_of(s, run->value);
    if (!own)
        return fn_fail(error, "it holds more than %d classes, too many to sample", FN_MOST_STRATA);
    /* In pieces whose pixels are as good as equal. */
    for (int x = run->x, length; x < run[1].x; x += length) {
        length = fn_min(run[1].x - x, ground->stretch);
        if (!offer(own, s->most_drawn, x, y, length, fn_ground_area(ground, x, y, length)))
            return fn_fail_memory(error, "the sample");
    }
    return true;
}

static bool visit(void *context, fn_window window, const void *pixels, fn_error *error) {
    sampler *s = context;
    const size_t row_bytes = (size_t)window.width * (size_t)GDALGetDataTypeSizeBytes(s->map->format.type);
    bool ok = fn_reserve(&s->runs, &s->run_capacity, (size_t)window.width + 1, sizeof *s->runs) ||
              fn_fail_memory(error, "the sample");
    for (int y = 0; ok && y < window.height; y++) {
        const int count = fn_find_runs(s->map->format, (const char *)pixels + y * row_bytes, window.x,
                                       window.width, s->runs, error);
        ok = count >= 0;
        for (int i = 0; ok && i < count; i++)
            ok = s->runs[i].value == FN_NO_CLASS || offer_run(s, &s->runs[i], window.y + y, error);
    }
    return ok;
}

/* The class that is furthest below its share, of those with pixels left. */
static stratum *neediest(sampler *s) {
    stratum *found = nullptr;
    for (stratum *own = s->strata; own < s->strata + s->count; own++)
        if (own->drawn < own->mapped.pixels &&
            (!found || own->mapped.square_metres * (found->drawn + 0.5) >
                           found->mapped.square_metres * (own->drawn + 0.5)))
            found = own;
    return found;
}

static int usual_points(int classes, int least) {
    return fn_max(USUAL_POINTS, classes * fn_max(USUAL_POINTS_A_CLASS, least));
}

static bool allocate(sampler *s, int *total, fn_error *error) {
    const int points =
        s->design.points ? s->design.points : usual_points(s->count, s->design.least_per_class);
    const int least =
        s->design.least_per_class
            ? s->design.least_per_class
            : fn_clamp(points * USUAL_LEAST / USUAL_POINTS_A_CLASS / s->count, FEWEST, USUAL_LEAST);
    for (stratum *own = s->strata; own < s->strata + s->count; own++)
        *total += own->drawn = (int)fmin(least, (double)own->mapped.pixels);
    if (*total > fn_min(points, FN_MOST_POINTS))
        return fn_fail(error,
                       "%d classes with at least %d points each need %d points, and the sample may have %d",
                       s->count, least, *total, fn_min(points, FN_MOST_POINTS));
    for (stratum *own; *total < points && (own = neediest(s)); ++*total)
        own->drawn++;
    return true;
}

static bool collect(sampler *s, fn_sample *sample, int total, fn_error *error) {
    if (!(sample->points = calloc((size_t)total + 1, sizeof *sample->points)))
        return fn_fail_memory(error, "the points");
    fn_random order = fn_random_stream(s->design.seed, (uint64_t)FN_NO_CLASS);
    for (stratum *own = s->strata; own < s->strata + s->count; own++) {
        keep_lowest(own, (size_t)own->drawn);
        for (const candidate *c = own->candidates; c < own->candidates + own->count; c++) {
            const size_t place = fn_random_below(&order, (uint64_t)sample->count + 1);
            sample->points[sample->count++] = sample->points[place];
            sample->points[place] = (fn_sample_point){c->x, c->y, own->mapped.value};
        }
        if (!fn_tally_add(&sample->mapped, own->mapped, error))
            return false;
    }
    return true;
}

bool fn_sample_draw(fn_sample *sample, const fn_class_map *map, fn_sample_design design, fn_error *error) {
    /* The classes are not known yet, so this allows for the most that there can be. */
    const int most_by_default = design.least_per_class + USUAL_POINTS_A_CLASS * FN_MOST_STRATA;
    sampler s = {map, design, .most_drawn = (size_t)(design.points ? design.points : most_by_default)};
    int total = 0;
    const bool ok =
        fn_class_map_sweep(map, (fn_sweep){"Sampling", design.quiet, nullptr, visit, &s}, error) &&
        (s.count || fn_fail(error, "%s holds only nodata", map->name)) && allocate(&s, &total, error) &&
        collect(&s, sample, total, error);
    for (int i = 0; i < s.count; i++)
        free(s.strata[i].candidates);
    free(s.runs);
    return ok;
}

void fn_sample_free(fn_sample *sample) {
    free(sample->points);
    fn_tally_free(&sample->mapped);
}
