/* A block's threads run one after another on a fiber. When one waits at a barrier, its fiber waits
 * with it and another takes over, so a kernel without barriers costs a plain loop. Odd blocks run
 * their threads backwards and odd launches their blocks, which shows up a missing barrier. */
#include "tests/cuda/shim.h"

#include <sanitizer/common_interface_defs.h>
#include <stdarg.h>
#include <stdio.h>
#include <ucontext.h>

#include "base/memory.h"

enum {
    MAX_THREADS = 1024,
    LANES = 32,
    STACK_SIZE = (64 << 10) + 320, /* or the tops of all stacks would share a set of the cache */
    MAX_SHARED_ARRAYS = 8,
    MAX_SHARED_BYTES = 48 << 10,
};

typedef enum {
    READY,
    AT_BARRIER,
    AT_SHUFFLE,
    DONE,
} ThreadState;

typedef struct {
    void *resumption[5]; /* as __builtin_setjmp() wants it */
    bool has_run;
    const void *stack;
    size_t stack_size;
    void *fake_stack; /* AddressSanitizer's */
    ucontext_t start;
} Fiber;

typedef struct {
    const char *name;
    void *values;
} SharedArray;

static struct {
    const HostKernel *kernel;
    const void *arguments;
    unsigned threads, started;
    ThreadState states[MAX_THREADS];
    Fiber *fiber_of[MAX_THREADS];
    float offered[MAX_THREADS], exchanged[MAX_THREADS];
    SharedArray shared[MAX_SHARED_ARRAYS];
    size_t shared_count, shared_bytes;
} block;

static Fiber scheduler, fibers[MAX_THREADS], *running, *idle[MAX_THREADS];
static size_t fiber_count, idle_count;

ShimIndex threadIdx, blockIdx;

void shim_abort(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "CUDA stand-in, in %s: ", block.kernel ? block.kernel->name : "a host call");
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

static void note_departure(Fiber *self, const Fiber *next)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&self->fake_stack, next->stack, next->stack_size);
#endif
    (void)self, (void)next;
}

static void note_arrival(void)
{
#ifdef __SANITIZE_ADDRESS__
    bool from_scheduler = running != &scheduler;
    __sanitizer_finish_switch_fiber(running->fake_stack, from_scheduler ? &scheduler.stack : NULL,
                                    from_scheduler ? &scheduler.stack_size : NULL);
#endif
}

/* A context only starts a fiber, since each switch of contexts costs a system call. */
__attribute__((noinline, no_sanitize_address)) static void enter(Fiber *fiber)
{
    if (fiber->has_run)
        __builtin_longjmp(fiber->resumption, 1);
    setcontext(&fiber->start);
}

__attribute__((noinline, no_sanitize_address)) static void switch_to(Fiber *next)
{
    Fiber *self = running;
    running = next;
    self->has_run = true;
    note_departure(self, next);
    if (!__builtin_setjmp(self->resumption))
        enter(next);
    note_arrival();
}

static void start_threads(void)
{
    for (note_arrival();; switch_to(&scheduler)) {
        while (block.started < block.threads) {
            unsigned turn = block.started++;
            unsigned thread = threadIdx.x = blockIdx.x % 2 ? block.threads - 1 - turn : turn;
            block.kernel->run(block.arguments);
            block.states[thread] = DONE;
        }
        idle[idle_count++] = running;
    }
}

static void create_fiber(Fiber *fiber)
{
    getcontext(&fiber->start);
    fiber->stack = fiber->start.uc_stack.ss_sp = xmalloc(STACK_SIZE);
    fiber->stack_size = fiber->start.uc_stack.ss_size = STACK_SIZE;
    makecontext(&fiber->start, start_threads, 0);
    idle[idle_count++] = fiber;
}

static Fiber *take_fiber(void)
{
    if (idle_count == 0)
        create_fiber(&fibers[fiber_count++]);
    return idle[--idle_count];
}

static void wait_as(ThreadState state)
{
    block.states[threadIdx.x] = state;
    block.fiber_of[threadIdx.x] = running;
    switch_to(&scheduler);
}

