// Convolutions, computed from nothing but the descriptors that they were given.
#include "cuda_fp16.h"
#include "stand_in.h"

#include <cudnn.h>
#include <vector>

using stand_in::is_set;
using stand_in::require;

struct stand_in_handle {
    cudaStream_t stream = nullptr;
};

struct stand_in_tensor {
    cudnnDataType_t type;
    int n, c, h, w;
    size_t count() const { return static_cast<size_t>(n) * c * h * w; }
    size_t bytes() const { return count() * (type == CUDNN_DATA_HALF ? 2 : 4); }
    bool operator==(const stand_in_tensor &other) const { return !memcmp(this, &other, sizeof other); }
};

struct stand_in_geometry {
    int pad_h, pad_w, stride_h, stride_w;
    cudnnMathType_t math;
    unsigned passes_run;
};

struct stand_in_activation {};

namespace {

constexpr int LANES = 8;
constexpr size_t ALIGNMENT = 16;

struct Operand {
    stand_in_tensor tensor;
    const void *data;

    void check() const {
        require(stand_in::on_device(data, tensor.bytes()) &&
                    reinterpret_cast<uintptr_t>(data) % ALIGNMENT == 0,
                "a tensor is not in the GPU's memory, or not aligned to 16 bytes");
    }

    bool overlaps(const Operand &other) const {
        const char *ours = static_cast<const char *>(data), *theirs = static_cast<const char *>(other.data);
        return ours < theirs + other.tensor.bytes() && theirs < ours + tensor.bytes();
    }

