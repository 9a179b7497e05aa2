#include "engine/model/stream.h"

#include "engine/base/platform.h"

static bool read_local(fn_stream *stream, void *buffer, size_t bytes) {
    stream->position += bytes;
    return fn_file_read(stream->file, stream->position - bytes, buffer, bytes);
}

bool fn_stream_open(const char *path, fn_stream *stream) {
    *stream = (fn_stream){.read = read_local};
    stream->file = fn_file_open(path, &stream->size);
    stream->is_local = stream->file >= 0;
    return stream->is_local;
}

void fn_stream_close(fn_stream stream) {
    if (stream.is_local)
        fn_file_close(stream.file);
}
