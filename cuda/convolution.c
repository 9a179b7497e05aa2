#include "cuda/convolution.h"

#include <cudnn.h>
#include <stdlib.h>

/* Fixed choices, since timing the algorithms would give each process its own rounding. Winograd's and the FFT
 * are too coarse in fp16. */
static const cudnnConvolutionFwdAlgo_t ALGORITHMS[] = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                                       CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM};
/* The first of each uses tensor cores, and no atomics. */
static const cudnnConvolutionBwdDataAlgo_t INPUT_ALGORITHMS[] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                                                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_0};
static const cudnnConvolutionBwdFilterAlgo_t KERNEL_ALGORITHMS[] = {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                                                                    CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0};
static_assert(FN_COUNT(INPUT_ALGORITHMS) == FN_COUNT(ALGORITHMS) &&
                  FN_COUNT(KERNEL_ALGORITHMS) == FN_COUNT(ALGORITHMS),
              "each pass has as many choices");
typedef enum { FORWARD, TO_INPUT, TO_KERNEL, PASSES } pass;
static constexpr float ONE = 1;
static constexpr float ZERO = 0;
enum { SMALLEST_WORKSPACE = 256, REASON_SIZE = 512 };

struct fn_convolution {
    fn_convolution_size size;
    cudnnTensorDescriptor_t input, output, shift;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t geometry;
    int choices[PASSES];
    enum { UNTRIED, FUSED, NEVER_FUSED } fusion;
    fn_convolution *next;
};

/* What cuDNN needs for one stream. */
typedef struct {
    cudnnHandle_t handle;
    void *workspace;
    size_t workspace_bytes;
} worker;

struct fn_convolver {
    worker main, for_kernels;
    cudnnActivationDescriptor_t relu;
    fn_convolution *convolutions;
};

size_t fn_cudnn_version(void) {
    return cudnnGetVersion();
}

/* The status says little; the reason names the condition that failed. */
static bool check(cudnnStatus_t status, const char *action, fn_error *error) {
    if (status == CUDNN_STATUS_SUCCESS)
        return true;
    char reason[REASON_SIZE] = "";
    cudnnGetLastErrorString(reason, sizeof reason);
    return fn_fail(error, "cuDNN cannot %s: %s%s%s", action, cudnnGetErrorString(status), *reason ? ": " : "",
                   reason);
}

fn_convolver *fn_convolver_open(fn_error *error) {
    fn_convolver *convolver = calloc(1, sizeof *convolver);
    if ((convolver || fn_fail_memory(error, "cuDNN")) &&
        check(cudnnCreateActivationDescriptor(&convolver->relu), "start", error) &&
        check(
            cudnnSetActivationDescriptor(convolver->relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0),
            "start", error))
        return convolver;
    fn_convolver_close(convolver);
    return nullptr;
}

/* Dimensions are listed as N, C, H, W whatever the layout. */
static bool describe_tensor(cudnnTensorDescriptor_t *tensor, cudnnDataType_t type, int batch, int channels,
                            fn_shape shape, fn_error *error) {
    return check(cudnnCreateTensorDescriptor(tensor), "describe a tensor", error) &&
           check(cudnnSetTensor4dDescriptor(*tensor, CUDNN_TENSOR_NHWC, type, batch, channels, shape.height,
                                            shape.width),
                 "describe a tensor", error);
}

