#include "engine/cpu/kernels/training/dense.h"

#include "engine/cpu/kernels/resizing.h"

enum {
    CHUNK_PIXELS = 64,
    BLOCK_STEP = (CHUNK_PIXELS + 1) * FN_BLOCK, /* between a chunk's blocks of channels in the scratch */
    MOST_RUNS = CHUNK_PIXELS / 4 + 1,
    MOST_PARTS = 32,
    PART_PIXELS = 256,
};

typedef struct {
    const fn_cpu_pass *pass;
    const fn_op *op;
    fn_shape shape; /* of the sums */
    int area, taps, parts, groups;
} convolution;

/* Consecutive pixels of the batch, which in the deep stages span several images. */
typedef struct {
    int rows, count;
    pixel_run runs[MOST_RUNS];
} chunk;

static convolution convolution_of(const fn_cpu_step *step) {
    const fn_op *op = step->op;
    convolution conv = {.op = op, .shape = op->kind == FN_OP_UP ? halved(step->shape) : step->shape};
    conv.area = (int)fn_shape_area(conv.shape);
    conv.taps = op->unit.side * op->unit.side;
    /* Of whole images, since neighbours in FN_OP_DOWN add to the same gradients. */
    conv.parts = fn_clamp(step->count * conv.area / PART_PIXELS, 1, fn_min(step->count, MOST_PARTS));
    return conv;
}

static chunk chunk_at(const convolution *conv, int first, int end) {
    chunk work = {.rows = fn_min(CHUNK_PIXELS, end - first)};
    for (int at = first; at < first + work.rows; at += work.runs[work.count++].count)
        work.runs[work.count] = (pixel_run){(size_t)(at / conv->area), (size_t)(at % conv->area),
                                            fn_min(conv->area - at % conv->area, first + work.rows - at)};
    return work;
}

/* A block of the unit's inputs, which in FN_OP_FUSE are those of two values. */
typedef struct {
    const fn_cpu_node *node;
    int channels, channel;
    const float *attention;
} input_block;

static input_block input_at(const convolution *conv, int input) {
    const bool joins = conv->op->kind == FN_OP_FUSE;
    const int channels = conv->op->unit.inputs / (joins ? 2 : 1);
    return (input_block){conv->pass->inputs[input / channels], channels, input % channels,
                         conv->pass->step.in[2]};
}

INLINE size_t map_offset(const convolution *conv, pixel_run run) {
    return run.image * fn_cpu_plane(conv->shape) + run.first;
}

INLINE void copy_pixels(const float *from, const float *factors, int count, float *to) {
    for (int pixel = 0; pixel < count; pixel++)
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, from += LANES, to += LANES) {
            store(to, factors ? factors[pixel] * load(from) : load(from));
        }
}

INLINE ptrdiff_t larger_block(const convolution *conv, pixel_run run, input_block from) {
    return (ptrdiff_t)(run.image * from.channels + from.channel) * 4 * conv->area;
}

/* To [tap][pixel][16]. */
static void gather(const convolution *conv, const chunk *work, int input, float *to) {
    const input_block from = input_at(conv, input);
    for (const pixel_run *run = work->runs; run < work->runs + work->count;
         to += (size_t)run++->count * FN_BLOCK)
        if (conv->op->kind == FN_OP_DOWN)
            gather_neighbours(from.node->value + larger_block(conv, *run, from), conv->shape.width,
                              (fn_span){(int)run->first, run->count}, BLOCK_STEP, to);
        else
            copy_pixels(from.node->value + run_offset(*run, conv->shape, from.channels, from.channel),
                        from.attention ? from.attention + map_offset(conv, *run) : nullptr, run->count, to);
}

static void add_to_neighbours(const float *from, int width, pixel_run run, float *block) {
    int x = (int)run.first % width, y = (int)run.first / width;
    for (int row = 0; row < run.count; row++, from += FN_BLOCK) {
        UNROLL for (ptrdiff_t tap = 0; tap < TAPS; tap++) {
            const ptrdiff_t to_x = 2L * x + tap % 3 - 1, to_y = 2L * y + tap / 3 - 1;
            if (to_x < 0 || to_y < 0)
                continue;
            float *to = block + (to_y * 2 * width + to_x) * FN_BLOCK;
            UNROLL for (int lane = 0; lane < FN_BLOCK; lane += LANES)
                store(to + lane, load(to + lane) + load(from + tap * BLOCK_STEP + lane));
        }
        if (++x == width)
            x = 0, y++;
    }
}

