#include "imaging/classes.h"

#include <string.h>

#include "base/memory.h"
#include "base/vectorize.h"

enum {
    SOFT_LEVELS = 3,      /* this many stray levels cannot be labels */
    SMALLEST_CLASS = 16,  /* pixels, in a soft mask */
    SMALLEST_SHARE = 100, /* and 1/100 of those that are not dark */
    HIGHEST_NUMBER = 7,
    STAIN_SHARE = 10,
};

typedef struct {
    size_t pixels;
    size_t inner; /* pixels whose neighbours to the right and below are the same */
} Bin;

static int end_of_stretch(const uint16_t *row, int start, int width)
{
    const int stride = 8;
    int end = start + 1;
    while (end + stride <= width && memcmp(row + end - 1, row + end, stride * sizeof *row) == 0)
        end += stride;
    while (end < width && row[end] == row[start])
        end++;
    return end;
}

VECTOR_CLONES static void count_row(const uint16_t *row, const uint16_t *below, int width,
                                    Bin *bins)
{
    int end;
    for (int start = 0; start < width; start = end) {
        uint16_t level = row[start], inner = 0;
        end = end_of_stretch(row, start, width);
        for (int x = start; x < end - 1; x++)
            inner += below[x] == level;
        bins[level].pixels += end - start;
        bins[level].inner += inner;
    }
}

static Bin *count_levels(const Levels *levels)
{
    Bin *bins = xcalloc(levels->peak + 1, sizeof *bins);
    int width = levels->size.width, height = levels->size.height;
    for (int y = 0; y < height; y++) {
        const uint16_t *row = levels->values + (size_t)y * width;
        count_row(row, y + 1 < height ? row + width : row, width, bins);
    }
    return bins;
}

static bool fills_areas(Bin bin)
{
    return bin.pixels > 0 && 2 * bin.inner >= bin.pixels;
}

static bool is_soft(const Levels *levels, const Bin *bins)
{
    if (levels->lossy)
        return true;
    int thin = 0, near_peak = 0;
    for (int level = 1; level < levels->peak; level++) {
        thin += bins[level].pixels > 0 && !fills_areas(bins[level]);
        near_peak += bins[level].pixels > 0 && level >= levels->peak - classes_tolerance(levels);
    }
    return levels->peak >= FAINT && (thin >= SOFT_LEVELS || near_peak >= SOFT_LEVELS);
}

static void add_class(Classes *classes, int level)
{
    if (classes->count < MAX_CLASSES)
        classes->levels[classes->count++] = level;
}

/* Hand-made masks keep slivers of the frame's nearly black border. Numbered classes are lower. */
static bool is_stain(const Levels *levels, const Bin *bins, int level)
{
    return level > HIGHEST_NUMBER && level <= classes_tolerance(levels) &&
           bins[level].pixels < bins[levels->peak].pixels / STAIN_SHARE;
}

static void find_exact_classes(const Levels *levels, const Bin *bins, Classes *classes)
{
    for (int level = 1; level <= levels->peak; level++) {
        bool is_label = level < FAINT && levels->peak < FAINT;
        bool is_drawn = fills_areas(bins[level]) && !is_stain(levels, bins, level);
        if (bins[level].pixels > 0 && (is_label || is_drawn || level == levels->peak))
            add_class(classes, level);
    }
}

/* Of levels that lie close together, the commonest stands for all. */
static void find_soft_classes(const Levels *levels, const Bin *bins, Classes *classes)
{
    int tolerance = classes_tolerance(levels);
    size_t bright = 0;
    for (int level = tolerance + 1; level <= levels->peak; level++)
        bright += bins[level].pixels;

    for (int level = tolerance + 1; level <= levels->peak; level++) {
        size_t pixels = bins[level].pixels;
        if (!fills_areas(bins[level]) || pixels < SMALLEST_CLASS ||
            pixels < bright / SMALLEST_SHARE)
            continue;
        int last = classes->count - 1;
        if (last < 0 || level - classes->levels[last] > tolerance)
            add_class(classes, level);
        else if (pixels > bins[classes->levels[last]].pixels)
            classes->levels[last] = level;
    }
    if (classes->count == 0 && levels->peak > 0)
        add_class(classes, levels->peak);
}

static size_t count_unexplained(const Levels *levels, const Bin *bins, const Classes *classes)
{
    int tolerance = classes_tolerance(levels);
    size_t pixels = 0;
    for (int level = tolerance + 1; level <= levels->peak; level++) {
        bool explained = false;
        for (int i = 0; i < classes->count; i++)
            explained |= abs(level - classes->levels[i]) <= tolerance;
        pixels += explained ? 0 : bins[level].pixels;
    }
    return pixels;
}

Classes classes_find(const Levels *levels)
{
    Bin *bins = count_levels(levels);
    Classes classes = {.soft = is_soft(levels, bins)};
    if (classes.soft)
        find_soft_classes(levels, bins, &classes);
    else
        find_exact_classes(levels, bins, &classes);
    while (bins[classes.darkest].pixels == 0)
        classes.darkest++;
    classes.unexplained = count_unexplained(levels, bins, &classes);
    free(bins);
    return classes;
}