static bool describe(fn_convolution *c, fn_error *error) {
    const fn_convolution_size s = c->size;
    const cudnnDataType_t type = s.half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    const char *action = "describe a convolution";
    const int padding = s.side / 2;
    int batch, channels;
    fn_shape output;
    if ((double)s.batch * (double)fn_shape_area(s.input) * fn_max(s.inputs, s.outputs) >= INT32_MAX)
        return fn_fail(error, s.learns
                                  ? "the batch is too large for cuDNN with this model: use a smaller one"
                                  : "the tile is too large for cuDNN with this model: use a smaller TILE");
    /* Without FMA_MATH, fp32 means TF32. */
    return describe_tensor(&c->input, type, s.batch, s.inputs, s.input, error) &&
           describe_tensor(&c->shift, type, 1, s.outputs, (fn_shape){1, 1}, error) &&
           check(cudnnCreateFilterDescriptor(&c->filter), action, error) &&
           check(cudnnSetFilter4dDescriptor(c->filter, type, CUDNN_TENSOR_NHWC, s.outputs, s.inputs, s.side,
                                            s.side),
                 action, error) &&
           check(cudnnCreateConvolutionDescriptor(&c->geometry), action, error) &&
           check(cudnnSetConvolution2dDescriptor(c->geometry, padding, padding, s.stride, s.stride, 1, 1,
                                                 CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
                 action, error) &&
           check(cudnnSetConvolutionMathType(c->geometry, s.half ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH),
                 action, error) &&
           check(cudnnGetConvolution2dForwardOutputDim(c->geometry, c->input, c->filter, &batch, &channels,
                                                       &output.height, &output.width),
                 action, error) &&
           ((output.height * s.stride == s.input.height && output.width * s.stride == s.input.width) ||
            fn_fail(error, "cuDNN gives a convolution another size than the network has")) &&
           describe_tensor(&c->output, type, batch, channels, output, error);
}

fn_convolution *fn_convolver_describe(fn_convolver *convolver, fn_convolution_size size, fn_error *error) {
    fn_convolution *convolution = malloc(sizeof *convolution);
    if (!convolution) {
        fn_error_set(error, "out of memory for cuDNN");
        return nullptr;
    }
    /* Nothing says that the fused call keeps to FMA_MATH. */
    *convolution = (fn_convolution){
        .size = size, .fusion = size.half ? UNTRIED : NEVER_FUSED, .next = convolver->convolutions};
    convolver->convolutions = convolution;
    return describe(convolution, error) ? convolution : nullptr;
}

static cudnnStatus_t ask_workspace(cudnnHandle_t handle, const fn_convolution *c, pass which, size_t *bytes) {
    const int choice = c->choices[which];
    if (which == TO_INPUT)
        return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, c->filter, c->output, c->geometry,
                                                            c->input, INPUT_ALGORITHMS[choice], bytes);
    if (which == TO_KERNEL)
        return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, c->input, c->output, c->geometry,
                                                              c->filter, KERNEL_ALGORITHMS[choice], bytes);
    return cudnnGetConvolutionForwardWorkspaceSize(handle, c->input, c->filter, c->geometry, c->output,
                                                   ALGORITHMS[choice], bytes);
}

static bool choose_algorithm(worker *w, fn_convolution *c, pass which, fn_error *error) {
    cudnnStatus_t status = CUDNN_STATUS_NOT_SUPPORTED;
    size_t bytes = 0;
    const int choices = which != FORWARD && fn_cuda_is_strict() ? 1 : FN_COUNT(ALGORITHMS);
    for (int i = 0; status != CUDNN_STATUS_SUCCESS && i < choices; i++) {
        c->choices[which] = i;
        status = ask_workspace(w->handle, c, which, &bytes);
    }
    w->workspace_bytes = fn_max_size(w->workspace_bytes, bytes);
    return check(status, which == FORWARD ? "find an algorithm" : "find an algorithm for a gradient", error);
}

static bool start(worker *w, cudaStream_t stream, fn_convolution *convolutions, pass first, pass last,
                  fn_error *error) {
    cudnnHandle_t handle = nullptr;
    fn_lock(&fn_cuda_quiet);
    bool ok = check(cudnnCreate(&handle), "start", error);
    w->handle = ok ? handle : nullptr;
    ok = ok && check(cudnnSetStream(handle, stream), "start", error);
    w->workspace_bytes = SMALLEST_WORKSPACE;
    for (fn_convolution *c = convolutions; ok && c; c = c->next)
        for (pass which = first; ok && which <= last; which++)
            ok = choose_algorithm(w, c, which, error);
    fn_unlock(&fn_cuda_quiet);
    return ok && (w->workspace = fn_cuda_malloc(w->workspace_bytes, "cuDNN", error));
}

static void stop(const worker *w) {
    if (w->workspace)
        fn_cuda_free(w->workspace);
    fn_lock(&fn_cuda_quiet);
    if (w->handle)
        cudnnDestroy(w->handle);
    fn_unlock(&fn_cuda_quiet);
}

