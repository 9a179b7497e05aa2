/* frednet sample */
#include "cli/arguments.h"
#include "cli/output/geopackage.h"
#include "cli/output/overwriting.h"
#include "cli/output/vector_style.h"
#include "cli/results/sampling.h"
#include "cli/results/table.h"
#include "cli/results/vector_frame.h"

enum { POINTS, MIN_PER_CLASS, SEED, CLASSES, OVERWRITE, QUIET };
enum { REFERENCE, MAP_VALUE, MAP_CLASS };

static const fn_layer_plan PLAN = {"sample",
                                   wkbPoint,
                                   {[REFERENCE] = {FN_REFERENCE_FIELD, OFTString},
                                    [MAP_VALUE] = {FN_MAP_VALUE_FIELD, OFTInteger},
                                    [MAP_CLASS] = {FN_MAP_CLASS_FIELD, OFTString}}};

static bool read_design(const fn_arguments *arguments, fn_sample_design *design, fn_error *error) {
    int64_t points = 0, least_per_class = 0, seed = 1;
    const bool ok = fn_flag_whole(arguments, POINTS, 2, FN_MOST_POINTS, &points, error) &&
                    fn_flag_whole(arguments, MIN_PER_CLASS, 2, FN_MOST_POINTS, &least_per_class, error) &&
                    fn_flag_whole(arguments, SEED, 0, INT_MAX, &seed, error);
    design->points = (int)points;
    design->least_per_class = (int)least_per_class;
    design->seed = (uint64_t)seed;
    design->quiet = arguments->flags[QUIET] != nullptr;
    return ok;
}

static bool check_output(const fn_arguments *arguments, const fn_class_map *map, fn_error *error) {
    const char *target = arguments->operands[1];
    return fn_check_replacing(target, fn_class_map_uses_file(map, target), arguments->flags[OVERWRITE],
                              error) &&
           fn_geopackage_may_replace(target, error);
}

static bool add_point(const fn_geopackage *package, const fn_vector_frame *placement,
                      const fn_class_names *classes, fn_sample_point point, fn_error *error) {
    double x = point.x + 0.5, y = point.y + 0.5;
    if (!fn_place_on_map(placement, &x, &y))
        return fn_fail(error, "the map's georeferencing gives no place to pixel %d, %d", point.x, point.y);
    OGRGeometryH geometry = OGR_G_CreateGeometry(wkbPoint);
    OGR_G_SetPoint_2D(geometry, 0, x, y);
    OGR_F_SetFieldInteger(package->feature, MAP_VALUE, point.value);
    OGR_F_SetFieldString(package->feature, MAP_CLASS,
                         classes->items[fn_class_names_find(classes, point.value)].name);
    return fn_geopackage_add(package, geometry, error);
}

static bool write_points(const fn_delivery *delivery, const fn_class_map *map, const fn_sample *sample,
                         uint64_t seed, fn_error *error) {
    const fn_vector_frame placement = fn_vector_frame_open(map->raster);
    fn_geopackage package = {};
    bool ok = fn_geopackage_create(&package, delivery, &PLAN, placement.locator.crs, error);
    if (ok)
        GDALSetMetadataItem(package.layer, "FREDNET_SEED", CPLSPrintf("%d", (int)seed), nullptr);
    for (int i = 0; ok && i < sample->count; i++)
        ok = add_point(&package, &placement, &map->classes, sample->points[i], error);
    ok = ok && fn_geopackage_finish(&package, fn_sample_style(&map->classes), error);
    fn_geopackage_close(&package);
    fn_vector_frame_close(placement);
    return ok;
}

static void print_summary(const fn_class_map *map, const fn_sample *sample, const char *target) {
    static const fn_column COLUMNS[] = {{"value", "Value", FN_COUNTED},
                                        {"name", "Class", FN_TEXT},
                                        {"share", "Share", FN_SHARE},
                                        {"points", "Points", FN_COUNTED}};
    fn_table table = {FN_FOR_READING, COLUMNS, FN_COUNT(COLUMNS),
                      .text_width = fn_longest_name(&map->classes)};
    const double total = fn_tally_mapped(&sample->mapped).square_metres;
    fn_table_begin(&table);
    for (const fn_class_area *own = sample->mapped.classes;
         own < sample->mapped.classes + sample->mapped.count; own++) {
        int points = 0;
        for (int i = 0; i < sample->count; i++)
            points += sample->points[i].value == own->value;
        const char *name = map->classes.items[fn_class_names_find(&map->classes, own->value)].name;
        fn_table_row(&table, (fn_cell[]){{.number = own->value},
                                         {.text = name},
                                         {.number = own->square_metres / total},
                                         {.number = points}});
    }
    printf("Wrote %d points to %s. Fill in their field \"" FN_REFERENCE_FIELD
           "\", and give the file to `frednet areas --reference`.\n",
           sample->count, target);
}

static bool deliver(const fn_arguments *arguments, fn_class_map *map, fn_sample_design design,
                    fn_error *error) {
    fn_sample sample = {};
    fn_delivery delivery;
    fn_catch_interruptions();
    bool ok = fn_delivery_begin(&delivery, arguments->operands[1], error) &&
              fn_sample_draw(&sample, map, design, error);
    fn_class_map_adopt(map, &sample.mapped);
    ok = ok && write_points(&delivery, map, &sample, design.seed, error) && fn_check_interruption(error) &&
         check_output(arguments, map, error) && fn_delivery_commit(&delivery, error);
    fn_delivery_end(&delivery);
    if (ok && !design.quiet)
        print_summary(map, &sample, arguments->operands[1]);
    fn_sample_free(&sample);
    return ok;
}

static bool run(const fn_arguments *arguments, fn_error *error) {
    if (!EQUAL(CPLGetExtension(arguments->operands[1]), "gpkg"))
        return fn_fail(error, "%s must end in .gpkg", arguments->operands[1]);
    fn_sample_design design = {};
    fn_class_map map = {};
    const bool ok = read_design(arguments, &design, error) &&
                    fn_class_map_open(&map, arguments->operands[0], error) &&
                    fn_class_names_read_file(&map.classes, arguments->flags[CLASSES], error) &&
                    check_output(arguments, &map, error) && deliver(arguments, &map, design, error);
    fn_class_map_close(&map);
    return ok;
}

const fn_command fn_sample_command = {
    .name = "sample",
    .summary = "Draw random points to label, for checking a map",
    .details = "MAP is a raster of classes, or a .frednet file. POINTS is a new GeoPackage with a stratified "
               "random\n"
               "sample. Open it in QGIS, and choose in the field \"" FN_REFERENCE_FIELD
               "\" what is really at each point.\n"
               "`frednet areas MAP --reference POINTS` then gives error-adjusted areas and accuracies.\n",
    .operands = {"MAP", "POINTS"},
    .flags = {[POINTS] = {"points", "N", "How many. Default: 500, or 75 for each class if that is more"},
              [MIN_PER_CLASS] = {"min-per-class", "N",
                                 "The fewest in any class. Default: 50, or fewer in a small sample"},
              [SEED] = {"seed", "N", "The same seed draws the same points. Default: 1"},
              [CLASSES] = {"classes", "FILE", "A class file that names the map's values"},
              [OVERWRITE] = {"overwrite", nullptr, "Replace an output that exists, and the labels in it"},
              [QUIET] = {"quiet", nullptr, "Print nothing"}},
    .run = run};
