#include "engine/base/platform.h"

#include "engine/base/arithmetic.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

void fn_lock(fn_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}
void fn_unlock(fn_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}
void fn_wait(fn_monitor *monitor) {
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}
void fn_notify(fn_monitor *monitor) {
    pthread_cond_broadcast(&monitor->changed);
}

void fn_monitor_reset(fn_monitor *monitor) {
    pthread_mutex_init(&monitor->mutex, nullptr);
    pthread_cond_init(&monitor->changed, nullptr);
}

bool fn_thread_start(fn_thread *thread, void *(*body)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_create(thread, nullptr, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
}

void fn_thread_join(fn_thread thread) {
    pthread_join(thread, nullptr);
}
void fn_thread_yield(void) {
    sched_yield();
}

void fn_thread_pause(void) {
#if defined(__x86_64__)
    _mm_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* A limit is a number, or two whose ratio it is. A file that is absent, or says "max", sets none. */
static double read_limit(const char *group, const char *name) {
    char path[2 * FN_MAX_PATH], line[64] = "", *rest;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        *line = '\0';
    if (file)
        fclose(file);
    const long long amount = strtoll(line, &rest, 10), period = strtoll(rest, nullptr, 10);
    return amount > 0 ? (double)amount / fmax((double)period, 1) : INFINITY;
}

/* The tightest among the process's control group and those above it. Slurm and systemd set theirs midway. */
static double group_limit(const char *name) {
    static const char UNIFIED[] = "0::";
    char line[FN_MAX_PATH] = "", *group = line + strlen(UNIFIED);
    FILE *file = fopen("/proc/self/cgroup", "re");
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file))
        found = !strncmp(line, UNIFIED, strlen(UNIFIED));
    if (file)
        fclose(file);
    group[found ? strcspn(group, "\n") : 0] = '\0';
    double limit = read_limit(group, name);
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        limit = fmin(limit, read_limit(group, name));
    }
    return limit;
}

int fn_core_count(void) {
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : (int)sysconf(_SC_NPROCESSORS_ONLN);
    return fn_max(1, (int)fmin(cores, ceil(group_limit("cpu.max"))));
}

double fn_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

long fn_process_id(void) {
    return getpid();
}

char *fn_command_line(size_t *bytes) {
    enum { MOST_BYTES = 1 << 16 };
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *arguments = file ? malloc(MOST_BYTES + 1) : nullptr;
    if (arguments) {
        *bytes = fread(arguments, 1, MOST_BYTES, file);
        arguments[*bytes] = '\0';
    }
    if (file)
        fclose(file);
    return arguments;
}

void fn_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

uint64_t fn_flush_denormals(void) {
    uint64_t mode = 0, flush = 0;
#if defined(__x86_64__)
    mode = _mm_getcsr();
    flush = 0x8040;
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    flush = 1U << 24;
#endif
    fn_restore_float_mode(mode | flush);
    return mode;
}

void fn_restore_float_mode(uint64_t mode) {
#if defined(__x86_64__)
    _mm_setcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
    (void)mode;
#endif
}

size_t fn_memory_limit(void) {
    const double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(machine, group_limit("memory.max"));
}

enum { VECTOR_ALIGNMENT = 64 };

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer guards only what the C library hands out. */
void *fn_alloc_large(size_t bytes) {
    return aligned_alloc(VECTOR_ALIGNMENT, fn_align(bytes, VECTOR_ALIGNMENT));
}

void fn_free_large(void *memory) {
    free(memory);
}
#else
typedef struct {
    void *start;
    size_t bytes;
} mapping;