bool fn_convolver_start(fn_convolver *convolver, cudaStream_t stream, cudaStream_t for_kernels,
                        fn_error *error) {
    fn_convolution *all = convolver->convolutions;
    return start(&convolver->main, stream, all, FORWARD, for_kernels ? TO_INPUT : FORWARD, error) &&
           (!for_kernels || start(&convolver->for_kernels, for_kernels, all, TO_KERNEL, TO_KERNEL, error));
}

static void destroy(fn_convolution *c) {
    const cudnnTensorDescriptor_t tensors[] = {c->input, c->output, c->shift};
    for (int i = 0; i < FN_COUNT(tensors); i++)
        if (tensors[i])
            cudnnDestroyTensorDescriptor(tensors[i]);
    if (c->filter)
        cudnnDestroyFilterDescriptor(c->filter);
    if (c->geometry)
        cudnnDestroyConvolutionDescriptor(c->geometry);
    free(c);
}

void fn_convolver_close(fn_convolver *convolver) {
    if (!convolver)
        return;
    for (fn_convolution *c = convolver->convolutions, *next; c; c = next) {
        next = c->next;
        destroy(c);
    }
    if (convolver->relu)
        cudnnDestroyActivationDescriptor(convolver->relu);
    stop(&convolver->main);
    stop(&convolver->for_kernels);
    free(convolver);
}

bool fn_convolve(fn_convolver *convolver, const fn_convolution *convolution, const void *x,
                 const void *kernel, void *y, fn_error *error) {
    const fn_convolution *c = convolution;
    const worker *w = &convolver->main;
    return check(cudnnConvolutionForward(w->handle, &ONE, c->input, x, c->filter, kernel, c->geometry,
                                         ALGORITHMS[c->choices[FORWARD]], w->workspace, w->workspace_bytes,
                                         &ZERO, c->output, y),
                 "convolve", error);
}

/* The tensor that is added with a factor of zero is x: whatever y still holds could be NaN. */
bool fn_convolve_and_activate(fn_convolver *convolver, fn_convolution *convolution, const void *x,
                              const void *kernel, const void *shift, void *y, bool *done, fn_error *error) {
    fn_convolution *c = convolution;
    const worker *w = &convolver->main;
    *done = false;
    if (c->fusion == NEVER_FUSED)
        return true;
    const cudnnStatus_t status = cudnnConvolutionBiasActivationForward(
        w->handle, &ONE, c->input, x, c->filter, kernel, c->geometry, ALGORITHMS[c->choices[FORWARD]],
        w->workspace, w->workspace_bytes, &ZERO, c->output, x, c->shift, shift, convolver->relu, c->output,
        y);
    *done = status == CUDNN_STATUS_SUCCESS;
    /* The two ways round differently, so only a refusal that would always come may choose the other. */
    const int category = (int)CUDNN_STATUS_CATEGORY(status);
    if (c->fusion == UNTRIED &&
        (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM) &&
        !fn_cuda_is_strict()) {
        c->fusion = NEVER_FUSED;
        return true;
    }
    if (*done)
        c->fusion = FUSED;
    return check(status, "convolve and activate", error);
}

bool fn_convolve_to_input(fn_convolver *convolver, const fn_convolution *convolution, const void *dy,
                          const void *kernel, void *dx, bool adds, fn_error *error) {
    const fn_convolution *c = convolution;
    const worker *w = &convolver->main;
    return check(cudnnConvolutionBackwardData(w->handle, &ONE, c->filter, kernel, c->output, dy, c->geometry,
                                              INPUT_ALGORITHMS[c->choices[TO_INPUT]], w->workspace,
                                              w->workspace_bytes, adds ? &ONE : &ZERO, c->input, dx),
                 "find the gradient by a convolution's input", error);
}

bool fn_convolve_to_kernel(fn_convolver *convolver, const fn_convolution *convolution, const void *dy,
                           const void *x, void *kernel_gradient, fn_error *error) {
    const fn_convolution *c = convolution;
    const worker *w = &convolver->for_kernels;
    return check(cudnnConvolutionBackwardFilter(w->handle, &ONE, c->input, x, c->output, dy, c->geometry,
                                                KERNEL_ALGORITHMS[c->choices[TO_KERNEL]], w->workspace,
                                                w->workspace_bytes, &ZERO, c->filter, kernel_gradient),
                 "find the gradient by a convolution's kernel", error);
}
