#include "training/study/overlap.h"

#include "base/log.h"
#include "base/threads.h"
#include "training/seen_frames.h"

enum {
    THUMBNAIL_SIDE = 96,

    /* In bits. Beyond it come unrelated frames that only share an endoscope's borders and panels.
     */
    NEAR_DISTANCE = 3,
};

typedef struct {
    const Dataset *dataset;
    SeenFrames seen;
    Familiarity *frames;
} Search;

static Familiarity familiarity_of(Fingerprint frame, const SeenFrames *seen)
{
    if (seen_frames_hold(seen, frame))
        return FRAME_SAME_FILE;
    for (size_t i = 0; i < seen->count; i++)
        if (fingerprint_distance(frame, seen->items[i]) <= NEAR_DISTANCE)
            return FRAME_NEAR_COPY;
    return FRAME_NEW;
}

static void look_up_frame(void *context, size_t index, int thread)
{
    (void)thread;
    Search *search = context;
    Sample frame_alone = {.image = search->dataset->samples[index].image};
    ExampleOptions options = {.max_side = THUMBNAIL_SIDE};
    Example example;
    Warnings warnings = {0};
    Error ignored;
    if (example_read(&example, &frame_alone, &options, &warnings, &ignored))
        search->frames[index] = familiarity_of(example.fingerprint, &search->seen);
    example_free(&example);
}

Overlap overlap_find(const Dataset *dataset, const json_t *provenance, int threads)
{
    Search search = {dataset, seen_frames_read(provenance)};
    if (search.seen.count == 0)
        return (Overlap){0};
    search.frames = xcalloc(dataset->count, sizeof *search.frames);
    parallel_for(threads, dataset->count, look_up_frame, &search);
    free(search.seen.items);
    return (Overlap){search.frames, dataset->count};
}

void overlap_free(Overlap *overlap)
{
    free(overlap->frames);
    *overlap = (Overlap){0};
}

static size_t count_frames(const Overlap *overlap, Familiarity familiarity)
{
    size_t count = 0;
    for (size_t i = 0; i < overlap->count; i++)
        count += overlap->frames[i] == familiarity;
    return count;
}

void overlap_warn(const Overlap *overlap, const char *dataset_name)
{
    size_t same = count_frames(overlap, FRAME_SAME_FILE);
    size_t near = count_frames(overlap, FRAME_NEAR_COPY);
    if (same + near > 0)
        log_warning("%s: %zu of %zu frames were seen in training or validation (%zu the same file, "
                    "%zu a near copy), so their scores flatter the model",
                    dataset_name, same + near, overlap->count, same, near);
}

json_t *overlap_json(const Overlap *overlap)
{
    if (!overlap->frames)
        return json_null();
    return json_pack("{sI sI}", "same", (json_int_t)count_frames(overlap, FRAME_SAME_FILE), "near",
                     (json_int_t)count_frames(overlap, FRAME_NEAR_COPY));
}

const char *overlap_name(const Overlap *overlap, size_t sample)
{
    static const char *const names[] = {
        [FRAME_NEW] = "no", [FRAME_NEAR_COPY] = "near", [FRAME_SAME_FILE] = "same"};
    return overlap->frames ? names[overlap->frames[sample]] : NULL;
}
