#include "cuda/device.h"

#include "cuda/convolution.h"
#include "engine/base/recycler.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { OLDEST_ARCHITECTURE = 75, SIZE_STEP = 256 };
#define RECYCLED_BYTES (192 * FN_MEGABYTE)

fn_monitor fn_cuda_quiet = FN_MONITOR_INIT;
static atomic_long starter; /* the process in which CUDA started */
static atomic_int batches;
static atomic_bool exiting;

static void free_pinned(void *memory) {
    fn_lock(&fn_cuda_quiet);
    cudaFreeHost(memory);
    fn_unlock(&fn_cuda_quiet);
}

static fn_recycler recyclers[] = {
    [FN_MEMORY_PIXELS] = {FN_MONITOR_INIT, RECYCLED_BYTES, .destroy = free_pinned},
    [FN_MEMORY_SCORES] = {FN_MONITOR_INIT, RECYCLED_BYTES, .destroy = fn_cuda_free}};

bool fn_cuda_check(cudaError_t status, const char *action, fn_error *error) {
    if (status == cudaSuccess)
        return true;
    cudaGetLastError(); /* or cuDNN would find it, and fail a call that is sound */
    return fn_fail(error, "CUDA cannot %s: %s%s", action, cudaGetErrorString(status),
                   status == cudaErrorInitializationError
                       ? " (as in a process that was forked after CUDA started)"
                       : "");
}

static bool check_process(fn_error *error) {
    if (starter && starter != fn_process_id())
        return fn_fail(error,
                       "CUDA cannot be used in a process that was forked after it started. Start processes "
                       "with \"spawn\", fork before the first read, or set DEVICE=CPU");
    return !exiting || fn_fail(error, "the process is ending");
}

bool fn_cuda_enter(int device, fn_error *error) {
    return check_process(error) && fn_cuda_check(cudaSetDevice(device), "use the GPU", error);
}

static void await_batches(void) {
    exiting = true;
    while (batches && starter == fn_process_id())
        fn_thread_yield();
}

bool fn_cuda_begin_batch(int device, fn_error *error) {
    batches++;
    const bool ok = fn_cuda_enter(device, error);
    batches -= !ok;
    return ok;
}

/* By now cuDNN has loaded its parts, so our handler runs before theirs. */
void fn_cuda_end_batch(void) {
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&registered))
        atexit(await_batches);
    batches--;
}

bool fn_cuda_is_strict(void) {
    return getenv("FREDNET_CUDA_STRICT") != nullptr;
}

bool fn_cuda_identify(fn_device *device, fn_error *error) {
    int count = 0;
    struct cudaDeviceProp gpu;
    if (!check_process(error) || !fn_cuda_check(cudaGetDeviceCount(&count), "find a GPU", error))
        return false;
    starter = fn_process_id();
    if (device->index >= count)
        return fn_fail(error, "there is no GPU number %d: CUDA sees %d, counted from 0", device->index,
                       count);
    if (!fn_cuda_check(cudaGetDeviceProperties(&gpu, device->index), "query the GPU", error))
        return false;
    if (10 * gpu.major + gpu.minor < OLDEST_ARCHITECTURE)
        return fn_fail(error, "%s has compute capability %d.%d, and FreDNet needs 7.5 (Turing)", gpu.name,
                       gpu.major, gpu.minor);
    snprintf(device->name, sizeof device->name, "CUDA:%d (%.200s, %d multiprocessors, cuDNN %zu, %s)",
             device->index, gpu.name, gpu.multiProcessorCount, fn_cudnn_version(),
             device->fp32 ? "fp32" : "fp16");
    return true;
}

void *fn_cuda_malloc(size_t bytes, const char *purpose, fn_error *error) {
    void *memory = nullptr;
    fn_lock(&fn_cuda_quiet);
    const cudaError_t status = cudaMalloc(&memory, bytes);
    fn_unlock(&fn_cuda_quiet);
    if (fn_cuda_check(status, "allocate memory", error))
        return memory;
    if (status == cudaErrorMemoryAllocation)
        fn_error_set(
            error,
            "the GPU has too little memory: %zu MB more are needed for %s. Free some, or set DEVICE=CPU",
            bytes / FN_MEGABYTE + 1, purpose);
    return nullptr;
}

void fn_cuda_free(void *memory) {
    fn_lock(&fn_cuda_quiet);
    cudaFree(memory);
    fn_unlock(&fn_cuda_quiet);
}

/* A recycler tells blocks apart by their size alone, so the size also says which GPU has them. */
static size_t block_size(int device, size_t bytes) {
    return fn_align(bytes, SIZE_STEP) + (size_t)device;
}

void *fn_cuda_allocate(int device, fn_memory kind, size_t bytes, fn_error *error) {
    if (!fn_cuda_enter(device, error))
        return nullptr;
    const size_t size = block_size(device, bytes);
    void *memory = fn_recycler_take(&recyclers[kind], size);
    if (memory || kind == FN_MEMORY_SCORES)
        return memory ? memory : fn_cuda_malloc(size, "a tile", error);
    fn_lock(&fn_cuda_quiet);
    const cudaError_t status = cudaMallocHost(&memory, size);
    fn_unlock(&fn_cuda_quiet);
    return fn_cuda_check(status, "pin memory for a tile", error) ? memory : nullptr;
}

void fn_cuda_release(int device, fn_memory kind, void *memory, size_t bytes) {
    fn_error ignored;
    if (memory && fn_cuda_enter(device, &ignored))
        fn_recycler_give(&recyclers[kind], memory, block_size(device, bytes));
}

void fn_cuda_release_recycled(void) {
    for (int kind = 0; kind < FN_COUNT(recyclers); kind++)
        fn_recycler_empty(&recyclers[kind]);
}

bool fn_cuda_copy(int device, void *to, const void *from, size_t bytes, fn_error *error) {
    return fn_cuda_enter(device, error) &&
           fn_cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "copy",
                         error) &&
           fn_cuda_check(cudaStreamSynchronize(cudaStreamPerThread), "copy", error);
}
