#include "cli/results/area_report.h"

#include <math.h>

enum { FORMAT = 1 }; /* of the JSON */

/* A report takes a stretch of these. */
enum {
    ZONE_ID,
    ZONE,
    ON_MAP,
    VALUE,
    NAME,
    PIXELS,
    HECTARES,
    SHARE,
    POINTS,
    ADJUSTED,
    ADJUSTED_MARGIN,
    USERS,
    USERS_MARGIN,
    PRODUCERS,
    PRODUCERS_MARGIN,
    COLUMN_COUNT
};

static const fn_column COLUMNS[COLUMN_COUNT] = {
    [ZONE_ID] = {"zone_id", nullptr, FN_COUNTED},
    [ZONE] = {"zone", nullptr, FN_TEXT},
    [ON_MAP] = {"zone_on_map", nullptr, FN_TEXT},
    [VALUE] = {"value", "Value", FN_COUNTED},
    [NAME] = {"name", "Class", FN_TEXT},
    [PIXELS] = {"pixels", nullptr, FN_COUNTED},
    [HECTARES] = {"hectares", "Hectares", FN_HECTARES},
    [SHARE] = {"share", "Share", FN_SHARE},
    [POINTS] = {"points", "Points", FN_COUNTED},
    [ADJUSTED] = {"adjusted_hectares", "Adjusted ha", FN_HECTARES},
    [ADJUSTED_MARGIN] = {"adjusted_hectares_ci95", "±", FN_HECTARES},
    [USERS] = {"users_accuracy", "User's", FN_SHARE},
    [USERS_MARGIN] = {"users_accuracy_ci95", "±", FN_SHARE},
    [PRODUCERS] = {"producers_accuracy", "Producer's", FN_SHARE},
    [PRODUCERS_MARGIN] = {"producers_accuracy_ci95", "±", FN_SHARE}};

typedef struct {
    const fn_class_map *map;
    fn_table table;
    fn_cell cells[COLUMN_COUNT];
} report;

static report begin_report(fn_layout layout, const fn_class_map *map, int first, int last) {
    const int width = fn_max(fn_longest_name(&map->classes), (int)strlen("all mapped"));
    if (layout == FN_AS_JSON)
        printf("{\"format\": %d, ", FORMAT);
    return (report){map, .table = {layout, COLUMNS + first, last - first + 1, .text_width = width}};
}

static double hectares(const report *r, double square_metres) {
    return r->map->ground.known ? square_metres / FN_HECTARE : NAN;
}

static void print_row(report *r, double value, const char *name, fn_class_area area, double mapped) {
    r->cells[VALUE].number = value;
    r->cells[NAME].text = name;
    r->cells[PIXELS].number = (double)area.pixels;
    r->cells[HECTARES].number = hectares(r, area.square_metres);
    r->cells[SHARE].number = mapped > 0 ? area.square_metres / mapped : NAN;
    fn_table_row(&r->table, r->cells + (r->table.columns - COLUMNS));
}

/* Nodata is no class: it is in no share, and JSON has it apart. A zone without pixels has this row alone. */
static void print_totals(report *r, const fn_tally *tally) {
    const fn_class_area mapped = fn_tally_mapped(tally), nodata = fn_tally_of(tally, FN_NO_CLASS);
    if (r->table.layout == FN_AS_JSON) {
        fn_table_end(&r->table);
        fn_print_member(",\n ", (fn_column){"mapped_hectares", nullptr, FN_HECTARES},
                        (fn_cell){.number = hectares(r, mapped.square_metres)});
        fn_print_member(", ", (fn_column){"nodata_hectares", nullptr, FN_HECTARES},
                        (fn_cell){.number = hectares(r, nodata.square_metres)});
        return;
    }
    for (int i = POINTS; i < COLUMN_COUNT; i++)
        r->cells[i].number = NAN;
    if (r->table.layout == FN_FOR_READING)
        print_row(r, NAN, "all mapped", mapped, mapped.square_metres);
    if (nodata.pixels || !mapped.pixels)
        print_row(r, NAN, "nodata", nodata, 0);
}

static void begin_classes(report *r) {
    if (r->table.layout == FN_AS_JSON)
        printf("\"classes\": ");
    fn_table_begin(&r->table);
}

void fn_print_areas(fn_layout layout, const fn_class_map *map, const fn_tally *tally) {
    report r = begin_report(layout, map, VALUE, SHARE);
    const double mapped = fn_tally_mapped(tally).square_metres;
    begin_classes(&r);
    for (const fn_class *entry = map->classes.items; entry < map->classes.items + map->classes.count; entry++)
        print_row(&r, entry->value, entry->name, fn_tally_of(tally, entry->value), mapped);
    print_totals(&r, tally);
    if (layout == FN_AS_JSON)
        puts("}");
}

