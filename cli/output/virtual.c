/* The outputs that compute nothing: a descriptor, and a VRT that reads one through the pixel function. */
#include "cli/output/delivery.h"
#include "gdal_plugin/descriptor.h"
#include "gdal_plugin/map_description.h"
#include "gdal_plugin/pixel_function.h"
#include "gdal_plugin/trap.h"

#include <cpl_minixml.h>

static bool write_descriptor(const fn_job *job, const char *suffix, fn_error *error) {
    char *path = fn_delivery_path(job->delivery, suffix);
    const bool ok = fn_descriptor_write(fn_descriptor_of(job->map), path, job->delivery->folder, error);
    CPLFree(path);
    return ok;
}

bool fn_write_descriptor(const fn_job *job, fn_error *error) {
    return write_descriptor(job, "", error);
}

static void add_source(CPLXMLNode *band, const fn_job *job) {
    CPLXMLNode *source = CPLCreateXMLNode(band, CXT_Element, "SimpleSource");
    CPLSetXMLValue(source, "SourceFilename.#relativeToVRT", "1");
    CPLSetXMLValue(source, "SourceFilename",
                   CPLSPrintf("%s" FN_VRT_DESCRIPTOR_SUFFIX, CPLGetFilename(job->delivery->target)));
    CPLSetXMLValue(source, "OpenOptions.OOI.#key", FN_POSITIONS_OPTION);
    char key[FN_HASH_TEXT];
    fn_positions_key(job->map, key);
    CPLSetXMLValue(source, "OpenOptions.OOI", key);
    CPLSetXMLValue(source, "SourceBand", "1");
    const char *const rectangles[] = {"SrcRect", "DstRect"};
    for (int i = 0; i < FN_COUNT(rectangles); i++) {
        CPLXMLNode *rectangle = CPLCreateXMLNode(source, CXT_Element, rectangles[i]);
        CPLAddXMLAttributeAndValue(rectangle, "xOff", "0");
        CPLAddXMLAttributeAndValue(rectangle, "yOff", "0");
        CPLAddXMLAttributeAndValue(rectangle, "xSize", CPLSPrintf("%d", job->map->width));
        CPLAddXMLAttributeAndValue(rectangle, "ySize", CPLSPrintf("%d", job->map->height));
    }
}

static void derive_bands(CPLXMLNode *root, const fn_job *job) {
    for (CPLXMLNode *band = root->psChild; band; band = band->psNext) {
        if (band->eType != CXT_Element || strcmp(band->pszValue, "VRTRasterBand") != 0)
            continue;
        CPLSetXMLValue(band, "#subClass", "VRTDerivedRasterBand");
        CPLSetXMLValue(band, "PixelFunctionType", FN_PIXEL_FUNCTION);
        CPLSetXMLValue(band, "PixelFunctionArguments.#band", CPLGetXMLValue(band, "band", "1"));
        CPLSetXMLValue(band, "SourceTransferType", "Float64");
        add_source(band, job);
    }
}

bool fn_write_vrt(const fn_job *job, fn_error *error) {
    const fn_map *map = job->map;
    char *path = fn_delivery_path(job->delivery, "");
    fn_trap trap;
    fn_trap_begin(&trap);
    GDALDatasetH empty =
        GDALCreate(GDALGetDriverByName("VRT"), "", map->width, map->height, map->bands, map->type, nullptr);
    CPLXMLNode *root = nullptr;
    if (empty) {
        fn_map_describe(map, 0, 0, empty);
        root = CPLParseXMLString(GDALGetMetadata(empty, "xml:VRT")[0]);
        GDALClose(empty);
    }
    if (root)
        derive_bands(root, job);
    const bool ok = root && CPLSerializeXMLTreeToFile(root, path);
    CPLDestroyXMLNode(root);
    CPLFree(path);
    return fn_trap_end(&trap, ok, "write", job->delivery->target, error) &&
           write_descriptor(job, FN_VRT_DESCRIPTOR_SUFFIX, error);
}
