#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "pipeline/batcher.h"

enum {
    LANES = 3,
    LARGEST = 4,
    CALLERS = 24,
    CALLS = 200,
};

/* Only `users` is atomic, so that ThreadSanitizer judges the batcher's locking. */
typedef struct {
    atomic_int users;
    bool shared;
    int batches[MAX_BATCH + 1]; /* by size */
} Lane;

typedef struct {
    int visits;
    pthread_t worker;
} Item;

static void visit(void *opaque, void *const *items, int count)
{
    Lane *lane = opaque;
    lane->shared |= lane->users++ > 0;
    lane->batches[count]++;
    sched_yield(); /* for others to queue */
    for (int i = 0; i < count; i++) {
        Item *item = items[i];
        *item = (Item){item->visits + 1, pthread_self()};
    }
    lane->users--;
}

static Batcher *open_lanes(Lane lanes[LANES])
{
    Batcher *batcher = batcher_create(visit, LARGEST);
    for (int i = 0; i < LANES; i++)
        batcher_add_lane(batcher, &lanes[i]);
    return batcher;
}

static void a_lone_caller_works_itself_on_each_lane_in_turn(void **state)
{
    (void)state;
    Lane lanes[LANES] = {0};
    Batcher *batcher = open_lanes(lanes);
    for (int call = 0; call < 2 * LANES; call++) {
        Item item = {0};
        batcher_run(batcher, &item);
        assert_true(pthread_equal(item.worker, pthread_self()));
        assert_int_equal(lanes[call % LANES].batches[1], call / LANES + 1);
    }
    batcher_free(batcher);
}

static pthread_barrier_t start;

/* Returns NULL unless every item had been visited once by the time that it came back. */
static void *call_often(void *batcher)
{
    pthread_barrier_wait(&start);
    for (int call = 0; call < CALLS; call++) {
        Item item = {0};
        batcher_run(batcher, &item);
        if (item.visits != 1)
            return NULL;
    }
    return batcher;
}

static void a_crowd_fills_batches_and_loses_nothing(void **state)
{
    (void)state;
    Lane lanes[LANES] = {0};
    Batcher *batcher = open_lanes(lanes);
    pthread_t callers[CALLERS];
    pthread_barrier_init(&start, NULL, CALLERS);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call_often, batcher), 0);
    for (int i = 0; i < CALLERS; i++) {
        void *outcome;
        pthread_join(callers[i], &outcome);
        assert_non_null(outcome);
    }

    int items = 0, full = 0;
    for (const Lane *lane = lanes; lane < lanes + LANES; lane++) {
        assert_false(lane->shared);
        for (int size = 1; size <= LARGEST; size++)
            items += size * lane->batches[size];
        full += lane->batches[LARGEST];
    }
    assert_int_equal(items, CALLERS * CALLS);
    assert_true(full > 0);
    batcher_free(batcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_caller_works_itself_on_each_lane_in_turn),
        cmocka_unit_test(a_crowd_fills_batches_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
