#include "pipeline/passage.h"

#include <assert.h>

#include "base/clock.h"
#include "base/memory.h"
#include "imaging/field_of_view.h"
#include "imaging/overlay.h"
#include "pipeline/maps.h"
#include "pipeline/meant.h"
#include "pipeline/polyps.h"
#include "pipeline/prior.h"
#include "pipeline/prompter.h"

typedef struct {
    Segmenter *segmenter;
    Bytes file;
    const SegmentOptions *options;
    bool prompted;
    Segmentation *result;

    Frame frame; /* zeroed if the sight was remembered */
    Sight *sight;
    double stage_start;
} Passage;

static void end_stage(Passage *passage, Stage stage)
{
    double now = clock_seconds();
    passage->result->seconds[stage] += now - passage->stage_start;
    passage->stage_start = now;
}

static bool look(Passage *passage, Crop crop, Error *error)
{
    const SegmentOptions *options = passage->options;
    const Model *model = passage->segmenter->model;
    int side = model->input_size;
    Frame *frame = &passage->frame;
    frame_free(frame);
    if (!frame_read(passage->file, &(FrameOptions){options->max_pixels, crop, side}, frame, error))
        return false;
    Map prior = {0};
    if (options->depth.data &&
        !prior_read(model, options->depth, options->max_pixels, frame, &prior, error))
        return false;
    end_stage(passage, STAGE_DECODE);

    Image input = image_create((Size){side, side});
    frame_resize(frame, frame->field_of_view, &input);
    if (model->options.prior == PRIOR_ANOTHER_FRAME)
        prior = prior_of_another_frame(model, &input);
    bool flat = image_is_flat(&input, size_rect(input.size));
    if (!(options->wanted & WANT_OVERLAY))
        image_free(&frame->image); /* many may be waiting for a card, each with a large frame */
    end_stage(passage, STAGE_PREPARE);

    /* The next prompt may ask for what this one does not. */
    Question question = {&input, passage->prompted || (options->wanted & WANT_DEPTH),
                         passage->prompted, .prior = prior};
    bool ok = runner_ask(passage->segmenter->runner, &question, options->alone, error);
    passage->sight =
        sight_create((Sight){frame->size, frame->field_of_view, flat, question.answer});
    image_free(&input);
    map_free(&prior);
    end_stage(passage, STAGE_NETWORK);
    return ok;
}

static bool recall_or_look(Passage *passage, Crop crop, Error *error)
{
    SightCache *sights = passage->segmenter->sights;
    if (!sights)
        return look(passage, crop, error);
    SightKey key = sight_key(passage->file, crop);
    passage->sight = sight_cache_find(sights, &key);
    end_stage(passage, STAGE_PROMPT);
    if (passage->sight)
        return true;
    if (!look(passage, crop, error))
        return false;
    sight_cache_add(sights, &key, passage->sight);
    return true;
}

static bool check_prompt(const Passage *passage, Error *error)
{
    const UserPrompt *prompt = &passage->options->prompt;
    ImageInfo info;
    if (!image_probe(passage->file, passage->options->max_pixels, &info, error) ||
        !user_prompt_check_within(prompt, info.size, error))
        return false;
    if (rect_pixels(rect_intersection(prompt->box, size_rect(info.size))) <
        rect_pixels(prompt->box))
        warnings_add(&passage->result->warnings,
                     "the box, read as [x,y,width,height], reaches outside the image");
    return true;
}

/* A user who points outside the field of view sees something there. */
static bool look_where_prompted(Passage *passage, Error *error)
{
    if (!check_prompt(passage, error) || !recall_or_look(passage, passage->options->crop, error))
        return false;
    UserPrompt prompt =
        user_prompt_in_view(&passage->options->prompt, size_rect(passage->sight->size));
    if (user_prompt_is_in_view(&prompt, passage->sight->field_of_view))
        return true;
    warnings_add(
        &passage->result->warnings,
        "the prompt lies outside the endoscope's field of view, so the whole image was used");
    sight_release(passage->sight);
    passage->sight = NULL;
    return recall_or_look(passage, CROP_NONE, error);
}

/* No network is trained on such frames, so what it says of them means nothing. */
static void answer_for_flat_frame(const Passage *passage)
{
    Segmentation *result = passage->result;
    if (passage->options->wanted & WANT_PROBABILITY)
        result->probability = xcalloc(size_pixels(result->size), sizeof *result->probability);
    warnings_add(&result->warnings, "the frame is all one colour, and shows nothing");
}

