/* The table of operations for one instruction set. */
#include "engine/cpu/kernels/vector.h"

extern const fn_cpu_operation KERNEL(input), KERNEL(stem), KERNEL(down), KERNEL(winograd), KERNEL(frequency),
    KERNEL(up), KERNEL(fuse), KERNEL(add), KERNEL(head);
extern const fn_cpu_operation KERNEL(down_in_pairs), KERNEL(winograd_in_pairs), KERNEL(fuse_in_pairs);
extern const struct fn_cpu_training KERNEL(training);
bool KERNEL(render)(const fn_patch *patch, fn_team *team, void *pixels, fn_error *error);

const fn_cpu_kernels KERNEL(kernels) = {
    .panel = PANEL,
    .operations =
        {
            [FN_OP_INPUT] = &KERNEL(input),
            [FN_OP_STEM] = &KERNEL(stem),
            [FN_OP_DOWN] = &KERNEL(down),
            [FN_OP_CONVOLVE] = &KERNEL(winograd),
            [FN_OP_MODULATION] = &KERNEL(frequency),
            [FN_OP_RESIDUAL] = &KERNEL(winograd),
            [FN_OP_UP] = &KERNEL(up),
            [FN_OP_ATTENTION] = &KERNEL(frequency),
            [FN_OP_FUSE] = &KERNEL(fuse),
            [FN_OP_ADD] = &KERNEL(add),
            [FN_OP_HEAD] = &KERNEL(head),
        },
#if HAS_PAIRS
    .in_pairs =
        {
            [FN_OP_DOWN] = &KERNEL(down_in_pairs),
            [FN_OP_CONVOLVE] = &KERNEL(winograd_in_pairs),
            [FN_OP_RESIDUAL] = &KERNEL(winograd_in_pairs),
            [FN_OP_FUSE] = &KERNEL(fuse_in_pairs),
        },
#endif
    .render = KERNEL(render),
    .training = &KERNEL(training),
};
