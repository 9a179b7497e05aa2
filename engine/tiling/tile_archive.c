#include "engine/tiling/tile_archive.h"

#include <stdio.h>
#include <stdlib.h>

/* A file holds the scores, then their hash chained to the key. The key covers the release, and so the layout.
 */
static void name_file(const char *folder, fn_hash key, char subfolder[FN_MAX_PATH], char path[FN_MAX_PATH]) {
    char name[FN_HASH_TEXT];
    fn_hash_text(key, name);
    snprintf(subfolder, FN_MAX_PATH, "%s/%.2s", folder, name);
    snprintf(path, FN_MAX_PATH, "%s/%.2s/%s.tile", folder, name, name);
}

bool fn_archive_load(const char *folder, fn_hash key, fn_tile *tile) {
    char subfolder[FN_MAX_PATH], path[FN_MAX_PATH];
    name_file(folder, key, subfolder, path);
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    fn_error ignored;
    fn_hash checksum;
    void *scores = malloc(tile->score_bytes);
    const bool ok = scores && fread(scores, tile->score_bytes, 1, file) &&
                    fread(&checksum, sizeof checksum, 1, file) &&
                    fn_hash_equal(checksum, fn_hash_add(key, scores, tile->score_bytes)) &&
                    fn_device_copy(&tile->device, tile->scores, scores, tile->score_bytes, &ignored);
    free(scores);
    fclose(file);
    return ok;
}

void fn_archive_save(const char *folder, fn_hash key, const fn_tile *tile) {
    char subfolder[FN_MAX_PATH], path[FN_MAX_PATH];
    name_file(folder, key, subfolder, path);
    fn_error ignored;
    char *contents = malloc(tile->score_bytes + sizeof(fn_hash));
    if (contents && fn_device_copy(&tile->device, contents, tile->scores, tile->score_bytes, &ignored)) {
        const fn_hash checksum = fn_hash_add(key, contents, tile->score_bytes);
        memcpy(contents + tile->score_bytes, &checksum, sizeof checksum);
        fn_make_folder(subfolder);
        fn_write_cache_file(path, contents, tile->score_bytes + sizeof checksum);
    }
    free(contents);
}
