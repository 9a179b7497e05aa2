#include "training/data/pairing.h"

#include "gdal_plugin/options.h"
#include "gdal_plugin/paths.h"

/* Keeps the rasters whose names do, or do not, say that they are labels. */
static void keep_by_name(fn_raster_list *list, bool labels) {
    int kept = 0;
    for (int i = 0; i < list->count; i++)
        if ((fn_label_likeness(list->items[i].name) > 0) == labels)
            list->items[kept++] = list->items[i];
        else
            CPLFree(list->items[i].path);
    list->count = kept;
}

static void drop_file(fn_raster_list *list, const char *path) {
    int kept = 0;
    for (int i = 0; i < list->count; i++)
        if (fn_same_file(list->items[i].path, path))
            CPLFree(list->items[i].path);
        else
            list->items[kept++] = list->items[i];
    list->count = kept;
}

/* A name that opens as neither is taken for a raster, whose reader says what is wrong with it. */
static bool is_vector(const char *name) {
    return (strchr(name, '|') && !fn_file_exists(name)) || fn_holds(name, FN_VECTOR_LAYERS) ||
           EQUAL(CPLGetExtension(name), "zip");
}

static bool find_label_rasters(const char *images, const char *labels, fn_pairing *pairing, fn_error *error) {
    if (!fn_find_rasters(labels, images, &pairing->labels, error))
        return false;
    if (fn_is_folder(images) && fn_same_file(images, labels)) {
        keep_by_name(&pairing->images, false);
        keep_by_name(&pairing->labels, true);
    } else if (fn_is_folder(images) != fn_is_folder(labels)) {
        drop_file(fn_is_folder(images) ? &pairing->images : &pairing->labels,
                  fn_is_folder(images) ? labels : images);
    }
    return true;
}

static bool is_vector_file(const char *path) {
    static const char *const VECTORS[] = {"gpkg", "shp", "geojson", "fgb",  "gdb",
                                          "kml",  "gml", "tab",     nullptr};
    return fn_find_word(VECTORS, CPLGetExtension(path)) >= 0;
}

/* The only vector file at the top of a folder, or the folder itself if it is a geodatabase. */
static char *vector_in(const char *folder) {
    char **names = VSIReadDir(folder), *found = nullptr;
    int count = 0;
    for (int i = 0; names && names[i]; i++)
        if (names[i][0] != '.' && is_vector_file(names[i]) && !count++)
            found = CPLStrdup(CPLFormFilename(folder, names[i], nullptr));
    CSLDestroy(names);
    if (count == 1)
        return found;
    CPLFree(found);
    return !count && is_vector(folder) ? CPLStrdup(folder) : nullptr;
}

/* The first file with polygons decides the field for all. */
static bool open_first_file(const char *folder, const char *field, bool may_be_one_class, fn_pairing *pairing,
                            fn_error *error) {
    int first = 0;
    while (first < pairing->labels.count &&
           (!pairing->used[first] || fn_is_empty_vector(pairing->labels.items[first].path)))
        first++;
    if (first == pairing->labels.count)
        return fn_fail(error, "the files in %s that go with the images hold no polygons", folder);
    if (!(pairing->layer =
              fn_label_layer_open(pairing->labels.items[first].path, field, may_be_one_class, error)))
        return false;
    char *real = fn_folder_of(CPLFormFilename(folder, "file", nullptr));
    fn_label_from(CPLGetFilename(real), pairing->layer->name);
    CPLFree(real);
    return true;
}

/* One vector file serves all images, and several are one for each. There may be none. */
static bool find_polygons(const char *images, const char *labels, const char *field, bool may_be_one_class,
                          fn_pairing *pairing, fn_error *error) {
    const bool is_folder = fn_is_folder(labels);
    char *name = is_folder ? vector_in(labels) : is_vector(labels) ? CPLStrdup(labels) : nullptr;
    fn_raster_list *files = &pairing->labels;
    bool ok = name || !is_folder || fn_find_files(labels, images, is_vector_file, files, error);
    if (files->count == 1)
        name = files->items[--files->count].path;
    pairing->of_vector_files = files->count > 0;
    ok = ok && (!name || (pairing->layer = fn_label_layer_open(name, field, may_be_one_class, error)));
    CPLFree(name);
    return ok;
}

