// In the place of the file with this name, whose instructions ../../../tensor_cores.cpp imitates.
#pragma once

#include "cuda_fp16.h"

struct alignas(16) Fragment {
    __half pairs[4][2];
};

Fragment load_pixels(const void *shared);
void multiply(float (&low)[8], float (&high)[8], const Fragment &pixels, const Fragment (&weights)[2]);
void start_copy(void *shared, const void *global, bool exists);
void await_copies();
