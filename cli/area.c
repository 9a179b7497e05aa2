#include "cli/area.h"

#include "gdal_plugin/georeferencing.h"

static bool refuse_outside(const char *path, OGRLayerH layer, GDALDatasetH raster, fn_error *error) {
    OGRSpatialReferenceH crs = OGR_L_GetSpatialRef(layer);
    const fn_locator locator = fn_locator_open(raster);
    fn_error_set(error, "the area of interest %s lies outside the imagery, if it is in %s", path,
                 fn_is_on_earth(crs) && fn_is_on_earth(locator.crs) ? OSRGetName(crs)
                                                                    : "the imagery's coordinates");
    fn_locator_close(locator);
    return false;
}

bool fn_area_read_on(const char *path, GDALDatasetH raster, fn_area_of_interest *area, fn_error *error) {
    area->window = (fn_window){0, 0, GDALGetRasterXSize(raster), GDALGetRasterYSize(raster)};
    if (!path)
        return true;
    fn_polygon_layer layer = {};
    bool ok = fn_polygon_layer_open(&layer, path, "the area of interest", error) &&
              (area->polygons = fn_polygons_read(&layer, raster, nullptr, nullptr, error));
    if (ok) {
        area->window = fn_polygons_window(area->polygons, 0);
        ok = fn_area(area->window) || refuse_outside(path, layer.layer, raster, error);
    }
    fn_polygon_layer_close(&layer);
    return ok;
}

bool fn_area_read(const char *path, const fn_map *map, fn_area_of_interest *area, fn_error *error) {
    return fn_area_read_on(path, fn_imagery_raster(&map->imagery), area, error);
}

void fn_area_free(fn_area_of_interest *area) {
    fn_polygons_free(area->polygons);
}

bool fn_area_mask(const fn_area_of_interest *area, fn_window window, fn_shape size, unsigned char *inside,
                  fn_error *error) {
    if (area->polygons)
        return fn_polygons_rasterize(area->polygons, fn_lattice_of(window, size), 0, GDT_Byte, inside, error);
    memset(inside, 1, fn_shape_area(size));
    return true;
}
