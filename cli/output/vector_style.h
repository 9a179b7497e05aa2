/* QGIS styles for the vector outputs, and the names of their fields. */
#pragma once

#include "cli/results/reference.h"

#include <cpl_minixml.h>

#define FN_VALUE_FIELD "value"
#define FN_MAP_CLASS_FIELD "map_class"

/* Each class in its colour. */
CPLXMLNode *fn_polygon_style(const fn_class_names *classes);
/* Shows which points are labelled, offers the classes in a list, and hides what the map says. */
CPLXMLNode *fn_sample_style(const fn_class_names *classes);
