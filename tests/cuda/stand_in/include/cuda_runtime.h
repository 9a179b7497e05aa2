// What lets a C++ compiler build the kernels unchanged.
#pragma once

#include "cuda_runtime_api.h"

#include <algorithm>
#include <cmath>
#include <functional>

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's names
#define __global__
#define __device__
#define __launch_bounds__(threads, blocks)
#define __forceinline__ inline
#define __shared__ static // one block runs at a time

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1) noexcept
        : x(across), y(down), z(deep) {}
};

extern dim3 gridDim, blockIdx, threadIdx;
using std::max;
using std::min;

void __syncthreads();
float __shfl_xor_sync(unsigned lanes, float value, int distance);
#define __sinf sinf
#define __cosf cosf
// NOLINTEND(bugprone-reserved-identifier)

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

cudaError_t stand_in_launch(const cudaLaunchConfig_t &config, const std::function<void()> &thread);

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
    return stand_in_launch(*config, [=] { kernel(arguments...); });
}
