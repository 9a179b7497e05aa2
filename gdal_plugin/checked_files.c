#include "gdal_plugin/checked_files.h"

#include "gdal_plugin/trap.h"

#include <cpl_string.h>
#include <errno.h>

/* GDAL takes it off before it calls the functions below. */
#define PREFIX "/vsifrednet/"

static bool checked(bool ok) {
    if (!ok)
        fn_trap_fail(VSIStrerror(errno));
    return ok;
}

static int stat_file(void *unused, const char *path, VSIStatBufL *status, int flags) {
    (void)unused;
    return VSIStatExL(path, status, flags);
}

static int unlink_file(void *unused, const char *path) {
    (void)unused;
    return VSIUnlink(path);
}

static char **read_folder(void *unused, const char *path, int most) {
    (void)unused;
    return VSIReadDirEx(path, most);
}

static void *open_file(void *unused, const char *path, const char *access) {
    (void)unused;
    VSILFILE *file = VSIFOpenL(path, access);
    checked(file || access[0] == 'r');
    return file;
}

static vsi_l_offset tell(void *file) {
    return VSIFTellL(file);
}

static int seek(void *file, vsi_l_offset offset, int whence) {
    return VSIFSeekL(file, offset, whence);
}

static size_t read_file(void *file, void *buffer, size_t size, size_t count) {
    return VSIFReadL(buffer, size, count, file);
}

static VSIRangeStatus range_status(void *file, vsi_l_offset offset, vsi_l_offset length) {
    return VSIFGetRangeStatusL(file, offset, length);
}

static int is_at_end(void *file) {
    return VSIFEofL(file);
}

static int flush(void *file) {
    return checked(VSIFFlushL(file) == 0) ? 0 : -1;
}

static size_t write_file(void *file, const void *buffer, size_t size, size_t count) {
    return checked(!size || VSIFWriteL(buffer, size, count, file) == count) && flush(file) == 0 ? count : 0;
}

static int truncate_file(void *file, vsi_l_offset size) {
    return checked(VSIFTruncateL(file, size) == 0) ? 0 : -1;
}

static int close_file(void *file) {
    return checked(VSIFCloseL(file) == 0) ? 0 : -1;
}

void fn_install_checked_files(void) {
    VSIFilesystemPluginCallbacksStruct *calls = VSIAllocFilesystemPluginCallbacksStruct();
    calls->stat = stat_file;
    calls->unlink = unlink_file;
    calls->read_dir = read_folder;
    calls->open = open_file;
    calls->tell = tell;
    calls->seek = seek;
    calls->read = read_file;
    calls->get_range_status = range_status;
    calls->eof = is_at_end;
    calls->flush = flush;
    calls->write = write_file;
    calls->truncate = truncate_file;
    calls->close = close_file;
    VSIInstallPluginHandler(PREFIX, calls);
    VSIFreeFilesystemPluginCallbacksStruct(calls);
}

char *fn_checked_name(char *path) {
    char *name = CPLStrdup(CPLSPrintf(PREFIX "%s", path));
    CPLFree(path);
    return name;
}
