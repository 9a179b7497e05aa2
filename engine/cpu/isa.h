/* The one place that asks what the processor can do. */
#pragma once

#include "engine/cpu/kernels.h"

typedef struct fn_isa {
    const char *name;
    const fn_cpu_kernels *kernels;
    fn_products products; /* the fastest */
    int features;         /* that it needs */
} fn_isa;

/* The index of the fastest instruction set, or of the one that the variable FREDNET_ISA names; else -1. */
int fn_isa_choose(fn_error *error);
const fn_isa *fn_isa_at(int index);
