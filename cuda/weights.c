#include "cuda/weights.h"

#include "engine/base/half.h"

#include <math.h>
#include <stdlib.h>

enum { ALIGNMENT = 256 };

/* Lays out the arrays one after another. Without `host` it only counts their bytes. */
typedef struct {
    fn_cuda_weight_set *set;
    char *host;
    size_t bytes;
} packer;

static size_t reserve(packer *p, size_t bytes) {
    const size_t offset = p->bytes;
    p->bytes += fn_align(bytes, ALIGNMENT);
    return offset;
}

static const void *on_gpu(const packer *p, size_t offset) {
    return p->host ? (char *)p->set->memory + offset : nullptr;
}

static void put(const packer *p, size_t offset, size_t index, float value, bool half) {
    if (!half) {
        ((float *)(p->host + offset))[index] = value;
        return;
    }
    ((uint16_t *)(p->host + offset))[index] = fn_float_to_half(value);
    p->set->overflows |= !(fabsf(value) < FN_LARGEST_HALF);
}

/* Narrow convolutions wait for memory, which ours spares. Wide ones are faster in cuDNN. */
enum { MOST_DIRECT_OUTPUTS = 64 };

bool fn_cuda_is_direct(const fn_op *op, bool half) {
    return half && op->unit.outputs && op->kind != FN_OP_DOWN && op->unit.outputs <= MOST_DIRECT_OUTPUTS;
}

/* From [outputs][inputs][side][side] to our order or to cuDNN's, for some of the inputs. */
static const void *pack_kernel(packer *p, const fn_unit *unit, fn_span inputs, bool is_direct) {
    const int taps = unit->side * unit->side;
    const int padded_inputs = fn_round_up(inputs.count, is_direct ? FN_INPUT_GROUP : FN_PACK);
    const size_t padded_outputs = (size_t)fn_round_up(unit->outputs, is_direct ? FN_OUTPUT_GROUP : FN_PACK);
    const size_t offset =
        reserve(p, padded_outputs * taps * padded_inputs * fn_cuda_element_bytes(p->set->half));
    for (int output = 0; p->host && output < unit->outputs; output++) {
        float scale, shift;
        fn_unit_fold(unit, output, &scale, &shift);
        const float *kernel = unit->kernel + ((size_t)output * unit->inputs + inputs.first) * taps;
        for (int tap = 0; tap < taps; tap++)
            for (int input = 0; input < inputs.count; input++)
                put(p, offset,
                    is_direct ? fn_cuda_direct_index(padded_inputs, taps, output, tap, input)
                              : ((size_t)output * taps + tap) * padded_inputs + input,
                    scale * kernel[input * taps + tap], p->set->half);
    }
    return on_gpu(p, offset);
}

static const void *pack_shift(packer *p, const fn_unit *unit, bool half) {
    const size_t offset = reserve(p, fn_cuda_padded(unit->outputs) * fn_cuda_element_bytes(half));
    for (int output = 0; p->host && output < unit->outputs; output++) {
        float scale, shift;
        fn_unit_fold(unit, output, &scale, &shift);
        put(p, offset, (size_t)output, shift, half);
    }
    return on_gpu(p, offset);
}

static const float *pack_floats(packer *p, const float *values, int count) {
    if (!values)
        return nullptr;
    const size_t offset = reserve(p, count * sizeof *values);
    if (p->host)
        memcpy(p->host + offset, values, count * sizeof *values);
    return on_gpu(p, offset);
}

fn_cuda_map_weights fn_cuda_map_weights_of(const fn_graph *graph, const fn_op *op) {
    const int channels = graph->ops[op->inputs[0]].channels;
    return (fn_cuda_map_weights){op->gate, op->gate ? op->gate + channels : op->attention, op->s0, op->alpha,
                                 fn_op_map_weights(op, channels).ceiling};
}

static fn_cuda_map_weights pack_maps(packer *p, const fn_graph *graph, const fn_op *op) {
    fn_cuda_map_weights maps = fn_cuda_map_weights_of(graph, op);
    maps.gate = pack_floats(p, maps.gate, graph->ops[op->inputs[0]].channels);
    maps.intensity = pack_floats(p, maps.intensity, 1);
    maps.s0 = pack_floats(p, maps.s0, 1);
    maps.alpha = pack_floats(p, maps.alpha, 1);
    return maps;
}

static bool pack_unit(packer *p, const fn_model *model, const fn_op *op, fn_cuda_unit *packed,
                      fn_error *error) {
    const int parts = fn_cuda_kernel_parts(op);
    fn_unit unit = op->unit;
    if (p->host && !fn_model_load_unit(model, op, &unit, error))
        return false;
    for (int part = 0; part < parts; part++)
        packed->kernels[part] =
            pack_kernel(p, &unit, (fn_span){part * unit.inputs / parts, unit.inputs / parts},
                        fn_cuda_is_direct(op, p->set->half));
    packed->shift = pack_shift(p, &unit, false);
    fn_unit_free(&unit);
    return true;
}

static bool pack_all(packer *p, const fn_model *model, fn_error *error) {
    const fn_graph *graph = &model->graph;
    for (int i = 0; i < graph->count; i++) {
        const fn_op *op = &graph->ops[i];
        fn_cuda_unit *packed = &p->set->units[i];
        if (op->unit.outputs && !pack_unit(p, model, op, packed, error))
            return false;
        if (op->kind == FN_OP_CONVOLVE)
            packed->narrow_shift = pack_shift(p, &op->unit, p->set->half);
        if (op->s0 || op->attention)
            packed->maps = pack_maps(p, graph, op);
    }
    return true;
}

static void free_set(fn_cuda_weight_set *set) {
    if (set && set->memory)
        fn_cuda_free(set->memory);
    free(set);
}

static bool upload(const fn_cuda_weights *weights, fn_cuda_weight_set *set, fn_error *error) {
    packer counted = {.set = set};
    pack_all(&counted, weights->model, error);
    packer filled = {.set = set, .host = calloc(counted.bytes + 1, 1)};
    const bool ok = (filled.host || fn_fail_memory(error, "the weights")) &&
                    (set->memory = fn_cuda_malloc(counted.bytes, "the weights", error)) &&
                    pack_all(&filled, weights->model, error) &&
                    fn_cuda_copy(weights->device, set->memory, filled.host, counted.bytes, error);
    free(filled.host);
    return ok;
}

const fn_cuda_weight_set *fn_cuda_weights_in(fn_cuda_weights *weights, bool half, fn_error *error) {
    fn_lock(&weights->monitor);
    fn_cuda_weight_set *set = weights->sets[half];
    if (!set) {
        set = calloc(1, sizeof *set + (size_t)weights->model->graph.count * sizeof *set->units);
        if (set)
            set->half = half;
        if ((set || fn_fail_memory(error, "the weights")) && upload(weights, set, error))
            weights->sets[half] = set;
        else
            free_set(set);
        set = weights->sets[half];
    }
    fn_unlock(&weights->monitor);
    return set;
}

void fn_cuda_weights_free(fn_cuda_weights *weights) {
    for (int i = 0; i < FN_COUNT(weights->sets); i++)
        free_set(weights->sets[i]);
    free(weights);
}
