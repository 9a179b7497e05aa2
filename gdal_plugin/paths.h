/* Paths, and the paths inside GDAL's dataset names: "/vsizip/a.zip/b.tif", "GPKG:a.gpkg:table".
 * Results are freed with CPLFree. */
#pragma once

#include <cpl_string.h>

/* The folder that holds a file, as an absolute path without links. */
char *fn_folder_of(const char *file);

/* A path made absolute. A relative one starts from `folder`, or from the current folder if that is null. */
char *fn_absolute_path(const char *path, const char *folder);
/* The same for the file inside a dataset name. A name without a file comes back as it is. */
char *fn_absolute_name(const char *name, const char *folder);
/* An absolute name whose file lies in `folder`, below it or a few steps up from it, made relative to that;
 * others as they are. */
char *fn_relative_name(const char *name, const char *folder, int most_steps_up);
/* The file inside an absolute dataset name; for an archive's member, the archive. */
char *fn_file_in_name(const char *name);

bool fn_file_exists(const char *path);
bool fn_same_file(const char *a, const char *b);
