// The kernels around the convolutions. Each reads its inputs once and writes its output once.
#include "cuda/kernels/endings.cuh"

namespace {

// Before the ReLU.
__device__ __forceinline__ Floats apply(fn_cuda_affine affine, int pack, const Floats &sums) {
    if (affine.scale)
        return scale_and_shift(affine.scale, affine.shift, pack, sums);
    return affine.shift ? sums + load(affine.shift, pack) : sums;
}

template <typename T> __global__ void scale_input(fn_cuda_target target, fn_cuda_scaling scaling) {
    const Place at(target);
    if (at.is_outside())
        return;
    const fn_cuda_item *item = &target.items[blockIdx.y];
    const float *pixels = item->pixels;
    const fn_view view = fn_view_of(target.shape, item->view);
    const int from =
        view.origin + at.pixel / target.shape.width * view.down + at.pixel % target.shape.width * view.across;
    Floats pack;
    UNROLL for (int i = 0; i < FN_PACK; i++) {
        const int band = at.pack * FN_PACK + i;
        const float value =
            pixels && band < scaling.bands ? pixels[static_cast<size_t>(band) * at.area + from] : NAN;
        pack.values[i] = isnan(value) ? 0.F : (value - scaling.mean[band]) * scaling.gain[band];
    }
    store_checked<T>(target, at, pack, false);
}

template <typename T> __global__ void activate(fn_cuda_target target, const T *sums, fn_cuda_affine affine) {
    const Place at(target);
    if (!at.is_outside())
        store_checked<T>(target, at, apply(affine, at.pack, load(sums, at.index)));
}

template <typename T> __global__ void pool(fn_cuda_target target, const T *sums, fn_cuda_affine affine) {
    const Place at(target);
    if (at.is_outside())
        return;
    const size_t width = target.shape.width, line = 2 * width * at.packs;
    const size_t corner =
        (static_cast<size_t>(blockIdx.y) * target.shape.height + at.pixel / target.shape.width) * 2 * line +
        static_cast<size_t>(at.pixel % target.shape.width) * 2 * at.packs + at.pack;
    const auto normed = [&](size_t offset) { return apply(affine, at.pack, load(sums, corner + offset)); };
    store_checked<T>(target, at, most_of(normed(0), normed(at.packs), normed(line), normed(line + at.packs)));
}

template <typename T> __global__ void enlarge(fn_cuda_target target, const T *sums, fn_cuda_affine affine) {
    const Place at(target);
    if (at.is_outside())
        return;
    const int height = target.shape.height / 2, width = target.shape.width / 2;
    const Between x(at.pixel % target.shape.width, width), y(at.pixel / target.shape.width, height);
    const auto small = [&](int row, int column) {
        return load(sums,
                    ((static_cast<size_t>(blockIdx.y) * height + row) * width + column) * at.packs + at.pack);
    };
    const Floats a = small(y.near, x.near), b = small(y.far, x.near), c = small(y.near, x.far),
                 d = small(y.far, x.far);
    Floats mixed;
    UNROLL for (int i = 0; i < FN_PACK; i++) mixed.values[i] =
        mix(mix(a.values[i], b.values[i]), mix(c.values[i], d.values[i]));
    store_checked<T>(target, at, apply(affine, at.pack, mixed), affine.shift);
}

// The output may be x.
template <typename T>
__global__ void finish_block(fn_cuda_target target, const T *sums, fn_cuda_affine affine,
                             fn_cuda_bypass bypass) {
    const Place at(target);
    if (!at.is_outside())
        store_checked<T>(target, at,
                         apply(affine, at.pack, load(sums, at.index)) +
                             Bypass<T>::at(at, bypass).value(bypass.mode));
}

// The output may be a.
template <typename T>
__global__ void join(fn_cuda_target target, const T *a, const T *b, const float *attention,
                     fn_cuda_affine affine) {
    const Place at(target);
    if (at.is_outside())
        return;
    const Floats both = (load(a, at.index) + load(b, at.index)) * (attention ? at.in(attention) : 1.F);
    store_checked<T>(target, at, apply(affine, at.pack, both), affine.shift);
}

template <typename T>
__global__ void store_scores(fn_cuda_target target, const T *sums, const float *shift, int classes) {
    const Place at(target);
    fn_cuda_item *item = &target.items[blockIdx.y];
    float *scores = item->scores;
    if (at.is_outside() || !scores)
        return;
    const fn_view view = fn_view_of(target.shape, item->view);
    const int to =
        view.origin + at.pixel / target.shape.width * view.down + at.pixel % target.shape.width * view.across;
    const Floats pack = load(sums, at.index) + load(shift, at.pack);
    UNROLL for (int i = 0; i < FN_PACK; i++) {
        const int k = at.pack * FN_PACK + i;
        if (k < classes)
            scores[static_cast<size_t>(k) * at.area + to] = pack.values[i];
        if (!fits<T>(pack.values[i]))
            item->overflowed = 1;
    }
}

// A thread for each pack of the target, in its precision. Untyped tensors take that precision too.
template <typename... Halves, typename... Singles, typename... Arguments>
cudaError_t for_each_pack(void (*half)(fn_cuda_target, Halves...), void (*single)(fn_cuda_target, Singles...),
                          fn_cuda_target target, Arguments... arguments) {
    const dim3 blocks = blocks_for(fn_shape_area(target.shape) * target.channels / FN_PACK, target.count);
    return target.half ? launch(half, target.stream, blocks, target, static_cast<Halves>(arguments)...)
                       : launch(single, target.stream, blocks, target, static_cast<Singles>(arguments)...);
}

} // namespace

cudaError_t fn_cuda_scale_input(fn_cuda_target target, const fn_cuda_scaling *scaling) {
    return for_each_pack(scale_input<__half>, scale_input<float>, target, *scaling);
}

cudaError_t fn_cuda_activate(fn_cuda_target target, const void *sums, fn_cuda_affine affine) {
    return for_each_pack(activate<__half>, activate<float>, target, sums, affine);
}

cudaError_t fn_cuda_pool(fn_cuda_target target, const void *sums, fn_cuda_affine affine) {
    return for_each_pack(pool<__half>, pool<float>, target, sums, affine);
}

cudaError_t fn_cuda_enlarge(fn_cuda_target target, const void *sums, fn_cuda_affine affine) {
    return for_each_pack(enlarge<__half>, enlarge<float>, target, sums, affine);
}

cudaError_t fn_cuda_finish_block(fn_cuda_target target, const void *sums, fn_cuda_affine affine,
                                 fn_cuda_bypass bypass) {
    return for_each_pack(finish_block<__half>, finish_block<float>, target, sums, affine, bypass);
}

cudaError_t fn_cuda_join(fn_cuda_target target, const void *a, const void *b, const float *attention,
                         fn_cuda_affine affine) {
    return for_each_pack(join<__half>, join<float>, target, a, b, attention, affine);
}

cudaError_t fn_cuda_store_scores(fn_cuda_target target, const void *sums, const float *shift, int classes) {
    return for_each_pack(store_scores<__half>, store_scores<float>, target, sums, shift, classes);
}
