/* Winograd's products in 16-bit integers. The transforms stay in floats. */
#pragma once

#include "engine/cpu/kernels/pairs/pairs.h"
#include "engine/cpu/kernels/winograd_chunks.h"

fn_cpu_needs KERNEL(winograd_pair_needs)(const fn_op *op, const fn_op *input, fn_shape shape);
void KERNEL(pack_winograd_pairs)(const fn_unit *unit, int first, float *kernel);

/* These take the places of transform_tiles and multiply_points. The first lays the chunk out anew. */
void KERNEL(transform_to_pairs)(chunk *work, const float *features, fn_products how);
void KERNEL(multiply_point_pairs)(const chunk *work, const fn_cpu_step *step, int first);