static void outline_all(Passage *passage)
{
    const SegmentOptions *options = passage->options;
    Segmentation *result = passage->result;
    Enlargement logits =
        enlargement_create(&passage->sight->answer.logits, rect_size(result->field_of_view));
    polyps_find(&logits, options->threshold, options->min_area, result);
    end_stage(passage, STAGE_OUTLINE);

    if (options->wanted & WANT_PROBABILITY)
        result->probability = probability_map(&logits, result->size, result->field_of_view);
    enlargement_free(&logits);
}

static void outline_meant(Passage *passage)
{
    const SegmentOptions *options = passage->options;
    Segmentation *result = passage->result;
    Rect view = result->field_of_view;
    UserPrompt prompt = user_prompt_in_view(&options->prompt, view);
    Map logits = prompter_decode(passage->segmenter->prompter, passage->sight->answer.skips,
                                 &prompt, rect_size(view));
    end_stage(passage, STAGE_PROMPT);

    Meant meant = meant_find(&logits, rect_size(view), &prompt, options->threshold,
                             options->min_area, &result->warnings);
    polyps_from_mask(&meant.mask, &meant.logits, 0, result);
    end_stage(passage, STAGE_OUTLINE);

    if (options->wanted & WANT_PROBABILITY) {
        result->probability = probability_map(&meant.logits, result->size, view);
        probability_map_clear(result->probability, result->size, view, &meant.dropped);
    }
    meant_free(&meant);
    map_free(&logits);
}

static void read_sight(Passage *passage)
{
    const Sight *sight = passage->sight;
    Segmentation *result = passage->result;
    result->size = sight->size;
    result->field_of_view = sight->field_of_view;
    result->mask = (Mask){result->size};
    if (sight->flat)
        answer_for_flat_frame(passage);
    else if (passage->prompted)
        outline_meant(passage);
    else if (!(passage->options->wanted & WITHOUT_MASK))
        outline_all(passage);
    if (passage->options->wanted & WANT_DEPTH)
        result->depth = depth_map(&sight->answer.depth, result->size, result->field_of_view);
    end_stage(passage, STAGE_MAPS);
}

static bool score(Passage *passage, Error *error)
{
    const SegmentOptions *options = passage->options;
    Segmentation *result = passage->result;
    ImageInfo info;
    Mask truth = {0};
    if (!image_probe(options->ground_truth, options->max_pixels, &info, error) ||
        !mask_check_size(info.size, result->size, error) ||
        !mask_read(options->ground_truth, options->max_pixels, options->foreground, &truth,
                   &result->truth_notes, error))
        return failure_within(error, "ground truth");
    end_stage(passage, STAGE_DECODE);

    const Warnings *warnings = &result->truth_notes.warnings;
    for (int i = 0; i < warnings->count; i++)
        warnings_add(&result->warnings, "%s", warnings->messages[i]);
    result->scored = mask_score(&result->mask, &truth, &result->scores, error);
    mask_free(&truth);
    end_stage(passage, STAGE_OUTLINE);
    return result->scored;
}

/* A frame that was shrunk for the network is decoded again. Decoding it whole in the first place
 * would let asking for an overlay change the mask. */
static bool draw_overlay(Passage *passage, Error *error)
{
    Segmentation *result = passage->result;
    if (size_equal(passage->frame.image.size, result->size)) {
        result->overlay = passage->frame.image;
        passage->frame.image = (Image){0};
    } else if (!image_read(passage->file, passage->options->max_pixels, &result->overlay, error)) {
        return false;
    }
    overlay_draw(&result->overlay, &result->mask);
    end_stage(passage, STAGE_MAPS);
    return true;
}

bool passage_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                 Segmentation *result, Error *error)
{
    bool prompted = user_prompt_is_given(&options->prompt);
    assert(!prompted || segmenter->prompter);
    Passage passage = {segmenter, file, options, prompted, result, .stage_start = clock_seconds()};
    runner_take_core(segmenter->runner);
    bool ok =
        prompted ? look_where_prompted(&passage, error) : look(&passage, options->crop, error);
    if (ok)
        read_sight(&passage);
    ok = ok && (!options->ground_truth.data || score(&passage, error));
    ok = ok && (!(options->wanted & WANT_OVERLAY) || draw_overlay(&passage, error));
    runner_return_core(segmenter->runner);

    sight_release(passage.sight);
    frame_free(&passage.frame);
    return ok;
}
