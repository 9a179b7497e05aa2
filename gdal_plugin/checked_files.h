/* A way to local files on which no failed write goes unnoticed. GDAL passes over some: those of an .aux.xml,
 * and those that the C library puts off until a seek, which leaves a TIFF with wrong pixels. */
#pragma once

/* Once, before any thread is started. */
void fn_install_checked_files(void);

/* Takes over an absolute path, and returns the name to give GDAL for it; free that with CPLFree. Each failure
 * to write it, or a file that GDAL puts beside it, fails the thread's trap. */
char *fn_checked_name(char *path);
