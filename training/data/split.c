/* Deals the blocks out, then moves and swaps them while that improves the balance. */
#include "training/data/split.h"

#include "engine/base/random.h"

#include <cpl_conv.h>
#include <math.h>

enum { PARTS = FN_SPLIT_NONE, BLOCKS_IN_SMALLEST_PART = 4, LARGEST_BLOCK = 1024 };
enum { FEWEST_TRIES = 20000, TRIES_PER_BLOCK = 30, ATTEMPTS_WITH_OVERLAPS = 6 };
/* What it costs that a part lacks a class, or is empty. An uneven class costs about 1. */
static const double LACK[PARTS] = {1e4, 200, 100}, EMPTINESS[PARTS] = {1e9, 1e8, 1e3};
static constexpr double SIZE_WEIGHT = 4; /* of the parts' sizes, against all the classes' shares together */

/* Pixels by class; the last column is their sum. */
typedef struct {
    int classes;
    const double *shares;
    double all[FN_MAX_CLASSES + 1], held[PARTS][FN_MAX_CLASSES + 1];
} balance;

typedef struct {
    balance balance;
    fn_blocks blocks;
    double *pixels; /* [blocks][classes + 1] */
    fn_split *parts;
    fn_random random;
} dealer;

static double cost_of(const balance *b) {
    double cost = 0;
    for (int part = 0; part < PARTS; part++)
        for (int class = 0; class <= b->classes && b->shares[part] > 0; class++) {
            const bool is_sum = class == b->classes;
            const double held = b->held[part][class], off = held / fmax(1, b->all[class]) - b->shares[part];
            if (b->all[class] > 0)
                cost += off * off / b->shares[part] * (is_sum ? SIZE_WEIGHT * b->classes : 1) +
                        (held > 0 ? 0
                         : is_sum ? EMPTINESS[part]
                                  : LACK[part]);
        }
    return cost;
}

static void add_plot(double *pixels, const fn_plot *plot, int classes) {
    for (int i = 0; i < plot->class_count; i++) {
        pixels[plot->classes[i].index] += plot->classes[i].pixels;
        pixels[classes] += plot->classes[i].pixels;
    }
}

static void move(dealer *d, int block, fn_split to) {
    const int columns = d->balance.classes + 1;
    const fn_split from = d->parts[block];
    for (int i = 0; i < columns; i++) {
        d->balance.held[from][i] -= d->pixels[(size_t)block * columns + i];
        d->balance.held[to][i] += d->pixels[(size_t)block * columns + i];
    }
    d->parts[block] = to;
}

static fn_split random_part(dealer *d) {
    const double *shares = d->balance.shares, draw = fn_random_between(&d->random, 0, 1);
    return draw < shares[FN_SPLIT_TEST]                          ? FN_SPLIT_TEST
           : draw < shares[FN_SPLIT_TEST] + shares[FN_SPLIT_VAL] ? FN_SPLIT_VAL
                                                                 : FN_SPLIT_TRAIN;
}

static void deal(dealer *d) {
    const int count = d->blocks.count;
    memset(d->balance.held, 0, sizeof d->balance.held);
    memcpy(d->balance.held[FN_SPLIT_TRAIN], d->balance.all, sizeof d->balance.all);
    for (int block = 0; block < count; block++) {
        d->parts[block] = FN_SPLIT_TRAIN;
        move(d, block, random_part(d));
    }
    double best = cost_of(&d->balance);
    for (int64_t try = 0; try < FEWEST_TRIES + (int64_t)TRIES_PER_BLOCK * count; try++) {
        const int a = (int)fn_random_below(&d->random, count), b = (int)fn_random_below(&d->random, count);
        const fn_split of_a = d->parts[a], of_b = d->parts[b];
        const fn_split to = try % 2 ? of_b : (fn_split)fn_random_below(&d->random, PARTS);
        if (to == of_a || d->balance.shares[to] <= 0)
            continue;
        if (try % 2)
            move(d, b, of_a);
        move(d, a, to);
        const double cost = cost_of(&d->balance);
        if (cost >= best) {
            move(d, b, of_b);
            move(d, a, of_a);
        }
        best = fmin(best, cost);
    }
}

/* One attempt. Returns its cost, in which what the overlaps take is missing from the parts. */
static double attempt(dealer *d, fn_plot *plots, int count, fn_random random, bool *overlaps) {
    d->random = random;
    deal(d);
    for (int block = 0; block < d->blocks.count; block++)
        for (int i = 0; i < d->blocks.items[block].count; i++)
            plots[d->blocks.order[d->blocks.items[block].first + i]].split = d->parts[block];
    *overlaps = fn_separate_plots(plots, count) > 0;
    memset(d->balance.held, 0, sizeof d->balance.held);
    for (const fn_plot *plot = plots; plot < plots + count; plot++)
        if (plot->split != FN_SPLIT_NONE)
            add_plot(d->balance.held[plot->split], plot, d->balance.classes);
    return cost_of(&d->balance);
}

static fn_blocks blocks_for(const fn_plot *plots, int count, int classes, const double shares[PARTS]) {
    int labelled = 0, parts = 0;
    double smallest = 1;
    for (int i = 0; i < count; i++)
        labelled += plots[i].class_count > 0;
    for (int part = 0; part < PARTS; part++)
        if (shares[part] > 0)
            parts++, smallest = fmin(smallest, shares[part]);
    /* Cutting leaves blocks of about two thirds of this. */
    const double most = 1.5 * labelled * smallest / BLOCKS_IN_SMALLEST_PART;
    return fn_cut_blocks(plots, count, classes, fn_clamp((int)most, 1, LARGEST_BLOCK), parts);
}

void fn_split_plots(fn_plot *plots, int count, int classes, const double shares[PARTS], uint64_t seed) {
    dealer d = {{classes, .shares = shares}, .blocks = blocks_for(plots, count, classes, shares)};
    d.pixels = CPLCalloc((size_t)d.blocks.count * (classes + 1), sizeof *d.pixels);
    d.parts = CPLCalloc((size_t)d.blocks.count, sizeof *d.parts);
    for (int block = 0; block < d.blocks.count; block++)
        for (int i = 0; i < d.blocks.items[block].count; i++) {
            const fn_plot *plot = &plots[d.blocks.order[d.blocks.items[block].first + i]];
            add_plot(d.pixels + (size_t)block * (classes + 1), plot, classes);
            add_plot(d.balance.all, plot, classes);
        }
    bool overlaps = true;
    int best = 0, tried = 0;
    for (double lowest = INFINITY; overlaps && tried < ATTEMPTS_WITH_OVERLAPS; tried++) {
        const double cost = attempt(&d, plots, count, fn_random_stream(seed, tried), &overlaps);
        if (cost < lowest)
            lowest = cost, best = tried;
    }
    if (best != tried - 1)
        attempt(&d, plots, count, fn_random_stream(seed, best), &overlaps);
    CPLFree(d.pixels);
    CPLFree(d.parts);
    CPLFree(d.blocks.order);
    CPLFree(d.blocks.items);
}
