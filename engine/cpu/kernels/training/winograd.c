/* Both gradients come from one transform of the output's. The input's gradient is its convolution with the
 * reversed kernel; that is linear in the kernel, so the same points times the input's give the kernel's. */
#include "engine/cpu/kernels/training/winograd.h"

#include "engine/cpu/kernels/winograd_chunks.h"

enum {
    MOST_PARTS = 32,
    CHUNKS_A_PART = 4,   /* at least, since each part ends with a transform of its own */
    GROUP_CHANNELS = 64, /* of the input, at most: a task holds the points of their weights' gradient */
};

typedef enum { KEEP_SUMS, ADD_GRADIENT, PASS_RELU } ending;

typedef struct {
    const fn_cpu_pass *pass;
    feature_source source;
    int chunks, parts, groups;
} convolution;

INLINE ptrdiff_t tile_offset(const chunk *work, tile_place at, int channel) {
    return (ptrdiff_t)(((size_t)at.image * work->channels + channel) * fn_shape_area(work->shape) +
                       ((size_t)at.y * work->shape.width + at.x) * FN_BLOCK);
}

/* Sides are even, so an edge leaves a tile two pixels or all four. */
INLINE bool holds_pixel(const chunk *work, tile_place at, int x, int y) {
    return (x < 2 || at.x + OUTPUTS <= work->shape.width) && at.y + y < work->shape.height;
}

/* One block of channels of a chunk, from its sums to `to`. For PASS_RELU, `hidden` is the unit before. */
INLINE tally finish_block(const chunk *work, const float *sums, int channel, ending end,
                          const fn_cpu_node *hidden, float *to) {
    const feature_source source = end == PASS_RELU ? source_of(hidden, nullptr) : (feature_source){};
    const block_reader reader = read_block(&source, end == PASS_RELU ? ACTIVATED : AS_STORED, channel);
    const ptrdiff_t pitch = (ptrdiff_t)work->shape.width * FN_BLOCK;
    tally total = {};
    for (int row = 0; row < work->rows; row++, sums += FN_BLOCK) {
        const tile_place at = work->tiles[row];
        vec half[OUTPUTS][SIDE][BLOCK_VECTORS];
        transform_columns(sums, work->sum_step, half);
        ptrdiff_t start = tile_offset(work, at, channel);
        for (int y = 0; y < OUTPUTS && holds_pixel(work, at, 0, y); y++, start += pitch) {
            UNROLL for (ptrdiff_t x = 0; x < OUTPUTS; x++)
                __builtin_prefetch(to + start + (x + 8) * FN_BLOCK, 1);
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
                vec line[SIDE], pixels[OUTPUTS];
                UNROLL for (int x = 0; x < SIDE; x++) line[x] = half[y][x][v];
                transform_output(line, pixels);
                UNROLL for (int x = 0; x < OUTPUTS; x++) {
                    const ptrdiff_t index = start + (ptrdiff_t)x * FN_BLOCK + (ptrdiff_t)v * LANES;
                    if (!holds_pixel(work, at, x, y))
                        break;
                    if (end == KEEP_SUMS)
                        tally_add(&total, v, pixels[x], pixels[x]);
                    if (end == ADD_GRADIENT)
                        pixels[x] += load(to + index);
                    if (end == PASS_RELU) {
                        const vec sum = load(source.sums + index);
                        pixels[x] = where_active(normalised(&reader, sum, v), pixels[x]);
                        tally_add(&total, v, pixels[x],
                                  sum - load(source.norm[channel / FN_BLOCK].mean + (ptrdiff_t)v * LANES));
                    }
                    store(to + index, pixels[x]);
                }
            }
        }
    }
    return total;
}

static feature_source input_of(const fn_cpu_pass *pass) {
    return pass->step.op->kind == FN_OP_RESIDUAL ? source_of(pass->inputs[1], nullptr)
                                                 : (feature_source){.values = pass->inputs[0]->value};
}

static void convolve_chunk(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_cpu_pass *pass = conv->pass;
    const fn_unit *unit = &pass->step.op->unit;
    const int part = index / conv->groups, group = index % conv->groups;
    chunk work;
    KERNEL(place_chunk)(&work, &pass->step, conv->chunks, part, scratch);
    KERNEL(transform_tiles)(&work, &conv->source);
    const int end = group_start(unit, conv->groups, group + 1);
    for (int first = group_start(unit, conv->groups, group); first < end; first += PANEL) {
        const int width = panel_width(unit, first);
        KERNEL(multiply_points)(&work, pass->room[FN_ROOM_PACKED], first, width);
        for (int lane = 0; lane < width; lane += FN_BLOCK)
            *tally_of(pass, work.channels, part, first + lane) =
                finish_block(&work, work.sums + (size_t)lane * work.rows, first + lane, KEEP_SUMS, nullptr,
                             pass->node->sums);
    }
}

