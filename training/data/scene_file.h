/* A prepared scene's TIFF: uncompressed tiles with the bands interleaved. Tiles that were never written take
 * no room. */
#pragma once

#include "engine/base/arithmetic.h"
#include "engine/base/platform.h"
#include "engine/model/metadata.h"

enum { FN_SCENE_TILE = 128, FN_SCENE_TILE_AREA = FN_SCENE_TILE * FN_SCENE_TILE };

/* Serves one thread at a time. */
typedef struct fn_scene_file fn_scene_file;

fn_scene_file *fn_scene_file_create(const char *path, fn_shape shape, int bands, const fn_value_type *type,
                                    fn_error *error);
fn_scene_file *fn_scene_file_open(const char *path, fn_error *error);
/* If `ok`, a new file is on the disk once this returns true; otherwise it is removed. Takes null too. */
bool fn_scene_file_close(fn_scene_file *file, bool ok, fn_error *error);

/* The tile that holds pixel (x, y), as [FN_SCENE_TILE][FN_SCENE_TILE][bands] in the file's type. */
bool fn_scene_file_write(fn_scene_file *file, int x, int y, void *tile, fn_error *error);
bool fn_scene_file_holds(fn_scene_file *file, int x, int y);
bool fn_scene_file_read(fn_scene_file *file, int x, int y, void *tile, fn_error *error);
