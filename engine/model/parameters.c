#include "engine/model/parameters.h"

#include "engine/base/arithmetic.h"
#include "engine/base/platform.h"
#include "engine/base/random.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME_SIZE = 64, TENSOR_ALIGNMENT = 16 };
typedef enum { KERNEL, OTHER_LEARNED, STATISTIC, ROLES } role;

/* The gates and the attention have a kernel's rank, but no batch norm undoes their decay. */
static role role_of(const fn_tensor *tensor) {
    return strstr(tensor->name, ".running_")                     ? STATISTIC
           : tensor->rank == FN_MAX_RANK && tensor->shape[0] > 1 ? KERNEL
                                                                 : OTHER_LEARNED;
}

/* Only counts, until there is room. */
static void note_tensor(void *context, const char *name, int rank, const int *shape) {
    fn_parameters *parameters = context;
    const size_t index = (size_t)parameters->table.count++;
    if (!parameters->names)
        return;
    fn_tensor *tensor = &parameters->table.tensors[index];
    snprintf(parameters->names + index * NAME_SIZE, NAME_SIZE, "%s", name);
    *tensor = (fn_tensor){.name = parameters->names + index * NAME_SIZE, .rank = rank, .count = 1};
    for (int i = 0; i < rank; i++)
        tensor->count *= (size_t)(tensor->shape[i] = shape[i]);
}

static bool list_tensors(fn_parameters *parameters, fn_graph architecture, fn_error *error) {
    parameters->table.count = 0;
    const bool ok = fn_graph_list_tensors(&architecture, note_tensor, parameters, error);
    free(architecture.ops);
    return ok;
}

/* Points the tensors into the block once there is one. */
static void lay_out(fn_parameters *parameters) {
    size_t *const ends[ROLES] = {&parameters->kernels_end, &parameters->learned_end, &parameters->count};
    size_t offset = 0;
    for (role part = KERNEL; part < ROLES; part++) {
        for (int i = 0; i < parameters->table.count; i++) {
            fn_tensor *tensor = &parameters->table.tensors[i];
            if (role_of(tensor) != part)
                continue;
            tensor->values = parameters->values ? parameters->values + offset : nullptr;
            offset += fn_align(tensor->count, TENSOR_ALIGNMENT);
        }
        *ends[part] = offset;
    }
}

bool fn_parameters_create(fn_parameters *parameters, const fn_graph *architecture, fn_error *error) {
    fn_safetensors *table = &parameters->table;
    if (!list_tensors(parameters, *architecture, error))
        return false;
    const size_t count = (size_t)table->count + 1;
    table->count = 0;
    table->tensors = calloc(count, sizeof *table->tensors);
    parameters->names = calloc(count, NAME_SIZE);
    if (!table->tensors || !parameters->names)
        return fn_fail_memory(error, "the table of tensors");
    if (!list_tensors(parameters, *architecture, error))
        return false;
    fn_safetensors_sort(table);
    lay_out(parameters);
    table->data = fn_alloc_large(parameters->count * sizeof(float));
    if (!table->data)
        return fn_fail_memory(error, "the weights");
    parameters->values = memset(table->data, 0, parameters->count * sizeof(float));
    lay_out(parameters);
    return fn_graph_build(&parameters->graph, table, error);
}

void fn_parameters_free(fn_parameters *parameters) {
    free(parameters->graph.ops);
    fn_safetensors_free(&parameters->table);
    free(parameters->names);
}

static float *values_of(const fn_parameters *parameters, const fn_tensor *tensor) {
    return parameters->values + fn_parameter_offset(parameters, tensor->values);
}

void fn_parameters_randomise(const fn_parameters *parameters, uint64_t seed) {
    for (int i = 0; i < parameters->table.count; i++) {
        const fn_tensor *tensor = &parameters->table.tensors[i];
        fn_random random = fn_random_stream(seed, (uint64_t)i);
        const double bound = sqrt(tensor->shape[0] / (double)tensor->count);
        const bool is_shift = strstr(tensor->name, ".bias") || strstr(tensor->name, ".running_mean");
        float *values = values_of(parameters, tensor);
        for (size_t k = 0; k < tensor->count; k++)
            values[k] =
                (float)(tensor->rank == FN_MAX_RANK ? fn_random_between(&random, -bound, bound) : !is_shift);
    }
}

bool fn_parameters_adopt(const fn_parameters *parameters, const fn_safetensors *model, fn_error *error) {
    for (int i = 0; i < parameters->table.count; i++) {
        const fn_tensor *ours = &parameters->table.tensors[i],
                        *theirs = fn_safetensors_find(model, ours->name);
        if (theirs && !memcmp(ours->shape, theirs->shape, sizeof ours->shape) &&
            !fn_tensor_copy(model, theirs, values_of(parameters, ours), error))
            return false;
    }
    return true;
}
