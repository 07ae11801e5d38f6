#include "pipeline/polyps.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/vectorize.h"
#include "imaging/regions.h"
#include "pipeline/probability.h"

typedef struct {
    uint32_t label;
    size_t area;
} Region;

static int larger_first(const void *a, const void *b)
{
    const Region *first = a, *second = b;
    if (first->area != second->area)
        return first->area > second->area ? -1 : 1;
    return first->label < second->label ? -1 : 1;
}

/* Gives the result an empty polyp for each region that is kept. Returns, by label, those polyps and
 * NULL for the rest. */
static Polyp **choose_regions(const Mask *found, const uint32_t *labels, size_t count,
                              size_t min_area, Segmentation *result)
{
    Region *regions = xcalloc(count, sizeof *regions);
    for (size_t i = 0; i < found->count; i++) {
        regions[labels[i]].label = labels[i];
        regions[labels[i]].area += found->runs[i].end - found->runs[i].start;
    }
    qsort(regions, count, sizeof *regions, larger_first);

    size_t large = 0;
    while (large < count && regions[large].area >= min_area)
        large++;
    if (large > MAX_POLYPS)
        warnings_add(&result->warnings, "there are %zu regions, and only the %d largest were kept",
                     large, MAX_POLYPS);
    result->polyp_count = min_size(large, MAX_POLYPS);
    result->polyps = xcalloc(result->polyp_count, sizeof *result->polyps);

    Polyp **owners = xcalloc(count, sizeof(Polyp *));
    for (size_t i = 0; i < result->polyp_count; i++) {
        result->polyps[i] = (Polyp){.area = regions[i].area, .mask = {result->size}};
        owners[regions[i].label] = &result->polyps[i];
    }
    free(regions);
    return owners;
}

/* In lanes, so that the sum vectorises, and is the same on every processor. */
VECTOR_CLONES static float add_up(const float *values, int count)
{
    enum {
        LANE_COUNT = 8
    };
    float lanes[LANE_COUNT] = {0}, sum = 0;
    int i = 0;
    for (; i + LANE_COUNT <= count; i += LANE_COUNT) {
        for (int lane = 0; lane < LANE_COUNT; lane++)
            lanes[lane] += values[i + lane];
    }
    for (; i < count; i++)
        sum += values[i];
    for (int lane = 0; lane < LANE_COUNT; lane++)
        sum += lanes[lane];
    return sum;
}

static float mean_probability(const Enlargement *logits, Rect view, const Polyp *polyp)
{
    float *values = xcalloc(polyp->box.width, sizeof *values);
    double sum = 0;
    for (size_t i = 0; i < polyp->mask.count; i++) {
        Run run = run_moved(polyp->mask.runs[i], -view.x, -view.y);
        enlargement_read(logits, run, values);
        logits_to_probabilities(values, run.end - run.start);
        sum += add_up(values, run.end - run.start);
    }
    free(values);
    return (float)(sum / (double)polyp->area);
}

static int better_first(const void *a, const void *b)
{
    const Polyp *first = a, *second = b;
    if (first->score != second->score)
        return first->score > second->score ? -1 : 1;
    return run_comes_before(first->mask.runs[0], second->mask.runs[0]) ? -1 : 1;
}

void polyps_from_mask(const Mask *found, const Enlargement *logits, size_t min_area,
                      Segmentation *result)
{
    Rect view = result->field_of_view;
    uint32_t *labels = xcalloc(found->count, sizeof *labels);
    size_t region_count = mask_label_regions(found, labels);
    Polyp **owners = choose_regions(found, labels, region_count, min_area, result);

    result->mask = (Mask){result->size};
    for (size_t i = 0; i < found->count; i++) {
        Polyp *owner = owners[labels[i]];
        if (!owner)
            continue;
        Run run = run_moved(found->runs[i], view.x, view.y);
        mask_add_run(&owner->mask, run.y, run.start, run.end);
        mask_add_run(&result->mask, run.y, run.start, run.end);
    }
    free(owners);
    free(labels);

    for (size_t i = 0; i < result->polyp_count; i++) {
        Polyp *polyp = &result->polyps[i];
        polyp->box = mask_box(&polyp->mask);
        polyp->score = mean_probability(logits, view, polyp);
    }
    qsort(result->polyps, result->polyp_count, sizeof *result->polyps, better_first);
}

void polyps_find(const Enlargement *logits, float threshold, size_t min_area, Segmentation *result)
{
    Mask found = enlargement_above(logits, probability_to_logit(threshold));
    polyps_from_mask(&found, logits, min_area, result);
    mask_free(&found);
}
