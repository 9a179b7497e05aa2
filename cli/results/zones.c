#include "cli/results/zones.h"

#include "cli/results/map_sweep.h"
#include "cli/results/windows.h"
#include "engine/base/growth.h"
#include "gdal_plugin/polygons.h"
#include "gdal_plugin/trap.h"

typedef struct {
    fn_zones *zones;
    const fn_class_map *map;
    int name_field;
    fn_polygons *polygons; /* their values are the zones' places, from 1 */
    int *near;             /* the zones in the current row of windows */
    size_t near_count;
    unsigned char *inside;
    size_t inside_capacity;
} census;

static int by_id(const void *a, const void *b) {
    const int64_t first = ((const fn_zone *)a)->id, second = ((const fn_zone *)b)->id;
    return (first > second) - (first < second);
}

static bool add_zone(void *context, OGRFeatureH feature) {
    const census *s = context;
    fn_zones *zones = s->zones;
    if (!fn_reserve(&zones->items, &zones->capacity, zones->count + 1, sizeof *zones->items))
        return false;
    const char *name = s->name_field >= 0 ? OGR_F_GetFieldAsString(feature, s->name_field)
                                          : CPLSPrintf(CPL_FRMT_GIB, OGR_F_GetFID(feature));
    zones->items[zones->count++] = (fn_zone){OGR_F_GetFID(feature), .name = CPLStrdup(name)};
    return true;
}

/* Those far from the map too, which get their empty row. */
static bool list_zones(census *s, fn_polygon_layer *layer, const char *name, const char *field,
                       fn_error *error) {
    s->name_field = OGR_FD_GetFieldIndex(OGR_L_GetLayerDefn(layer->layer), field ? field : "name");
    if (field && s->name_field < 0 && !EQUAL(field, OGR_L_GetFIDColumn(layer->layer)))
        return fn_fail(error, "%s has no field \"%s\"", name, field);
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = fn_polygon_layer_search(layer, nullptr, add_zone, s) && s->zones->count;
    if (ok)
        qsort(s->zones->items, s->zones->count, sizeof(fn_zone), by_id);
    return fn_trap_end(&trap, ok, "read", name, error);
}

static bool find_place(void *context, OGRFeatureH feature, int *value, fn_error *error) {
    const fn_zones *zones = context;
    const fn_zone *zone =
        bsearch(&(fn_zone){.id = OGR_F_GetFID(feature)}, zones->items, zones->count, sizeof *zone, by_id);
    if (!zone || (zone > zones->items && zone[-1].id == zone->id) ||
        (zone + 1 < zones->items + zones->count && zone[1].id == zone->id))
        return fn_fail(error,
                       "the zones' features do not each have an id of their own; save them as a GeoPackage");
    *value = (int)(zone - zones->items) + 1;
    return true;
}

static bool find_windows(const census *s, const char *name, fn_error *error) {
    fn_zones *zones = s->zones;
    bool any = false;
    for (size_t i = 0; i < zones->count; i++) {
        fn_zone *zone = &zones->items[i];
        zone->window = fn_polygons_window(s->polygons, (int)i + 1);
        zone->whole = fn_area(zone->window) && !fn_polygons_reach_beyond(s->polygons, (int)i + 1);
        any |= fn_area(zone->window) > 0;
    }
    return any || fn_fail(error, "the zones of %s lie outside %s; check their coordinate system", name,
                          s->map->name);
}

static fn_window narrow(void *context, fn_window window) {
    census *s = context;
    const fn_zone *zones = s->zones->items;
    if (window.x == 0) {
        const fn_window row = {0, window.y, s->map->whole.width, window.height};
        s->near_count = 0;
        for (size_t i = 0; i < s->zones->count; i++)
            if (fn_area(fn_intersect(row, zones[i].window)))
                s->near[s->near_count++] = (int)i;
    }
    fn_window wanted = {};
    for (size_t i = 0; i < s->near_count; i++)
        wanted = fn_window_around(wanted, fn_intersect(window, zones[s->near[i]].window));
    return wanted;
}

static bool add_part(census *s, int index, fn_window window, const char *pixels, fn_error *error) {
    fn_zone *zone = &s->zones->items[index];
    const fn_window part = fn_intersect(window, zone->window);
    if (!fn_area(part))
        return true;
    const size_t pixel_bytes = (size_t)GDALGetDataTypeSizeBytes(s->map->format.type);
    bool ok = (fn_reserve(&s->inside, &s->inside_capacity, fn_area(part), 1) ||
               fn_fail_memory(error, "the zones")) &&
              fn_polygons_rasterize(s->polygons, fn_lattice_of(part, (fn_shape){part.height, part.width}),
                                    index + 1, GDT_Byte, s->inside, error);
    for (int y = 0; ok && y < part.height; y++) {
        const size_t at =
            (size_t)(part.y + y - window.y) * (size_t)window.width + (size_t)(part.x - window.x);
        ok = fn_tally_pixels(&zone->tally, &s->map->ground, s->map->format,
                             (fn_window){part.x, part.y + y, part.width, 1}, pixels + at * pixel_bytes,
                             s->inside + (size_t)y * (size_t)part.width, error);
    }
    return ok;
}

static bool visit(void *context, fn_window window, const void *pixels, fn_error *error) {
    census *s = context;
    bool ok = true;
    for (size_t i = 0; ok && i < s->near_count; i++)
        ok = add_part(s, s->near[i], window, pixels, error);
    return ok;
}

static void warn_of_uncovered(const fn_zones *zones) {
    size_t cut = 0, empty = 0;
    for (const fn_zone *zone = zones->items; zone < zones->items + zones->count; zone++) {
        cut += !zone->whole && zone->tally.count;
        empty += !zone->tally.count;
    }
    if (cut)
        CPLError(CE_Warning, CPLE_AppDefined,
                 "%zu of %zu zones reach beyond the map, and only their part on it is counted", cut,
                 zones->count);
    if (empty)
        CPLError(CE_Warning, CPLE_AppDefined, "%zu of %zu zones hold no pixel of the map", empty,
                 zones->count);
}

bool fn_zones_measure(fn_zones *zones, const char *name, const char *field, const fn_class_map *map,
                      bool quiet, fn_error *error) {
    census s = {.zones = zones, .map = map};
    fn_polygon_layer layer = {};
    if (fn_polygon_layer_open(&layer, name, "the zones", error) && list_zones(&s, &layer, name, field, error))
        s.polygons = fn_polygons_read(&layer, map->raster, find_place, zones, error);
    fn_polygon_layer_close(&layer);
    s.near = CPLCalloc(zones->count + 1, sizeof *s.near);
    const bool ok = s.polygons && find_windows(&s, name, error) &&
                    fn_class_map_sweep(map, (fn_sweep){"Measuring", quiet, narrow, visit, &s}, error);
    if (ok)
        warn_of_uncovered(zones);
    fn_polygons_free(s.polygons);
    CPLFree(s.near);
    free(s.inside);
    return ok;
}

void fn_zones_free(fn_zones *zones) {
    for (size_t i = 0; i < zones->count; i++) {
        CPLFree(zones->items[i].name);
        fn_tally_free(&zones->items[i].tally);
    }
    free(zones->items);
}
