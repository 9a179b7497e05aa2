// What the stand-in's parts share.
#pragma once

#include "cuda_runtime.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in {

constexpr unsigned WARP = 32;

// A misuse of CUDA is a fault in the module, so the test must not go on.
inline void require(bool ok, const char *rule) {
    if (!ok) {
        fprintf(stderr, "CUDA stand-in: %s\n", rule);
        abort();
    }
}

// Whether the variable STAND_IN holds this word.
inline bool is_set(const char *word) {
    const char *words = getenv("STAND_IN");
    return words && strstr(words, word);
}

// The work runs only when someone waits for the stream, so a missing wait shows.
inline float convolution_factor() {
    return is_set("wrong") ? 1.2F : 1.F;
}

void enqueue(cudaStream_t stream, const std::function<void()> &work);
bool is_capturing(cudaStream_t stream);
bool on_device(const void *memory, size_t bytes);
// Every lane of a warp offers something, and `act` is called once, with them all.
void with_warp(void *own, void (*act)(void *const *lanes));
// Puts guards into the next allocation of this size, if the memory plan has asked for them.
void guard_if_planned(char *memory, size_t bytes);

} // namespace stand_in
