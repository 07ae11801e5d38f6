#include "pipeline/meant.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/regions.h"
#include "pipeline/honour.h"
#include "pipeline/probability.h"

/* Thresholds of 0 and 1 are infinite logits, which no correction could pass. */
static const float FARTHEST_CUT = 20;

typedef struct {
    size_t area, in_box;
    bool clicked;
} Region;

static Run run_within(Run run, Rect rect)
{
    if (run.y < rect.y || run.y >= rect.y + rect.height)
        return (Run){run.y, 0, 0};
    int start = max_int(run.start, rect.x);
    return (Run){run.y, start, clamp_int(rect.x + rect.width, start, max_int(run.end, start))};
}

static void add_to_region(Region *region, Run run, const UserPrompt *prompt)
{
    Run boxed = run_within(run, prompt->box);
    region->area += run.end - run.start;
    region->in_box += boxed.end - boxed.start;
    for (int i = 0; i < prompt->click_count; i++) {
        UserClick click = prompt->clicks[i];
        region->clicked |= click.positive && click.pixel.y == run.y && click.pixel.x >= run.start &&
                           click.pixel.x < run.end;
    }
}

/* Not a neighbour that reaches into a corner. One that spills far out of the box counts if it
 * fills a good part of it. */
static bool belongs_in_box(const Region *region, Rect box)
{
    return region->in_box > 0 &&
           (2 * region->in_box >= region->area || 4 * region->in_box >= rect_pixels(box));
}

/* A positive click outside the box says that the box is too small there. */
static Rect find_bounds(const UserPrompt *prompt, Size view)
{
    if (!user_prompt_has_box(prompt))
        return size_rect(view);
    Rect bounds = prompt->box;
    int slack = max_int(bounds.width, bounds.height) / 4;
    for (int i = 0; i < prompt->click_count; i++) {
        UserClick click = prompt->clicks[i];
        if (click.positive && !rect_holds(prompt->box, click.pixel))
            bounds = rect_union(bounds, rect_grown(point_rect(click.pixel), slack));
    }
    return bounds;
}

/* A region with a click in it, and the box's largest, may be under the least area. */
static Mask keep_meant_regions(const Mask *found, const UserPrompt *prompt, size_t min_area)
{
    uint32_t *labels = xcalloc(found->count, sizeof *labels);
    size_t count = mask_label_regions(found, labels), most_in_box = 0;
    Region *regions = xcalloc(count, sizeof *regions);
    for (size_t i = 0; i < found->count; i++)
        add_to_region(&regions[labels[i]], found->runs[i], prompt);
    for (size_t i = 0; i < count; i++) {
        if (belongs_in_box(&regions[i], prompt->box))
            most_in_box = max_size(most_in_box, regions[i].in_box);
    }

    Mask kept = {found->size};
    Rect bounds = find_bounds(prompt, found->size);
    for (size_t i = 0; i < found->count; i++) {
        const Region *region = &regions[labels[i]];
        bool large = region->in_box >= min_size(min_area, most_in_box);
        Run run = run_within(found->runs[i], bounds);
        if (region->clicked || (large && belongs_in_box(region, prompt->box)))
            mask_add_run(&kept, run.y, run.start, run.end);
    }
    free(regions);
    free(labels);
    return kept;
}

/* For clicks so close together that no smooth logits can part them. */
static void stamp_clicks(Mask *mask, const UserPrompt *prompt)
{
    for (int i = 0; i < prompt->click_count; i++) {
        UserClick click = prompt->clicks[i];
        Run run = {click.pixel.y, click.pixel.x, click.pixel.x + 1};
        Mask pixel = {mask->size, &run, 1};
        Mask stamped = click.positive ? mask_union(mask->size, (Mask[]){*mask, pixel}, 2)
                                      : mask_difference(mask, &pixel);
        mask_free(mask);
        *mask = stamped;
    }
}

static Meant outline(Map *logits, Size view, const UserPrompt *prompt, float cut, size_t min_area)
{
    honour_clicks(logits, cut, prompt, view);
    Meant meant = {enlargement_create(logits, view)};
    Mask found = enlargement_above(&meant.logits, cut);
    stamp_clicks(&found, prompt);
    meant.mask = keep_meant_regions(&found, prompt, min_area);
    meant.dropped = mask_difference(&found, &meant.mask);
    mask_free(&found);
    return meant;
}

Meant meant_find(Map *logits, Size view, const UserPrompt *prompt, float threshold, size_t min_area,
                 Warnings *warnings)
{
    float cut = clamp_float(probability_to_logit(threshold), -FARTHEST_CUT, FARTHEST_CUT);
    Meant meant = outline(logits, view, prompt, cut, min_area);
    if (meant.mask.count > 0)
        return meant;

    /* A positive click is never lost, so there is a box. */
    meant_free(&meant);
    warnings_add(warnings,
                 "the model finds no polyp in the box, so the mask follows the box alone");
    honour_box(logits, cut, prompt->box, view);
    return outline(logits, view, prompt, cut, min_area);
}

void meant_free(Meant *meant)
{
    enlargement_free(&meant->logits);
    mask_free(&meant->mask);
    mask_free(&meant->dropped);
}
