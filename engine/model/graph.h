/* The network, described once as a list of coarse operations that every back end walks. */
#pragma once

#include "engine/model/safetensors.h"

enum {
    FN_MAX_BANDS = 32,
    FN_MAX_CLASSES = 254,
    FN_MAX_WIDTH = 1024,
    FN_MAX_DEPTH = 64,
    FN_STAGES = 8,
    FN_TILE_MULTIPLE = 64,
    FN_MAX_TILE = 4096,
    FN_NO_INPUT = -1,
};

#define FN_NORM_EPSILON 1e-5

/* x, y and z are an operation's inputs, in order. */
typedef enum fn_op_kind {
    FN_OP_INPUT,      /* (pixels - mean) / std, with 0 for nodata */
    FN_OP_STEM,       /* max_pool(relu(unit3x3(x))) */
    FN_OP_DOWN,       /* relu(unit3x3(x)) with stride 2 */
    FN_OP_CONVOLVE,   /* relu(unit3x3(x)) */
    FN_OP_MODULATION, /* two maps: rate = s0 + alpha P(x), and gain = sigmoid(gate . [x, Q(x)]) / 2 */
    FN_OP_RESIDUAL,   /* relu(x + unit3x3(y) + f), f being x under the maps z; see fn_frequency_mode */
    FN_OP_UP,         /* relu(unit1x1(up(x))) */
    FN_OP_ATTENTION,  /* one map: sigmoid(attention Q(x)) */
    FN_OP_FUSE,       /* relu(unit1x1([x, y] z)); z may be absent */
    FN_OP_ADD,        /* x + y */
    FN_OP_HEAD,       /* conv1x1(x) + bias: the class scores. The logits are up(scores) */
    FN_OP_KINDS
} fn_op_kind;

/* With m = sin(2 pi rate x): */
typedef enum fn_frequency_mode {
    FN_FREQUENCY_FULL,   /* f = x + gain relu(m - x)^2. The paper's clamp never acts, since x >= 0 */
    FN_FREQUENCY_NO_FFM, /* f = m; the gain is 0 */
    FN_FREQUENCY_NO_FDM, /* f = 0; there are no maps */
} fn_frequency_mode;

typedef enum fn_skip_mode { FN_SKIP_FCFM, FN_SKIP_CONCATENATE, FN_SKIP_SUM } fn_skip_mode;

/* A convolution with its batch norm. The head has a bias and no other statistics. */
typedef struct fn_unit {
    int outputs, inputs, side;
    const float *kernel; /* [outputs][inputs][side][side]; null if it stays in the model's file */
    fn_tensor *tensor;   /* the kernel's */
    const float *weight, *bias, *mean, *variance;
} fn_unit;

/* An operation makes one value, which others name by the operation's index. */
typedef struct fn_op {
    fn_op_kind kind;
    char name[32]; /* the prefix of its tensors */
    int inputs[3];
    int channels, level; /* the value's sides are the tile's, halved `level` times */
    fn_unit unit;
    const float *s0, *alpha, *gate, *attention;
} fn_op;

typedef struct fn_graph {
    int bands, classes, width, depths[FN_STAGES];
    fn_frequency_mode frequency;
    fn_skip_mode skip;
    size_t parameters;
    fn_op *ops;
    int count;
} fn_graph;

typedef struct fn_shape {
    int height, width;
} fn_shape;

/* Reads the architecture off the tensors, and checks that each is there, has its shape and is used. The
 * graph points into the file. It starts zeroed, and the caller frees `ops`. */
bool fn_graph_build(fn_graph *graph, fn_safetensors *file, fn_error *error);

/* Names the tensors of the architecture that the graph's fields give. The caller frees `ops`. */
typedef void (*fn_tensor_visitor)(void *context, const char *name, int rank, const int *shape);
bool fn_graph_list_tensors(fn_graph *graph, fn_tensor_visitor visit, void *context, fn_error *error);

const char *fn_op_kind_name(fn_op_kind kind);

/* Of all convolutions as the paper writes them, without the engine's shortcuts. */
double fn_graph_multiply_adds(const fn_graph *graph, fn_shape tile);

/* For inference, output `channel` of a unit is scale * convolution + shift. */
void fn_unit_fold(const fn_unit *unit, int channel, float *scale, float *shift);

/* The last map of FN_OP_MODULATION and FN_OP_ATTENTION is ceiling * sigmoid(gate . x + intensity * Q). */
typedef struct fn_map_weights {
    float intensity, ceiling;
} fn_map_weights;

fn_map_weights fn_op_map_weights(const fn_op *op, int input_channels);

static inline fn_shape fn_op_shape(const fn_op *op, fn_shape tile) {
    const fn_shape shape = {tile.height >> op->level, tile.width >> op->level};
    return shape;
}

static inline size_t fn_shape_area(fn_shape shape) {
    return (size_t)shape.height * (size_t)shape.width;
}
