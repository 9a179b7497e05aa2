// What the kernels share: eight channels at a time, launching, and the network's "up".
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <math.h>

extern "C" {
#include "cuda/kernels.h"
}

#define UNROLL _Pragma("unroll")
#define UNROLL_TWICE _Pragma("unroll 2")
#define UNROLL_NEVER _Pragma("unroll 1")
#define IN_PRECISION(owner, kernel)                                                                          \
    ((owner).half ? kernel<__half> : kernel<float>) // NOLINT(bugprone-macro-parentheses)

constexpr int THREADS = 256, WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffU;
constexpr float TURN = 6.28318531F;

template <typename T> struct alignas(16) Pack {
    T values[FN_PACK];
};

using Floats = Pack<float>;

// `index` counts packs.
template <typename T> __device__ __forceinline__ Floats load(const T *tensor, size_t index) {
    const Pack<T> stored = reinterpret_cast<const Pack<T> *>(tensor)[index];
    Floats result;
    UNROLL for (int i = 0; i < FN_PACK; i++) result.values[i] = static_cast<float>(stored.values[i]);
    return result;
}

// False for NaN too.
template <typename T> __device__ __forceinline__ bool fits(float value) {
    return fabsf(value) < (sizeof(T) == 2 ? 65504.F : 3e38F);
}

template <typename T> __device__ __forceinline__ void store(T *tensor, size_t index, const Floats &pack) {
    Pack<T> stored;
    UNROLL for (int i = 0; i < FN_PACK; i++) stored.values[i] = static_cast<T>(pack.values[i]);
    reinterpret_cast<Pack<T> *>(tensor)[index] = stored;
}

__device__ __forceinline__ Floats scale_and_shift(const float *scales, const float *shifts, int pack,
                                                  Floats sums) {
    const Floats scale = load(scales, pack), shift = load(shifts, pack);
    UNROLL for (int i = 0; i < FN_PACK; i++) sums.values[i] =
        fmaf(scale.values[i], sums.values[i], shift.values[i]);
    return sums;
}

// The hardware's sine and cosine are good to 4e-7 within half a turn of zero.
__device__ __forceinline__ float angle_of(float turns) {
    return TURN * (turns - rintf(turns));
}

// The two pixels of a half-size axis that an enlarged pixel lies between. The near one weighs three quarters.
struct Between {
    int near, far;
    __device__ __forceinline__ Between(int enlarged, int length)
        : near(enlarged / 2), far(min(max(enlarged / 2 + (enlarged % 2 ? 1 : -1), 0), length - 1)) {}
};

__device__ __forceinline__ float mix(float near, float far) {
    return 0.75F * near + 0.25F * far;
}

__device__ __forceinline__ float enlarged_at(const float *plane, int width, Between x, Between y) {
    return mix(mix(plane[y.near * width + x.near], plane[y.far * width + x.near]),
               mix(plane[y.near * width + x.far], plane[y.far * width + x.far]));
}

// The softmax's denominator is total * exp(most).
struct Softmax {
    float most = -INFINITY, total = 0;
    __device__ __forceinline__ void add(float logit) {
        const float higher = fmaxf(most, logit);
        total = total * expf(most - higher) + expf(logit - higher);
        most = higher;
    }
};

// The transpose of "up": visit(column, row, weight) for each enlarged pixel that draws on (x, y).
template <typename Visit>
__device__ __forceinline__ void for_each_enlarged(int x, int y, int width, int height, Visit visit) {
    const auto share = [](int enlarged, int small, int length) {
        const Between between(enlarged, length);
        return mix(between.near == small ? 1.F : 0.F, between.far == small ? 1.F : 0.F);
    };
    for (int row = max(2 * y - 1, 0); row < min(2 * y + 3, 2 * height); row++)
        for (int column = max(2 * x - 1, 0); column < min(2 * x + 3, 2 * width); column++)
            visit(column, row, share(row, y, height) * share(column, x, width));
}

template <int BLOCK = THREADS, typename... Parameters, typename... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), cudaStream_t stream, dim3 blocks, Arguments... arguments) {
    cudaLaunchConfig_t config = {};
    config.gridDim = blocks;
    config.blockDim = dim3(BLOCK);
    config.stream = stream;
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// `threads` along x for each of `items` along y.
inline dim3 blocks_for(size_t threads, int items) {
    return {static_cast<unsigned>((threads + THREADS - 1) / THREADS), static_cast<unsigned>(items)};
}

__device__ __forceinline__ int thread_index() {
    return static_cast<int>(blockIdx.x * THREADS + threadIdx.x);
}
