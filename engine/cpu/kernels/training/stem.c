/* The stem in training. Its sums are four times its value, so only the one that wins each pool is kept, and
 * the way back computes them again. A norm keeps the sums' order, or with a negative weight reverses it, so
 * the winner is known before the statistics are. */
#include "engine/cpu/kernels/stem_strips.h"
#include "engine/cpu/kernels/training/units.h"

enum { MOST_PARTS = 64, QUAD = 4 };

/* A block of channels of a strip. */
typedef struct {
    float *sums;
    int channel, length;
    ptrdiff_t pooled; /* where it starts in the value */
} strip_block;

INLINE float *corner_of(strip_block block, ptrdiff_t x, int corner, int v) {
    return block.sums + (ptrdiff_t)(corner / 2) * LINE_FLOATS + (x + corner % 2) * FN_BLOCK +
           (ptrdiff_t)v * LANES;
}

static void pool_block(const fn_cpu_pass *pass, strip_block block, int part) {
    tally *total = tally_of(pass, pass->step.op->channels, part, block.channel);
    tally_pixels(total, block.sums, block.length);
    tally_pixels(total, block.sums + LINE_FLOATS, block.length);
    const float *weights = pass->step.op->unit.weight + block.channel;
    float *out = pass->node->sums + block.pooled;
    for (ptrdiff_t x = 0; x < block.length; x += 2)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, out += LANES) {
            vec most = load(corner_of(block, x, 0, v)), least = most;
            UNROLL for (int corner = 1; corner < QUAD; corner++) {
                most = larger(most, load(corner_of(block, x, corner, v)));
                least = smaller(least, load(corner_of(block, x, corner, v)));
            }
            store(out, choose(load(weights + (ptrdiff_t)v * LANES) < 0, least, most));
        }
}

/* Replaces the sums by their gradient. Of equal sums, the first wins. */
static void unpool_block(const fn_cpu_pass *pass, strip_block block) {
    const feature_source source = source_of(pass->node, pass->node->gradient);
    const block_reader reader = read_block(&source, THROUGH_NORM, block.channel);
    for (ptrdiff_t x = 0, at = block.pooled; x < block.length; x += 2)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, at += LANES) {
            const vec winner = load(source.sums + at);
            vec unclaimed = where_active(normalised(&reader, winner, v), load(source.values + at));
            UNROLL for (int corner = 0; corner < QUAD; corner++) {
                const vec sum = load(corner_of(block, x, corner, v)),
                          share = (vec)((sum == winner) & (ivec)unclaimed);
                store(corner_of(block, x, corner, v), through_norm(&reader, share, sum, v));
                unclaimed -= share;
            }
        }
}

/* From a strip to [line][16 pixels][element of the kernel][16]. */
static void unfold_strip(const float *strip, int bands, int length, float *to) {
    for (int line = 0; line < 2; line++)
        for (int x = 0; x < length; x += FN_BLOCK)
            for (int band = 0; band < bands; band++)
                UNROLL for (int tap = 0; tap < TAPS; tap++, to += FN_BLOCK) {
                    memcpy(to, strip + (size_t)((line + tap / 3) * bands + band) * PITCH + x + tap % 3,
                           FN_BLOCK * sizeof *to);
                }
}

/* A part's gradient is [outputs / 16][element of the kernel][16]. */
static void weigh_block(const fn_cpu_pass *pass, strip_block block, int part, const float *unfolded) {
    const fn_unit *unit = &pass->step.op->unit;
    const size_t length = (size_t)kernel_length(unit);
    const matrix_product lines = {.a = unfolded,
                                  .a_step = length * FN_BLOCK,
                                  .b = block.sums,
                                  .c = pass->room[FN_ROOM_PARTIALS] + part * kernel_floats(unit) +
                                       block.channel * length,
                                  .rows = (int)length,
                                  .depth = block.length / FN_BLOCK,
                                  .width = FN_BLOCK,
                                  .add = true,
                                  .more = 1,
                                  .next_a = length * block.length,
                                  .next_b = LINE_FLOATS};
    KERNEL(multiply)(&lines);
}

