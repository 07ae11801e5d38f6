/* The edge is what lies within a few pixels of the background: the mask without its core. */
#include "imaging/overlay.h"

#include <assert.h>
#include <string.h>

#include "base/numbers.h"

enum {
    TINT_SHARE = 5,      /* the tint is 1/5 of a pixel, so the surface's pattern stays readable */
    SIDE_PER_EDGE = 250, /* the edge is one pixel wide for this many of the shorter side */
};

/* Mucosa is red, yellow and brown, and so never this. */
static const uint8_t green[RGB] = {0, 255, 96};

/* The pixels that are in the mask along with those `reach` away on all four sides. */
static Mask find_core(const Mask *mask, int reach)
{
    Mask narrow = {mask->size}, lowered = {mask->size}, raised = {mask->size};
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        mask_add_run(&narrow, run.y, run.start + reach, run.end - reach);
        if (run.y + reach < mask->size.height)
            mask_add_run(&lowered, run.y + reach, run.start, run.end);
        if (run.y >= reach)
            mask_add_run(&raised, run.y - reach, run.start, run.end);
    }
    Mask low = mask_intersection(&lowered, &raised);
    Mask core = mask_intersection(&low, &narrow);
    mask_free(&low);
    mask_free(&raised);
    mask_free(&lowered);
    mask_free(&narrow);
    return core;
}

static void paint(uint8_t *row, int start, int end)
{
    for (int x = start; x < end; x++)
        memcpy(row + x * RGB, green, RGB);
}

static void tint(uint8_t *row, int start, int end)
{
    for (int x = start; x < end; x++) {
        uint8_t *pixel = row + x * RGB;
        for (int band = 0; band < RGB; band++)
            pixel[band] = (pixel[band] * (TINT_SHARE - 1) + green[band]) / TINT_SHARE;
    }
}

void overlay_draw(Image *image, const Mask *mask)
{
    assert(size_equal(image->size, mask->size));
    int shorter_side = min_int(image->size.width, image->size.height);
    Mask core = find_core(mask, max_int(shorter_side / SIDE_PER_EDGE, 1));
    size_t next = 0;
    for (size_t i = 0; i < mask->count; i++) {
        Run run = mask->runs[i];
        uint8_t *row = image_row(image, run.y);
        for (; next < core.count && core.runs[next].y == run.y && core.runs[next].start < run.end;
             next++) {
            paint(row, run.start, core.runs[next].start);
            tint(row, core.runs[next].start, core.runs[next].end);
            run.start = core.runs[next].end;
        }
        paint(row, run.start, run.end);
    }
    mask_free(&core);
}
