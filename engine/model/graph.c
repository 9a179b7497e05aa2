#include "engine/model/graph.h"

#include "engine/base/arithmetic.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEVELS = FN_STAGES / 2, FIRST_BLOCK = 3, NAME_SIZE = 96, CHANNEL_MULTIPLE = 16 };
static const struct {
    const char *name;
    int width_factor;
} STAGES[FN_STAGES] = {{"enc1", 1}, {"enc2", 2}, {"enc3", 4}, {"enc4", 8},
                       {"dec4", 4}, {"dec3", 2}, {"dec2", 1}, {"dec1", 1}};

/* Keeps the first failure and carries on, so that the description below reads like the network. */
typedef struct {
    fn_graph *graph;
    fn_safetensors *file;
    fn_error *error;
    bool ok;
    fn_tensor_visitor visit; /* in place of a file */
    void *context;
} builder;

static const char *shape_text(const int *shape, int rank, char text[NAME_SIZE]) {
    int length = 0;
    text[0] = '\0';
    for (int i = 0; i < rank; i++)
        length += snprintf(text + length, (size_t)(NAME_SIZE - length), i ? ", %d" : "%d", shape[i]);
    return text;
}

static fn_tensor *take(builder *b, const char *prefix, const char *suffix, int rank, const int *shape) {
    if (!b->ok)
        return nullptr;
    char name[2 * NAME_SIZE], found[NAME_SIZE], expected[NAME_SIZE];
    snprintf(name, sizeof name, "%s.%s", prefix, suffix);
    if (b->visit) {
        b->visit(b->context, name, rank, shape);
        return nullptr;
    }
    fn_tensor *tensor = fn_safetensors_find(b->file, name);
    if (!tensor) {
        b->ok = fn_fail(b->error, "tensor %s is missing", name);
        return nullptr;
    }
    if (tensor->rank != rank || memcmp(tensor->shape, shape, (size_t)rank * sizeof *shape) != 0)
        b->ok = fn_fail(b->error, "tensor %s has shape [%s], where [%s] is needed", name,
                        shape_text(tensor->shape, tensor->rank, found), shape_text(shape, rank, expected));
    tensor->used = true;
    if (!strstr(suffix, "running_"))
        b->graph->parameters += tensor->count;
    return tensor;
}

static const float *values_of(const fn_tensor *tensor) {
    return tensor ? tensor->values : nullptr;
}

static const float *take_vector(builder *b, const char *prefix, const char *suffix, int length) {
    return values_of(take(b, prefix, suffix, 1, &length));
}

static fn_tensor *take_kernel(builder *b, const char *prefix, const char *suffix, int outputs, int inputs,
                              int side) {
    return take(b, prefix, suffix, 4, (const int[]){outputs, inputs, side, side});
}

static fn_unit take_convolution(builder *b, const char *prefix, int outputs, int inputs, int side) {
    fn_tensor *tensor = take_kernel(b, prefix, "weight", outputs, inputs, side);
    return (fn_unit){outputs, inputs, side, .kernel = values_of(tensor), .tensor = tensor};
}

/* The convolution is entry `at` of the module `prefix`, and the batch norm is the next. */
static fn_unit take_unit(builder *b, const char *prefix, int at, int outputs, int inputs, int side) {
    char convolution[NAME_SIZE], norm[NAME_SIZE];
    snprintf(convolution, sizeof convolution, "%s.%d", prefix, at);
    snprintf(norm, sizeof norm, "%s.%d", prefix, at + 1);
    fn_unit unit = take_convolution(b, convolution, outputs, inputs, side);
    unit.weight = take_vector(b, norm, "weight", outputs);
    unit.bias = take_vector(b, norm, "bias", outputs);
    unit.mean = take_vector(b, norm, "running_mean", outputs);
    unit.variance = take_vector(b, norm, "running_var", outputs);
    for (int i = 0; b->ok && unit.variance && i < outputs; i++)
        if (unit.variance[i] < 0)
            b->ok = fn_fail(b->error, "tensor %s.running_var holds a negative variance", norm);
    return unit;
}

/* Appends an operation on `x` whose value has the size of x's until the caller says otherwise. */
static fn_op *append(builder *b, fn_op_kind kind, const char *name, int x) {
    fn_op *op = &b->graph->ops[b->graph->count++];
    *op = (fn_op){.kind = kind, .inputs = {x, FN_NO_INPUT, FN_NO_INPUT}};
    snprintf(op->name, sizeof op->name, "%s", name);
    if (x != FN_NO_INPUT) {
        op->channels = b->graph->ops[x].channels;
        op->level = b->graph->ops[x].level;
    }
    return op;
}

static int latest(const builder *b) {
    return b->graph->count - 1;
}

