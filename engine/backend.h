/* What a device must do: run the list of operations on a batch of tiles, and turn tiles' scores into the
 * pixels of a map. */
#pragma once

#include "engine/base/arithmetic.h"
#include "engine/base/pool.h"
#include "engine/model/model.h"
#include "engine/tiling/grid.h"

enum {
    FN_MAX_BATCH = 32,
    FN_PATCH_TILES = 3, /* per axis: two that overlap, and one that resampling reaches */
    FN_UNCERTAIN = 254, /* class indices stop below these two */
    FN_NODATA = 255,
};

#define FN_OVERFLOW_MESSAGE "the network overflows: the imagery's values are far outside the model's range"

typedef struct fn_batch_item {
    const float *pixels; /* FN_MEMORY_PIXELS: [bands][height][width], unscaled, NaN for nodata */
    int view;            /* the network sees this view, and the scores are turned back */
    float *scores;       /* FN_MEMORY_SCORES: [classes][height / 2][width / 2] */
} fn_batch_item;

typedef struct fn_batch {
    int count;
    fn_batch_item items[FN_MAX_BATCH];
    /* For tests and profiles: called after each operation on each item, when `read_value` can fetch its
     * value. */
    void (*observe)(void *context, void *lane, int op, int item);
    void *context;
} fn_batch;

typedef enum fn_output { FN_OUTPUT_CLASSES, FN_OUTPUT_PROBABILITIES, FN_OUTPUT_CONFIDENCE } fn_output;

/* What is wanted of each pixel. Classes are indices in bytes; the others are floats, a plane for each. */
typedef struct fn_product {
    fn_output output;
    fn_span classes; /* whose probabilities */
    float min_confidence;
} fn_product;

/* A window of the source's grid, with the tiles under it. */
typedef struct fn_patch {
    fn_grid grid;
    fn_window window;
    fn_product product;
    int classes;
    fn_span columns, rows;
    /* [row][column], each with the scores of all views. Null is a tile without imagery: all classes are
     * equally likely there. */
    const float *scores[FN_PATCH_TILES][FN_PATCH_TILES];
} fn_patch;

typedef struct fn_capacity {
    int batch; /* views that one run takes */
    int lanes; /* runs at a time, each with its own activations */
    int jobs;  /* threads that should be reading or running at a time */
    bool pads; /* a short batch costs as much as a full one */
} fn_capacity;

typedef enum fn_memory {
    FN_MEMORY_PIXELS, /* the host writes it */
    FN_MEMORY_SCORES, /* the device's own; the host reaches it through `copy` */
} fn_memory;

typedef struct fn_device {
    const struct fn_backend *backend;
    int index; /* which GPU, or which instruction set */
    bool fp32;
    char name[320]; /* with the precision: equal names give equal bits */
} fn_device;

/* All calls are thread-safe, but a lane serves one thread at a time. */
typedef struct fn_backend {
    /* Completes a device whose index and fp32 are set, or says why it cannot be used. */
    bool (*identify)(fn_device *device, fn_error *error);

    void *(*open_weights)(const fn_device *device, const fn_model *model, fn_team *team, fn_error *error);
    void (*close_weights)(void *weights);
    fn_capacity (*capacity)(const void *weights, fn_shape tile, int threads);
    void *(*open_lane)(void *weights, fn_shape tile, fn_error *error);
    void (*close_lane)(void *lane);

    /* Fails rather than give scores that are not finite. */
    bool (*run)(void *lane, const fn_batch *batch, fn_team *team, fn_error *error);
    /* Copies out, as [channels][height][width], the value that is being observed. */
    bool (*read_value)(void *lane, int op, int item, float *planes, fn_error *error);
    /* Softmax, blending, resampling and argmax, into the host's `pixels`: [planes][height][width]. */
    bool (*render)(void *weights, const fn_patch *patch, fn_team *team, void *pixels, fn_error *error);

    void *(*allocate)(int device, fn_memory kind, size_t bytes, fn_error *error);
    void (*release)(int device, fn_memory kind, void *memory, size_t bytes); /* takes null too */
    /* Either side may be the host's memory or scores. */
    bool (*copy)(int device, void *to, const void *from, size_t bytes, fn_error *error);

    const struct fn_learning *learning;
} fn_backend;

extern const fn_backend fn_cpu_backend;
/* The CUDA module's one export. Its number changes with the structs above, so that a stale module is refused.
 */
#define FN_CUDA_BACKEND fn_cuda_backend_3
#define FN_CUDA_BACKEND_SYMBOL "fn_cuda_backend_3"

static inline int fn_product_planes(fn_product product) {
    return product.output == FN_OUTPUT_PROBABILITIES ? product.classes.count : 1;
}

static inline size_t fn_product_bytes(fn_product product) {
    return product.output == FN_OUTPUT_CLASSES ? 1 : sizeof(float) * (size_t)fn_product_planes(product);
}

/* Floats in the scores of one view. */
FN_PORTABLE size_t fn_score_count(int classes, fn_shape tile) {
    return (size_t)classes * (size_t)(tile.height / 2) * (size_t)(tile.width / 2);
}
