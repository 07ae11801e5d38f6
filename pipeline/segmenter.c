#include "pipeline/segmenter.h"

#include <sodium.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "pipeline/passage.h"
#include "pipeline/prompter.h"

enum {
    LIST_BATCH = 8,
    SIGHT_BYTES = 64 << 20,
    SIGHT_SECONDS = 300,
};

static Segmenter *create(const Model *model, const Device *device, Demand demand, Error *error)
{
    imaging_start();
    if (sodium_init() < 0) {
        error_set(error, ERROR_SYSTEM, "cannot start libsodium");
        return NULL;
    }
    Runner *runner = runner_create(model, device, demand, error);
    if (!runner)
        return NULL;
    Segmenter *segmenter = xmalloc(sizeof *segmenter);
    *segmenter = (Segmenter){model, runner};
    if (!model->has_prompts || !(demand.interactive || demand.skips))
        return segmenter;

    if (demand.interactive)
        segmenter->sights = sight_cache_create(SIGHT_BYTES, SIGHT_SECONDS);
    segmenter->prompter = prompter_create(model, error);
    if (segmenter->prompter)
        return segmenter;
    segmenter_free(segmenter);
    return NULL;
}

static Demand list_demand(size_t frames, bool skips)
{
    frames = max_size(frames, 1);
    int batch = (int)min_size(frames, LIST_BATCH);
    return (Demand){batch, batch, frames, .skips = skips};
}

Segmenter *segmenter_for_list(const Model *model, const Device *device, size_t frames, Error *error)
{
    return create(model, device, list_demand(frames, false), error);
}

Segmenter *segmenter_for_prompted_list(const Model *model, const Device *device, size_t frames,
                                       Error *error)
{
    if (!model_check_prompts(model, error))
        return NULL;
    return create(model, device, list_demand(frames, true), error);
}

Segmenter *segmenter_for_service(const Model *model, const Device *device, int largest_batch,
                                 Error *error)
{
    Demand demand = {1, largest_batch, SIZE_MAX, .interactive = true};
    Segmenter *segmenter = create(model, device, demand, error);
    if (!segmenter || !model->depth_model)
        return segmenter;

    Model *unpaired = &segmenter->unpaired_model;
    *unpaired = *model;
    unpaired->depth_model = NULL;
    unpaired->has_depth = false;
    segmenter->unpaired = create(unpaired, device, demand, error);
    if (segmenter->unpaired)
        return segmenter;
    segmenter_free(segmenter);
    return NULL;
}

void segmenter_free(Segmenter *segmenter)
{
    if (!segmenter)
        return;
    segmenter_free(segmenter->unpaired);
    sight_cache_free(segmenter->sights);
    network_free(segmenter->prompter);
    runner_free(segmenter->runner);
    free(segmenter);
}

const Device *segmenter_device(const Segmenter *segmenter)
{
    return runner_device(segmenter->runner);
}

int segmenter_cards(const Segmenter *segmenter)
{
    return runner_cards(segmenter->runner);
}

int segmenter_callers(const Segmenter *segmenter)
{
    return runner_callers(segmenter->runner);
}

bool segmenter_check(const Segmenter *segmenter, Error *error)
{
    return runner_check(segmenter->runner, error) &&
           (!segmenter->unpaired || segmenter_check(segmenter->unpaired, error));
}

bool segmenter_has_depth(const Segmenter *segmenter)
{
    return segmenter->model->has_depth;
}

bool segmenter_has_masks(const Segmenter *segmenter)
{
    return segmenter->model->has_masks;
}

bool segmenter_needs_depth(const Segmenter *segmenter)
{
    return model_needs_maps(segmenter->model);
}

static bool check_depth(const Model *model, const SegmentOptions *options, Error *error)
{
    if (!options->depth.data)
        return model_check_needs_no_maps(model, error);
    if (!model_needs_maps(model))
        return failure(error, ERROR_USAGE, "this model takes no depth map%s",
                       model->has_depth ? "; to get its own, ask for include=depth" : "");
    if ((options->wanted & WANT_DEPTH) && !model->has_depth)
        return failure(error, ERROR_USAGE, "no depth is estimated for a frame that brings its own");
    return true;
}

static bool check_options(const Model *model, const SegmentOptions *options, Error *error)
{
    if (!(options->threshold >= 0 && options->threshold <= 1))
        return failure(error, ERROR_USAGE, "threshold must be from 0 to 1, not %g",
                       options->threshold);
    if ((options->wanted & WANT_DEPTH) && !model->has_depth)
        return failure(error, ERROR_USAGE, "this model does not estimate depth");
    if (user_prompt_is_given(&options->prompt) &&
        !(model_check_prompts(model, error) && user_prompt_check(&options->prompt, error)))
        return false;
    if (!model->has_masks && (options->wanted != WANT_DEPTH_ALONE || options->ground_truth.data))
        return failure(error, ERROR_USAGE,
                       "this model estimates depth alone, and neither finds nor scores polyps: "
                       "choose another, or ask /segment for output=depth");
    return true;
}

bool segmenter_run(Segmenter *segmenter, Bytes file, const SegmentOptions *options,
                   Segmentation *result, Error *error)
{
    *result = (Segmentation){0};
    if (options->depth.data && segmenter->unpaired)
        segmenter = segmenter->unpaired;
    bool ok = segmenter_check(segmenter, error) && check_depth(segmenter->model, options, error) &&
              check_options(segmenter->model, options, error) &&
              passage_run(segmenter, file, options, result, error);
    if (!ok)
        segmentation_free(result);
    return ok;
}

size_t segment_memory_bound(const ImageInfo *frame, const ImageInfo *truth, const ImageInfo *depth,
                            const SegmentOptions *options)
{
    const size_t fixed = 1 << 20, per_column = 1 << 10; /* for strips and stretched rows */
    size_t memory = fixed + per_column * frame->size.width + frame->memory;
    size_t pixels = size_pixels(frame->size);
    if (options->ground_truth.data) /* noise has a run for every other pixel, in a growing array */
        memory += truth->memory + pixels * sizeof(Run);
    if (options->depth.data)
        memory += depth->memory + size_pixels(depth->size) * sizeof(float);
    if (options->wanted & WANT_PROBABILITY)
        memory += pixels * sizeof(uint8_t);
    if (options->wanted & WANT_DEPTH)
        memory += pixels * sizeof(uint16_t);
    if (options->wanted & WANT_OVERLAY)
        memory += pixels * RGB;
    return memory;
}