/* The transpose of `gather`. */
static void scatter(const convolution *conv, const chunk *work, int input, const float *from) {
    const input_block to = input_at(conv, input);
    for (const pixel_run *run = work->runs; run < work->runs + work->count;
         from += (size_t)run++->count * FN_BLOCK)
        if (conv->op->kind == FN_OP_DOWN)
            add_to_neighbours(from, conv->shape.width, *run,
                              to.node->gradient + larger_block(conv, *run, to));
        else
            copy_pixels(from, to.attention ? to.attention + map_offset(conv, *run) : nullptr, run->count,
                        to.node->gradient + run_offset(*run, conv->shape, to.channels, to.channel));
}

/* Where a run starts in the head's plane for a class. */
INLINE size_t score_offset(const convolution *conv, pixel_run run, int channel) {
    return (run.image * conv->op->channels + channel) * conv->area + run.first;
}

static void keep_sums(const convolution *conv, const chunk *work, int channel, const float *sums) {
    const fn_cpu_pass *pass = conv->pass;
    const fn_op *op = conv->op;
    float *to = op->kind == FN_OP_UP ? pass->room[FN_ROOM_SPARE] : pass->node->sums;
    for (const pixel_run *run = work->runs; run < work->runs + work->count;
         sums += (size_t)run++->count * FN_BLOCK) {
        if (op->kind != FN_OP_HEAD) {
            copy_pixels(sums, nullptr, run->count, to + run_offset(*run, conv->shape, op->channels, channel));
            continue;
        }
        for (int k = channel; k < fn_min(channel + FN_BLOCK, op->channels); k++)
            for (size_t pixel = 0; pixel < (size_t)run->count; pixel += LANES)
                store(pass->node->value + score_offset(conv, *run, k) + pixel,
                      load_every(sums + pixel * FN_BLOCK + k - channel, FN_BLOCK) + op->unit.bias[k]);
    }
}

static void forward_chunk(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_cpu_pass *pass = conv->pass;
    const fn_unit *unit = &conv->op->unit;
    const int part = index / conv->groups, group = index % conv->groups,
              blocks = kernel_length(unit) / FN_BLOCK;
    const chunk work = chunk_at(conv, part * CHUNK_PIXELS, pass->step.count * conv->area);
    float *inputs = scratch, *sums = inputs + (size_t)blocks * BLOCK_STEP;
    for (int input = 0; input < unit->inputs; input += FN_BLOCK)
        gather(conv, &work, input, inputs + (size_t)input / FN_BLOCK * conv->taps * BLOCK_STEP);
    const int end = group_start(unit, conv->groups, group + 1);
    for (int first = group_start(unit, conv->groups, group); first < end; first += PANEL) {
        matrix_product product = {.a_step = BLOCK_STEP,
                                  .c = sums,
                                  .c_step = BLOCK_STEP,
                                  .rows = work.rows,
                                  .width = panel_width(unit, first),
                                  .upcoming =
                                      pass->room[FN_ROOM_PACKED] + (size_t)first * kernel_length(unit)};
        /* A few blocks at a time, so that their weights stay in the first-level cache. */
        for (int block = 0; block < blocks; block += TAPS) {
            product.a = inputs + (size_t)block * BLOCK_STEP;
            product.b = product.upcoming;
            product.depth = fn_min(TAPS, blocks - block);
            product.add = block > 0;
            product.upcoming_floats = (size_t)product.depth * FN_BLOCK * product.width;
            product.upcoming += product.upcoming_floats;
            KERNEL(multiply)(&product);
        }
        for (int lane = 0; lane < product.width; lane += FN_BLOCK) {
            const float *block = sums + (size_t)lane / FN_BLOCK * BLOCK_STEP;
            tally *total = tally_of(pass, padded_outputs(unit), part, first + lane);
            *total = (tally){};
            tally_pixels(total, block, work.rows);
            keep_sums(conv, &work, first + lane, block);
        }
    }
}

int KERNEL(dense_forward)(const fn_cpu_pass *pass) {
    convolution conv = convolution_of(&pass->step);
    const int chunks = fn_divide_up(pass->step.count * conv.area, CHUNK_PIXELS);
    conv.pass = pass;
    KERNEL(pack_weights)(pass, nullptr);
    conv.groups = panel_groups(&pass->step, chunks);
    fn_cpu_loop(&pass->step, chunks * conv.groups, forward_chunk, &conv);
    return chunks;
}

