/* Parallel loops. They run on OpenMP because oneDNN does, and two pools would fight for cores. */
#pragma once

#include <stddef.h>

/* How many cores' worth of time the process's container allows it; infinity without a limit. */
double cpu_quota(void);

/* The cores that this process may use: its affinity mask, capped by its container's CPU quota. */
int available_cores(void);

/* `thread` is below the loop's thread count, and lets a task find scratch memory of its own. */
typedef void Task(void *context, size_t index, int thread);

/* Runs task 0 to count - 1, each on whichever thread is free. With one thread, or one task, the
 * loop runs in the caller and touches no pool. */
void parallel_for(int threads, size_t count, Task *task, void *context);

/* The same for tasks of equal cost. Each thread takes one stretch of them, and so finds in its own
 * cache what it wrote in the loop before. */
void parallel_for_even(int threads, size_t count, Task *task, void *context);
