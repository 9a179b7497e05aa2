/* describe MODEL
 * Gives every convolution of a model to the real cuDNN's descriptor calls, which check them without a GPU.
 * Training gives the same descriptors to its three passes.
 * Prints, for one tile of 256 x 256 in fp16, the bytes that each kind of operation moves, and the fewest that
 * it could: each input, weight and output once. Weights are shared by a batch of 32. */
#include "cuda/operations.h"

#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 32 };
static const fn_shape TILE = {256, 256};

typedef struct {
    double by_cudnn, by_us, fewest;
} traffic;

static double value_bytes(const fn_graph *graph, int index) {
    if (index == FN_NO_INPUT)
        return 0;
    const fn_op *op = &graph->ops[index];
    return (double)(op->kind == FN_OP_HEAD ? fn_score_count(op->channels, TILE) * sizeof(float)
                                           : fn_cuda_value_bytes(op, TILE, true));
}

static traffic traffic_of(const fn_graph *graph, int index) {
    const fn_op *op = &graph->ops[index];
    const double out = value_bytes(graph, index), element = (double)fn_cuda_element_bytes(true);
    double in = op->kind == FN_OP_INPUT ? (double)(fn_shape_area(TILE) * graph->bands * sizeof(float)) : 0;
    for (int k = 0; k < FN_COUNT(op->inputs); k++)
        in += value_bytes(graph, op->inputs[k]);
    /* Each small plane is written once and read twice; the last map is written, read and written again. */
    if (fn_cuda_makes_maps(op))
        return (traffic){
            0, in + out + 2 * out / op->channels + 3 * (double)fn_cuda_work_bytes(op, TILE, true), in + out};
    if (!op->unit.outputs)
        return (traffic){0, in + out, in + out};
    const fn_convolution_size s = fn_cuda_convolution_size(op, TILE, BATCH, true);
    const double calls = op->kind == FN_OP_FUSE ? 2 : 1, area = (double)fn_shape_area(s.input);
    const double read = calls * area * s.inputs * element,
                 sums = calls * area / s.stride / s.stride * s.outputs * element;
    const double weights = calls * s.inputs * s.outputs * s.side * s.side * element / BATCH;
    const double fewest = in + weights + out, convolving = read + weights + sums;
    const double finishing = op->kind == FN_OP_CONVOLVE ? 0 : in - read + sums + out;
    return fn_cuda_is_one_kernel(op, true) ? (traffic){0, fewest, fewest}
           : fn_cuda_is_direct(op, true)   ? (traffic){0, convolving + finishing, fewest}
                                           : (traffic){convolving, finishing, fewest};
}

static void print_row(const char *name, traffic t) {
    printf("%-10s %8.2f %8.2f %8.2f %8.2f\n", name, t.by_cudnn / 1e6, t.by_us / 1e6,
           (t.by_cudnn + t.by_us) / 1e6, t.fewest / 1e6);
}

static void print_traffic(const fn_graph *graph) {
    traffic sums[FN_OP_KINDS + 1] = {};
    for (int i = 0; i < graph->count; i++) {
        const traffic t = traffic_of(graph, i);
        traffic *const rows[] = {&sums[graph->ops[i].kind], &sums[FN_OP_KINDS]};
        for (int k = 0; k < FN_COUNT(rows); k++)
            *rows[k] = (traffic){rows[k]->by_cudnn + t.by_cudnn, rows[k]->by_us + t.by_us,
                                 rows[k]->fewest + t.fewest};
    }
    printf("%-10s %8s %8s %8s %8s\n", "MB", "cuDNN", "ours", "both", "fewest");
    for (int kind = 0; kind <= FN_OP_KINDS; kind++)
        if (sums[kind].fewest > 0)
            print_row(kind < FN_OP_KINDS ? fn_op_kind_name((fn_op_kind)kind) : "total", sums[kind]);
}

int main(int argc, char **argv) {
    fn_error error = {"name a model"};
    fn_model *model = argc == 2 ? fn_model_open(argv[1], &error) : nullptr;
    fn_convolver *convolver = model ? fn_convolver_open(&error) : nullptr;
    bool ok = convolver != nullptr;
    for (int i = 0; ok && i < 2 * model->graph.count; i++) {
        const fn_op *op = &model->graph.ops[i / 2];
        ok = !op->unit.outputs ||
             fn_convolver_describe(convolver, fn_cuda_convolution_size(op, TILE, BATCH, i % 2), &error);
    }
    if (ok)
        print_traffic(&model->graph);
    else
        fprintf(stderr, "describe: %s\n", error.message);
    fn_convolver_close(convolver);
    fn_model_release(model);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