static void print_zone(report *r, const fn_zone *zone, bool first) {
    const fn_layout layout = r->table.layout;
    const bool beyond = !zone->whole;
    r->cells[ZONE_ID].number = (double)zone->id;
    r->cells[ZONE].text = zone->name;
    r->cells[ON_MAP].text = !beyond ? "all" : zone->tally.count ? "part" : "none";
    for (int i = ZONE_ID; layout == FN_AS_JSON && i <= ON_MAP; i++)
        fn_print_member(i > ZONE_ID ? ", " : first ? "\n{" : ",\n{", COLUMNS[i], r->cells[i]);
    if (layout == FN_AS_JSON)
        printf(", ");
    if (layout == FN_FOR_READING)
        printf("%sZone %s%s\n", first ? "" : "\n", zone->name,
               !beyond             ? ""
               : zone->tally.count ? " (reaches beyond the map)"
                                   : " (not on the map)");
    if (layout != FN_AS_CSV || first)
        begin_classes(r);
    const fn_class_names *classes = &r->map->classes;
    const double mapped = fn_tally_mapped(&zone->tally).square_metres;
    for (int i = 0; i < zone->tally.count; i++) {
        const fn_class_area area = zone->tally.classes[i];
        if (area.value != FN_NO_CLASS)
            print_row(r, area.value, classes->items[fn_class_names_find(classes, area.value)].name, area,
                      mapped);
    }
    print_totals(r, &zone->tally);
    if (layout == FN_AS_JSON)
        putchar('}');
}

void fn_print_zones(fn_layout layout, const fn_class_map *map, const fn_zones *zones) {
    report r = begin_report(layout, map, layout == FN_AS_CSV ? ZONE_ID : VALUE, SHARE);
    if (layout == FN_AS_JSON)
        printf("\"zones\": [");
    for (size_t i = 0; i < zones->count; i++)
        print_zone(&r, &zones->items[i], i == 0);
    if (layout == FN_AS_JSON)
        puts("]}");
}

static void put_estimate(report *r, int column, fn_estimate estimate) {
    r->cells[column].number = estimate.value;
    r->cells[column + 1].number = estimate.margin;
}

static void print_matrix_as_json(const fn_reference *reference) {
    const fn_error_matrix m = reference->matrix;
    const fn_estimate overall = fn_overall_accuracy(m);
    fn_print_member(",\n ", (fn_column){"overall_accuracy", nullptr, FN_SHARE},
                    (fn_cell){.number = overall.value});
    fn_print_member(", ", (fn_column){"overall_accuracy_ci95", nullptr, FN_SHARE},
                    (fn_cell){.number = overall.margin});
    printf(",\n \"unlabelled_points\": %d, \"points_off_map\": %d,\n \"matrix\": [", reference->unlabelled,
           reference->off_map);
    for (int i = 0; i < m.classes; i++)
        for (int j = 0; j < m.classes; j++)
            printf("%s%d", j ? ", " : i ? "],\n  [" : "\n  [", m.counts[i * m.classes + j]);
    puts("]]}");
}

static void print_matrix_for_reading(const fn_class_names *classes, const fn_reference *reference) {
    const fn_error_matrix m = reference->matrix;
    const fn_estimate overall = fn_overall_accuracy(m);
    printf("\nOverall accuracy: %.1f%% ± %.1f%%, from %zu points. Intervals are 95%%.\n", 100 * overall.value,
           100 * overall.margin, reference->count - (size_t)reference->off_map);
    printf("\nPoints by value on the map (rows) and label (columns):\n%7s", "");
    for (int j = 0; j < m.classes; j++)
        printf(" %6d", classes->items[j].value);
    for (int i = 0; i < m.classes; i++) {
        printf("\n%7d", classes->items[i].value);
        for (int j = 0; j < m.classes; j++)
            printf(" %6d", m.counts[i * m.classes + j]);
    }
    putchar('\n');
}

void fn_print_adjusted_areas(fn_layout layout, const fn_class_map *map, const fn_tally *tally,
                             const fn_reference *reference) {
    report r = begin_report(layout, map, VALUE, PRODUCERS_MARGIN);
    const fn_error_matrix m = reference->matrix;
    const double mapped = fn_tally_mapped(tally).square_metres;
    begin_classes(&r);
    for (int k = 0; k < m.classes; k++) {
        const fn_class *entry = &map->classes.items[k];
        /* Nothing on the ground is "uncertain": its area goes to the classes that its points turn out to be.
         */
        const bool real = !fn_is_uncertain(entry);
        const fn_estimate area = real ? fn_adjusted_area(m, k) : (fn_estimate){0, 0};
        r.cells[POINTS].number = fn_points_mapped_as(m, k);
        put_estimate(&r, ADJUSTED, (fn_estimate){hectares(&r, area.value), hectares(&r, area.margin)});
        put_estimate(&r, USERS, real ? fn_users_accuracy(m, k) : (fn_estimate){NAN, NAN});
        put_estimate(&r, PRODUCERS, fn_producers_accuracy(m, k));
        print_row(&r, entry->value, entry->name, fn_tally_of(tally, entry->value), mapped);
    }
    print_totals(&r, tally);
    if (layout == FN_AS_JSON)
        print_matrix_as_json(reference);
    else if (layout == FN_FOR_READING)
        print_matrix_for_reading(&map->classes, reference);
}