/* One block of the gradient by a run's sums. */
static void fetch_gradient(const convolution *conv, pixel_run run, int channel, float *to) {
    const fn_cpu_pass *pass = conv->pass;
    const fn_op *op = conv->op;
    ptrdiff_t at = run_offset(run, conv->shape, op->channels, channel);
    if (op->kind == FN_OP_UP) {
        copy_pixels(pass->room[FN_ROOM_SPARE] + at, nullptr, run.count, to);
    } else if (op->kind == FN_OP_HEAD) {
        memset(to, 0, sizeof *to * run.count * FN_BLOCK);
        for (int k = channel; k < fn_min(channel + FN_BLOCK, op->channels); k++) {
            const float *plane = pass->node->gradient + score_offset(conv, run, k);
            for (size_t pixel = 0; pixel < (size_t)run.count; pixel++)
                to[pixel * FN_BLOCK + k - channel] = plane[pixel];
        }
    } else {
        const feature_source source = source_of(pass->node, pass->node->gradient);
        const block_reader reader = read_block(&source, THROUGH_UNIT, channel);
        for (int pixel = 0; pixel < run.count; pixel++, at += FN_BLOCK)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++, to += LANES)
                store(to, read_features(&reader, THROUGH_UNIT, at, v));
    }
}

/* The sums are proportional to the attention, which is never zero. */
static void pass_to_attention(const convolution *conv, pixel_run run, const float *by_sums) {
    const fn_cpu_pass *pass = conv->pass;
    const float *sums = pass->node->sums + run_offset(run, conv->shape, conv->op->channels, 0);
    for (size_t pixel = 0, at = map_offset(conv, run); pixel < (size_t)run.count; pixel++, at++) {
        vec products[BLOCK_VECTORS] = {};
        for (size_t block = 0; block < (size_t)conv->op->channels / FN_BLOCK; block++)
            UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
                products[v] =
                    fused(load(by_sums + block * BLOCK_STEP + pixel * FN_BLOCK + v * LANES),
                          load(sums + (block * conv->area + pixel) * FN_BLOCK + v * LANES), products[v]);
            }
        pass->inputs[2]->gradient[at] = add_block_lanes(products) / pass->step.in[2][at];
    }
}

/* The first group of a part also does what belongs to no input: the attention, and the head's bias. */
static void fetch_chunk(const convolution *conv, const chunk *work, int part, int group, float *by_sums) {
    const int outputs = padded_outputs(&conv->op->unit);
    float *to = by_sums;
    for (const pixel_run *run = work->runs; run < work->runs + work->count;
         to += (size_t)run++->count * FN_BLOCK) {
        for (int channel = 0; channel < outputs; channel += FN_BLOCK)
            fetch_gradient(conv, *run, channel, to + (size_t)channel / FN_BLOCK * BLOCK_STEP);
        if (group == 0 && conv->pass->inputs[2])
            pass_to_attention(conv, *run, to);
    }
    for (int channel = 0; group == 0 && conv->op->kind == FN_OP_HEAD && channel < outputs;
         channel += FN_BLOCK)
        tally_pixels(tally_of(conv->pass, outputs, part, channel),
                     by_sums + (size_t)channel / FN_BLOCK * BLOCK_STEP, work->rows);
}