static int part_count(const fn_cpu_step *step) {
    return fn_min(MOST_PARTS, step->count * step->shape.height);
}

static void walk_part(const fn_cpu_pass *pass, int part, bool backward, float *sums) {
    const fn_cpu_step *step = &pass->step;
    const fn_unit *unit = &step->op->unit;
    const fn_shape tile = {2 * step->shape.height, 2 * step->shape.width};
    const int lines = step->count * step->shape.height, end = fn_share(lines, part_count(step), part + 1);
    float *strip = sums + (size_t)2 * LINE_FLOATS,
          *unfolded = sums + fn_align(strip_floats(unit->inputs), FN_BLOCK);
    for (int line = fn_share(lines, part_count(step), part); line < end; line++)
        for (int left = 0, y = line % step->shape.height; left < tile.width; left += STRIP) {
            const int length = fn_min(STRIP, tile.width - left);
            const pixel_run run = {(size_t)(line / step->shape.height),
                                   (size_t)y * step->shape.width + left / 2, length / 2};
            gather_strip(step->in[0] + fn_shape_area(tile) * run.image * unit->inputs, tile, unit->inputs,
                         2 * y, left, length, strip);
            if (backward)
                unfold_strip(strip, unit->inputs, length, unfolded);
            for (int channel = 0; channel < unit->outputs; channel += FN_BLOCK) {
                const strip_block block = {sums + (size_t)(channel % PANEL) * STRIP, channel, length,
                                           run_offset(run, step->shape, unit->outputs, channel)};
                if (channel % PANEL == 0)
                    convolve_strip(unit, pass->room[FN_ROOM_PACKED], channel, strip, length, sums);
                if (backward) {
                    unpool_block(pass, block);
                    weigh_block(pass, block, part, unfolded);
                } else {
                    pool_block(pass, block, part);
                }
            }
        }
}

static void forward_part(const void *pass, int part, void *scratch) {
    walk_part(pass, part, false, scratch);
}

static void reverse_part(const void *pass, int part, void *scratch) {
    walk_part(pass, part, true, scratch);
}

static void forward(const fn_cpu_pass *pass) {
    const int parts = part_count(&pass->step);
    KERNEL(pack_weights)(pass, nullptr);
    memset(pass->room[FN_ROOM_TALLIES], 0, tally_floats(pass->step.op->channels, parts) * sizeof(float));
    pass_loop(pass, parts, forward_part);
    KERNEL(settle_norm)(pass, parts);
    KERNEL(activate_sums)(pass);
}

static void backward(const fn_cpu_pass *pass) {
    const fn_unit *unit = &pass->step.op->unit;
    const int parts = part_count(&pass->step);
    const size_t length = (size_t)kernel_length(unit);
    KERNEL(measure_gradient)(pass);
    KERNEL(pack_weights)(pass, nullptr);
    const float *partials =
        memset(pass->room[FN_ROOM_PARTIALS], 0, parts * kernel_floats(unit) * sizeof(float));
    pass_loop(pass, parts, reverse_part);
    float *gradient = fn_cpu_gradient_of(pass, unit->kernel);
    for (size_t output = 0; output < (size_t)unit->outputs; output++)
        for (size_t k = 0; k < length; k++)
            *gradient++ = (float)KERNEL(total_of)(partials + (output / FN_BLOCK * length + k) * FN_BLOCK +
                                                      output % FN_BLOCK,
                                                  kernel_floats(unit), parts);
}

static fn_cpu_training_needs needs(const fn_cpu_step *step) {
    const fn_unit *unit = &step->op->unit;
    return (fn_cpu_training_needs){
        feature_floats(step),
        {[FN_ROOM_PACKED] = kernel_floats(unit),
         [FN_ROOM_PARTIALS] = part_count(step) * kernel_floats(unit),
         [FN_ROOM_TALLIES] = tally_floats(unit->outputs, fn_max(part_count(step), run_count(step))),
         [FN_ROOM_SCRATCH] =
             fn_align(strip_floats(unit->inputs), FN_BLOCK) + (size_t)2 * STRIP * kernel_length(unit)}};
}

const fn_cpu_gradient KERNEL(train_stem) = {forward, backward, needs};
