#include "cli/output/geopackage.h"

#include "gdal_plugin/paths.h"
#include "gdal_plugin/trap.h"

#include <ogr_srs_api.h>

bool fn_geopackage_may_replace(const char *target, fn_error *error) {
    static const char *const JOURNALS[] = {"-wal", "-journal"};
    for (int i = 0; i < FN_COUNT(JOURNALS); i++)
        if (fn_file_exists(CPLSPrintf("%s%s", target, JOURNALS[i])))
            return fn_fail(
                error, "%s is open in a program such as QGIS. Close it there or, if it is not, delete %s%s",
                target, target, JOURNALS[i]);
    return true;
}

static bool add_field(OGRLayerH layer, const char *name, OGRFieldType type, OGRFieldSubType subtype) {
    OGRFieldDefnH field = OGR_Fld_Create(name, type);
    OGR_Fld_SetSubType(field, subtype);
    const bool ok = OGR_L_CreateField(layer, field, FALSE) == OGRERR_NONE;
    OGR_Fld_Destroy(field);
    return ok;
}

bool fn_geopackage_create(fn_geopackage *p, const fn_delivery *delivery, const fn_layer_plan *plan,
                          OGRSpatialReferenceH crs, fn_error *error) {
    char *path = fn_delivery_path(delivery, "");
    p->target = delivery->target;
    fn_trap trap;
    fn_trap_begin(&trap);
    /* The delivery syncs the file once it is whole. */
    CPLSetThreadLocalConfigOption("OGR_SQLITE_SYNCHRONOUS", "OFF");
    p->file = GDALCreate(GDALGetDriverByName("GPKG"), path, 0, 0, 0, GDT_Unknown, nullptr);
    CPLSetThreadLocalConfigOption("OGR_SQLITE_SYNCHRONOUS", nullptr);
    CPLFree(path);
    /* Without a system, GDAL would say that the coordinates are degrees. */
    OGRSpatialReferenceH plane = OSRNewSpatialReference("LOCAL_CS[\"Undefined Cartesian SRS\"]");
    p->layer = p->file
                   ? GDALDatasetCreateLayer(p->file, plan->name, crs ? crs : plane, plan->geometry, nullptr)
                   : nullptr;
    OSRRelease(plane);
    bool ok = p->layer != nullptr;
    for (int i = 0; ok && i < FN_MOST_FIELDS && plan->fields[i].name; i++)
        ok = add_field(p->layer, plan->fields[i].name, plan->fields[i].type, OFSTNone);
    ok = ok && GDALDatasetStartTransaction(p->file, FALSE) == OGRERR_NONE;
    p->feature = ok ? OGR_F_Create(OGR_L_GetLayerDefn(p->layer)) : nullptr;
    return fn_trap_end(&trap, ok, "write", p->target, error);
}

bool fn_geopackage_add(const fn_geopackage *p, OGRGeometryH geometry, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    OGR_F_SetFID(p->feature, OGRNullFID);
    OGR_F_SetGeometryDirectly(p->feature, geometry);
    const bool ok = OGR_L_CreateFeature(p->layer, p->feature) == OGRERR_NONE;
    return fn_trap_end(&trap, ok, "write", p->target, error);
}

/* The table is as QGIS makes it, so that QGIS can add styles to it. */
static bool store_style(const fn_geopackage *p, const char *qml) {
    const struct {
        const char *name, *text;
        OGRFieldType type;
    } columns[] = {{"f_table_catalog", "", OFTString},
                   {"f_table_schema", "", OFTString},
                   {"f_table_name", OGR_L_GetName(p->layer), OFTString},
                   {"f_geometry_column", OGR_L_GetGeometryColumn(p->layer), OFTString},
                   {"styleName", OGR_L_GetName(p->layer), OFTString},
                   {"styleQML", qml, OFTString},
                   {"styleSLD", "", OFTString},
                   {"useAsDefault", "1", OFTInteger},
                   {"description", "", OFTString},
                   {"owner", "", OFTString},
                   {"ui", nullptr, OFTString},
                   {"update_time", nullptr, OFTDateTime}};
    const char *options[] = {"FID=id", nullptr};
    OGRLayerH table = GDALDatasetCreateLayer(p->file, "layer_styles", nullptr, wkbNone, (char **)options);
    bool ok = table != nullptr;
    for (int i = 0; ok && i < FN_COUNT(columns); i++)
        ok = add_field(table, columns[i].name, columns[i].type,
                       columns[i].type == OFTInteger ? OFSTBoolean : OFSTNone);
    OGRFeatureH row = ok ? OGR_F_Create(OGR_L_GetLayerDefn(table)) : nullptr;
    for (int i = 0; ok && i < FN_COUNT(columns); i++)
        if (columns[i].text)
            OGR_F_SetFieldString(row, i, columns[i].text);
    ok = ok && OGR_L_CreateFeature(table, row) == OGRERR_NONE;
    OGR_F_Destroy(row);
    return ok;
}

static void release(fn_geopackage *p) {
    OGR_F_Destroy(p->feature);
    if (p->file)
        GDALClose(p->file);
    *p = (fn_geopackage){.target = p->target};
}

bool fn_geopackage_finish(fn_geopackage *p, CPLXMLNode *style, fn_error *error) {
    char *qml = CPLSerializeXMLTree(style);
    CPLDestroyXMLNode(style);
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = GDALDatasetCommitTransaction(p->file) == OGRERR_NONE && store_style(p, qml);
    release(p);
    CPLFree(qml);
    return fn_trap_end(&trap, ok, "write", p->target, error);
}

void fn_geopackage_close(fn_geopackage *p) {
    CPLPushErrorHandler(CPLQuietErrorHandler);
    release(p);
    CPLPopErrorHandler();
}
