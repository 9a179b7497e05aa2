// Our own convolution on the tensor cores, which finishes its sums while they are in registers. A block keeps
// a square of pixels with its rim in shared memory, and every tap reads that. The weights stay in the L1
// cache.
#include "cuda/kernels/endings.cuh"
#include "cuda/kernels/tensor_cores.cuh"

// Unrolled, the columns of taps spill registers on other families.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define UNROLL_IF_IT_FITS UNROLL
#else
#define UNROLL_IF_IT_FITS UNROLL_NEVER
#endif

namespace {

// A warp makes ROWS rows of the square, for FN_OUTPUT_GROUP outputs. A lane has a pack of two neighbours in
// each.
constexpr int SQUARE = 16, ROWS = 4, WARPS_DOWN = SQUARE / ROWS;
constexpr size_t TAP = size_t{2} * WARP; // fragments of weights
using Sums = Floats[ROWS][2];

// CHUNK inputs are in shared memory at a time. With 64, two groups of outputs share them.
template <int CHUNK, int SIDE> struct Square {
    static constexpr int GROUPS = CHUNK == 64 ? 2 : 1, BLOCK = GROUPS * WARPS_DOWN * WARP;
    static constexpr int PACKS = CHUNK / FN_PACK, SPAN = SQUARE + SIDE - 1;

    // A gap after every two pixels puts eight of one parity into different banks.
    Pack<__half> rows[SPAN][SPAN * PACKS + SPAN / 2];

    __device__ __forceinline__ Pack<__half> *at(int x, int y, int pack) {
        return &rows[y][x * PACKS + x / 2 + pack];
    }

    __device__ __forceinline__ void fill(const void *batch, fn_shape shape, int packs, int first_pack,
                                         int left, int top) {
        const auto *image = static_cast<const Pack<__half> *>(batch) +
                            static_cast<size_t>(blockIdx.y) * shape.height * shape.width * packs;
        const int pack = static_cast<int>(threadIdx.x % PACKS);
        UNROLL_TWICE for (unsigned i = threadIdx.x / PACKS; i < SPAN * SPAN; i += BLOCK / PACKS) {
            const int across = static_cast<int>(i % SPAN), down = static_cast<int>(i / SPAN);
            const int x = left + across - SIDE / 2, y = top + down - SIDE / 2;
            const bool exists =
                x >= 0 && y >= 0 && x < shape.width && y < shape.height && first_pack + pack < packs;
            start_copy(at(across, down, pack),
                       image + (exists ? (y * shape.width + x) * packs + first_pack + pack : 0), exists);
        }
        await_copies();
    }

    // The rows that a column of taps reads are loaded once.
    __device__ __forceinline__ void multiply_into(Sums &sums, const Fragment *weights, int first_row) {
        const int lane = static_cast<int>(threadIdx.x % WARP);
        weights += lane;
        UNROLL_NEVER for (int pack = 0; pack < PACKS; pack += 2, weights += TAP * SIDE * SIDE) {
            UNROLL_IF_IT_FITS for (int across = 0; across < SIDE; across++) {
                Fragment pixels[ROWS + SIDE - 1];
                UNROLL for (int row = 0; row < ROWS + SIDE - 1; row++) pixels[row] =
                    load_pixels(at(lane % 8 * 2 + lane / 8 % 2 + across, first_row + row, pack + lane / 16));
                UNROLL for (int down = 0; down < SIDE; down++) {
                    const Fragment *tap = weights + TAP * (down * SIDE + across);
                    const Fragment both[2] = {tap[0], tap[WARP]};
                    UNROLL for (int row = 0; row < ROWS; row++)
                        multiply(sums[row][0].values, sums[row][1].values, pixels[row + down], both);
                }
            }
        }
    }
};

// For the 2x2 of sums whose first is at (x, y).
template <fn_cuda_finish FINISH>
__device__ __forceinline__ void finish(const fn_cuda_target &target, const fn_cuda_direct &c, int x, int y,
                                       int pack, const Floats (&upper)[2], const Floats (&lower)[2]) {
    const Floats shift = c.shift ? load(c.shift, pack) : Floats{};
    const auto place = [&](int k) {
        return Place(target, (y + k / 2) * target.shape.width + x + k % 2, pack);
    };
    const auto sums = [&](int k) { return k / 2 ? lower[k % 2] : upper[k % 2]; };
    if constexpr (FINISH == FN_FINISH_POOL) {
        store_checked<__half>(target, Place(target, y / 2 * target.shape.width + x / 2, pack),
                              most_of(sums(0), sums(1), sums(2), sums(3)) + shift);
    } else if constexpr (FINISH == FN_FINISH_BLOCK) {
        UNROLL for (int k = 0; k < 4; k += 2) {
            const auto first = Bypass<__half>::at(place(k), c.bypass),
                       next = Bypass<__half>::at(place(k + 1), c.bypass);
            store_checked<__half>(target, place(k), sums(k) + shift + first.value(c.bypass.mode), c.shift);
            store_checked<__half>(target, place(k + 1), sums(k + 1) + shift + next.value(c.bypass.mode),
                                  c.shift);
        }
    } else {
        float factors[4];
        UNROLL for (int k = 0; k < 4; k++) factors[k] = c.attention ? place(k).in(c.attention) : 1.F;
        UNROLL for (int k = 0; k < 4; k++)
            store_checked<__half>(target, place(k), sums(k) * factors[k] + shift, c.shift);
    }
}

template <int CHUNK, int SIDE, fn_cuda_finish FINISH>
__global__ void __launch_bounds__((Square<CHUNK, SIDE>::BLOCK), (4 / Square<CHUNK, SIDE>::GROUPS))
    convolve(fn_cuda_target target, fn_cuda_direct c, int blocks_of_square) {
    using Own = Square<CHUNK, SIDE>;
    __shared__ Own square;
    const fn_shape shape = c.input;
    const int warp = static_cast<int>(threadIdx.x / WARP), lane = static_cast<int>(threadIdx.x % WARP);
    const int place = static_cast<int>(blockIdx.x) / blocks_of_square,
              across = (shape.width + SQUARE - 1) / SQUARE;
    const int left = place % across * SQUARE, top = place / across * SQUARE,
              first_row = warp % WARPS_DOWN * ROWS;
    const int group = static_cast<int>(blockIdx.x) % blocks_of_square * Own::GROUPS + warp / WARPS_DOWN;

    Sums sums = {};
    UNROLL_NEVER for (int part = 0; part < (SIDE == 1 && c.x[1] ? 2 : 1); part++) {
        UNROLL_NEVER for (int first = 0; first < c.inputs; first += CHUNK) {
            if (part || first)
                __syncthreads();
            square.fill(part ? c.x[1] : c.x[0], shape, c.inputs / FN_PACK, first / FN_PACK, left, top);
            const auto *kernel = static_cast<const __half *>(part ? c.kernels[1] : c.kernels[0]);
            const size_t start =
                fn_cuda_direct_index(c.inputs, SIDE * SIDE, group * FN_OUTPUT_GROUP, 0, first);
            square.multiply_into(sums, reinterpret_cast<const Fragment *>(kernel + start), first_row);
        }
    }
    const int x = left + lane / 4 * 2, y = top + first_row,
              pack = group * FN_OUTPUT_GROUP / FN_PACK + lane % 4;
    UNROLL for (int row = 0; row < ROWS; row += 2) {
        if (x < shape.width && y + row < shape.height && pack < target.channels / FN_PACK)
            finish<FINISH>(target, c, x, y + row, pack, sums[row], sums[row + 1]);
    }
}

template <int CHUNK, int SIDE, fn_cuda_finish FINISH>
cudaError_t launch_squares(const fn_cuda_target &target, const fn_cuda_direct &c) {
    using Own = Square<CHUNK, SIDE>;
    const int blocks_of_square = fn_divide_up(target.channels, Own::GROUPS * FN_OUTPUT_GROUP);
    const int squares = fn_divide_up(c.input.width, SQUARE) * fn_divide_up(c.input.height, SQUARE);
    return launch<Own::BLOCK>(convolve<CHUNK, SIDE, FINISH>, target.stream,
                              dim3(squares * blocks_of_square, target.count), target, c, blocks_of_square);
}

template <int SIDE, fn_cuda_finish FINISH>
cudaError_t launch_by_width(const fn_cuda_target &target, const fn_cuda_direct &c) {
    return c.inputs % 64 == 0 && target.channels % 64 == 0 ? launch_squares<64, SIDE, FINISH>(target, c)
           : c.inputs % 32 == 0                            ? launch_squares<32, SIDE, FINISH>(target, c)
                                                           : launch_squares<16, SIDE, FINISH>(target, c);
}

} // namespace

cudaError_t fn_cuda_convolve(fn_cuda_target target, fn_cuda_direct c) {
    return c.finish == FN_FINISH_POOL    ? launch_squares<16, 3, FN_FINISH_POOL>(target, c)
           : c.finish == FN_FINISH_BLOCK ? launch_by_width<3, FN_FINISH_BLOCK>(target, c)
           : c.side == 3                 ? launch_by_width<3, FN_FINISH_UNIT>(target, c)
                                         : launch_by_width<1, FN_FINISH_UNIT>(target, c);
}
