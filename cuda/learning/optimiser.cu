// The fp32 parameters' way to cuDNN's kernels, and the gradients' way back to an update of them.
#include "cuda/learning/sums.cuh"

namespace {

constexpr unsigned MOST_BLOCKS_OF_A_PART = 128;

__device__ __forceinline__ int padded(int channels, int multiple) {
    return (channels + multiple - 1) / multiple * multiple;
}

// Parameters are [outputs][inputs][taps], and cuDNN's kernels [outputs][taps][inputs].
struct Weight {
    int output, input, tap;
    __device__ __forceinline__ bool is_in(const fn_cuda_part &part) const {
        return output < part.outputs && input < part.inputs;
    }
    __device__ __forceinline__ size_t among_parameters(const fn_cuda_part &part) const {
        return part.first + (static_cast<size_t>(output) * part.unit_inputs + input) * part.taps + tap;
    }
    __device__ __forceinline__ size_t for_cudnn(const fn_cuda_part &part) const {
        return (static_cast<size_t>(output) * part.taps + tap) * padded(part.inputs, FN_PACK) + input;
    }
};

// With a row of blocks for each part, whose inputs and outputs are padded to a `multiple`.
template <typename Visit>
__device__ __forceinline__ void for_each_weight(const fn_cuda_part &part, int multiple, Visit visit) {
    const int inputs = padded(part.inputs, multiple);
    for (int pair = thread_index(); pair < padded(part.outputs, multiple) * inputs; pair += threads_along_x())
        for (int tap = 0; tap < part.taps; tap++)
            visit(Weight{pair / inputs, pair % inputs, tap});
}

template <typename T> __global__ void pack_kernels(fn_cuda_optimiser o) {
    const fn_cuda_part part = o.parts[blockIdx.y];
    T *packed = static_cast<T *>(part.packed), *turned = static_cast<T *>(part.turned);
    for_each_weight(part, turned ? int{FN_OUTPUT_GROUP} : int{FN_PACK}, [&](Weight w) {
        const auto value =
            static_cast<T>(w.is_in(part) ? o.states[FN_STATE_VALUES][w.among_parameters(part)] : 0.F);
        if (!turned)
            packed[w.for_cudnn(part)] = value;
        if (turned && w.input < padded(part.inputs, FN_INPUT_GROUP))
            packed[fn_cuda_direct_index(part.inputs, part.taps, w.output, w.tap, w.input)] = value;
        if (turned && w.output < padded(part.outputs, FN_INPUT_GROUP))
            turned[fn_cuda_direct_index(part.outputs, part.taps, w.input, part.taps - 1 - w.tap, w.output)] =
                value;
    });
}

template <typename T> __global__ void unpack_gradients(fn_cuda_optimiser o) {
    const fn_cuda_part part = o.parts[blockIdx.y];
    for_each_weight(part, FN_PACK, [&](Weight w) {
        if (w.is_in(part))
            o.states[FN_STATE_GRADIENTS][w.among_parameters(part)] =
                static_cast<float>(static_cast<const T *>(part.packed_gradient)[w.for_cudnn(part)]);
    });
}

__global__ void unscale_gradients(fn_cuda_optimiser o) {
    const float factor = 1 / o.settings->loss_scale;
    float squares[1] = {};
    for (size_t index = thread_index(); index < o.learned_end / FN_PACK; index += threads_along_x()) {
        Floats pack = load(o.states[FN_STATE_GRADIENTS], index);
        UNROLL for (float &value : pack.values) value *= factor, squares[0] += value * value;
        store(o.states[FN_STATE_GRADIENTS], index, pack);
    }
    const float *total = sum_over_block(squares);
    if (threadIdx.x == 0)
        o.partials[blockIdx.x] = *total;
}

// One block.
__global__ void find_outcome(fn_cuda_optimiser o, unsigned slices) {
    float sums[2] = {}; // the squares, and the overflows
    for (unsigned slice = threadIdx.x; slice < slices; slice += THREADS)
        sums[0] += o.partials[slice];
    for (int item = thread_index(); item < o.item_count; item += THREADS) {
        sums[1] += static_cast<float>(o.items[item].overflowed);
        o.items[item].overflowed = 0;
    }
    const float *totals = sum_over_block(sums);
    if (threadIdx.x == 0)
        *o.outcome =
            totals[1] > 0 ? fn_cuda_outcome{NAN, NAN} : fn_cuda_outcome{o.outcome->loss, sqrtf(totals[0])};
}

__device__ __forceinline__ Floats after_adam(const fn_cuda_optimiser &o, size_t index, Floats values) {
    const fn_cuda_settings s = *o.settings;
    const fn_update &u = s.update;
    const float norm = o.outcome->gradient_norm, clip = norm > u.most_norm ? u.most_norm / norm : 1.F;
    const float kept = index < o.kernels_end / FN_PACK ? 1 - u.rate * u.decay : 1.F;
    const Floats gradients = load(o.states[FN_STATE_GRADIENTS], index);
    Floats first = load(o.states[FN_STATE_FIRST_MOMENT], index),
           second = load(o.states[FN_STATE_SECOND_MOMENT], index);
    UNROLL for (int i = 0; i < FN_PACK; i++) {
        const float gradient = clip * gradients.values[i];
        first.values[i] += (1 - u.beta1) * (gradient - first.values[i]);
        second.values[i] += (1 - u.beta2) * (gradient * gradient - second.values[i]);
        values.values[i] =
            kept * values.values[i] - u.rate / s.first_correction * first.values[i] /
                                          (sqrtf(second.values[i] / s.second_correction) + FN_ADAM_EPSILON);
    }
    store(o.states[FN_STATE_FIRST_MOMENT], index, first);
    store(o.states[FN_STATE_SECOND_MOMENT], index, second);
    return values;
}

__global__ void update(fn_cuda_optimiser o) {
    const size_t index = thread_index();
    if (index >= o.count / FN_PACK || !fits<float>(o.outcome->loss) || !fits<float>(o.outcome->gradient_norm))
        return;
    Floats values = load(o.states[FN_STATE_VALUES], index), average = load(o.states[FN_STATE_AVERAGE], index);
    if (index < o.learned_end / FN_PACK) {
        values = after_adam(o, index, values);
        store(o.states[FN_STATE_VALUES], index, values);
    }
    const float averaging = o.settings->update.averaging;
    UNROLL for (int i = 0; i < FN_PACK; i++) average.values[i] +=
        averaging * (values.values[i] - average.values[i]);
    store(o.states[FN_STATE_AVERAGE], index, average);
}

dim3 blocks_of_parts(const fn_cuda_optimiser &o) {
    return dim3(slices_for(o.kernels_end / o.part_count, MOST_BLOCKS_OF_A_PART), o.part_count);
}

} // namespace

cudaError_t fn_cuda_pack_kernels(fn_cuda_optimiser optimiser) {
    return launch(IN_PRECISION(optimiser, pack_kernels), optimiser.stream, blocks_of_parts(optimiser),
                  optimiser);
}

cudaError_t fn_cuda_update(fn_cuda_optimiser optimiser) {
    const fn_cuda_optimiser &o = optimiser;
    const unsigned slices = slices_for(o.learned_end / FN_PACK);
    cudaError_t status = launch(IN_PRECISION(o, unpack_gradients), o.stream, blocks_of_parts(o), o);
    if (status == cudaSuccess)
        status = launch(unscale_gradients, o.stream, dim3(slices), o);
    if (status == cudaSuccess)
        status = launch(find_outcome, o.stream, dim3(1), o, slices);
    return status == cudaSuccess ? launch(update, o.stream, blocks_for(o.count / FN_PACK, 1), o) : status;
}
