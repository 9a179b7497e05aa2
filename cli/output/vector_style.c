#include "cli/output/vector_style.h"

#include "engine/base/arithmetic.h"

#include <cpl_string.h>

/* How QGIS writes NULL in a list of choices. */
#define NULL_CHOICE "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"

/* The attributes come in pairs of name and value. */
#define ELEMENT(parent, name, ...) add_element(parent, name, (const char *const[]){__VA_ARGS__, nullptr})

static CPLXMLNode *add_element(CPLXMLNode *parent, const char *name, const char *const *attributes) {
    CPLXMLNode *node = CPLCreateXMLNode(parent, CXT_Element, name);
    for (; *attributes; attributes += 2)
        CPLAddXMLAttributeAndValue(node, attributes[0], attributes[1]);
    return node;
}

static void add_option(CPLXMLNode *options, const char *name, const char *value) {
    ELEMENT(options, "Option", "type", "QString", "name", name, "value", value);
}

static CPLXMLNode *add_symbol(CPLXMLNode *symbols, const char *name, const char *type) {
    return ELEMENT(symbols, "symbol", "name", name, "type", type, "alpha", "1");
}

/* Returns its options. */
static CPLXMLNode *add_layer(CPLXMLNode *symbol, const char *kind) {
    return ELEMENT(ELEMENT(symbol, "layer", "class", kind, "enabled", "1"), "Option", "type", "Map");
}

CPLXMLNode *fn_polygon_style(const fn_class_names *classes) {
    CPLXMLNode *root = ELEMENT(nullptr, "qgis", "version", "3.22.0", "styleCategories", "Symbology");
    CPLXMLNode *renderer = ELEMENT(root, "renderer-v2", "type", "categorizedSymbol", "attr", FN_VALUE_FIELD);
    CPLXMLNode *categories = ELEMENT(renderer, "categories", nullptr),
               *symbols = ELEMENT(renderer, "symbols", nullptr);
    for (const fn_class *entry = classes->items; entry < classes->items + classes->count; entry++) {
        char value[16], color[32];
        snprintf(value, sizeof value, "%d", entry->value);
        snprintf(color, sizeof color, "%d,%d,%d,255", entry->color[0], entry->color[1], entry->color[2]);
        ELEMENT(categories, "category", "value", value, "symbol", value, "label", entry->name, "render",
                "true");
        CPLXMLNode *fill = add_layer(add_symbol(symbols, value, "fill"), "SimpleFill");
        add_option(fill, "color", color);
        /* Without a hairline, the background shows between neighbours. */
        add_option(fill, "outline_color", color);
        add_option(fill, "outline_width", "0");
    }
    return root;
}

/* A dot in a ring, which leaves the ground at the point in view. */
static void add_markers(CPLXMLNode *root) {
    static const struct {
        const char *label, *filter, *color;
    } STATES[] = {{"to label", "coalesce(trim(\"" FN_REFERENCE_FIELD "\"), '') = ''", "255,220,0,255"},
                  {"labelled", "ELSE", "0,200,255,255"}};
    CPLXMLNode *renderer = ELEMENT(root, "renderer-v2", "type", "RuleRenderer");
    CPLXMLNode *rules = ELEMENT(renderer, "rules", "key", "all"),
               *symbols = ELEMENT(renderer, "symbols", nullptr);
    for (int i = 0; i < FN_COUNT(STATES); i++) {
        const char *name = STATES[i].label;
        ELEMENT(rules, "rule", "key", name, "symbol", name, "label", name, "filter", STATES[i].filter);
        CPLXMLNode *symbol = add_symbol(symbols, name, "marker");
        CPLXMLNode *marker = add_layer(symbol, "SimpleMarker"), *dot = add_layer(symbol, "SimpleMarker");
        add_option(dot, "size", "0.5");
        add_option(dot, "color", STATES[i].color);
        add_option(dot, "outline_style", "no");
        add_option(marker, "name", "circle");
        add_option(marker, "size", "4");
        add_option(marker, "color", "0,0,0,0");
        add_option(marker, "outline_color", STATES[i].color);
        add_option(marker, "outline_width", "0.6");
    }
}

static CPLXMLNode *add_widget(CPLXMLNode *fields, const char *field, const char *type) {
    CPLXMLNode *widget = ELEMENT(ELEMENT(fields, "field", "name", field), "editWidget", "type", type);
    return ELEMENT(ELEMENT(widget, "config", nullptr), "Option", "type", "Map");
}

CPLXMLNode *fn_sample_style(const fn_class_names *classes) {
    CPLXMLNode *root = ELEMENT(nullptr, "qgis", "version", "3.22.0", "styleCategories",
                               "Symbology|Fields|Forms|AttributeTable");
    add_markers(root);
    CPLXMLNode *fields = ELEMENT(root, "fieldConfiguration", nullptr);
    CPLXMLNode *choices =
        ELEMENT(add_widget(fields, FN_REFERENCE_FIELD, "ValueMap"), "Option", "name", "map", "type", "List");
    add_option(ELEMENT(choices, "Option", "type", "Map"), "(not labelled)", NULL_CHOICE);
    for (const fn_class *entry = classes->items; entry < classes->items + classes->count; entry++)
        if (!fn_is_uncertain(entry))
            add_option(ELEMENT(choices, "Option", "type", "Map"), entry->name,
                       CPLSPrintf("%d", entry->value));
    /* A labeller who sees the map's answer leans towards it. */
    static const char *const COLUMNS[] = {"fid", FN_REFERENCE_FIELD, FN_MAP_VALUE_FIELD, FN_MAP_CLASS_FIELD};
    CPLXMLNode *columns = ELEMENT(ELEMENT(root, "attributetableconfig", nullptr), "columns", nullptr);
    for (int i = 0; i < FN_COUNT(COLUMNS); i++) {
        ELEMENT(columns, "column", "type", "field", "name", COLUMNS[i], "hidden", i < 2 ? "0" : "1", "width",
                "-1");
        if (i >= 2)
            add_widget(fields, COLUMNS[i], "Hidden");
    }
    ELEMENT(ELEMENT(root, "editable", nullptr), "field", "name", "fid", "editable", "0");
    CPLCreateXMLElementAndValue(root, "previewExpression", "\"fid\"");
    return root;
}