static void add_resizing_unit(builder *b, fn_op_kind kind, const char *name, int channels) {
    fn_op *op = append(b, kind, name, latest(b));
    op->unit = take_unit(b, name, 0, channels, op->channels, kind == FN_OP_UP ? 1 : 3);
    op->channels = channels;
    op->level += kind == FN_OP_UP ? -1 : 1;
}

static void add_block(builder *b, const char *stage, int index) {
    char name[24], branch[NAME_SIZE / 2];
    snprintf(name, sizeof name, "%s.%d", stage, FIRST_BLOCK + index);
    snprintf(branch, sizeof branch, "%s.conv_branch", name);
    const int x = latest(b), channels = b->graph->ops[x].channels;
    int maps = FN_NO_INPUT;
    if (b->graph->frequency != FN_FREQUENCY_NO_FDM) {
        fn_op *modulation = append(b, FN_OP_MODULATION, name, x);
        modulation->channels = 2;
        modulation->s0 = take_vector(b, name, "fdm.s0", 1);
        modulation->alpha = take_vector(b, name, "fdm.alpha", 1);
        if (b->graph->frequency == FN_FREQUENCY_FULL)
            modulation->gate = values_of(take_kernel(b, name, "ffm.gate.0.weight", 1, channels + 1, 1));
        maps = latest(b);
    }
    append(b, FN_OP_CONVOLVE, name, x)->unit = take_unit(b, branch, 0, channels, channels, 3);
    const int hidden = latest(b);
    fn_op *residual = append(b, FN_OP_RESIDUAL, name, x);
    residual->unit = take_unit(b, branch, 3, channels, channels, 3);
    residual->inputs[1] = hidden;
    residual->inputs[2] = maps;
}

static void add_stage(builder *b, int stage) {
    add_resizing_unit(b, stage < LEVELS ? FN_OP_DOWN : FN_OP_UP, STAGES[stage].name,
                      b->graph->width * STAGES[stage].width_factor);
    for (int i = 0; i < b->graph->depths[stage]; i++)
        add_block(b, STAGES[stage].name, i);
}

static void add_skip(builder *b, int number, int skip) {
    char name[24], projection[NAME_SIZE / 2];
    snprintf(name, sizeof name, "fcfm%d", number);
    snprintf(projection, sizeof projection, "%s.proj", name);
    const int x = latest(b);
    int map = FN_NO_INPUT;
    if (b->graph->skip == FN_SKIP_FCFM) {
        fn_op *attention = append(b, FN_OP_ATTENTION, name, skip);
        attention->channels = 1;
        attention->attention = values_of(take_kernel(b, name, "attn_conv.0.weight", 1, 1, 1));
        map = latest(b);
    }
    fn_op *join = append(b, b->graph->skip == FN_SKIP_SUM ? FN_OP_ADD : FN_OP_FUSE, name, skip);
    join->inputs[1] = x;
    join->inputs[2] = map;
    if (join->kind == FN_OP_FUSE)
        join->unit = take_unit(b, projection, 0, join->channels, 2 * join->channels, 1);
}

static void describe_network(builder *b) {
    const fn_graph *graph = b->graph;
    int skips[LEVELS];
    append(b, FN_OP_INPUT, "input", FN_NO_INPUT)->channels = graph->bands;
    add_resizing_unit(b, FN_OP_STEM, "stem", graph->width);
    for (int level = 0; level < LEVELS; level++) {
        skips[level] = latest(b);
        add_stage(b, level);
    }
    for (int level = LEVELS; level > 0; level--) {
        add_stage(b, FN_STAGES - level);
        add_skip(b, level, skips[level - 1]);
    }
    fn_op *head = append(b, FN_OP_HEAD, "head", latest(b));
    head->channels = graph->classes;
    head->unit = take_convolution(b, "head.0", graph->classes, graph->width, 1);
    head->unit.bias = take_vector(b, "head.0", "bias", graph->classes);
}

static bool any_name_holds(const fn_safetensors *file, const char *part) {
    for (int i = 0; i < file->count; i++)
        if (strstr(file->tensors[i].name, part))
            return true;
    return false;
}

/* The highest block that any tensor names sets the depth, so a lost tensor shows as missing. */
static bool read_depth(const fn_safetensors *file, const char *stage, int *depth, fn_error *error) {
    const size_t length = strlen(stage);
    for (int i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        if (strncmp(name, stage, length) != 0 || name[length] != '.')
            continue;
        const long entry = strtol(name + length + 1, nullptr, 10);
        if (entry >= FIRST_BLOCK + FN_MAX_DEPTH)
            return fn_fail(error, "tensor %s: a stage may have %d blocks", name, FN_MAX_DEPTH);
        if (entry >= FIRST_BLOCK)
            *depth = fn_max(*depth, (int)entry - FIRST_BLOCK + 1);
    }
    return true;
}