/* A folder's rasters are the labels, unless a field is asked for. */
static bool find_labels(const char *images, const char *labels, const char *field, bool may_be_one_class,
                        fn_pairing *pairing, fn_error *error) {
    const bool polygons_first = field || !fn_is_folder(labels);
    bool ok = !polygons_first || find_polygons(images, labels, field, may_be_one_class, pairing, error);
    if (ok && !pairing->labels.count && !pairing->layer)
        ok = find_label_rasters(images, labels, pairing, error);
    if (ok && !pairing->labels.count && !polygons_first)
        ok = find_polygons(images, labels, field, may_be_one_class, pairing, error);
    if (!ok || pairing->labels.count || pairing->layer)
        return ok;
    return fn_same_file(images, labels)
               ? fn_fail(
                     error,
                     "no file or folder in %s has a name like masks or labels. Give the labels' own folder",
                     labels)
               : fn_fail(error, "%s holds no label rasters and no vector files", labels);
}

static bool pair_vector_files(const char *labels, fn_pairing *pairing, fn_error *error) {
    fn_pair_by_name(pairing);
    return fn_has_pairs(pairing) ||
           fn_fail(error,
                   "%s holds %d vector files, such as %s, and none is named after an image, such as %s. Give "
                   "one of them, or merge them into one layer",
                   labels, pairing->labels.count, pairing->labels.items[0].name,
                   pairing->images.items[0].name);
}

static bool pair_rasters(const char *images, const char *labels, fn_pairing *pairing, fn_error *error) {
    if (!fn_is_folder(images) && !fn_is_folder(labels)) {
        pairing->pairs[0] = (fn_pair){1, CPLCalloc(1, sizeof(int)), true};
        pairing->used[0] = true;
        return true;
    }
    /* A single file and a folder are a mosaic and its tiles, as a rule, even if one name matches. */
    const bool has_mosaic = !fn_is_folder(images) || !fn_is_folder(labels);
    if (has_mosaic && !fn_pair_by_footprint(pairing, error))
        return false;
    fn_pair_by_name(pairing);
    if (!has_mosaic && !fn_pair_by_footprint(pairing, error))
        return false;
    return fn_has_pairs(pairing) ||
           fn_fail(error, "nothing in %s, such as %s, has labels in %s, such as %s, by name or by footprint",
                   images, pairing->images.items[0].name, labels, pairing->labels.items[0].name);
}

bool fn_pair_labels(const char *images, const char *labels, const char *field, bool may_be_one_class,
                    fn_pairing *pairing, fn_error *error) {
    if (!fn_find_rasters(images, labels, &pairing->images, error) ||
        !find_labels(images, labels, field, may_be_one_class, pairing, error))
        return false;
    if (!pairing->images.count)
        return fn_fail(error, "%s holds no images", images);
    pairing->pairs = CPLCalloc((size_t)pairing->images.count, sizeof *pairing->pairs);
    pairing->used = CPLCalloc((size_t)pairing->labels.count + 1, sizeof *pairing->used);
    if (pairing->of_vector_files)
        return pair_vector_files(labels, pairing, error) &&
               open_first_file(labels, field, may_be_one_class, pairing, error);
    return pairing->layer || pair_rasters(images, labels, pairing, error);
}

void fn_pairing_free(fn_pairing *pairing) {
    for (int i = 0; pairing->pairs && i < pairing->images.count; i++)
        CPLFree(pairing->pairs[i].labels);
    CPLFree(pairing->pairs);
    CPLFree(pairing->used);
    fn_label_layer_close(pairing->layer);
    fn_raster_list_free(&pairing->images);
    fn_raster_list_free(&pairing->labels);
}
