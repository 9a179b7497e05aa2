// The instructions of the tensor cores, and those that feed them. The stand-in has its own of this file.
#pragma once

// A warp's matrices, a share for each lane: 16 pixels by 16 inputs, and 16 inputs by 16 outputs.
struct alignas(16) Fragment {
    unsigned pairs[4];
};

// Lane l names the eight inputs from 8 (l / 16) of pixel l % 16.
__device__ __forceinline__ Fragment load_pixels(const void *shared) {
    Fragment f;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.pairs[0]), "=r"(f.pairs[1]), "=r"(f.pairs[2]), "=r"(f.pairs[3])
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared)))
                 : "memory");
    return f;
}

// Lane l adds to outputs 2 (l % 4) and the next, of each eight: `low` at pixel l / 4, and `high` eight on.
__device__ __forceinline__ void multiply(float (&low)[8], float (&high)[8], const Fragment &pixels,
                                         const Fragment (&weights)[2]) {
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
        const unsigned *a = pixels.pairs, *b = &weights[i / 4].pairs[i % 4];
        asm(
#if __CUDA_ARCH__ >= 800
            "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
#else
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8},"
            "{%0, %1, %2, %3};"
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9},"
#endif
            "{%0, %1, %2, %3};"
            : "+f"(low[i]), "+f"(low[i + 1]), "+f"(high[i]), "+f"(high[i + 1])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    }
}

// Copies 16 bytes, or writes zeros in their place. They are there after await_copies.
__device__ __forceinline__ void start_copy(void *shared, const void *global, bool exists) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global),
                   "r"(exists ? 16 : 0)
                 : "memory");
#else
    *static_cast<uint4 *>(shared) = exists ? *static_cast<const uint4 *>(global) : uint4{};
#endif
}

__device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}