static bool read_architecture(fn_graph *graph, const fn_safetensors *file, fn_error *error) {
    const fn_tensor *stem = fn_safetensors_find(file, "stem.0.weight");
    const fn_tensor *head = fn_safetensors_find(file, "head.0.weight");
    if (!stem || !head)
        return fn_fail(error, "not a FreDNet model: tensor %s.0.weight is missing", stem ? "head" : "stem");
    graph->width = stem->shape[0];
    graph->bands = stem->shape[1];
    graph->classes = head->shape[0];
    if (graph->width < 1 || graph->width > FN_MAX_WIDTH || graph->width % CHANNEL_MULTIPLE)
        return fn_fail(error,
                       "tensor stem.0.weight gives a width of %d; it must be a multiple of %d up to %d",
                       graph->width, CHANNEL_MULTIPLE, FN_MAX_WIDTH);
    if (graph->bands < 1 || graph->bands > FN_MAX_BANDS)
        return fn_fail(error, "tensor stem.0.weight gives %d bands; a model has 1 to %d", graph->bands,
                       FN_MAX_BANDS);
    if (graph->classes < 2 || graph->classes > FN_MAX_CLASSES)
        return fn_fail(error, "tensor head.0.weight gives %d classes; a model has 2 to %d", graph->classes,
                       FN_MAX_CLASSES);
    graph->frequency = any_name_holds(file, ".ffm.")   ? FN_FREQUENCY_FULL
                       : any_name_holds(file, ".fdm.") ? FN_FREQUENCY_NO_FFM
                                                       : FN_FREQUENCY_NO_FDM;
    graph->skip = any_name_holds(file, ".attn_conv.") ? FN_SKIP_FCFM
                  : any_name_holds(file, ".proj.")    ? FN_SKIP_CONCATENATE
                                                      : FN_SKIP_SUM;
    for (int stage = 0; stage < FN_STAGES; stage++)
        if (!read_depth(file, STAGES[stage].name, &graph->depths[stage], error))
            return false;
    return true;
}

static bool allocate_ops(fn_graph *graph, fn_error *error) {
    size_t most_ops = 3 + 2 * FN_STAGES;
    for (int stage = 0; stage < FN_STAGES; stage++)
        most_ops += 3 * (size_t)graph->depths[stage];
    graph->ops = calloc(most_ops, sizeof *graph->ops);
    graph->count = 0;
    return graph->ops || fn_fail_memory(error, "the list of operations");
}

bool fn_graph_list_tensors(fn_graph *graph, fn_tensor_visitor visit, void *context, fn_error *error) {
    if (!allocate_ops(graph, error))
        return false;
    describe_network(&(builder){graph, nullptr, error, true, visit, context});
    return true;
}

bool fn_graph_build(fn_graph *graph, fn_safetensors *file, fn_error *error) {
    if (!read_architecture(graph, file, error) || !allocate_ops(graph, error))
        return false;
    builder b = {graph, file, error, .ok = true};
    describe_network(&b);
    for (int i = 0; b.ok && i < file->count; i++)
        if (!file->tensors[i].used)
            b.ok = fn_fail(error, "tensor %s is no part of FreDNet", file->tensors[i].name);
    return b.ok;
}

const char *fn_op_kind_name(fn_op_kind kind) {
    static const char *const names[FN_OP_KINDS] = {"input",      "stem",     "down", "convolve",
                                                   "modulation", "residual", "up",   "attention",
                                                   "fuse",       "add",      "head"};
    return names[kind];
}

double fn_graph_multiply_adds(const fn_graph *graph, fn_shape tile) {
    double total = 0;
    for (const fn_op *op = graph->ops; op < graph->ops + graph->count; op++) {
        const bool at_tile_size = op->kind == FN_OP_STEM || op->kind == FN_OP_HEAD;
        const size_t pixels = fn_shape_area(at_tile_size ? tile : fn_op_shape(op, tile));
        total += (double)pixels * op->unit.outputs * op->unit.inputs * op->unit.side * op->unit.side;
    }
    return total;
}

void fn_unit_fold(const fn_unit *unit, int channel, float *scale, float *shift) {
    const double factor =
        unit->weight ? unit->weight[channel] / sqrt(unit->variance[channel] + FN_NORM_EPSILON) : 1;
    *scale = (float)factor;
    *shift = (float)(unit->bias[channel] - (unit->mean ? factor * unit->mean[channel] : 0));
}

fn_map_weights fn_op_map_weights(const fn_op *op, int input_channels) {
    if (op->kind == FN_OP_ATTENTION)
        return (fn_map_weights){*op->attention, 1};
    return op->gate ? (fn_map_weights){op->gate[input_channels], 0.5F} : (fn_map_weights){0, 0};
}
