#include "gdal_plugin/descriptor.h"

#include "gdal_plugin/paths.h"
#include "gdal_plugin/trap.h"

#include <cpl_minixml.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { FORMAT_VERSION = 1, MAX_BYTES = 1 << 20, MOST_STEPS_UP = 2 };
#define IMAGERY_ELEMENT "SOURCE"
#define ORIGIN_ATTRIBUTE "written_in"

/* Skips what may stand before the root element, so that a VRT which mentions us is not taken for ours. */
bool fn_descriptor_identify(const char *header) {
    const char *at = strchr(header, '<');
    while (at && (at[1] == '?' || at[1] == '!')) {
        const char *end = strstr(at, STARTS_WITH(at, "<!--") ? "-->" : ">");
        at = end ? strchr(end, '<') : nullptr;
    }
    const size_t length = strlen("<" FN_DESCRIPTOR_ROOT);
    return at && STARTS_WITH_CI(at, "<" FN_DESCRIPTOR_ROOT) &&
           (isspace((unsigned char)at[length]) || at[length] == '>');
}

/* The element's text, without the white space around it; null if it holds other elements or attributes. */
static char *text_of(const CPLXMLNode *element) {
    const char *text = "";
    for (const CPLXMLNode *child = element->psChild; child; child = child->psNext) {
        if (child->eType != CXT_Comment && (child->eType != CXT_Text || *text))
            return nullptr;
        if (child->eType == CXT_Text)
            text = child->pszValue;
    }
    while (isspace((unsigned char)*text))
        text++;
    char *copy = CPLStrdup(text);
    for (size_t length = strlen(copy); length && isspace((unsigned char)copy[length - 1]);)
        copy[--length] = '\0';
    return copy;
}

/* A path that leaves the folder holds if the whole project has moved. If the folder has moved alone, it holds
 * from where the file was written. */
static char *resolve(const char *text, const char *folder, const char *origin) {
    char *name = fn_absolute_name(text, folder), *file = fn_file_in_name(name);
    const bool lost = origin && strstr(text, "../") && !(file[0] == '/' && fn_file_exists(file));
    CPLFree(file);
    if (!lost)
        return name;
    CPLFree(name);
    char *beside = CPLStrdup(text), *base = CPLStrdup(origin), *step, *slash;
    /* The old folder may be gone, so ".." cannot be left to the file system. */
    while ((step = strstr(beside, "../")) && (slash = strrchr(base, '/'))) {
        *slash = '\0';
        memmove(step, step + strlen("../"), strlen(step + strlen("../")) + 1);
    }
    name = fn_absolute_name(beside, base);
    CPLFree(beside);
    CPLFree(base);
    return name;
}

static bool read_element(const CPLXMLNode *element, const char *folder, const char *origin,
                         fn_descriptor *descriptor, fn_error *error) {
    const char *name = element->pszValue;
    const bool is_imagery = EQUAL(name, IMAGERY_ELEMENT);
    const int id = fn_option_find(name);
    if (!is_imagery && id < 0)
        return fn_fail(error, "<%s> is neither <" IMAGERY_ELEMENT "> nor an option of FreDNet", name);
    if (is_imagery ? descriptor->imagery != nullptr : CSLFindName(descriptor->options, name) >= 0)
        return fn_fail(error, "<%s> stands twice", name);
    char *text = text_of(element);
    const bool ok = (text && *text) || fn_fail(error, "<%s> must hold a value and nothing else", name);
    char *value = !ok                                         ? nullptr
                  : is_imagery || fn_option_table[id].is_path ? resolve(text, folder, origin)
                                                              : CPLStrdup(text);
    CPLFree(text);
    if (is_imagery) {
        descriptor->imagery = value;
    } else if (ok) {
        descriptor->options = CSLSetNameValue(descriptor->options, fn_option_table[id].name, value);
        CPLFree(value);
    }
    return ok;
}

