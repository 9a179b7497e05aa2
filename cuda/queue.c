#include "cuda/queue.h"

static bool open_stream(cudaStream_t *stream, fn_error *error) {
    return fn_cuda_check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "create a stream", error);
}

static bool open_event(cudaEvent_t *event, unsigned flags, fn_error *error) {
    return fn_cuda_check(cudaEventCreateWithFlags(event, flags | cudaEventDisableTiming), "create an event",
                         error);
}

/* A thread that waits for a blocking event sleeps, and leaves its core to the decoding. */
bool fn_cuda_queue_open(fn_cuda_queue *queue, fn_error *error) {
    return open_stream(&queue->stream, error) && open_stream(&queue->branches[FN_BRANCH_MAPS], error) &&
           open_stream(&queue->branches[FN_BRANCH_KERNELS], error) && open_event(&queue->reached, 0, error) &&
           open_event(&queue->finished, cudaEventBlockingSync, error);
}

void fn_cuda_queue_close(const fn_cuda_queue *queue) {
    if (queue->state == FN_CAPTURED)
        cudaGraphExecDestroy(queue->graph);
    if (queue->finished)
        cudaEventDestroy(queue->finished);
    if (queue->reached)
        cudaEventDestroy(queue->reached);
    for (int branch = 0; branch < FN_BRANCHES && queue->branches[branch]; branch++)
        cudaStreamDestroy(queue->branches[branch]);
    if (queue->stream)
        cudaStreamDestroy(queue->stream);
}

static bool follow(const fn_cuda_queue *queue, cudaStream_t follower, cudaStream_t leader, fn_error *error) {
    return fn_cuda_check(cudaEventRecord(queue->reached, leader), "order its streams", error) &&
           fn_cuda_check(cudaStreamWaitEvent(follower, queue->reached, 0), "order its streams", error);
}

bool fn_cuda_queue_fork(const fn_cuda_queue *queue, fn_cuda_branch branch, fn_error *error) {
    return follow(queue, queue->branches[branch], queue->stream, error);
}

bool fn_cuda_queue_join(const fn_cuda_queue *queue, fn_cuda_branch branch, fn_error *error) {
    return follow(queue, queue->stream, queue->branches[branch], error);
}

bool fn_cuda_queue_copy(const fn_cuda_queue *queue, void *to, const void *from, size_t bytes,
                        fn_error *error) {
    return fn_cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, queue->stream), "copy a batch",
                         error);
}

bool fn_cuda_queue_await(const fn_cuda_queue *queue, fn_error *error) {
    return fn_cuda_check(cudaEventRecord(queue->finished, queue->stream), "run the network", error) &&
           fn_cuda_check(cudaEventSynchronize(queue->finished), "run the network", error);
}

/* A queue that cannot capture launches its kernels one by one, with the same results. */
static bool capture(fn_cuda_queue *queue, fn_cuda_work enqueue, void *context, fn_error *error) {
    cudaGraph_t graph = nullptr;
    fn_lock(&fn_cuda_quiet);
    bool ok = fn_cuda_check(cudaStreamBeginCapture(queue->stream, cudaStreamCaptureModeThreadLocal),
                            "capture a graph", error);
    if (ok) {
        const bool enqueued = enqueue(context, error);
        ok = fn_cuda_check(cudaStreamEndCapture(queue->stream, &graph), "capture a graph", error) &&
             enqueued &&
             fn_cuda_check(cudaGraphInstantiateWithFlags(&queue->graph, graph, 0), "capture a graph", error);
    }
    if (graph)
        cudaGraphDestroy(graph);
    fn_unlock(&fn_cuda_quiet);
    if (!ok && fn_cuda_is_strict())
        return false;
    queue->state = ok ? FN_CAPTURED : FN_CANNOT_CAPTURE;
    return true;
}

/* cuDNN loads and allocates things on a first call, which a capture does not allow. */
bool fn_cuda_queue_repeat(fn_cuda_queue *queue, fn_cuda_work enqueue, void *context, fn_error *error) {
    if (queue->state == FN_TO_CAPTURE && !capture(queue, enqueue, context, error))
        return false;
    if (queue->state == FN_CAPTURED)
        return fn_cuda_check(cudaGraphLaunch(queue->graph, queue->stream), "run the network", error);
    if (queue->state == FN_CANNOT_CAPTURE)
        return enqueue(context, error);
    fn_lock(&fn_cuda_quiet);
    const bool ok = enqueue(context, error);
    fn_unlock(&fn_cuda_quiet);
    queue->state = ok ? FN_TO_CAPTURE : FN_NOT_YET_RUN;
    return ok;
}
