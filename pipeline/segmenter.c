#include "pipeline/segmenter.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "imaging/field_of_view.h"
#include "imaging/overlay.h"
#include "pipeline/cards.h"
#include "pipeline/maps.h"
#include "pipeline/network.h"
#include "pipeline/polyps.h"

enum {
    LIST_BATCH = 8
};

struct Segmenter {
    int input_size;
    Device device;
    sem_t cores; /* callers may outnumber them; one that waits for a card holds none */

    Network *one_thread;
    Network *all_threads; /* NULL if no frame will have them */

    Cards *cards; /* instead of those two */
};

/* Held by the one frame, of whichever model, that has every core. */
static pthread_mutex_t all_cores = PTHREAD_MUTEX_INITIALIZER;

static Segmenter *allocate(const Model *model, const Device *device)
{
    imaging_start();
    Segmenter *segmenter = xmalloc(sizeof *segmenter);
    *segmenter = (Segmenter){model->input_size, *device};
    sem_init(&segmenter->cores, 0, device->threads);
    return segmenter;
}

static Segmenter *create_on_cpu(const Model *model, const Device *device, bool interactive)
{
    Device narrow = *device;
    narrow.threads = 1;
    Segmenter *segmenter = allocate(model, device);
    segmenter->one_thread = network_create(model, &narrow);
    if (interactive && device->threads > 1)
        segmenter->all_threads = network_create(model, device);
    return segmenter;
}

static Segmenter *create(const Model *model, const Device *device, Demand demand, bool interactive,
                         Error *error)
{
    if (!device_is_card(device))
        return create_on_cpu(model, device, interactive);

    Cards *cards = cards_create(model, device, demand, error);
    if (cards) {
        Segmenter *segmenter = allocate(model, cards_first(cards));
        segmenter->cards = cards;
        return segmenter;
    }
    Device cpu;
    if (!device->automatic || !device_open(&cpu, "cpu", device->precision, device->threads, error))
        return NULL;
    log_warning("using the CPU: no card can run this model");
    return create_on_cpu(model, &cpu, interactive);
}

Segmenter *segmenter_for_list(const Model *model, const Device *device, size_t frames, Error *error)
{
    frames = max_size(frames, 1);
    int batch = (int)min_size(frames, LIST_BATCH);
    return create(model, device, (Demand){batch, batch, frames}, false, error);
}

Segmenter *segmenter_for_service(const Model *model, const Device *device, int largest_batch,
                                 Error *error)
{
    return create(model, device, (Demand){1, largest_batch, SIZE_MAX}, true, error);
}

void segmenter_free(Segmenter *segmenter)
{
    if (!segmenter)
        return;
    network_free(segmenter->one_thread);
    network_free(segmenter->all_threads);
    cards_free(segmenter->cards);
    free(segmenter);
}

const Device *segmenter_device(const Segmenter *segmenter)
{
    return &segmenter->device;
}

int segmenter_cards(const Segmenter *segmenter)
{
    return segmenter->cards ? cards_count(segmenter->cards) : 0;
}

int segmenter_callers(const Segmenter *segmenter)
{
    return segmenter->device.threads + (segmenter->cards ? cards_capacity(segmenter->cards) : 0);
}

bool segmenter_check(const Segmenter *segmenter, Error *error)
{
    return !segmenter->cards || cards_check(segmenter->cards, error);
}

bool segmenter_has_depth(const Segmenter *segmenter)
{
    return segmenter->cards ? cards_have_depth(segmenter->cards)
                            : network_has_depth(segmenter->one_thread);
}

static void take_core(Segmenter *segmenter)
{
    while (sem_wait(&segmenter->cores) != 0) /* a signal came */
        continue;
}

static void return_core(Segmenter *segmenter)
{
    sem_post(&segmenter->cores);
}

/* One frame on its way. */
typedef struct {
    Bytes file;
    const SegmentOptions *options;
    Segmentation *result;
    Frame frame;
    Mask truth;
    bool flat;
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

static void read_logits(Passage *passage, const Map *logits)
{
    const SegmentOptions *options = passage->options;
    Segmentation *result = passage->result;
    Enlargement enlarged = enlargement_create(logits, rect_size(result->field_of_view));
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

static void prepare(Passage *passage, Image *input)
{
    frame_resize(&passage->frame, passage->result->field_of_view, input);
    passage->flat = image_is_flat(input, size_rect(input->size));
    end_stage(passage, STAGE_PREPARE);
}

static void read_answer(Passage *passage, Answer answer)
{
    Segmentation *result = passage->result;
    end_stage(passage, STAGE_NETWORK);
    if (passage->flat)
        answer_for_flat_frame(passage);
    else
        read_logits(passage, &answer.logits);
    if (passage->options->wanted & WANT_DEPTH)
        result->depth = depth_map(&answer.depth, result->size, result->field_of_view);
    end_stage(passage, STAGE_MAPS);
}

static void infer_on_cpu(Passage *passage, const Segmenter *segmenter)
{
    bool alone =
        passage->options->alone && segmenter->all_threads && pthread_mutex_trylock(&all_cores) == 0;
    Turn turn = network_take_turn(alone ? segmenter->all_threads : segmenter->one_thread);
    prepare(passage, &turn.input);
    turn_run(&turn);
    if (alone)
        pthread_mutex_unlock(&all_cores);
    read_answer(passage, turn_answer(&turn));
    turn_end(&turn);
}

static bool infer_on_cards(Passage *passage, Segmenter *segmenter, Error *error)
{
    Image input = image_create((Size){segmenter->input_size, segmenter->input_size});
    prepare(passage, &input);
    if (!(passage->options->wanted & WANT_OVERLAY))
        image_free(&passage->frame.image); /* many may be waiting, each with a large frame */
    Question question = {&input, passage->options->wanted & WANT_DEPTH};
    return_core(segmenter);
    bool ok = cards_ask(segmenter->cards, &question, error);
    take_core(segmenter);
    if (ok)
        read_answer(passage, question.answer);
    answer_free(&question.answer);
    image_free(&input);
    return ok;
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
    take_core(segmenter);
    bool ok = segmenter_check(segmenter, error) && check_options(segmenter, options, error) &&
              decode(&passage, segmenter->input_size, error);
    if (ok && segmenter->cards)
        ok = infer_on_cards(&passage, segmenter, error);
    else if (ok)
        infer_on_cpu(&passage, segmenter);
    ok = ok && (!options->ground_truth.data || score(&passage, error));
    ok = ok && (!(options->wanted & WANT_OVERLAY) || draw_overlay(&passage, error));
    return_core(segmenter);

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
