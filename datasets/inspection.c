#include "datasets/inspection.h"

#include "base/file.h"
#include "base/threads.h"
#include "datasets/files.h"
#include "imaging/frame.h"
#include "imaging/scores.h"

typedef struct {
    Problems problems, warnings;
    bool has_polyp;
} Report;

typedef struct {
    const Dataset *dataset;
    InspectionOptions options;
    Report *reports; /* by sample, so that they are listed in order */
} Inspector;

/* However small a JPEG is decoded, all of its data is read. */
static bool inspect_frame(const char *path, size_t max_pixels, Buffer *file, Size *size,
                          Error *error)
{
    Frame frame;
    if (!file_read(path, MAX_PICTURE_BYTES, file, error))
        return false;
    if (!frame_read(buffer_bytes(file), &(FrameOptions){max_pixels, CROP_NONE, .min_side = 1},
                    &frame, error))
        return failure_within(error, "%s", path);
    *size = frame.size;
    frame_free(&frame);
    return true;
}

/* A frame that could not be read has no size to compare with. */
static bool inspect_mask(const Sample *sample, TruthOptions options, Buffer *file, Report *report,
                         Error *error)
{
    Mask mask;
    MaskNotes notes = {0};
    if (!sample_read_mask(sample, options, file, &mask, &notes, error))
        return false;
    for (int i = 0; i < notes.warnings.count; i++)
        problems_add(&report->warnings, "%s: %s", sample->mask, notes.warnings.messages[i]);
    report->has_polyp = mask.count > 0;
    mask_free(&mask);
    return !options.frame.width || mask_check_size(mask.size, options.frame, error) ||
           failure_within(error, "%s", sample->mask);
}

static bool inspect_depth(const Sample *sample, TruthOptions options, Buffer *file, Error *error)
{
    Map depth;
    if (!sample_read_depth(sample, options, file, &depth, error))
        return false;
    map_free(&depth);
    return true;
}

static void inspect_sample(void *context, size_t index, int thread)
{
    (void)thread;
    const Inspector *inspector = context;
    if (*inspector->options.stop)
        return;
    const Sample *sample = &inspector->dataset->samples[index];
    Report *report = &inspector->reports[index];
    TruthOptions options = {inspector->options.max_pixels};
    Buffer file = {0};
    Error error;
    if (!inspect_frame(sample->image, options.max_pixels, &file, &options.frame, &error))
        problems_add(&report->problems, "%s", error.message);
    if (sample->mask && !inspect_mask(sample, options, &file, report, &error))
        problems_add(&report->problems, "%s", error.message);
    if (sample->depth && !inspect_depth(sample, options, &file, &error))
        problems_add(&report->problems, "%s", error.message);
    buffer_free(&file);
}

bool dataset_inspect(const Dataset *dataset, InspectionOptions options, Inspection *inspection,
                     Problems *problems, Error *error)
{
    *inspection = (Inspection){0};
    Inspector inspector = {dataset, options, xcalloc(dataset->count, sizeof(Report))};
    parallel_for(options.threads, dataset->count, inspect_sample, &inspector);
    for (size_t i = 0; i < dataset->count; i++) {
        const Sample *sample = &dataset->samples[i];
        Report *report = &inspector.reports[i];
        if (report->problems.count == 0) {
            inspection->frames++;
            inspection->pairs += sample->mask != NULL;
            inspection->polyp_free += sample->mask && !report->has_polyp;
            inspection->depth_maps += sample->depth != NULL;
        }
        problems_take(problems, &report->problems);
        problems_take(&inspection->warnings, &report->warnings);
    }
    free(inspector.reports);
    return !*options.stop || failure(error, ERROR_SYSTEM, "the service is stopping");
}
