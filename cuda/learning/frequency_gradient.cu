// The way back through the frequency maps. Three kernels work on one-channel planes, and the last passes over
// the features.
#include "cuda/kernels/frequency.cuh"
#include "cuda/learning/sums.cuh"

namespace {

enum Total { BY_S0, BY_ALPHA, BY_INTENSITY, BY_LOWEST, BY_HIGHEST, LOWEST_TIES, HIGHEST_TIES, TOTALS };

// One item's share of the work memory: the gradients by planes of half the size.
struct Gradients {
    float *rate, *logit, *normalised, *guide, *totals;

    __device__ __forceinline__ Gradients(const fn_cuda_target &maps, const fn_cuda_frequency_flow &flow,
                                         unsigned item) {
        const int area = maps.shape.height / 2 * (maps.shape.width / 2);
        rate = flow.work + item * fn_cuda_frequency_flow_work(maps.shape);
        logit = rate + area, normalised = logit + area, guide = normalised + area, totals = guide + area;
    }
};

// The gradient by what the last map's sigmoid was given.
__device__ __forceinline__ float by_logit(const fn_cuda_target &maps, const fn_cuda_frequency &f,
                                          const fn_cuda_frequency_flow &flow, unsigned item, int pixel) {
    if (!f.weights.intensity)
        return 0;
    const size_t index = last_map_start(maps, f, item) + pixel;
    const float map = static_cast<const float *>(maps.out)[index];
    return flow.map_gradients[index] * map * (1 - map / f.weights.ceiling);
}

__global__ void shrink_maps(fn_cuda_target maps, fn_cuda_frequency f, fn_cuda_frequency_flow flow) {
    const int height = maps.shape.height / 2, width = maps.shape.width / 2, quad = thread_index();
    if (quad >= height * width)
        return;
    float rate = 0, logit = 0;
    for_each_enlarged(quad % width, quad / width, width, height, [&](int x, int y, float weight) {
        const int pixel = y * maps.shape.width + x;
        logit += weight * by_logit(maps, f, flow, blockIdx.y, pixel);
        if (f.weights.s0)
            rate += weight * flow.map_gradients[static_cast<size_t>(blockIdx.y) * 8 * height * width + pixel];
    });
    const Gradients by(maps, flow, blockIdx.y);
    by.rate[quad] = rate, by.logit[quad] = logit;
}

// The forward kernel's mirror. A window's mean is a sum and then a share, so its transpose takes the share
// first.
__global__ void through_filter(fn_cuda_target maps, fn_cuda_frequency f, fn_cuda_frequency_flow flow) {
    __shared__ float by_mean_fit[2][OUTER][OUTER],
        row_sums[2][OUTER][MIDDLE]; // the offset's, then the slope's
    __shared__ float by_means[4][MIDDLE][MIDDLE], mean_sums[4][MIDDLE][CORE]; // of p, g, g p and g g
    const Planes planes(maps, f.work, blockIdx.z);
    const Gradients by(maps, flow, blockIdx.z);
    const int left = static_cast<int>(blockIdx.x) * CORE, top = static_cast<int>(blockIdx.y) * CORE,
              thread = static_cast<int>(threadIdx.x);
    const float intensity = f.weights.intensity ? *f.weights.intensity : 0.F;

    for (int i = thread; i < OUTER * OUTER; i += THREADS) {
        const int x = left - 2 * RADIUS + i % OUTER, y = top - 2 * RADIUS + i / OUTER;
        const bool inside = planes.holds(x, y);
        const float shared =
            inside ? intensity * by.logit[y * planes.width + x] * planes.window_share(x, y) : 0.F;
        by_mean_fit[0][i / OUTER][i % OUTER] = shared;
        by_mean_fit[1][i / OUTER][i % OUTER] = inside ? shared * planes.centred_guide(x, y) : 0.F;
    }
    __syncthreads();
    for (int i = thread; i < OUTER * MIDDLE; i += THREADS) {
        UNROLL for (int k = 0; k < 2; k++) row_sums[k][i / MIDDLE][i % MIDDLE] =
            window_sum(&by_mean_fit[k][i / MIDDLE][i % MIDDLE], 1);
    }
    __syncthreads();
    for (int i = thread; i < MIDDLE * MIDDLE; i += THREADS) {
        const int x = i % MIDDLE, y = i / MIDDLE;
        float found[4] = {};
        if (planes.holds(left - RADIUS + x, top - RADIUS + y)) {
            const float *kept = fits_at(maps, f, blockIdx.z, left - RADIUS + x, top - RADIUS + y);
            const float share = planes.window_share(left - RADIUS + x, top - RADIUS + y);
            const float mean_guide = kept[MEAN_GUIDE * planes.area()], slope = kept[SLOPE * planes.area()];
            const float by_offset = share * window_sum(&row_sums[0][y][x], MIDDLE);
            const float by_slope = share * window_sum(&row_sums[1][y][x], MIDDLE) - by_offset * mean_guide;
            found[2] = by_slope * kept[INVERSE_VARIANCE * planes.area()];
            found[3] = -found[2] * slope;
            found[0] = by_offset - found[2] * mean_guide;
            found[1] =
                -by_offset * slope - found[2] * kept[MEAN_ENERGY * planes.area()] - 2 * found[3] * mean_guide;
        }
        UNROLL for (int k = 0; k < 4; k++) by_means[k][y][x] = found[k];
    }
    __syncthreads();
    for (int i = thread; i < MIDDLE * CORE; i += THREADS) {
        UNROLL for (int k = 0; k < 4; k++) mean_sums[k][i / CORE][i % CORE] =
            window_sum(&by_means[k][i / CORE][i % CORE], 1);
    }
    __syncthreads();
    const int x = left + thread % CORE, y = top + thread / CORE, quad = y * planes.width + x;
    if (!planes.holds(x, y))
        return;
    float sums[4];
    UNROLL for (int k = 0; k < 4; k++) sums[k] =
        window_sum(&mean_sums[k][thread / CORE][thread % CORE], CORE);
    const float p = planes.normalised(planes.energy[quad]), g = planes.centred_guide(x, y);
    by.normalised[quad] = sums[0] + g * sums[2] + (f.weights.s0 ? *f.weights.alpha * by.rate[quad] : 0.F);
    by.guide[quad] =
        sums[1] + p * sums[2] + 2 * g * sums[3] +
        intensity * by.logit[quad] * fits_at(maps, f, blockIdx.z, x, y)[MEAN_SLOPE * planes.area()];
}

// A block for each item.
__global__ void total_planes(fn_cuda_target maps, fn_cuda_frequency f, fn_cuda_frequency_flow flow) {
    const Planes planes(maps, f.work, blockIdx.x);
    const Gradients by(maps, flow, blockIdx.x);
    float sums[TOTALS] = {};
    for (size_t i = threadIdx.x; i < planes.area(); i += THREADS) {
        const float energy = planes.energy[i], p = planes.normalised(energy);
        sums[BY_S0] += by.rate[i];
        sums[BY_ALPHA] += by.rate[i] * p;
        sums[BY_INTENSITY] += by.logit[i] * planes.filtered[i];
        sums[BY_LOWEST] += by.normalised[i] * (p - 1);
        sums[BY_HIGHEST] -= by.normalised[i] * p;
        sums[LOWEST_TIES] += energy == planes.extremes[0] ? 1.F : 0.F;
        sums[HIGHEST_TIES] += energy == planes.extremes[1] ? 1.F : 0.F;
    }
    const float *totals = sum_over_block(sums);
    if (threadIdx.x < TOTALS)
        by.totals[threadIdx.x] = totals[threadIdx.x];
}

// Pixels that tie for an extreme share its gradient, as in PyTorch.
__device__ __forceinline__ float by_energy(const Planes &planes, const Gradients &by, int quad) {
    float gradient = by.normalised[quad];
    if (planes.energy[quad] == planes.extremes[0])
        gradient += by.totals[BY_LOWEST] / by.totals[LOWEST_TIES];
    if (planes.energy[quad] == planes.extremes[1])
        gradient += by.totals[BY_HIGHEST] / by.totals[HIGHEST_TIES];
    return gradient / planes.range();
}

__device__ __forceinline__ void write_scalar(const fn_cuda_target &maps, const fn_cuda_frequency_flow &flow,
                                             int which) {
    float *scalar = which == BY_S0 ? flow.s0 : which == BY_ALPHA ? flow.alpha : flow.intensity;
    float total = 0;
    for (int item = 0; item < maps.count; item++)
        total += Gradients(maps, flow, item).totals[which];
    if (scalar)
        *scalar = total;
}

// The columns go down the batch's 2x2s of pixels. Left to itself, the compiler fills a multiprocessor's
// registers with one block.
template <typename T>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 2 ? 2 : 1)
    to_features(fn_cuda_target maps, fn_cuda_frequency f, fn_cuda_frequency_flow flow) {
    const Column column(f.channels);
    const int width = maps.shape.width, area = maps.shape.height * width, quads = area / 4;
    const Floats gate = f.weights.gate ? load(f.weights.gate, column.pack) : Floats{};
    T *gradient = static_cast<T *>(flow.feature_gradient);
    float by_gate[FN_PACK] = {};
    for (int place = column.first; place < maps.count * quads; place += column.step) {
        const int item = place / quads, quad = place % quads;
        const int corner = quad / (width / 2) * 2 * width + quad % (width / 2) * 2;
        const Gradients by(maps, flow, item);
        const float energy = by_energy(Planes(maps, f.work, item), by, quad) / static_cast<float>(f.channels);
        const float guide = by.guide[quad] / static_cast<float>(4 * f.channels);
        const auto pixel = [&](int k) { return corner + k / 2 * width + k % 2; };
        Floats x[4], added[4];
        float logits[4];
        UNROLL for (int k = 0; k < 4; k++) {
            x[k] = load(static_cast<const T *>(f.features), column.index(item * area + pixel(k)));
            added[k] = load(gradient, column.index(item * area + pixel(k)));
            logits[k] = f.weights.gate ? by_logit(maps, f, flow, item, pixel(k)) : 0.F;
        }
        UNROLL for (int i = 0; i < FN_PACK; i++) {
            const Details details(x[0].values[i], x[1].values[i], x[2].values[i], x[3].values[i]);
            const float factor = energy / details.energy();
            UNROLL for (int k = 0; k < 4; k++) {
                const float from_mean = (k / 2 ? -0.25F : 0.25F) * details.down +
                                        (k % 2 ? -0.5F : 0.5F) * (k / 2 ? details.bottom : details.top);
                added[k].values[i] += factor * from_mean + guide + logits[k] * gate.values[i];
                by_gate[i] += logits[k] * x[k].values[i];
            }
        }
        UNROLL for (int k = 0; k < 4; k++) store(gradient, column.index(item * area + pixel(k)), added[k]);
    }
    if (f.weights.gate)
        column.leave(by_gate, flow.partials);
    if (blockIdx.y == 0 && thread_index() <= BY_INTENSITY)
        write_scalar(maps, flow, thread_index());
}

} // namespace

cudaError_t fn_cuda_plane_gradients(fn_cuda_target maps, fn_cuda_frequency frequency,
                                    fn_cuda_frequency_flow flow) {
    cudaError_t status = launch(shrink_maps, maps.stream,
                                blocks_for(fn_shape_area(maps.shape) / 4, maps.count), maps, frequency, flow);
    if (status == cudaSuccess)
        status = launch(through_filter, maps.stream, squares_of(maps), maps, frequency, flow);
    return status == cudaSuccess ? launch(total_planes, maps.stream, dim3(maps.count), maps, frequency, flow)
                                 : status;
}

cudaError_t fn_cuda_frequency_gradient(fn_cuda_target maps, fn_cuda_frequency frequency,
                                       fn_cuda_frequency_flow flow) {
    const dim3 columns = Column::blocks(frequency.channels, pixels_of(maps));
    const cudaError_t status =
        launch(IN_PRECISION(maps, to_features), maps.stream, columns, maps, frequency, flow);
    return status == cudaSuccess && flow.gate
               ? finish_sums(maps.stream, frequency.channels, flow.partials, columns.x, flow.gate)
               : status;
}
