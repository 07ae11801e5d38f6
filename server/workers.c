/* Work goes straight to the first free worker, and queues only when there is none. A lone caller
 * therefore always meets worker 0, whose caches are warm. */
#include "server/workers.h"

#include <math.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"

/* Two busy callers often leave a gap in which one seems alone. Its loops would then fight the other
 * for a core, so work is alone only when none has overlapped for this long. */
static const double QUIET_SECONDS = 0.1;

typedef struct {
    Workers *pool;
    pthread_t thread;
    pthread_cond_t wake;
    Work *work; /* NULL while free */
    bool alone;
} Worker;

struct Workers {
    pthread_mutex_t lock;
    Worker *workers;
    int count, busy;
    Work *first, *last; /* the queue */
    size_t waiting, capacity;
    double last_overlap;
    bool closed;
};

static Work *dequeue(Workers *pool)
{
    Work *work = pool->first;
    if (work) {
        pool->first = work->next;
        pool->waiting--;
    }
    return work;
}

static void enqueue(Workers *pool, Work *work)
{
    work->next = NULL;
    *(pool->first ? &pool->last->next : &pool->first) = work;
    pool->last = work;
    pool->waiting++;
}

static void hand_over(Workers *pool, Work *work)
{
    Worker *worker = pool->workers;
    while (worker->work)
        worker++;
    worker->work = work;
    worker->alone = pool->busy == 0 && clock_seconds() - pool->last_overlap > QUIET_SECONDS;
    pool->busy++;
    pthread_cond_signal(&worker->wake);
}

/* NULL once the pool is closed. */
static Work *await_work(Worker *worker)
{
    Workers *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    while (!worker->work && !pool->closed)
        pthread_cond_wait(&worker->wake, &pool->lock);
    Work *work = worker->work;
    pthread_mutex_unlock(&pool->lock);
    return work;
}

static void move_on(Worker *worker)
{
    Workers *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    if (pool->busy > 1)
        pool->last_overlap = clock_seconds();
    worker->work = dequeue(pool);
    worker->alone = false;
    pool->busy -= !worker->work;
    pthread_mutex_unlock(&pool->lock);
}

static void *serve(void *argument)
{
    Worker *worker = argument;
    for (Work *work; (work = await_work(worker));) {
        work->run(work, (int)(worker - worker->pool->workers), worker->alone);
        move_on(worker);
        work->finish(work);
    }
    return NULL;
}

Workers *workers_start(int count, size_t capacity)
{
    Workers *pool = xmalloc(sizeof *pool);
    *pool = (Workers){.lock = PTHREAD_MUTEX_INITIALIZER,
                      .workers = xcalloc(count, sizeof(Worker)),
                      .capacity = capacity,
                      .last_overlap = -INFINITY};
    for (; pool->count < count; pool->count++) {
        Worker *worker = &pool->workers[pool->count];
        *worker = (Worker){.pool = pool, .wake = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&worker->thread, NULL, serve, worker) != 0) {
            workers_close(pool);
            workers_free(pool);
            return NULL;
        }
    }
    return pool;
}

bool workers_submit(Workers *workers, Work *work)
{
    pthread_mutex_lock(&workers->lock);
    bool one_is_free = workers->busy < workers->count;
    bool taken = !workers->closed && (one_is_free || workers->waiting < workers->capacity);
    if (taken && one_is_free)
        hand_over(workers, work);
    else if (taken)
        enqueue(workers, work);
    pthread_mutex_unlock(&workers->lock);
    return taken;
}

void workers_close(Workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->closed = true;
    for (Work *work; (work = dequeue(workers));)
        work->finish(work);
    for (int i = 0; i < workers->count; i++)
        pthread_cond_signal(&workers->workers[i].wake);
    pthread_mutex_unlock(&workers->lock);

    for (int i = 0; i < workers->count; i++)
        pthread_join(workers->workers[i].thread, NULL);
}

void workers_free(Workers *workers)
{
    if (workers)
        free(workers->workers);
    free(workers);
}
