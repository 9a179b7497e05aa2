/* The linker sends a program's own calls for memory and threads here. Its libraries' calls are not touched.
 */
#include "tests/hardening/faults/chances.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define WRAP(type, name, failure, parameters, ...)                                                           \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters {                                                                          \
        return fails_now() ? (errno = ENOMEM, failure) : __real_##name(__VA_ARGS__);                         \
    }

/* CMakeLists.txt reads the names off these lines. */
// clang-format off
WRAP(void *, malloc, nullptr, (size_t bytes), bytes)
WRAP(void *, calloc, nullptr, (size_t count, size_t bytes), count, bytes)
WRAP(void *, realloc, nullptr, (void *old, size_t bytes), old, bytes)
WRAP(void *, aligned_alloc, nullptr, (size_t alignment, size_t bytes), alignment, bytes)
WRAP(char *, strdup, nullptr, (const char *text), text)
WRAP(FILE *, open_memstream, nullptr, (char **text, size_t *bytes), text, bytes)
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t bytes, int access, int flags, int file, off_t offset),
     at, bytes, access, flags, file, offset)
WRAP(int, pthread_create, EAGAIN, (pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *with),
     thread, how, body, with)
WRAP(void *, VSIMalloc2, nullptr, (size_t count, size_t bytes), count, bytes)
// clang-format on
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
