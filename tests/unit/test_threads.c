#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/threads.h"

enum {
    MAX_TASKS = 200,
    MAX_THREADS = 6,
    ROUNDS = 2000,
};

typedef struct {
    int threads;
    bool nests;
    atomic_int runs[MAX_TASKS], busy[MAX_THREADS], faults;
} Tally;

static int count_faults(Random *random, bool nests);

/* No two tasks may hold one thread's number, and so its scratch memory, at the same time. */
static void record(void *context, size_t index, int thread)
{
    Tally *tally = context;
    if (thread >= tally->threads || tally->busy[thread]++ != 0) {
        tally->faults++;
        return;
    }
    tally->runs[index]++;
    if (tally->nests)
        tally->faults += count_faults(&(Random){index}, false);
    tally->busy[thread]--;
}

static int count_faults(Random *random, bool nests)
{
    Tally tally = {1 + random_below(random, MAX_THREADS), nests};
    int count = random_below(random, MAX_TASKS);
    (random_chance(random, 0.5f) ? parallel_for : parallel_for_even)(tally.threads, count, record,
                                                                     &tally);
    for (int i = 0; i < MAX_TASKS; i++)
        tally.faults += tally.runs[i] != (i < count);
    return tally.faults;
}

static void *run_rounds(void *faults)
{
    Random random = {1};
    for (int round = 0; round < ROUNDS; round++)
        *(int *)faults += count_faults(&random, round % 100 == 0);
    return NULL;
}

static void every_task_runs_once(void **unused)
{
    (void)unused;
    int faults = 0;
    run_rounds(&faults);
    assert_int_equal(faults, 0);
}

static void callers_may_overlap(void **unused)
{
    (void)unused;
    pthread_t callers[3];
    int faults[COUNT_OF(callers)] = {0};
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_rounds, &faults[i]), 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        pthread_join(callers[i], NULL);
        assert_int_equal(faults[i], 0);
    }
}

/* Returns only if all the tasks run at once. */
static void meet(void *barrier, size_t index, int thread)
{
    (void)index;
    (void)thread;
    pthread_barrier_wait(barrier);
}

static void the_pool_joins_in(void **unused)
{
    (void)unused;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, MAX_THREADS);
    parallel_for(MAX_THREADS, MAX_THREADS, meet, &barrier);
    assert_int_equal(pthread_barrier_destroy(&barrier), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once),
        cmocka_unit_test(callers_may_overlap),
        cmocka_unit_test(the_pool_joins_in),
    };
    return cmocka_run_group_tests_name("threads", tests, NULL, NULL);
}
