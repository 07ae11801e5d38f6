#include "imaging/mask.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

void mask_add_run(Mask *mask, int y, int start, int end)
{
    if (start >= end)
        return;
    assert(y >= 0 && y < mask->size.height && start >= 0 && end <= mask->size.width);
    if (mask->count > 0) {
        Run *last = &mask->runs[mask->count - 1];
        assert(y > last->y || (y == last->y && start >= last->start));
        if (y == last->y && start <= last->end) {
            last->end = max_int(last->end, end);
            return;
        }
    }
    APPEND(mask->runs, mask->count) = (Run){y, start, end};
}

static int skip_zeros(const uint8_t *row, int x, int width)
{
    static const uint8_t zeros[16];
    while (x + (int)sizeof zeros <= width && memcmp(row + x, zeros, sizeof zeros) == 0)
        x += sizeof zeros;
    while (x < width && row[x] == 0)
        x++;
    return x;
}

void mask_add_part_of_row(Mask *mask, Run part, const uint8_t *row)
{
    int start = skip_zeros(row, part.start, part.end);
    while (start < part.end) {
        const uint8_t *zero = memchr(row + start, 0, part.end - start);
        int end = zero ? (int)(zero - row) : part.end;
        mask_add_run(mask, part.y, start, end);
        start = skip_zeros(row, end, part.end);
    }
}

void mask_add_row(Mask *mask, int y, const uint8_t *row)
{
    mask_add_part_of_row(mask, (Run){y, 0, mask->size.width}, row);
}

Mask mask_copy(const Mask *mask)
{
    Mask copy = {mask->size};
    for (size_t i = 0; i < mask->count; i++)
        APPEND(copy.runs, copy.count) = mask->runs[i];
    return copy;
}

void mask_free(Mask *mask)
{
    free(mask->runs);
    *mask = (Mask){mask->size};
}

Mask mask_intersection(const Mask *a, const Mask *b)
{
    assert(size_equal(a->size, b->size));
    Mask shared = {a->size};
    size_t i = 0, j = 0;
    while (i < a->count && j < b->count) {
        Run p = a->runs[i], q = b->runs[j];
        if (p.y == q.y)
            mask_add_run(&shared, p.y, max_int(p.start, q.start), min_int(p.end, q.end));
        if (p.y < q.y || (p.y == q.y && p.end < q.end))
            i++;
        else
            j++;
    }
    return shared;
}

static int compare_runs(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    return run_comes_before(*b, *a) - run_comes_before(*a, *b);
}

Mask mask_union(Size size, const Mask *parts, size_t count)
{
    Mask pile = {size}, all = {size};
    for (size_t i = 0; i < count; i++) {
        assert(size_equal(parts[i].size, size));
        for (size_t j = 0; j < parts[i].count; j++)
            APPEND(pile.runs, pile.count) = parts[i].runs[j];
    }
    if (count > 1 && pile.count > 1)
        qsort(pile.runs, pile.count, sizeof *pile.runs, compare_runs);
    for (size_t i = 0; i < pile.count; i++)
        mask_add_run(&all, pile.runs[i].y, pile.runs[i].start, pile.runs[i].end);
    mask_free(&pile);
    return all;
}

Mask mask_difference(const Mask *mask, const Mask *removed)
{
    Mask shared = mask_intersection(mask, removed), rest = {mask->size};
    size_t next = 0;
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        for (; next < shared.count && run_comes_before(shared.runs[next], (Run){run.y, run.end});
             next++) {
            mask_add_run(&rest, run.y, run.start, shared.runs[next].start);
            run.start = shared.runs[next].end;
        }
        mask_add_run(&rest, run.y, run.start, run.end);
    }
    mask_free(&shared);
    return rest;
}

size_t mask_area(const Mask *mask)
{
    size_t area = 0;
    for (size_t i = 0; i < mask->count; i++)
        area += mask->runs[i].end - mask->runs[i].start;
    return area;
}

Rect mask_box(const Mask *mask)
{
    if (mask->count == 0)
        return (Rect){0};
    int left = mask->size.width, right = 0;
    for (size_t i = 0; i < mask->count; i++) {
        left = min_int(left, mask->runs[i].start);
        right = max_int(right, mask->runs[i].end);
    }
    int top = mask->runs[0].y, bottom = mask->runs[mask->count - 1].y + 1;
    return (Rect){left, top, right - left, bottom - top};
}

size_t *mask_index_rows(const Mask *mask)
{
    size_t *index = xcalloc(mask->size.height + 1, sizeof *index);
    size_t run = 0;
    for (int y = 0; y <= mask->size.height; y++) {
        while (run < mask->count && mask->runs[run].y < y)
            run++;
        index[y] = run;
    }
    return index;
}
