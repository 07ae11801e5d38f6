#include "pipeline/batcher.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "base/memory.h"

/* On its caller's stack. */
typedef struct Ticket {
    void *item;
    pthread_cond_t wake;
    bool done;
    struct Ticket *next;
} Ticket;

struct Batcher {
    BatchWork *work;
    int largest_batch;

    pthread_mutex_t lock;
    Ticket *first, *last;
    void **idle; /* the lane that has rested longest comes first */
    size_t idle_count, lane_count;
};

Batcher *batcher_create(BatchWork *work, int largest_batch)
{
    assert(largest_batch >= 1 && largest_batch <= MAX_BATCH);
    Batcher *batcher = xmalloc(sizeof *batcher);
    *batcher = (Batcher){work, largest_batch, PTHREAD_MUTEX_INITIALIZER};
    return batcher;
}

void batcher_add_lane(Batcher *batcher, void *lane)
{
    APPEND(batcher->idle, batcher->lane_count) = lane;
    batcher->idle_count++;
}

void batcher_free(Batcher *batcher)
{
    if (batcher)
        free(batcher->idle);
    free(batcher);
}

static void *take_lane(Batcher *batcher)
{
    void *lane = batcher->idle[0];
    memmove(batcher->idle, batcher->idle + 1, --batcher->idle_count * sizeof *batcher->idle);
    return lane;
}

static void wake_next_leader(Batcher *batcher)
{
    if (batcher->first && batcher->idle_count > 0)
        pthread_cond_signal(&batcher->first->wake);
}

/* Lets go of the lock while it works. */
static void lead(Batcher *batcher)
{
    void *lane = take_lane(batcher), *items[MAX_BATCH];
    Ticket *members = batcher->first;
    int count = 0;
    for (; batcher->first && count < batcher->largest_batch; batcher->first = batcher->first->next)
        items[count++] = batcher->first->item;
    wake_next_leader(batcher);

    pthread_mutex_unlock(&batcher->lock);
    batcher->work(lane, items, count);
    pthread_mutex_lock(&batcher->lock);

    batcher->idle[batcher->idle_count++] = lane;
    wake_next_leader(batcher);
    for (; count > 0; count--, members = members->next) {
        members->done = true;
        pthread_cond_signal(&members->wake);
    }
}

void batcher_run(Batcher *batcher, void *item)
{
    Ticket ticket = {item, PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&batcher->lock);
    *(batcher->first ? &batcher->last->next : &batcher->first) = &ticket;
    batcher->last = &ticket;
    while (!ticket.done) {
        if (batcher->first == &ticket && batcher->idle_count > 0)
            lead(batcher);
        else
            pthread_cond_wait(&ticket.wake, &batcher->lock);
    }
    pthread_mutex_unlock(&batcher->lock);
    pthread_cond_destroy(&ticket.wake);
}