    std::vector<float> floats() const {
        std::vector<float> values(tensor.count());
        for (size_t i = 0; i < values.size(); i++)
            values[i] = tensor.type == CUDNN_DATA_HALF
                            ? static_cast<float>(static_cast<const __half *>(data)[i])
                            : static_cast<const float *>(data)[i];
        return values;
    }
};

// Reads only the vectors that Operand::floats has just filled, under the sanitizer's eyes.
[[gnu::no_sanitize("address", "undefined")]] float dot(const float *a, const float *b, int count) {
    float sums[LANES] = {};
    for (int i = 0; i < count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

[[gnu::no_sanitize("address", "undefined")]] void add_multiple(float *__restrict to, float factor,
                                                               const float *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

enum Pass { FORWARD, TO_INPUT, TO_FILTER };

// A pass writes one of x, w and y from the other two. z is of that one's size.
struct Call {
    Pass pass;
    float alpha, z_factor;
    Operand x, w, z, bias, y; // without a bias there is no ReLU either
    void *workspace;
    size_t workspace_bytes;

    const Operand &written() const { return pass == FORWARD ? y : pass == TO_INPUT ? x : w; }
    std::vector<float> floats(const Operand &operand) const {
        return &operand == &written() ? std::vector<float>(operand.tensor.count()) : operand.floats();
    }
};

// visit(offset in the patch, offset in x) for the taps of an output pixel that lie inside x.
template <typename Visit> void for_each_tap(const Call &call, stand_in_geometry g, int pixel, Visit visit) {
    const stand_in_tensor in = call.x.tensor, f = call.w.tensor, out = call.y.tensor;
    const size_t image = pixel / out.w / out.h;
    for (int tap = 0; tap < f.h * f.w; tap++) {
        const int row = pixel / out.w % out.h * g.stride_h - g.pad_h + tap / f.w,
                  column = pixel % out.w * g.stride_w - g.pad_w + tap % f.w;
        if (row >= 0 && row < in.h && column >= 0 && column < in.w)
            visit(static_cast<size_t>(tap) * in.c, ((image * in.h + row) * in.w + column) * in.c);
    }
}

std::vector<float> convolve(const Call &call, stand_in_geometry g) {
    const stand_in_tensor f = call.w.tensor, out = call.y.tensor;
    std::vector<float> x = call.floats(call.x), w = call.floats(call.w), y = call.floats(call.y);
    std::vector<float> patch(static_cast<size_t>(f.h) * f.w * f.c);
    for (int pixel = 0; pixel < out.n * out.h * out.w; pixel++) {
        std::fill(patch.begin(), patch.end(), 0.F);
        if (call.pass != TO_INPUT)
            for_each_tap(call, g, pixel,
                         [&](size_t tap, size_t at) { std::copy_n(&x[at], f.c, &patch[tap]); });
        for (int k = 0; k < out.c; k++) {
            float &sum = y[static_cast<size_t>(pixel) * out.c + k], *weights = &w[k * patch.size()];
            if (call.pass == FORWARD)
                sum = dot(patch.data(), weights, static_cast<int>(patch.size()));
            else if (call.pass == TO_INPUT)
                add_multiple(patch.data(), sum, weights, patch.size());
            else
                add_multiple(weights, sum, patch.data(), patch.size());
        }
        if (call.pass == TO_INPUT)
            for_each_tap(call, g, pixel,
                         [&](size_t tap, size_t at) { add_multiple(&x[at], 1, &patch[tap], f.c); });
    }
    return std::move(call.pass == FORWARD ? y : call.pass == TO_INPUT ? x : w);
}

// Each pass needs more than the last, so that one which was not asked about is refused.
size_t workspace_for(cudnnTensorDescriptor_t output, Pass pass) {
    return static_cast<size_t>(output->h) * output->w * sizeof(int) * (pass + 1);
}

cudnnStatus_t answer_workspace(cudnnTensorDescriptor_t output, Pass pass, bool is_plainest, size_t *bytes) {
    *bytes = workspace_for(output, pass);
    return is_set("choosy") && !is_plainest ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

void execute(const Call &call, stand_in_geometry geometry) {
    const float factor = call.alpha * stand_in::convolution_factor();
    const std::vector<float> sums = convolve(call, geometry);
    const std::vector<float> z = call.z.data ? call.z.floats() : std::vector<float>(),
                             bias = call.bias.data ? call.bias.floats() : z;
    void *out = const_cast<void *>(call.written().data);
    memset(call.workspace, 0xff, call.workspace_bytes);
    for (size_t i = 0; i < sums.size(); i++) {
        const float sum = factor * sums[i] + (call.z.data ? call.z_factor * z[i] : 0);
        const float value = call.bias.data ? fmaxf(sum + bias[i % bias.size()], 0) : sum;
        if (call.y.tensor.type == CUDNN_DATA_HALF)
            static_cast<__half *>(out)[i] = __half(value);
        else
            static_cast<float *>(out)[i] = value;
    }
}

cudnnStatus_t enqueue(cudnnHandle_t handle, cudnnConvolutionDescriptor_t geometry, Call call) {
    stand_in_tensor expected = call.x.tensor;
    cudnnGetConvolution2dForwardOutputDim(geometry, &call.x.tensor, &call.w.tensor, &expected.n, &expected.c,
                                          &expected.h, &expected.w);
    require(expected == call.y.tensor && call.w.tensor.type == expected.type &&
                call.w.tensor.c == call.x.tensor.c,
            "the descriptors do not fit together");
    require(call.x.tensor.c % LANES == 0 && expected.c % LANES == 0, "channels are not in eights");
    require(geometry->math == (expected.type == CUDNN_DATA_HALF ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH),
            "fp16 without tensor cores, or TF32");
    require(call.workspace_bytes >= workspace_for(&expected, call.pass) &&
                stand_in::on_device(call.workspace, call.workspace_bytes),
            "the workspace is too small");
    const bool has_run = geometry->passes_run >> call.pass & 1;
    require(has_run || !stand_in::is_capturing(handle->stream), "a convolution's first run is captured");
    for (const Operand *operand : {&call.x, &call.w, &call.y})
        require(operand == &call.written() || !operand->overlaps(call.written()),
                "a convolution's output overlaps its input");
    for (const Operand &operand : {call.x, call.w, call.z, call.bias, call.y})
        if (operand.data)
            operand.check();
    if (is_set("verbose") && !has_run && expected.type == CUDNN_DATA_HALF)
        fprintf(stderr, "CUDA stand-in: a convolution in fp16\n");
    geometry->passes_run |= 1U << call.pass;
    stand_in::enqueue(handle->stream, [call, copy = *geometry] { execute(call, copy); });
    return CUDNN_STATUS_SUCCESS;
}

// The written tensor is alpha times the sums, and beta times what it held.
cudnnStatus_t enqueue_plain(cudnnHandle_t handle, cudnnConvolutionDescriptor_t geometry, Pass pass,
                            const void *alpha, const void *beta, Operand x, Operand w, Operand y,
                            void *workspace, size_t workspace_bytes) {
    Call call = {pass,
                 *static_cast<const float *>(alpha),
                 *static_cast<const float *>(beta),
                 x,
                 w,
                 {},
                 {},
                 y,
                 workspace,
                 workspace_bytes};
    if (call.z_factor != 0)
        call.z = call.written();
    return enqueue(handle, geometry, call);
}

template <typename T> cudnnStatus_t create(T **object) {
    *object = new T();
    return CUDNN_STATUS_SUCCESS;
}

template <typename T> cudnnStatus_t destroy(T *object) {
    delete object;
    return CUDNN_STATUS_SUCCESS;
}

} // namespace

size_t cudnnGetVersion() {
    return 0;
}
const char *cudnnGetErrorString(cudnnStatus_t) {
    return "not supported";
}
void cudnnGetLastErrorString(char *message, size_t max_size) {
    snprintf(message, max_size, "%s", "the stand-in refuses");
}
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    return create(handle);
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    return destroy(handle);
}
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor) {
    return create(tensor);
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
    return destroy(tensor);
}
cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *activation) {
    return create(activation);
}
cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activation) {
    return destroy(activation);
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *geometry) {
    return create(geometry);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t geometry) {
    return destroy(geometry);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t, cudnnActivationMode_t,
                                           cudnnNanPropagation_t, double) {
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
    *tensor = {type, n, c, h, w};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t geometry, int pad_h, int pad_w,
                                              int stride_h, int stride_w, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t, cudnnDataType_t sums) {
    require(dilation_h == 1 && dilation_w == 1 && sums == CUDNN_DATA_FLOAT,
            "a dilation, or sums that are not fp32");
    *geometry = {pad_h, pad_w, stride_h, stride_w, CUDNN_DEFAULT_MATH, 0};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t geometry, cudnnMathType_t math) {
    geometry->math = math;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t geometry,
                                                    cudnnTensorDescriptor_t input,
                                                    cudnnFilterDescriptor_t filter, int *n, int *c, int *h,
                                                    int *w) {
    *n = input->n;
    *c = filter->n;
    *h = (input->h + 2 * geometry->pad_h - filter->h) / geometry->stride_h + 1;
    *w = (input->w + 2 * geometry->pad_w - filter->w) / geometry->stride_w + 1;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, cudnnTensorDescriptor_t,
                                                      cudnnFilterDescriptor_t, cudnnConvolutionDescriptor_t,
                                                      cudnnTensorDescriptor_t output,
                                                      cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes) {
    return answer_workspace(output, FORWARD, algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t input,
                                      const void *x, cudnnFilterDescriptor_t filter, const void *w,
                                      cudnnConvolutionDescriptor_t geometry, cudnnConvolutionFwdAlgo_t,
                                      void *workspace, size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t output, void *y) {
    return enqueue_plain(handle, geometry, FORWARD, alpha, beta, {*input, x}, {*filter, w}, {*output, y},
                         workspace, workspace_bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t, cudnnFilterDescriptor_t, cudnnTensorDescriptor_t output, cudnnConvolutionDescriptor_t,
    cudnnTensorDescriptor_t, cudnnConvolutionBwdDataAlgo_t algorithm, size_t *bytes) {
    return answer_workspace(output, TO_INPUT, algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t filter, const void *w,
                                           cudnnTensorDescriptor_t output, const void *dy,
                                           cudnnConvolutionDescriptor_t geometry,
                                           cudnnConvolutionBwdDataAlgo_t, void *workspace,
                                           size_t workspace_bytes, const void *beta,
                                           cudnnTensorDescriptor_t input, void *dx) {
    return enqueue_plain(handle, geometry, TO_INPUT, alpha, beta, {*input, dx}, {*filter, w}, {*output, dy},
                         workspace, workspace_bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t, cudnnTensorDescriptor_t, cudnnTensorDescriptor_t output, cudnnConvolutionDescriptor_t,
    cudnnFilterDescriptor_t, cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *bytes) {
    return answer_workspace(output, TO_FILTER, algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t input, const void *x,
                                             cudnnTensorDescriptor_t output, const void *dy,
                                             cudnnConvolutionDescriptor_t geometry,
                                             cudnnConvolutionBwdFilterAlgo_t, void *workspace,
                                             size_t workspace_bytes, const void *beta,
                                             cudnnFilterDescriptor_t filter, void *dw) {
    return enqueue_plain(handle, geometry, TO_FILTER, alpha, beta, {*input, x}, {*filter, dw}, {*output, dy},
                         workspace, workspace_bytes);
}

// It multiplies z by its factor even if that is zero, as cuDNN may.
cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t input, const void *x,
    cudnnFilterDescriptor_t filter, const void *w, cudnnConvolutionDescriptor_t geometry,
    cudnnConvolutionFwdAlgo_t, void *workspace, size_t workspace_bytes, const void *z_factor,
    cudnnTensorDescriptor_t added, const void *z, cudnnTensorDescriptor_t biases, const void *bias,
    cudnnActivationDescriptor_t, cudnnTensorDescriptor_t output, void *y) {
    require(*added == *output && *biases == stand_in_tensor{output->type, 1, output->c, 1, 1},
            "z or the bias does not fit the output");
    return is_set("choosy") ? CUDNN_STATUS_NOT_SUPPORTED
                            : enqueue(handle, geometry,
                                      {FORWARD,
                                       *static_cast<const float *>(alpha),
                                       *static_cast<const float *>(z_factor),
                                       {*input, x},
                                       {*filter, w},
                                       {*added, z},
                                       {*biases, bias},
                                       {*output, y},
                                       workspace,
                                       workspace_bytes});
}
