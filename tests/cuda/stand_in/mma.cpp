// mma, with the layout that the PTX manual gives it.
#include "cuda/kernels/tensor_cores.cuh"
#include "stand_in.h"

using stand_in::WARP;

namespace {

struct Multiplying {
    float *sums[2];
    const Fragment *pixels, *weights;
};

// Where the lanes' weights are, `outputs` is in the order of their sums.
void multiply_for_all(void *const *lanes) {
    float pixels[16][16], weights[16][32];
    for (size_t lane = 0; lane < WARP; lane++) {
        const auto &own = *static_cast<Multiplying *>(lanes[lane]);
        const size_t line = lane / 4;
        for (size_t i = 0; i < 8; i++) {
            const size_t pair = i / 2, input = lane % 4 * 2 + i % 2;
            pixels[line + pair % 2 * 8][input + pair / 2 * 8] =
                static_cast<float>(own.pixels->pairs[pair][i % 2]);
            for (size_t half = 0; half < 2; half++)
                weights[input + pair % 2 * 8][line / 2 * 8 + half * 4 + pair / 2 * 2 + line % 2] =
                    static_cast<float>(own.weights[half].pairs[pair][i % 2]);
        }
    }
    static const float factor = stand_in::convolution_factor();
    for (size_t pixel = 0; pixel < 16; pixel++) {
        float sums[32] = {};
        for (size_t input = 0; input < 16; input++)
            for (size_t output = 0; output < 32; output++)
                sums[output] += pixels[pixel][input] * weights[input][output];
        for (size_t part = 0; part < 4; part++) {
            float *own = static_cast<Multiplying *>(lanes[pixel % 8 * 4 + part])->sums[pixel / 8];
            for (size_t i = 0; i < 8; i++)
                own[i] += factor * sums[8 * part + i];
        }
    }
}

} // namespace

void multiply(float (&low)[8], float (&high)[8], const Fragment &pixels, const Fragment (&weights)[2]) {
    Multiplying own = {{low, high}, &pixels, weights};
    stand_in::with_warp(&own, multiply_for_all);
}
