/* Union-find over runs. A run's parent always comes before it, so a region's root is its first run,
 * and one last pass in order turns parents into region numbers. */
#include "imaging/regions.h"

static uint32_t find_root(uint32_t *parents, uint32_t run)
{
    while (parents[run] != run) {
        parents[run] = parents[parents[run]];
        run = parents[run];
    }
    return run;
}

static void join(uint32_t *parents, uint32_t a, uint32_t b)
{
    a = find_root(parents, a);
    b = find_root(parents, b);
    if (a < b)
        parents[b] = a;
    else
        parents[a] = b;
}

/* Whether `earlier` can touch neither `run` nor any run after it. */
static bool is_behind(Run earlier, Run run)
{
    return earlier.y < run.y - 1 || (earlier.y == run.y - 1 && earlier.end < run.start);
}

size_t mask_label_regions(const Mask *mask, uint32_t *labels)
{
    const Run *runs = mask->runs;
    uint32_t above = 0;
    for (uint32_t i = 0; i < mask->count; i++) {
        labels[i] = i;
        while (is_behind(runs[above], runs[i]))
            above++;
        for (uint32_t j = above; runs[j].y < runs[i].y && runs[j].start <= runs[i].end; j++)
            join(labels, j, i);
    }

    uint32_t count = 0;
    for (uint32_t i = 0; i < mask->count; i++)
        labels[i] = labels[i] == i ? count++ : labels[labels[i]];
    return count;
}