static bool read_root(const CPLXMLNode *root, const char *folder, fn_descriptor *descriptor,
                      fn_error *error) {
    double version = 0;
    if (!root || fn_parse_numbers(CPLGetXMLValue(root, "version", ""), &version, 1) != 1 || !(version >= 1))
        return fn_fail(error, "the root element must be <" FN_DESCRIPTOR_ROOT " version=\"%d\">",
                       FORMAT_VERSION);
    if (version > FORMAT_VERSION)
        return fn_fail(error,
                       "the file has version %g, and this release reads up to version %d: upgrade FreDNet",
                       version, FORMAT_VERSION);
    for (const CPLXMLNode *child = root->psChild; child; child = child->psNext) {
        if (child->eType == CXT_Element &&
            !read_element(child, folder, CPLGetXMLValue(root, ORIGIN_ATTRIBUTE, nullptr), descriptor, error))
            return false;
        if (child->eType == CXT_Text ||
            (child->eType == CXT_Attribute && !EQUAL(child->pszValue, "version") &&
             !EQUAL(child->pszValue, ORIGIN_ATTRIBUTE)))
            return fn_fail(error, "'%.60s' must be written as an element, such as <TILE>512</TILE>",
                           child->pszValue);
    }
    for (const CPLXMLNode *after = root->psNext; after; after = after->psNext)
        if (after->eType != CXT_Comment)
            return fn_fail(error, "'%.60s' stands after </" FN_DESCRIPTOR_ROOT ">", after->pszValue);
    return descriptor->imagery || fn_fail(error, "<" IMAGERY_ELEMENT "> is missing");
}

/* GDAL's parser would silently cut the text short there. */
static bool has_bare_ampersand(const char *text) {
    for (const char *at = text; (at = strpbrk(at, "&<")); at++) {
        const char *end = STARTS_WITH(at, "<!--")        ? strstr(at, "-->")
                          : STARTS_WITH(at, "<![CDATA[") ? strstr(at, "]]>")
                                                         : nullptr;
        if (*at == '&' && at[1 + strspn(at + 1, "#0123456789ABCDEFabcdefglmopqstux")] != ';')
            return true;
        at = end ? end : at;
    }
    return false;
}

bool fn_descriptor_read(const char *path, fn_descriptor *descriptor, fn_error *error) {
    fn_trap trap;
    fn_trap_begin(&trap);
    GByte *text = nullptr;
    CPLXMLNode *tree =
        VSIIngestFile(nullptr, path, &text, nullptr, MAX_BYTES) ? CPLParseXMLString((char *)text) : nullptr;
    if (tree && has_bare_ampersand((char *)text))
        CPLError(CE_Failure, CPLE_AppDefined, "in XML, & must be written as &amp;");
    VSIFree(text);
    bool ok = fn_trap_end(&trap, tree != nullptr, "read", path, error);
    if (ok) {
        /* Through a link, the paths start from where the file really is. */
        char *real = realpath(path, nullptr), *folder = fn_folder_of(real ? real : path);
        ok = read_root(CPLGetXMLNode(tree, "=" FN_DESCRIPTOR_ROOT), folder, descriptor, error);
        if (!ok)
            fn_error_prefix(error, path);
        CPLFree(folder);
        free(real);
    }
    CPLDestroyXMLNode(tree);
    return ok;
}

void fn_descriptor_free(fn_descriptor descriptor) {
    CPLFree(descriptor.imagery);
    CSLDestroy(descriptor.options);
}

static void add_element(CPLXMLNode *root, const char *name, const char *value, const char *relative_to) {
    char *text = relative_to ? fn_relative_name(value, relative_to, MOST_STEPS_UP) : CPLStrdup(value);
    if (relative_to && strstr(text, "../") && !strstr(value, "../"))
        CPLSetXMLValue(root, "#" ORIGIN_ATTRIBUTE, relative_to);
    CPLCreateXMLElementAndValue(root, name, text);
    CPLFree(text);
}

bool fn_descriptor_write(fn_descriptor descriptor, const char *path, const char *folder, fn_error *error) {
    CPLXMLNode *root = CPLCreateXMLNode(nullptr, CXT_Element, FN_DESCRIPTOR_ROOT);
    CPLAddXMLAttributeAndValue(root, "version", CPLSPrintf("%d", FORMAT_VERSION));
    add_element(root, IMAGERY_ELEMENT, descriptor.imagery, folder);
    for (const fn_option *option = fn_option_table; option < fn_option_table + FN_OPTION_COUNT; option++) {
        const char *value = CSLFetchNameValue(descriptor.options, option->name);
        if (value)
            add_element(root, option->name, value, option->is_path ? folder : nullptr);
    }
    char partial[FN_MAX_PATH] = "";
    fn_trap trap;
    fn_trap_begin(&trap);
    const bool ok = fn_unique_name(path, partial) && CPLSerializeXMLTreeToFile(root, partial) &&
                    VSIRename(partial, path) == 0;
    if (!ok) {
        CPLError(CE_Failure, CPLE_FileIO, "%s", VSIStrerror(errno));
        VSIUnlink(partial);
    }
    CPLDestroyXMLNode(root);
    return fn_trap_end(&trap, ok, "write", path, error);
}
