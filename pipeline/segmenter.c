#include "pipeline/segmenter.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"
#include "imaging/field_of_view.h"
#include "imaging/overlay.h"
#include "pipeline/maps.h"
#include "pipeline/network.h"
#include "pipeline/polyps.h"

struct Segmenter {
    int input_size;
    Network *one_thread;
    Network *all_threads; /* NULL if no frame will have them */
};

/* Held by the one frame, of whichever model, that has every core. */
static pthread_mutex_t all_cores = PTHREAD_MUTEX_INITIALIZER;

Segmenter *segmenter_create(const Model *model, const Device *device, SegmenterUse use)
{
    imaging_start();
    Device narrow = *device;
    narrow.threads = 1;
    Segmenter *segmenter = xmalloc(sizeof *segmenter);
    *segmenter = (Segmenter){model->input_size, network_create(model, &narrow)};
    if (use == SEGMENTER_INTERACTIVE && device->threads > 1)
        segmenter->all_threads = network_create(model, device);
    return segmenter;
}

void segmenter_free(Segmenter *segmenter)
{
    if (!segmenter)
        return;
    network_free(segmenter->one_thread);
    network_free(segmenter->all_threads);
    free(segmenter);
}

bool segmenter_has_depth(const Segmenter *segmenter)
{
    return network_has_depth(segmenter->one_thread);
}

/* One frame on its way. */
typedef struct {
    Bytes file;
    const SegmentOptions *options;
    Segmentation *result;
    Frame frame;
    Mask truth;
    double stage_start;
} Passage;

static void end_stage(Passage *passage, Stage stage)
{
    double now = clock_seconds();
    passage->result->seconds[stage] += now - passage->stage_start;
    passage->stage_start = now;
}

static bool check_options(const Segmenter *segmenter, const SegmentOptions *options, Error *error)
{
    if (!(options->threshold >= 0 && options->threshold <= 1))
        return failure(error, ERROR_USAGE, "threshold must be from 0 to 1, not %g",
                       options->threshold);
    if ((options->wanted & WANT_DEPTH) && !segmenter_has_depth(segmenter))
        return failure(error, ERROR_USAGE, "this model does not estimate depth");
    return true;
}

static bool read_truth(Passage *passage, Error *error)
{
    const SegmentOptions *options = passage->options;
    Segmentation *result = passage->result;
    ImageInfo info;
    if (!image_probe(options->ground_truth, options->max_pixels, &info, error) ||
        !mask_check_size(info.size, result->size, error) ||
        !mask_read(options->ground_truth, options->max_pixels, options->foreground, &passage->truth,
                   &result->truth_notes, error))
        return failure_within(error, "ground truth");

    const Warnings *warnings = &result->truth_notes.warnings;
    for (int i = 0; i < warnings->count; i++)
        warnings_add(&result->warnings, "%s", warnings->messages[i]);
    return true;
}

static bool decode(Passage *passage, int input_size, Error *error)
{
    const SegmentOptions *options = passage->options;
    FrameOptions reading = {options->max_pixels, options->crop, input_size};
    if (!frame_read(passage->file, &reading, &passage->frame, error))
        return false;
    passage->result->size = passage->frame.size;
    passage->result->field_of_view = passage->frame.field_of_view;
    bool ok = !options->ground_truth.data || read_truth(passage, error);
    end_stage(passage, STAGE_DECODE);
    return ok;
}

static void read_logits(Passage *passage, const Turn *turn)
{
    const SegmentOptions *options = passage->options;
    Segmentation *result = passage->result;
    Map logits = turn_output(turn, "logits");
    Enlargement enlarged = enlargement_create(&logits, rect_size(result->field_of_view));
    polyps_find(&enlarged, options->threshold, options->min_area, result);
    end_stage(passage, STAGE_OUTLINE);

    if (options->wanted & WANT_PROBABILITY)
        result->probability = probability_map(&enlarged, result->size, result->field_of_view);
    enlargement_free(&enlarged);
}

/* No network is trained on such frames, so what it says of them means nothing. */
static void answer_for_flat_frame(const Passage *passage)
{
    Segmentation *result = passage->result;
    result->mask = (Mask){result->size};
    if (passage->options->wanted & WANT_PROBABILITY)
        result->probability = xcalloc(size_pixels(result->size), sizeof *result->probability);
    warnings_add(&result->warnings, "the frame is all one colour, and shows nothing");
}

static void infer(Passage *passage, const Segmenter *segmenter)
{
    Segmentation *result = passage->result;
    bool alone =
        passage->options->alone && segmenter->all_threads && pthread_mutex_trylock(&all_cores) == 0;
    Turn turn = network_take_turn(alone ? segmenter->all_threads : segmenter->one_thread);
    frame_resize(&passage->frame, result->field_of_view, &turn.input);
    bool flat = image_is_flat(&turn.input, size_rect(turn.input.size));
    end_stage(passage, STAGE_PREPARE);

    turn_run(&turn);
    if (alone)
        pthread_mutex_unlock(&all_cores);
    end_stage(passage, STAGE_NETWORK);

    if (flat)
        answer_for_flat_frame(passage);
    else
        read_logits(passage, &turn);
    if (passage->options->wanted & WANT_DEPTH) {
        Map depths = turn_output(&turn, "depth");
        result->depth = depth_map(&depths, result->size, result->field_of_view);
    }
    turn_end(&turn);
    end_stage(passage, STAGE_MAPS);
}

static bool score(Passage *passage, Error *error)
{
    Segmentation *result = passage->result;
    result->scored = mask_score(&result->mask, &passage->truth, &result->scores, error);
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

bool segmenter_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                   Segmentation *result, Error *error)
{
    *result = (Segmentation){0};
    Passage passage = {file, options, result, .stage_start = clock_seconds()};
    bool ok =
        check_options(segmenter, options, error) && decode(&passage, segmenter->input_size, error);
    if (ok)
        infer(&passage, segmenter);
    ok = ok && (!options->ground_truth.data || score(&passage, error));
    ok = ok && (!(options->wanted & WANT_OVERLAY) || draw_overlay(&passage, error));

    mask_free(&passage.truth);
    frame_free(&passage.frame);
    if (!ok)
        segmentation_free(result);
    return ok;
}

size_t segment_memory_bound(const ImageInfo *frame, const ImageInfo *truth,
                            const SegmentOptions *options)
{
    const size_t fixed = 1 << 20, per_column = 1 << 10; /* for strips and stretched rows */
    size_t memory = fixed + per_column * frame->size.width + frame->memory;
    size_t pixels = size_pixels(frame->size);
    if (options->ground_truth.data) /* noise has a run for every other pixel, in a growing array */
        memory += truth->memory + pixels * sizeof(Run);
    if (options->wanted & WANT_PROBABILITY)
        memory += pixels * sizeof(uint8_t);
    if (options->wanted & WANT_DEPTH)
        memory += pixels * sizeof(uint16_t);
    if (options->wanted & WANT_OVERLAY)
        memory += pixels * RGB;
    return memory;
}
