// Devices, memory, streams and graphs.
#include "stand_in.h"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

using stand_in::is_set;
using stand_in::require;
using Work = std::vector<std::function<void()>>;

struct stand_in_graph {
    Work work;
};

struct stand_in_stream {
    Work pending;
    stand_in_graph *capture = nullptr;
    stand_in_stream *trunk = nullptr; // that it was forked from
};

struct stand_in_event {
    cudaStream_t stream = nullptr;
};

namespace {

constexpr size_t ALIGNMENT = 256, MEGABYTE = 1 << 20;
constexpr int MULTIPROCESSORS = 12; // which makes a batch of three

struct Block {
    size_t bytes;
    bool pinned;
};

std::mutex books, gpu;
// Never destroyed: the process's tile cache holds blocks until the very end.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a test may end there
auto &blocks = *new std::map<const char *, Block>;
size_t allocated;
std::atomic<int> captures;
thread_local bool has_device;

size_t capacity() {
    return (is_set("little-memory") ? 100 : 4096) * MEGABYTE;
}

// The allocation that `memory` lies in, which must then hold all the bytes.
const Block *find(const void *memory, size_t bytes) {
    const std::lock_guard<std::mutex> lock(books);
    const char *start = static_cast<const char *>(memory);
    const auto next = blocks.upper_bound(start);
    if (next == blocks.begin())
        return nullptr;
    const auto block = std::prev(next);
    if (start >= block->first + block->second.bytes)
        return nullptr;
    require(start + bytes <= block->first + block->second.bytes, "a range runs past its allocation");
    return &block->second;
}

cudaError_t allocate(void **memory, size_t bytes, bool pinned) {
    require(has_device, "an allocation before cudaSetDevice in this thread");
    require(!captures, "an allocation during a capture");
    const std::lock_guard<std::mutex> lock(books);
    if ((!pinned && allocated + bytes > capacity()) ||
        (is_set("no-batch") && !pinned && bytes > MEGABYTE / 8 && allocated) ||
        posix_memalign(memory, ALIGNMENT, bytes) != 0)
        return cudaErrorMemoryAllocation;
    memset(*memory, 0xff, bytes); // NaN in both precisions
    stand_in::guard_if_planned(static_cast<char *>(*memory), bytes);
    blocks[static_cast<char *>(*memory)] = {bytes, pinned};
    allocated += pinned ? 0 : bytes;
    return cudaSuccess;
}

cudaError_t release(void *memory, bool pinned) {
    require(!captures, "memory is freed during a capture");
    const std::lock_guard<std::mutex> lock(books);
    const auto block = blocks.find(static_cast<char *>(memory));
    if (!memory)
        return cudaSuccess;
    require(block != blocks.end() && block->second.pinned == pinned, "freeing what was not allocated so");
    allocated -= pinned ? 0 : block->second.bytes;
    blocks.erase(block);
    free(memory);
    return cudaSuccess;
}

} // namespace

bool stand_in::on_device(const void *memory, size_t bytes) {
    const Block *block = find(memory, bytes);
    return block && !block->pinned;
}

bool stand_in::is_capturing(cudaStream_t stream) {
    return (stream->trunk ? stream->trunk : stream)->capture != nullptr;
}

void stand_in::enqueue(cudaStream_t stream, const std::function<void()> &work) {
    require(stream && has_device, "work for the default stream, or before cudaSetDevice in this thread");
    if (stream->trunk && is_set("backward"))
        stream = stream->trunk;
    (stream->capture ? stream->capture->work : stream->pending).push_back(work);
}

cudaStream_t stand_in_stream_of_thread() {
    thread_local stand_in_stream stream;
    return &stream;
}

cudaError_t cudaGetLastError() {
    return cudaSuccess;
}
const char *cudaGetErrorString(cudaError_t status) {
    return status == cudaErrorNoDevice ? "no device" : "an error of the stand-in";
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 2;
    return is_set("no-device") ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    has_device = true;
    return device < 2 ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
    *properties = {"stand-in", is_set("pascal") ? 6 : 7, 5, MULTIPROCESSORS};
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) {
    *value = MULTIPROCESSORS;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    const std::lock_guard<std::mutex> lock(books);
    *total = capacity();
    *available = *total - allocated;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    return allocate(memory, bytes, false);
}
cudaError_t cudaMallocHost(void **memory, size_t bytes) {
    return allocate(memory, bytes, true);
}
cudaError_t cudaFree(void *memory) {
    return release(memory, false);
}
cudaError_t cudaFreeHost(void *memory) {
    return release(memory, true);
}

// As in CUDA, ordinary host memory is read or written before the call returns, and pinned memory is not.
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    require(stand_in::on_device(to, bytes) || stand_in::on_device(from, bytes),
            "a copy that the GPU has no part in");
    stand_in::enqueue(stream, [=] { memcpy(to, from, bytes); });
    return find(to, bytes) && find(from, bytes) ? cudaSuccess : cudaStreamSynchronize(stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) {
    *stream = new stand_in_stream;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    require(stream->pending.empty(), "a stream is destroyed with work that nobody waited for");
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    require(!stream->capture, "waiting for a stream that is being captured");
    const std::lock_guard<std::mutex> lock(gpu);
    for (const auto &work : stream->pending)
        work();
    stream->pending.clear();
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
    *event = new stand_in_event;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    event->stream = stream;
    return cudaSuccess;
}

// A branch's work runs as late as it may, at the join; or with `backward` at once.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
    if (event->stream->trunk != stream) {
        require(!event->stream->trunk, "a branch follows a branch");
        stream->trunk = event->stream;
        return cudaSuccess;
    }
    for (const auto &work : std::exchange(event->stream->pending, {}))
        stand_in::enqueue(stream, work);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return cudaStreamSynchronize(event->stream);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    stream->capture = new stand_in_graph;
    captures++;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
    *graph = stream->capture;
    stream->capture = nullptr;
    captures--;
    return is_set("no-capture") ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long) {
    *executable = new stand_in_graph(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    if (is_set("verbose"))
        fprintf(stderr, "CUDA stand-in: a graph of %zu launches\n", executable->work.size());
    for (const auto &work : executable->work)
        stand_in::enqueue(stream, work);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return cudaGraphDestroy(executable);
}
