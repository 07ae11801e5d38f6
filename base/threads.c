/* The caller describes a loop, opens it, and rings for the pool. A helper steps in, takes tasks if
 * the loop is still open, and steps out. Having run out of tasks itself, the caller closes the loop
 * and waits until nobody is inside. A helper that comes late finds it closed, and costs nothing. */
#include "base/threads.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"

enum {
    MAX_THREADS = 256
};

/* Longer than the gap between two loops of a network, and far shorter than a time slice. */
static const double SPIN_SECONDS = 100e-6;

/* A number that threads can wait on. */
typedef struct {
    alignas(CACHE_LINE) atomic_uint value;
    atomic_uint sleepers;
} Signal;

typedef struct {
    alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
} Stretch;

typedef struct {
    Task *task;
    void *context;
    int threads, stretches;
} Loop;

static struct {
    atomic_flag taken; /* by a caller, who alone then writes what is not atomic */
    int helpers;

    Signal bell;   /* counts the loops */
    Signal inside; /* counts the helpers that may be reading this one */

    alignas(CACHE_LINE) atomic_bool open;
    Loop loop;
    Stretch stretches[MAX_THREADS];
} pool = {ATOMIC_FLAG_INIT};

/* An idle helper gives way, since it may be on its caller's core. A caller does not: another
 * program would keep the core for a whole time slice. */
static unsigned wait_for_change(Signal *signal, unsigned old, bool gives_way)
{
    double deadline = clock_seconds() + SPIN_SECONDS;
    while (signal->value == old) {
        if (gives_way)
            sched_yield();
        if (clock_seconds() > deadline) {
            signal->sleepers++;
            syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, old, NULL);
            signal->sleepers--;
        }
    }
    return signal->value;
}

static void wake_sleepers(Signal *signal)
{
    if (signal->sleepers > 0)
        syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Its own stretch first, then what is left of the others. */
static void take_tasks(int thread)
{
    Loop loop = pool.loop;
    for (int i = 0; i < loop.stretches; i++) {
        Stretch *stretch = &pool.stretches[(thread + i) % loop.stretches];
        while (stretch->next < stretch->end) {
            size_t index = stretch->next++;
            if (index < stretch->end)
                loop.task(loop.context, index, thread);
        }
    }
}

static void *help(void *own_stretch)
{
    int thread = (int)((Stretch *)own_stretch - pool.stretches);
    for (unsigned loops = 0;;) {
        loops = wait_for_change(&pool.bell, loops, true);
        pool.inside.value++;
        if (pool.open && thread < pool.loop.threads)
            take_tasks(thread);
        if (--pool.inside.value == 0)
            wake_sleepers(&pool.inside);
    }
    return NULL;
}

/* They take no signals. If the system refuses a thread, the others do its share. */
static void start_helpers(int count)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    while (pool.helpers < count) {
        pthread_t helper;
        if (pthread_create(&helper, NULL, help, &pool.stretches[++pool.helpers]) == 0)
            pthread_detach(helper);
    }
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

static void run_loop(Loop loop, size_t count)
{
    if (loop.threads == 1 || count <= 1 || atomic_flag_test_and_set(&pool.taken)) {
        for (size_t i = 0; i < count; i++)
            loop.task(loop.context, i, 0);
        return;
    }
    if (pool.helpers < loop.threads - 1)
        start_helpers(loop.threads - 1);
    pool.loop = loop;
    for (int i = 0; i < loop.stretches; i++) {
        atomic_store_explicit(&pool.stretches[i].next, count * i / loop.stretches,
                              memory_order_relaxed);
        pool.stretches[i].end = count * (i + 1) / loop.stretches;
    }

    pool.open = true;
    pool.bell.value++;
    wake_sleepers(&pool.bell);
    take_tasks(0);
    pool.open = false;
    for (unsigned inside = pool.inside.value; inside > 0;)
        inside = wait_for_change(&pool.inside, inside, false);
    atomic_flag_clear(&pool.taken);
}

void parallel_for(int threads, size_t count, Task *task, void *context)
{
    run_loop((Loop){task, context, min_int(threads, MAX_THREADS), .stretches = 1}, count);
}

void parallel_for_even(int threads, size_t count, Task *task, void *context)
{
    threads = min_int(threads, MAX_THREADS);
    run_loop((Loop){task, context, threads, .stretches = threads}, count);
}
