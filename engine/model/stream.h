/* Where a model's bytes come from. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A file of known size that is read from start to end. */
typedef struct fn_stream {
    bool (*read)(struct fn_stream *stream, void *buffer, size_t bytes);
    void *context;
    uint64_t size;
    /* A copy of a local file's stream can be set to any position, and reads on its own. */
    bool is_local;
    int file;
    uint64_t position;
} fn_stream;

/* A local file. After a failure, errno has the cause. */
bool fn_stream_open(const char *path, fn_stream *stream);
/* Does nothing to other streams. */
void fn_stream_close(fn_stream stream);