void *fn_alloc_large(size_t bytes) {
    const size_t huge_page = 2 * FN_MEGABYTE, alignment = bytes >= huge_page ? huge_page : VECTOR_ALIGNMENT;
    mapping whole = {.bytes = bytes + alignment};
    whole.start = mmap(nullptr, whole.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (whole.start == MAP_FAILED)
        return nullptr;
    char *memory = (char *)whole.start + alignment - (uintptr_t)whole.start % alignment;
    if (alignment == huge_page)
        madvise(memory, bytes, MADV_HUGEPAGE);
    ((mapping *)memory)[-1] = whole;
    return memory;
}

void fn_free_large(void *memory) {
    if (memory)
        munmap(((mapping *)memory)[-1].start, ((mapping *)memory)[-1].bytes);
}
#endif

bool fn_own_folder(char path[FN_MAX_PATH]) {
    static const char anchor;
    Dl_info symbol;
    struct link_map *module = nullptr;
    if (!dladdr1(&anchor, &symbol, (void **)&module, RTLD_DL_LINKMAP))
        return false;
    const bool is_program = !module->l_name[0];
    /* The loader's record stays right if the library was named by a relative path and the process has
     * changed its folder since. */
    char origin[FN_MAX_PATH], file[2 * FN_MAX_PATH] = "/proc/self/exe";
    if (!is_program) {
        if (dlinfo(module, RTLD_DI_ORIGIN, origin) != 0)
            return false;
        snprintf(file, sizeof file, "%s/%s", origin, basename(module->l_name));
    }
    if (!realpath(file, path))
        return false;
    *strrchr(path, '/') = '\0';
    return true;
}

void *fn_module_symbol(const char *path, const char *symbol, fn_error *error) {
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *address = module ? dlsym(module, symbol) : nullptr;
    if (!address)
        fn_error_set(error, "%s", dlerror());
    return address;
}

int fn_file_open(const char *path, uint64_t *bytes) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    *bytes = file >= 0 && fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0;
    return file;
}

bool fn_files_are_one(int file, int other) {
    struct stat first, second;
    return fstat(file, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int fn_scratch_file_open(const char *folder, uint64_t *free_bytes) {
    /* Not /tmp, which is often memory. */
    const char *system_folder = getenv("TMPDIR") ? getenv("TMPDIR") : "/var/tmp";
    char path[FN_MAX_PATH];
    snprintf(path, sizeof path, "%s/frednet-XXXXXX", folder ? folder : system_folder);
    const int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return -1;
    unlink(path);
    struct statvfs disk;
    *free_bytes = fstatvfs(file, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
    return file;
}

bool fn_scratch_file_write(int file, uint64_t offset, const void *data, size_t bytes) {
    return pwrite(file, data, bytes, (off_t)offset) == (ssize_t)bytes;
}

bool fn_file_read(int file, uint64_t offset, void *data, size_t bytes) {
    return pread(file, data, bytes, (off_t)offset) == (ssize_t)bytes;
}

void fn_file_close(int file) {
    close(file);
}

void fn_make_folder(const char *path) {
    char part[FN_MAX_PATH];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        mkdir(part, ACCESSPERMS);
    }
    mkdir(path, ACCESSPERMS);
}

int fn_lock_folder(const char *path, fn_error *error) {
    fn_make_folder(path);
    const int cause = errno, lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0) {
        fn_error_set(error, "cannot make the folder %s: %s", path, strerror(errno == ENOENT ? cause : errno));
        return -1;
    }
    /* Some network file systems have no locks. */
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return lock;
    close(lock);
    fn_error_set(error, "another process is working in %s", path);
    return -1;
}

void fn_unlock_folder(int lock) {
    if (lock >= 0)
        close(lock);
}

bool fn_sync_file(const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool synced = file >= 0 && (fsync(file) == 0 || errno == EINVAL);
    if (file >= 0)
        close(file);
    return synced;
}

bool fn_unique_name(const char *path, char name[FN_MAX_PATH]) {
    unsigned long long token = 0;
    return getentropy(&token, sizeof token) == 0 &&
           snprintf(name, FN_MAX_PATH, "%s.%016llx.partial", path, token) < FN_MAX_PATH;
}

static bool write_and_rename(const char *partial, const char *path, const void *data, size_t bytes,
                             bool sync) {
    FILE *file = fopen(partial, "wbe");
    if (!file)
        return false;
    const bool written = fwrite(data, 1, bytes, file) == bytes;
    if (fclose(file) == 0 && written && (!sync || fn_sync_file(partial)) && rename(partial, path) == 0)
        return true;
    const int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

bool fn_write_whole_file(const char *path, const void *data, size_t bytes) {
    char partial[FN_MAX_PATH];
    return fn_unique_name(path, partial) && write_and_rename(partial, path, data, bytes, true);
}

bool fn_write_file_through(const char *partial, const char *path, const void *data, size_t bytes) {
    return write_and_rename(partial, path, data, bytes, true);
}

bool fn_write_cache_file(const char *path, const void *data, size_t bytes) {
    char partial[FN_MAX_PATH];
    return fn_unique_name(path, partial) && write_and_rename(partial, path, data, bytes, false);
}
