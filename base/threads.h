/* Parallel loops.
 *
 * The caller works too, and waits only for tasks that another thread has already begun. So a loop
 * loses little when other programs hold the cores. An OpenMP loop waits for its whole team, which
 * makes a network of many short loops tens to hundreds of times slower on a busy machine. */
#pragma once

#include <stddef.h>

/* `thread` is below the loop's thread count, and lets a task find scratch memory of its own. */
typedef void Task(void *context, size_t index, int thread);

/* Runs task 0 to count - 1, each on whichever thread is free. The process has one pool of threads:
 * a loop that finds it taken, as one inside another does, runs in its caller alone. */
void parallel_for(int threads, size_t count, Task *task, void *context);

/* The same for tasks of equal cost. Each thread starts on a stretch of its own, and so finds in its
 * cache what it wrote in the loop before. */
void parallel_for_even(int threads, size_t count, Task *task, void *context);