void KERNEL(winograd_forward)(const fn_cpu_pass *pass) {
    convolution conv = {pass, input_of(pass), .chunks = chunk_count(&pass->step)};
    KERNEL(pack_weights)(pass, nullptr);
    conv.groups = panel_groups(&pass->step, conv.chunks);
    fn_cpu_loop(&pass->step, conv.chunks * conv.groups, convolve_chunk, &conv);
    KERNEL(settle_norm)(pass, conv.chunks);
}

/* One block of the convolution's input, to points in the place of the chunk's sums. */
INLINE void spread_block(const chunk *work, const feature_source *source, reading how, int channel) {
    const block_reader reader = read_block(source, how, channel);
    const ptrdiff_t pitch = (ptrdiff_t)work->shape.width * FN_BLOCK;
    const size_t step = work->sum_step;
    for (int row = 0; row < work->rows; row++) {
        const tile_place at = work->tiles[row];
        const ptrdiff_t start = tile_offset(work, at, channel);
        vec half[SIDE][OUTPUTS][BLOCK_VECTORS];
        for (int x = 0; x < OUTPUTS; x++)
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
                vec column[OUTPUTS], points[SIDE];
                UNROLL for (int y = 0; y < OUTPUTS; y++) {
                    const ptrdiff_t index = start + y * pitch + (ptrdiff_t)x * FN_BLOCK;
                    column[y] =
                        holds_pixel(work, at, x, y) ? read_features(&reader, how, index, v) : splat(0);
                }
                spread_output(column, points);
                UNROLL for (int y = 0; y < SIDE; y++) half[y][x][v] = points[y];
            }
        float *out = work->sums + (size_t)row * FN_BLOCK;
        for (int y = 0; y < SIDE; y++, out += SIDE * step)
            UNROLL for (size_t v = 0; v < BLOCK_VECTORS; v++) {
                vec line[OUTPUTS], points[SIDE];
                UNROLL for (int x = 0; x < OUTPUTS; x++) line[x] = half[y][x][v];
                spread_output(line, points);
                UNROLL for (int x = 0; x < SIDE; x++) store(out + x * step + v * LANES, points[x]);
            }
    }
}

/* The points of the gradient of one block of inputs' weights are [outputs / 16][point][16][16]. */
enum { SQUARE = FN_BLOCK * FN_BLOCK, SQUARE_STEP = SQUARE + FN_BLOCK, BLOCK_POINTS = POINTS * SQUARE_STEP };

/* From those of one block of outputs to [tap][outputs][16], turning the taps back round. */
static void collect_block(const float *points, size_t tap_step, float *partial) {
    for (size_t i = 0; i < SQUARE; i += LANES) {
        vec half[3][SIDE], line[SIDE], taps[3];
        UNROLL for (size_t x = 0; x < SIDE; x++) {
            UNROLL for (size_t y = 0; y < SIDE; y++) line[y] =
                load(points + (y * SIDE + x) * SQUARE_STEP + i);
            collect_weights(line, taps);
            UNROLL for (int y = 0; y < 3; y++) half[y][x] = taps[y];
        }
        UNROLL for (int y = 0; y < 3; y++) {
            collect_weights(half[y], taps);
            UNROLL for (int x = 0; x < 3; x++)
                store(partial + (TAPS - 1 - (3 * y + x)) * tap_step + i, taps[x]);
        }
    }
}

/* A part's first chunk sets the points, and its last one collects them into `partial`. */
static void weigh_block(const chunk *work, bool is_first, float *points, float *partial) {
    const bool kept = !is_first || !partial;
    for (size_t output = 0; output < (size_t)work->channels;
         output += FN_BLOCK, points += kept ? BLOCK_POINTS : 0) {
        const matrix_product product = {.a = work->inputs + output * work->rows,
                                        .a_step = FN_BLOCK,
                                        .b = work->sums,
                                        .c = points,
                                        .rows = FN_BLOCK,
                                        .depth = work->rows,
                                        .width = FN_BLOCK,
                                        .add = !is_first,
                                        .more = POINTS - 1,
                                        .next_a = work->input_step,
                                        .next_b = work->sum_step,
                                        .next_c = SQUARE_STEP,
                                        .upcoming = points + (size_t)2 * SQUARE_STEP,
                                        .upcoming_floats = BLOCK_POINTS};
        KERNEL(multiply_columns)(&product);
        if (partial)
            collect_block(points, (size_t)work->channels * FN_BLOCK, partial + output * FN_BLOCK);
    }
}

