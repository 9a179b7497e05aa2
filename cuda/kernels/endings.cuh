// From a convolution's sums to an operation's value, for a kernel that reads them or one that has just made
// them.
#pragma once

#include "cuda/kernels/common.cuh"

// Eight channels of one pixel of the target. The item is the block's y.
struct Place {
    int packs, area, pixel, pack;
    size_t index; // in packs, from the start of the batch

    __device__ __forceinline__ Place(const fn_cuda_target &target, int own_pixel, int own_pack)
        : packs(target.channels / FN_PACK), area(target.shape.height * target.shape.width), pixel(own_pixel),
          pack(own_pack), index(static_cast<size_t>(blockIdx.y) * area * packs + (pixel * packs + pack)) {}

    // With a thread for each.
    __device__ __forceinline__ explicit Place(const fn_cuda_target &target)
        : Place(target, thread_index() / (target.channels / FN_PACK),
                thread_index() % (target.channels / FN_PACK)) {}

    __device__ __forceinline__ bool is_outside() const { return pixel >= area; }

    // In one of the item's `count` maps.
    __device__ __forceinline__ float in(const float *maps, int which = 0, int count = 1) const {
        return maps[(static_cast<size_t>(blockIdx.y) * count + which) * area + pixel];
    }
};

// The check comes before the ReLU, which would hide a NaN.
template <typename T>
__device__ __forceinline__ void store_checked(const fn_cuda_target &target, const Place &at, Floats pack,
                                              bool relu = true) {
    bool ok = true;
    UNROLL for (float &value : pack.values) {
        ok &= fits<T>(value);
        value = relu ? fmaxf(value, 0.F) : value;
    }
    if (!ok && target.items)
        target.items[blockIdx.y].overflowed = 1;
    store(static_cast<T *>(target.out), at.index, pack);
}

__device__ __forceinline__ Floats operator+(Floats a, const Floats &b) {
    UNROLL for (int i = 0; i < FN_PACK; i++) a.values[i] += b.values[i];
    return a;
}

__device__ __forceinline__ Floats operator*(Floats a, float factor) {
    UNROLL for (float &value : a.values) value *= factor;
    return a;
}

__device__ __forceinline__ Floats most_of(Floats a, const Floats &b, const Floats &c, const Floats &d) {
    UNROLL for (int i = 0; i < FN_PACK; i++) a.values[i] =
        fmaxf(fmaxf(a.values[i], b.values[i]), fmaxf(c.values[i], d.values[i]));
    return a;
}

// What a block needs at a place besides the sums. Its output may be x, so loads would wait for earlier
// stores.
template <typename T> struct Bypass {
    Pack<T> input;
    float rate, gain;

    __device__ __forceinline__ static Bypass at(const Place &place, const fn_cuda_bypass &bypass) {
        const bool has_maps = bypass.mode != FN_FREQUENCY_NO_FDM;
        return {static_cast<const Pack<T> *>(bypass.x)[place.index],
                has_maps ? place.in(bypass.maps, 0, 2) : 0.F, has_maps ? place.in(bypass.maps, 1, 2) : 0.F};
    }

    // x + f. A rate of zero gives a wave of zero.
    __device__ __forceinline__ Floats value(fn_frequency_mode mode) const {
        Floats out;
        UNROLL for (int i = 0; i < FN_PACK; i++) {
            const auto x = static_cast<float>(input.values[i]);
            const float wave = __sinf(angle_of(rate * x)), lift = fmaxf(wave - x, 0.F);
            out.values[i] = x + (mode == FN_FREQUENCY_FULL ? fmaf(gain * lift, lift, x) : wave);
        }
        return out;
    }
};
