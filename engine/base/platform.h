/* All that the project asks of the operating system. A port rewrites this pair of files. */
#pragma once

#include "engine/base/error.h"

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define FN_MAX_PATH 4096

/* Threads */

typedef pthread_t fn_thread;

/* A lock, with a signal that says that what it guards has changed. */
typedef struct fn_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} fn_monitor;
#define FN_MONITOR_INIT {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}

void fn_lock(fn_monitor *monitor);
void fn_unlock(fn_monitor *monitor);
void fn_wait(fn_monitor *monitor);
void fn_notify(fn_monitor *monitor);
void fn_monitor_reset(fn_monitor *monitor);

/* The thread takes no signals: they are the host program's. */
bool fn_thread_start(fn_thread *thread, void *(*body)(void *), void *argument);
void fn_thread_join(fn_thread thread);
void fn_thread_yield(void);
/* For a loop that waits without giving up the core. */
void fn_thread_pause(void);

/* Cores that the process may use, by its affinity and its container's quota. */
int fn_core_count(void);
double fn_seconds(void);
long fn_process_id(void);
/* The program's arguments, each ending with a zero, for the caller to free; null if they are not to be had.
 */
char *fn_command_line(size_t *bytes);
void fn_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Makes this thread take denormal floats for zero, and returns the mode to restore. */
uint64_t fn_flush_denormals(void);
void fn_restore_float_mode(uint64_t mode);

/* Memory */

/* The bytes that the process may use, by the machine and its container. */
size_t fn_memory_limit(void);

/* Aligned for any vector, on huge pages when large, and given back to the system when freed. */
void *fn_alloc_large(size_t bytes);
void fn_free_large(void *memory);

/* Files */

/* The folder of the program or library that holds this code. */
bool fn_own_folder(char path[FN_MAX_PATH]);
/* The address of `symbol` in a module, which stays loaded. */
void *fn_module_symbol(const char *path, const char *symbol, fn_error *error);

/* Files that are read at any offset, by any thread. Opening gives -1 on failure, and errno has the cause. */
int fn_file_open(const char *path, uint64_t *bytes);
/* This one has no name, and vanishes when closed. A null folder means the system's. */
int fn_scratch_file_open(const char *folder, uint64_t *free_bytes);
bool fn_scratch_file_write(int file, uint64_t offset, const void *data, size_t bytes);
bool fn_file_read(int file, uint64_t offset, void *data, size_t bytes);
bool fn_files_are_one(int file, int other);
void fn_file_close(int file);

/* With the folders above it. */
void fn_make_folder(const char *path);
/* Makes a folder, and holds it against other processes until this one unlocks it or ends; -1 on failure. */
int fn_lock_folder(const char *path, fn_error *error);
void fn_unlock_folder(int lock); /* takes -1 too */
/* Returns once the file's contents are on the disk. */
bool fn_sync_file(const char *path);
/* A name beside `path` that no other thread, process or machine would choose. */
bool fn_unique_name(const char *path, char name[FN_MAX_PATH]);
/* Others see the old file or the whole new one, after a power cut too. After a failure, errno has the cause.
 */
bool fn_write_whole_file(const char *path, const void *data, size_t bytes);
/* The same by way of a file that only the caller uses, so that what a kill leaves does not pile up. */
bool fn_write_file_through(const char *partial, const char *path, const void *data, size_t bytes);
/* The same without waiting for the disk, for a file whose reader checks it. */
bool fn_write_cache_file(const char *path, const void *data, size_t bytes);
