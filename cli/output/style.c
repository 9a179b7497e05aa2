#include "cli/output/style.h"

#include "gdal_plugin/paths.h"
#include "gdal_plugin/trap.h"

#include <cpl_minixml.h>

/* QGIS drops an attribute that it does not know when it saves a style. */
#define MARK "writtenBy"

char *fn_style_path(const char *raster) {
    return CPLStrdup(CPLResetExtension(raster, "qml"));
}

bool fn_style_is_safe(const fn_map *map, const char *raster) {
    const char *imagery = map->imagery.handles.name;
    return !fn_same_file(CPLResetExtension(raster, CPLGetExtension(imagery)), imagery);
}

static void add_palette(CPLXMLNode *renderer, const fn_legend *legend) {
    CPLAddXMLAttributeAndValue(renderer, "type", "paletted");
    CPLAddXMLAttributeAndValue(renderer, "band", "1");
    CPLXMLNode *palette = CPLCreateXMLNode(renderer, CXT_Element, "colorPalette");
    for (const fn_class *entry = legend->entries; entry < legend->entries + legend->count; entry++) {
        CPLXMLNode *node = CPLCreateXMLNode(palette, CXT_Element, "paletteEntry");
        CPLAddXMLAttributeAndValue(node, "value", CPLSPrintf("%d", entry->value));
        CPLAddXMLAttributeAndValue(
            node, "color", CPLSPrintf("#%02x%02x%02x", entry->color[0], entry->color[1], entry->color[2]));
        CPLAddXMLAttributeAndValue(node, "alpha", "255");
        CPLAddXMLAttributeAndValue(node, "label", entry->name);
    }
}

static void add_grey_ramp(CPLXMLNode *renderer) {
    CPLAddXMLAttributeAndValue(renderer, "type", "singlebandgray");
    CPLAddXMLAttributeAndValue(renderer, "grayBand", "1");
    CPLAddXMLAttributeAndValue(renderer, "gradient", "BlackToWhite");
    CPLXMLNode *stretch = CPLCreateXMLNode(renderer, CXT_Element, "contrastEnhancement");
    CPLCreateXMLElementAndValue(stretch, "minValue", "0");
    CPLCreateXMLElementAndValue(stretch, "maxValue", "1");
    CPLCreateXMLElementAndValue(stretch, "algorithm", "StretchToMinimumMaximum");
}

bool fn_write_style(const fn_map *map, const char *raster, fn_error *error) {
    CPLXMLNode *root = CPLCreateXMLNode(nullptr, CXT_Element, "qgis");
    CPLAddXMLAttributeAndValue(root, "version", "3.22.0");
    CPLAddXMLAttributeAndValue(root, "styleCategories", "Symbology");
    CPLAddXMLAttributeAndValue(root, MARK, FN_DRIVER_NAME);
    CPLXMLNode *renderer =
        CPLCreateXMLNode(CPLCreateXMLNode(root, CXT_Element, "pipe"), CXT_Element, "rasterrenderer");
    CPLAddXMLAttributeAndValue(renderer, "opacity", "1");
    CPLAddXMLAttributeAndValue(renderer, "alphaBand", "-1");
    if (map->options.output == FN_OUTPUT_CLASSES)
        add_palette(renderer, &map->legend);
    else
        add_grey_ramp(renderer);
    char *path = fn_style_path(raster);
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = CPLSerializeXMLTreeToFile(root, path);
    CPLFree(path);
    CPLDestroyXMLNode(root);
    return fn_trap_end(&trap, ok, "write", "the QGIS style", error);
}

bool fn_style_is_ours(const char *path) {
    CPLPushErrorHandler(CPLQuietErrorHandler);
    CPLXMLNode *tree = CPLParseXMLFile(path);
    CPLPopErrorHandler();
    const bool ours = tree && CPLGetXMLValue(tree, "=qgis." MARK, nullptr);
    CPLDestroyXMLNode(tree);
    return ours;
}
