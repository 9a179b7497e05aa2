// ldmatrix and cp.async, with the layouts that the PTX manual gives them.
#include "cuda/kernels/tensor_cores.cuh"
#include "stand_in.h"

using stand_in::WARP;

namespace {

struct Loading {
    const __half *row;
    Fragment *loaded;
};

void load_for_all(void *const *lanes) {
    for (size_t lane = 0; lane < WARP; lane++)
        for (size_t matrix = 0; matrix < 4; matrix++)
            memcpy(static_cast<Loading *>(lanes[lane])->loaded->pairs[matrix],
                   static_cast<Loading *>(lanes[8 * matrix + lane / 4])->row + lane % 4 * 2,
                   2 * sizeof(__half));
}

} // namespace

Fragment load_pixels(const void *shared) {
    Fragment loaded = {};
    Loading own = {static_cast<const __half *>(shared), &loaded};
    stand_in::with_warp(&own, load_for_all);
    return loaded;
}

void start_copy(void *shared, const void *global, bool exists) {
    exists ? memcpy(shared, global, sizeof(Fragment)) : memset(shared, 0, sizeof(Fragment));
}

void await_copies() {
    __syncthreads();
}
