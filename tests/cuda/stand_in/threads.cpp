// Runs a kernel's threads one after another. A thread that must wait for others keeps its stack, as a fiber.
#include "stand_in.h"

#include <numeric>
#include <random>
#include <ucontext.h>
#include <vector>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

using stand_in::is_set;
using stand_in::require;
using stand_in::WARP;

dim3 gridDim, blockIdx, threadIdx;

namespace {

constexpr unsigned MOST_THREADS = 1024, MOST_BLOCKS = 65535;
constexpr size_t STACK_BYTES = 32 << 10;

struct Fiber {
    ucontext_t start;
    bool started = false;
    void *resume[5];
    const void *stack = nullptr;
    size_t stack_bytes = 0;
};

// A group of threads that meet: the block, or a warp.
struct Meeting {
    unsigned expected = 0, arrived = 0, round = 0;
};

struct Waiter {
    Fiber *fiber = nullptr;
    const Meeting *meeting = nullptr;
    unsigned round = 0;
};

// Only one block runs at a time in the process, so this is all the state there is.
struct Run {
    const std::function<void()> *body;
    std::vector<unsigned> order;
    unsigned started, finished;
    Meeting block, warps[MOST_THREADS / WARP];
    Waiter waiters[MOST_THREADS];
    void *offered[MOST_THREADS];
    Fiber scheduler, *current;
    std::vector<Fiber *> idle;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a test may end there
Run &run = *new Run();

// Unlike swapcontext, the compiler's own jump makes no system call, and the sanitizer keeps the stack's
// guards.
[[gnu::noinline, gnu::no_sanitize("address")]] void jump_to(Fiber *fiber) {
    if (fiber->started)
        __builtin_longjmp(fiber->resume, 1);
    setcontext(&fiber->start);
}

[[gnu::noinline]] void switch_to(Fiber *next) {
    Fiber *self = run.current;
    run.current = next;
#ifdef __SANITIZE_ADDRESS__
    void *kept = nullptr;
    __sanitizer_start_switch_fiber(&kept, next->stack, next->stack_bytes);
#endif
    self->started = true;
    if (!__builtin_setjmp(self->resume))
        jump_to(next);
#ifdef __SANITIZE_ADDRESS__
    const bool from_scheduler = self != &run.scheduler;
    __sanitizer_finish_switch_fiber(kept, from_scheduler ? &run.scheduler.stack : nullptr,
                                    from_scheduler ? &run.scheduler.stack_bytes : nullptr);
#endif
}

void complete_if_due(Meeting &meeting) {
    if (meeting.arrived && meeting.arrived == meeting.expected) {
        meeting.arrived = 0;
        meeting.round++;
    }
}

// Takes threads that have not started, until one has to wait.
void run_threads() {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(nullptr, &run.scheduler.stack, &run.scheduler.stack_bytes);
#endif
    for (;;) {
        while (run.started < run.order.size()) {
            threadIdx = dim3(run.order[run.started++], 0, 0);
            (*run.body)();
            run.finished++;
            run.block.expected--; // a barrier does not wait for threads that have returned
            complete_if_due(run.block);
        }
        run.idle.push_back(run.current);
        switch_to(&run.scheduler);
    }
}

[[gnu::noinline]] void prepare(Fiber *fiber) {
    getcontext(&fiber->start);
    fiber->stack = fiber->start.uc_stack.ss_sp = new char[STACK_BYTES];
    fiber->stack_bytes = fiber->start.uc_stack.ss_size = STACK_BYTES;
    makecontext(&fiber->start, run_threads, 0);
}

Fiber *idle_fiber() {
    if (run.idle.empty())
        prepare(run.idle.emplace_back(new Fiber));
    Fiber *fiber = run.idle.back();
    run.idle.pop_back();
    return fiber;
}

// Even the last to arrive steps aside, so that the order after a meeting is the chosen one.
void meet(Meeting &meeting) {
    const dim3 self = threadIdx;
    run.waiters[self.x] = {run.current, &meeting, meeting.round};
    meeting.arrived++;
    complete_if_due(meeting);
    switch_to(&run.scheduler);
    threadIdx = self;
}

void run_block() {
    const auto count = static_cast<unsigned>(run.order.size());
    run.started = run.finished = 0;
    run.block = {count};
    std::fill_n(run.warps, count / WARP, Meeting{WARP});
    run.current = &run.scheduler;
    while (run.started < count)
        switch_to(idle_fiber());
    while (run.finished < count) {
        bool moved = false;
        for (const unsigned thread : run.order) {
            const Waiter waiter = run.waiters[thread];
            if (!waiter.fiber || waiter.meeting->round == waiter.round)
                continue;
            run.waiters[thread] = {};
            moved = true;
            switch_to(waiter.fiber);
        }
        require(moved, "threads wait for each other at different places, or for a lane that has returned");
    }
}

std::vector<unsigned> in_chosen_order(unsigned count) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (is_set("backward"))
        std::reverse(order.begin(), order.end());
    if (is_set("shuffled"))
        std::shuffle(order.begin(), order.end(), std::mt19937(count));
    return order;
}

} // namespace

void __syncthreads() {
    meet(run.block);
} // NOLINT(bugprone-reserved-identifier)

void stand_in::with_warp(void *own, void (*act)(void *const *lanes)) {
    Meeting &warp = run.warps[threadIdx.x / WARP];
    void *&offer = run.offered[threadIdx.x];
    offer = own;
    if (warp.arrived == WARP - 1)
        act(&run.offered[threadIdx.x - threadIdx.x % WARP]);
    meet(warp);
    offer = nullptr;
}

float __shfl_xor_sync(unsigned lanes, float value, int distance) { // NOLINT(bugprone-reserved-identifier)
    require(lanes == ~0U && distance > 0 && distance < static_cast<int>(WARP),
            "a shuffle that is not of a whole warp");
    struct Shuffle {
        float given, taken;
        int distance;
    } own = {value, 0, distance};
    stand_in::with_warp(&own, [](void *const *all) {
        for (unsigned lane = 0; lane < WARP; lane++) {
            auto *taker = static_cast<Shuffle *>(all[lane]);
            taker->taken = static_cast<Shuffle *>(all[lane ^ taker->distance])->given;
        }
    });
    return own.taken;
}

cudaError_t stand_in_launch(const cudaLaunchConfig_t &config, const std::function<void()> &thread) {
    const dim3 grid = config.gridDim, block = config.blockDim;
    require(grid.x && grid.y && grid.z && grid.y <= MOST_BLOCKS && grid.z <= MOST_BLOCKS,
            "a grid that CUDA does not allow");
    require(block.x % WARP == 0 && block.x <= MOST_THREADS && block.y * block.z == 1,
            "a block that is not a line of warps");
    stand_in::enqueue(config.stream, [=] {
        run.body = &thread;
        gridDim = grid;
        run.order = in_chosen_order(block.x);
        for (const unsigned index : in_chosen_order(grid.x * grid.y * grid.z)) {
            blockIdx = dim3(index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y);
            run_block();
        }
    });
    return cudaSuccess;
}
