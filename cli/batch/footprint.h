/* A raster's outline in longitude and latitude, as GeoJSON wants it. */
#pragma once

#include "gdal_plugin/georeferencing.h"

#include <json.h>

/* Gives a feature its "geometry" and "bbox". The geometry is null if the raster is not placed on the Earth.
 */
void fn_put_footprint(json_object *feature, GDALDatasetH raster);
