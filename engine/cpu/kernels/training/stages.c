/* The operations between the blocks, in training: down, up, the joining of skips, and the head. */
#include "engine/cpu/kernels/resizing.h"
#include "engine/cpu/kernels/training/dense.h"

extern const fn_cpu_operation KERNEL(add);

static void unit_forward(const fn_cpu_pass *pass) {
    KERNEL(settle_norm)(pass, KERNEL(dense_forward)(pass));
    KERNEL(activate_sums)(pass);
}

static void unit_backward(const fn_cpu_pass *pass) {
    KERNEL(measure_gradient)(pass);
    KERNEL(dense_backward)(pass);
}

const fn_cpu_gradient KERNEL(train_unit) = {unit_forward, unit_backward, KERNEL(dense_needs)};

static void head_forward(const fn_cpu_pass *pass) {
    KERNEL(dense_forward)(pass);
}

const fn_cpu_gradient KERNEL(train_head) = {head_forward, KERNEL(dense_backward), KERNEL(dense_needs)};

/* Enlarging and its transpose take one block of channels of one image at a time. */
static int block_count(const fn_cpu_step *step) {
    return step->count * step->op->channels / FN_BLOCK;
}

static void enlarge_block(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_pass *pass = context;
    const fn_shape shape = pass->step.shape;
    const size_t block = fn_shape_area(shape) * FN_BLOCK * index;
    tally total = {};
    for (int y = 0; y < shape.height; y++) {
        float *line = pass->node->sums + block + (size_t)y * shape.width * FN_BLOCK;
        enlarge_block_line(pass->room[FN_ROOM_SPARE] + block / 4, halved(shape), y, nullptr, line);
        tally_pixels(&total, line, shape.width);
    }
    ((tally *)pass->room[FN_ROOM_TALLIES])[index] = total;
}

static void shrink_block(const void *context, int index, void *scratch) {
    (void)scratch;
    const fn_cpu_pass *pass = context;
    const fn_shape shape = pass->step.shape, small = halved(shape);
    const ptrdiff_t block = (ptrdiff_t)fn_shape_area(shape) * FN_BLOCK * index,
                    pitch = (ptrdiff_t)small.width * FN_BLOCK;
    const feature_source source = source_of(pass->node, pass->node->gradient);
    const block_reader reader = read_block(&source, THROUGH_UNIT, index * FN_BLOCK % pass->step.op->channels);
    float *out = memset(pass->room[FN_ROOM_SPARE] + block / 4, 0, small.height * pitch * sizeof *out);
    for (int y = 0; y < shape.height; y++) {
        const ptrdiff_t line = block + 2 * pitch * y;
        float *near = out + y / 2 * pitch, *far = out + fn_far_line(small, y) * pitch;
        vec before[BLOCK_VECTORS], even[BLOCK_VECTORS];
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) before[v] = even[v] =
            read_features(&reader, THROUGH_UNIT, line, v);
        for (ptrdiff_t x = 0; x < small.width; x++)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, near += LANES, far += LANES) {
                const ptrdiff_t at = line + (2 * x + 1) * FN_BLOCK;
                const vec odd = read_features(&reader, THROUGH_UNIT, at, v);
                const vec after =
                    x + 1 < small.width ? read_features(&reader, THROUGH_UNIT, at + FN_BLOCK, v) : odd;
                const vec sum = scale_add(0.75F, even[v] + odd, 0.25F * (before[v] + after));
                store(near, scale_add(0.75F, sum, load(near)));
                store(far, scale_add(0.25F, sum, load(far)));
                before[v] = odd;
                even[v] = after;
            }
    }
}

static void up_forward(const fn_cpu_pass *pass) {
    KERNEL(dense_forward)(pass);
    pass_loop(pass, block_count(&pass->step), enlarge_block);
    KERNEL(settle_norm)(pass, pass->step.count);
    KERNEL(activate_sums)(pass);
}

static void up_backward(const fn_cpu_pass *pass) {
    KERNEL(measure_gradient)(pass);
    pass_loop(pass, block_count(&pass->step), shrink_block);
    KERNEL(dense_backward)(pass);
}

const fn_cpu_gradient KERNEL(train_up) = {up_forward, up_backward, KERNEL(dense_needs)};

static void add_forward(const fn_cpu_pass *pass) {
    KERNEL(add).run(&pass->step);
}

static void add_backward(const fn_cpu_pass *pass) {
    for (int k = 0; k < 2; k++)
        memmove(pass->inputs[k]->gradient, pass->node->gradient, feature_floats(&pass->step) * sizeof(float));
}

const fn_cpu_gradient KERNEL(train_add) = {.forward = add_forward, .backward = add_backward};
