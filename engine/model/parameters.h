/* A network that is being trained. Its tensors lie in one block of floats, so its gradients and the
 * optimiser's state are blocks of the same layout. */
#pragma once

#include "engine/model/graph.h"

typedef struct fn_parameters {
    fn_graph graph;       /* points into `values` */
    fn_safetensors table; /* the tensors by name */
    /* The convolutions' kernels, then all else that is learned, then the running statistics. Each tensor
     * starts at a multiple of 16 floats, and the gaps are zero. */
    float *values;
    size_t kernels_end, learned_end, count;
    char *names;
} fn_parameters;

/* Reads the bands, classes, width, depths and ablations of `architecture`. All values are zero. `parameters`
 * starts zeroed, and is freed after a failure too. */
bool fn_parameters_create(fn_parameters *parameters, const fn_graph *architecture, fn_error *error);
void fn_parameters_free(fn_parameters *parameters);

/* The listing's start: kernels uniform within 1 / sqrt(inputs), scales and rates one, shifts zero. */
void fn_parameters_randomise(const fn_parameters *parameters, uint64_t seed);

/* Takes each of the model's tensors that has the name and shape of one of ours. */
bool fn_parameters_adopt(const fn_parameters *parameters, const fn_safetensors *model, fn_error *error);

/* Where a tensor that the graph points to lies in any block of this layout. */
static inline size_t fn_parameter_offset(const fn_parameters *parameters, const float *tensor) {
    return (size_t)(tensor - parameters->values);
}
