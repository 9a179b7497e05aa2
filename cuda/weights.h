/* A model's weights on a GPU, with the batch norms folded in. */
#pragma once

#include "cuda/kernels.h"

/* One operation's. A skip's projection is cut into two kernels, one for each input. */
typedef struct fn_cuda_unit {
    const void *kernels[2];
    const void *narrow_shift; /* in the features' precision, for cuDNN */
    const float *shift;
    fn_cuda_map_weights maps;
} fn_cuda_unit;

typedef struct fn_cuda_weight_set {
    bool half;
    bool overflows; /* some weight is too large for fp16 */
    void *memory;
    fn_cuda_unit units[];
} fn_cuda_weight_set;

typedef struct fn_cuda_weights {
    const fn_model *model;
    int device, multiprocessors;
    bool half;
    fn_monitor monitor;
    fn_cuda_weight_set *sets[2]; /* by `half` */
} fn_cuda_weights;

/* Uploads the weights in this precision, unless that is done. */
const fn_cuda_weight_set *fn_cuda_weights_in(fn_cuda_weights *weights, bool half, fn_error *error);
void fn_cuda_weights_free(fn_cuda_weights *weights);

/* Those of an operation that makes maps, where the graph has them. */
fn_cuda_map_weights fn_cuda_map_weights_of(const fn_graph *graph, const fn_op *op);

/* How many kernels an operation's unit is cut into. */
static inline int fn_cuda_kernel_parts(const fn_op *op) {
    return !op->unit.outputs ? 0 : op->kind == FN_OP_FUSE ? 2 : 1;
}
/* Whether the convolution is ours rather than cuDNN's. */
bool fn_cuda_is_direct(const fn_op *op, bool half);
static inline int fn_cuda_padded(int channels) {
    return fn_round_up(channels, FN_PACK);
}
static inline size_t fn_cuda_element_bytes(bool half) {
    return half ? sizeof(uint16_t) : sizeof(float);
}