static void pass_panel_back(const fn_cpu_pass *pass, const chunk *work, int part, bool is_first, int first,
                            int width) {
    KERNEL(multiply_points)(work, pass->room[FN_ROOM_PACKED], first, width);
    for (int channel = first; channel < first + width; channel += FN_BLOCK) {
        const float *sums = work->sums + (size_t)(channel - first) * work->rows;
        if (pass->step.op->kind == FN_OP_CONVOLVE) {
            finish_block(work, sums, channel, ADD_GRADIENT, nullptr, pass->inputs[0]->gradient);
            continue;
        }
        const tally found =
            finish_block(work, sums, channel, PASS_RELU, pass->inputs[1], pass->inputs[1]->gradient);
        tally *total = tally_of(pass, work->channels, part, channel);
        if (is_first)
            *total = (tally){};
        tally_merge(total, &found);
    }
}

static void reverse_part(const void *context, int index, void *scratch) {
    const convolution *conv = context;
    const fn_cpu_pass *pass = conv->pass;
    const fn_unit *unit = &pass->step.op->unit;
    const feature_source input = input_of(pass);
    const int part = index / conv->groups, group = index % conv->groups, channels = unit->inputs;
    const int start = group_start(unit, conv->groups, group),
              end = group_start(unit, conv->groups, group + 1);
    const int first_chunk = fn_share(conv->chunks, conv->parts, part),
              last_chunk = fn_share(conv->chunks, conv->parts, part + 1) - 1;
    const size_t points_step = first_chunk == last_chunk ? 0 : (size_t)channels / FN_BLOCK * BLOCK_POINTS;
    float *points = (float *)scratch + chunk_floats(channels),
          *partial = pass->room[FN_ROOM_PARTIALS] + part * kernel_floats(unit);
    for (int at = first_chunk; at <= last_chunk; at++) {
        chunk work;
        KERNEL(place_chunk)(&work, &pass->step, conv->chunks, at, scratch);
        KERNEL(transform_tiles)(&work, &conv->source);
        for (int channel = start; channel < end; channel += FN_BLOCK) {
            if (input.norm)
                spread_block(&work, &input, ACTIVATED, channel);
            else
                spread_block(&work, &input, AS_STORED, channel);
            weigh_block(&work, at == first_chunk, points + (channel - start) / FN_BLOCK * points_step,
                        at == last_chunk ? partial + (size_t)channel * TAPS * channels : nullptr);
        }
        for (int first = start; first < end; first += PANEL)
            pass_panel_back(pass, &work, part, at == first_chunk, first, panel_width(unit, first));
    }
}

static int fewest_groups(const fn_cpu_step *step) {
    return fn_divide_up(step->op->channels, GROUP_CHANNELS);
}

/* A power of two, which shares out evenly among most counts of threads. */
static int part_count(const fn_cpu_step *step) {
    int parts = 1;
    while (2 * parts * CHUNKS_A_PART <= chunk_count(step) && 2 * parts * fewest_groups(step) <= MOST_PARTS)
        parts *= 2;
    return parts;
}

void KERNEL(winograd_backward)(const fn_cpu_pass *pass, const float *gradient) {
    const fn_cpu_step *step = &pass->step;
    convolution conv = {pass, source_of(pass->node, gradient), chunk_count(step), part_count(step), 1};
    KERNEL(pack_weights)(pass, KERNEL(pack_winograd_reversed));
    conv.groups = fn_max(fewest_groups(step), panel_groups(step, conv.parts));
    fn_cpu_loop(step, conv.parts * conv.groups, reverse_part, &conv);
    KERNEL(add_partials)(pass, conv.parts);
    if (step->op->kind == FN_OP_RESIDUAL)
        KERNEL(settle_gradient)
    (pass, &step->model->graph.ops[step->op->inputs[1]], pass->inputs[1]->norm, conv.parts);
}

fn_cpu_training_needs KERNEL(winograd_needs)(const fn_cpu_step *step) {
    const int channels = step->op->channels;
    const size_t blocks = (size_t)channels / FN_BLOCK;
    return (fn_cpu_training_needs){
        feature_floats(step),
        {[FN_ROOM_PACKED] = packed_floats(channels, channels),
         [FN_ROOM_PARTIALS] = part_count(step) * kernel_floats(&step->op->unit),
         [FN_ROOM_TALLIES] = tally_floats(channels, chunk_count(step)),
         [FN_ROOM_SCRATCH] = chunk_floats(channels) + GROUP_CHANNELS / FN_BLOCK * blocks * BLOCK_POINTS}};
}

static void convolve_backward(const fn_cpu_pass *pass) {
    KERNEL(winograd_backward)(pass, pass->node->gradient);
}

const fn_cpu_gradient KERNEL(train_convolve) = {KERNEL(winograd_forward), convolve_backward,
                                                KERNEL(winograd_needs)};
