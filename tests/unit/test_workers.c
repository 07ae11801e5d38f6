#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/memory.h"
#include "server/budget.h"
#include "server/workers.h"

/* Work that runs until the test lets it go. */
typedef struct {
    Work work;
    sem_t started, released, finished;
    bool ran, alone;
    int worker;
} Held;

static void hold(Work *work, int worker, bool alone)
{
    Held *held = (Held *)work;
    held->ran = true;
    held->worker = worker;
    held->alone = alone;
    sem_post(&held->started);
    sem_wait(&held->released);
}

static void finish(Work *work)
{
    sem_post(&((Held *)work)->finished);
}

static bool submit(Workers *workers, Held *held)
{
    *held = (Held){{hold, finish}};
    sem_init(&held->started, 0, 0);
    sem_init(&held->released, 0, 0);
    sem_init(&held->finished, 0, 0);
    return workers_submit(workers, &held->work);
}

static void release(Held *held)
{
    sem_wait(&held->started);
    sem_post(&held->released);
    sem_wait(&held->finished);
}

static void test_a_lone_caller_always_has_the_first_worker_alone(void **state)
{
    (void)state;
    Workers *workers = workers_start(4, 0);
    for (int i = 0; i < 100; i++) {
        Held held;
        assert_true(submit(workers, &held));
        release(&held);
        assert_true(held.alone);
        assert_int_equal(held.worker, 0);
    }
    workers_close(workers);
    workers_free(workers);
}

static void test_the_queue_is_bounded_and_keeps_order(void **state)
{
    (void)state;
    Workers *workers = workers_start(2, 2);
    Held held[5];
    for (size_t i = 0; i < COUNT_OF(held); i++)
        assert_int_equal(submit(workers, &held[i]), i < 4);
    for (int i = 1; i < 4; i++) {
        release(&held[i]);
        assert_false(held[i].alone);
        assert_int_equal(held[i].worker, 1);
    }
    release(&held[0]);
    workers_close(workers);
    workers_free(workers);
}

static void *close_workers(void *workers)
{
    workers_close(workers);
    return NULL;
}

static void test_closing_finishes_what_waits_without_running_it(void **state)
{
    (void)state;
    Workers *workers = workers_start(1, 2);
    Held running, waiting, late;
    assert_true(submit(workers, &running) && submit(workers, &waiting));
    pthread_t closer;
    pthread_create(&closer, NULL, close_workers, workers);
    sem_wait(&waiting.finished);
    assert_false(submit(workers, &late));
    release(&running);
    pthread_join(closer, NULL);
    assert_false(waiting.ran);
    workers_free(workers);
}

static void *take_more_than_all(void *budget)
{
    budget_wait(budget, 25);
    return NULL;
}

static void test_an_oversized_share_waits_until_it_is_the_only_one(void **state)
{
    (void)state;
    Budget budget = budget_of(10);
    assert_true(budget_try(&budget, 6));
    assert_false(budget_try(&budget, 5));

    pthread_t waiter;
    pthread_create(&waiter, NULL, take_more_than_all, &budget);
    usleep(20000);
    assert_true(budget_try(&budget, 4));
    budget_return(&budget, 10);
    pthread_join(waiter, NULL);
    assert_false(budget_try(&budget, 0));
    budget_return(&budget, 25);
    assert_true(budget_try(&budget, 10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_lone_caller_always_has_the_first_worker_alone),
        cmocka_unit_test(test_the_queue_is_bounded_and_keeps_order),
        cmocka_unit_test(test_closing_finishes_what_waits_without_running_it),
        cmocka_unit_test(test_an_oversized_share_waits_until_it_is_the_only_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
