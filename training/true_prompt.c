#include "training/true_prompt.h"

#include "imaging/edge.h"

const char *const true_prompt_names[] = {"none", "box", "click", NULL};

static UserPrompt prompt_for(TruePrompt kind, const Mask *truth)
{
    if (truth->count == 0)
        return (UserPrompt){0};
    if (kind == TRUE_PROMPT_BOX)
        return (UserPrompt){.box = mask_box(truth)};
    return (UserPrompt){{{mask_innermost(truth), .positive = true}}, 1};
}

bool true_prompt_give(TruePrompt kind, const Sample *sample, Bytes frame, SegmentOptions *options,
                      Error *error)
{
    if (kind == TRUE_PROMPT_NONE || !sample->mask)
        return true;
    ImageInfo info;
    if (!image_probe(frame, options->max_pixels, &info, error))
        return failure_within(error, "%s", sample->image);

    TruthOptions reading = {options->max_pixels, options->foreground, info.size};
    Buffer file = {0};
    Mask truth = {0};
    MaskNotes notes;
    bool ok = sample_read_mask(sample, reading, &file, &truth, &notes, error);
    if (ok && size_equal(truth.size, info.size)) /* otherwise the scoring says what is wrong */
        options->prompt = prompt_for(kind, &truth);
    mask_free(&truth);
    buffer_free(&file);
    return ok;
}