void __syncthreads(void) /* NOLINT(bugprone-reserved-identifier) */
{
    wait_as(AT_BARRIER);
}

float __shfl_xor_sync(unsigned lanes, float value, int distance) /* NOLINT: CUDA's name */
{
    if (lanes != 0xffffffff || distance <= 0 || distance >= LANES)
        shim_abort("only whole warps may shuffle");
    block.offered[threadIdx.x] = value;
    wait_as(AT_SHUFFLE);
    return block.exchanged[threadIdx.x ^ distance];
}

/* Lets these threads go on if all of them wait for the same thing. */
static bool release(unsigned first, unsigned count, ThreadState waiting)
{
    for (unsigned thread = first; thread < first + count; thread++) {
        if (block.states[thread] != waiting)
            return false;
    }
    for (unsigned thread = first; thread < first + count; thread++) {
        block.exchanged[thread] = block.offered[thread];
        block.states[thread] = READY;
    }
    return true;
}

static bool release_any(void)
{
    bool released = release(0, block.threads, AT_BARRIER);
    for (unsigned warp = 0; warp < block.threads; warp += LANES)
        released |= release(warp, LANES, AT_SHUFFLE);
    return released;
}

static void run_block(void)
{
    for (block.started = 0; block.started < block.threads;)
        switch_to(take_fiber());
    while (release_any()) {
        for (unsigned turn = 0; turn < block.threads; turn++) {
            threadIdx.x = blockIdx.x % 2 ? block.threads - 1 - turn : turn;
            if (block.states[threadIdx.x] == READY)
                switch_to(block.fiber_of[threadIdx.x]);
        }
    }
    for (unsigned thread = 0; thread < block.threads; thread++) {
        if (block.states[thread] != DONE)
            shim_abort("thread %u waits at a barrier or shuffle that others skip", thread);
    }
    while (block.shared_count > 0)
        free(block.shared[--block.shared_count].values);
    block.shared_bytes = 0;
}

void shim_launch(const HostKernel *kernel, unsigned blocks, unsigned threads, const void *arguments)
{
    static unsigned launches;
    block.kernel = kernel;
    block.arguments = arguments;
    block.threads = threads;
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > MAX_THREADS ||
        threads % LANES != 0)
        shim_abort("%u blocks of %u threads cannot be launched", blocks, threads);

    running = &scheduler;
    bool backwards = launches++ % 2;
    for (unsigned turn = 0; turn < blocks; turn++) {
        blockIdx.x = backwards ? blocks - 1 - turn : turn;
        run_block();
    }
    block.kernel = NULL;
}

void *shim_shared(const char *name, size_t size)
{
    for (size_t i = 0; i < block.shared_count; i++) {
        if (block.shared[i].name == name)
            return block.shared[i].values;
    }
    block.shared_bytes += size;
    if (block.shared_count == MAX_SHARED_ARRAYS || block.shared_bytes > MAX_SHARED_BYTES)
        shim_abort("too much shared memory");
    void *values = memset(xmalloc(size), 0xff, size);
    block.shared[block.shared_count++] = (SharedArray){name, values};
    return values;
}

static float power_of_two(int exponent)
{
    return __uint_as_float((uint32_t)(exponent + 127) << 23);
}

/* fp16 has ten bits of fraction, and its normal exponents start at -14. */

uint16_t fp16_from_float(float value)
{
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    if (!(fabsf(value) < 65520))
        return isnan(value) ? 0x7fff : sign | 0x7c00;
    int exponent = fabsf(value) < 0x1p-14f ? -14 : ilogbf(value);
    return sign |
           (((exponent + 14) << 10) + (int)rintf(fabsf(value) * power_of_two(10 - exponent)));
}

float float_from_fp16(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    float size = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                 : exponent == 0  ? fraction * 0x1p-24f
                                  : (0x400 + fraction) * power_of_two(exponent - 25);
    return bits & 0x8000 ? -size : size;
}
