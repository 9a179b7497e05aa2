/* frednet areas */
#include "cli/arguments.h"
#include "cli/results/area_report.h"
#include "cli/results/map_sweep.h"

enum { ZONES, ZONE_FIELD, REFERENCE, REFERENCE_FIELD, CLASSES, CSV, JSON, QUIET };

typedef struct {
    const fn_class_map *map;
    fn_tally tally;
    fn_reference reference;
} measurement;

static fn_layout layout_of(const fn_arguments *arguments) {
    return arguments->flags[JSON] ? FN_AS_JSON : arguments->flags[CSV] ? FN_AS_CSV : FN_FOR_READING;
}

static bool visit(void *context, fn_window window, const void *pixels, fn_error *error) {
    measurement *m = context;
    return fn_tally_pixels(&m->tally, &m->map->ground, m->map->format, window, pixels, nullptr, error) &&
           fn_reference_look_up(&m->reference, m->map->format, window, pixels, error);
}

static bool measure_map(const fn_arguments *arguments, fn_class_map *map, fn_error *error) {
    const char *points = arguments->flags[REFERENCE];
    measurement m = {.map = map};
    bool ok =
        (!points || fn_reference_read(&m.reference, points, arguments->flags[REFERENCE_FIELD], map, error)) &&
        fn_class_map_sweep(
            map, (fn_sweep){"Measuring", arguments->flags[QUIET] != nullptr, nullptr, visit, &m}, error);
    fn_class_map_adopt(map, &m.tally);
    ok = ok && (!points || fn_reference_compare(&m.reference, map, &m.tally, error));
    if (ok && points)
        fn_print_adjusted_areas(layout_of(arguments), map, &m.tally, &m.reference);
    else if (ok)
        fn_print_areas(layout_of(arguments), map, &m.tally);
    fn_reference_free(&m.reference);
    fn_tally_free(&m.tally);
    return ok;
}

static bool measure_zones(const fn_arguments *arguments, fn_class_map *map, fn_error *error) {
    fn_zones zones = {};
    const bool ok = fn_zones_measure(&zones, arguments->flags[ZONES], arguments->flags[ZONE_FIELD], map,
                                     arguments->flags[QUIET] != nullptr, error);
    for (size_t i = 0; ok && i < zones.count; i++)
        fn_class_map_adopt(map, &zones.items[i].tally);
    if (ok)
        fn_print_zones(layout_of(arguments), map, &zones);
    fn_zones_free(&zones);
    return ok;
}

static bool check_flags(const char *const *flags, fn_error *error) {
    if (flags[CSV] && flags[JSON])
        return fn_fail(error, "give either --csv or --json");
    if (flags[ZONES] && flags[REFERENCE])
        return fn_fail(
            error, "--reference is for the whole map. For one zone, map it with --aoi and sample that map");
    if (flags[ZONE_FIELD] && !flags[ZONES])
        return fn_fail(error, "--zone-field needs --zones");
    return !flags[REFERENCE_FIELD] || flags[REFERENCE] ||
           fn_fail(error, "--reference-field needs --reference");
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    fn_class_map map = {};
    const bool ok = check_flags(arguments->flags, error) &&
                    fn_class_map_open(&map, arguments->operands[0], error) &&
                    fn_class_names_read_file(&map.classes, arguments->flags[CLASSES], error) &&
                    (arguments->flags[ZONES] ? measure_zones : measure_map)(arguments, &map, error) &&
                    fn_finish_printing(error);
    fn_class_map_close(&map);
    return ok;
}

const fn_command fn_areas_command = {
    .name = "areas",
    .summary = "Measure the hectares of each class of a map",
    .details =
        "MAP is any raster of classes, a mosaic of them, or a .frednet file. Areas are those on the ground,\n"
        "in any coordinate system. With the labelled points of `frednet sample`, they are also adjusted for\n"
        "the map's errors, and come with accuracies and 95% intervals.\n",
    .operands = {"MAP"},
    .flags = {[ZONES] = {"zones", "FILE",
                         "Measure each polygon of this vector file, in any coordinate system"},
              [ZONE_FIELD] = {"zone-field", "NAME",
                              "The field that names a zone. Default: name, else the feature's id"},
              [REFERENCE] = {"reference", "FILE", "Labelled points: a random sample of this map"},
              [REFERENCE_FIELD] = {"reference-field", "NAME",
                                   "The field with their classes' values or names. Default: reference"},
              [CLASSES] = {"classes", "FILE", "A class file that names the map's values"},
              [CSV] = {"csv", nullptr, "Print CSV"},
              [JSON] = {"json", nullptr, "Print JSON"},
              [QUIET] = {"quiet", nullptr, "Show no progress"}},
    .run = run};