static void reverse_part(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_cpu_pass *pass = conv->pass;
    const fn_unit *unit = &conv->op->unit;
    const int part = index / conv->groups, group = index % conv->groups,
              blocks = padded_outputs(unit) / FN_BLOCK;
    const int first = fn_share(pass->step.count, conv->parts, part) * conv->area,
              end = fn_share(pass->step.count, conv->parts, part + 1) * conv->area;
    const int first_input = fn_share(unit->inputs / FN_BLOCK, conv->groups, group) * FN_BLOCK,
              end_input = fn_share(unit->inputs / FN_BLOCK, conv->groups, group + 1) * FN_BLOCK;
    const size_t tap_floats = (size_t)padded_outputs(unit) * FN_BLOCK;
    float *inputs = scratch, *by_sums = inputs + (size_t)conv->taps * BLOCK_STEP;
    for (int at = first; at < end; at += CHUNK_PIXELS) {
        const chunk work = chunk_at(conv, at, end);
        fetch_chunk(conv, &work, part, group, by_sums);
        for (int input = first_input; input < end_input; input += FN_BLOCK) {
            const size_t offset = (size_t)input / FN_BLOCK * conv->taps * tap_floats;
            const float *weights = pass->room[FN_ROOM_PACKED] + offset;
            gather(conv, &work, input, inputs);
            for (size_t tap = 0; tap < (size_t)conv->taps; tap++) {
                const matrix_product by_weights = {.a = by_sums,
                                                   .a_step = FN_BLOCK,
                                                   .b = inputs + tap * BLOCK_STEP,
                                                   .c = pass->room[FN_ROOM_PARTIALS] +
                                                        part * kernel_floats(unit) + offset +
                                                        tap * tap_floats,
                                                   .rows = FN_BLOCK,
                                                   .depth = work.rows,
                                                   .width = FN_BLOCK,
                                                   .add = at > first,
                                                   .more = blocks - 1,
                                                   .next_a = BLOCK_STEP,
                                                   .next_c = (size_t)FN_BLOCK * FN_BLOCK,
                                                   .upcoming = weights + tap * tap_floats,
                                                   .upcoming_floats = tap_floats};
                const matrix_product by_inputs = {.a = by_sums,
                                                  .a_step = BLOCK_STEP,
                                                  .b = by_weights.upcoming,
                                                  .c = inputs + tap * BLOCK_STEP,
                                                  .rows = work.rows,
                                                  .depth = blocks,
                                                  .width = FN_BLOCK,
                                                  .upcoming = by_weights.c + tap_floats,
                                                  .upcoming_floats = tap_floats};
                KERNEL(multiply_columns)(&by_weights);
                KERNEL(multiply)(&by_inputs);
            }
            scatter(conv, &work, input, inputs);
        }
    }
}

/* To the layout of the partial gradients. */
static void pack_reversed(const fn_unit *unit, int first, float *kernel) {
    const size_t taps = (size_t)unit->side * unit->side, outputs = (size_t)padded_outputs(unit);
    for (size_t input = 0; input < (size_t)unit->inputs; input += FN_BLOCK)
        for (size_t output = (size_t)first; output < (size_t)first + panel_width(unit, first); output++)
            for (size_t tap = 0; tap < taps; tap++)
                UNROLL for (size_t lane = 0; lane < FN_BLOCK; lane += LANES) {
                    store(kernel + (input * taps + tap * FN_BLOCK) * outputs + output * FN_BLOCK + lane,
                          output < (size_t)unit->outputs
                              ? load_every(unit->kernel + (output * unit->inputs + input + lane) * taps + tap,
                                           taps)
                              : splat(0));
                }
}

void KERNEL(dense_backward)(const fn_cpu_pass *pass) {
    convolution conv = convolution_of(&pass->step);
    const fn_unit *unit = &conv.op->unit;
    const int outputs = padded_outputs(unit);
    conv.pass = pass;
    KERNEL(pack_weights)(pass, pack_reversed);
    memset(pass->room[FN_ROOM_TALLIES], 0, tally_floats(outputs, conv.parts) * sizeof(float));
    conv.groups =
        fn_min(fn_divide_up(fn_team_available(pass->step.team), conv.parts), unit->inputs / FN_BLOCK);
    fn_cpu_loop(&pass->step, conv.parts * conv.groups, reverse_part, &conv);
    KERNEL(add_partials)(pass, conv.parts);
    for (int k = 0; conv.op->kind == FN_OP_HEAD && k < unit->outputs; k++)
        fn_cpu_gradient_of(pass, unit->bias)[k] =
            (float)KERNEL(total_of)((const float *)tally_of(pass, outputs, 0, k) + k % FN_BLOCK,
                                    tally_floats(outputs, 1), conv.parts);
}

fn_cpu_training_needs KERNEL(dense_needs)(const fn_cpu_step *step) {
    const convolution conv = convolution_of(step);
    const fn_unit *unit = &conv.op->unit;
    return (fn_cpu_training_needs){
        conv.op->kind == FN_OP_HEAD ? 0 : feature_floats(step),
        {[FN_ROOM_PACKED] = kernel_floats(unit),
         [FN_ROOM_PARTIALS] = conv.parts * kernel_floats(unit),
         [FN_ROOM_TALLIES] =
             tally_floats(padded_outputs(unit),
                          fn_max(run_count(step), fn_divide_up(step->count * conv.area, CHUNK_PIXELS))),
         [FN_ROOM_SPARE] = conv.op->kind == FN_OP_UP ? feature_floats(step) / 4 : 0,
         [FN_ROOM_SCRATCH] = (size_t)(kernel_length(unit) + padded_outputs(unit)) / FN_BLOCK * BLOCK_STEP}};
}
