/* Gathers the items of many threads into batches, without a timer or a thread of its own.
 *
 * A batch needs a lane. Callers queue, and as soon as a lane is idle the first of them leads a
 * batch of all who are waiting. So a lone caller starts at once, and batches grow with the load. */
#pragma once

#include <stddef.h>

enum {
    MAX_BATCH = 32
};

typedef struct Batcher Batcher;

/* Called on a caller's thread, and never twice at once for one lane. */
typedef void BatchWork(void *lane, void *const *items, int count);

/* Idle lanes take turns, in the order in which they are added. */
Batcher *batcher_create(BatchWork *work, int largest_batch);
void batcher_add_lane(Batcher *batcher, void *lane);
void batcher_free(Batcher *batcher);

/* Returns when the item has been worked on. */
void batcher_run(Batcher *batcher, void *item);
