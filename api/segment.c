#include "api/segment.h"

#include "api/api.h"
#include "api/segment_reply.h"
#include "base/clock.h"

/* A file of a few kilobytes can hold a huge picture, so admission goes by the headers. */
static bool measure(const SegmentRequest *request, size_t *memory, Error *error)
{
    const SegmentOptions *options = &request->options;
    ImageInfo frame, truth, depth;
    if (!image_probe(request->image, options->max_pixels, &frame, error))
        return false;
    if (options->ground_truth.data &&
        !(image_probe(options->ground_truth, options->max_pixels, &truth, error) &&
          mask_check_size(truth.size, frame.size, error)))
        return failure_within(error, "ground truth");
    if (options->depth.data && !image_probe(options->depth, options->max_pixels, &depth, error))
        return failure_within(error, "depth");
    *memory = segment_memory_bound(&frame, &truth, &depth, options);
    return true;
}

static void report_times(double queued, const Segmentation *result, double encoding,
                         Response *response)
{
    Buffer times = {0};
    buffer_printf(&times, "queue;dur=%.3f", queued * 1e3);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        buffer_printf(&times, ", %s;dur=%.3f", stage_names[stage], result->seconds[stage] * 1e3);
    response_header(response, "Server-Timing", "%s, encode;dur=%.3f", (char *)times.data,
                    encoding * 1e3);
    buffer_free(&times);
}

static bool segment(const ServedModel *served, const SegmentRequest *request, double queued,
                    Response *response, Error *error)
{
    Segmentation result;
    if (!segmenter_run(served->segmenter, request->image, &request->options, &result, error))
        return false;
    double start = clock_seconds();
    segment_reply_write(request, served->model, &result, response);
    report_times(queued, &result, clock_seconds() - start, response);
    segmentation_free(&result);
    return true;
}

static bool admit_and_segment(Api *api, const ServedModel *served, const Request *http,
                              SegmentRequest *request, Response *response, Error *error)
{
    request->options.max_pixels = api->max_pixels;
    request->options.alone = http->alone;
    size_t memory;
    if (!measure(request, &memory, error))
        return false;

    double start = clock_seconds();
    budget_wait(&api->frames, memory);
    bool ok = segment(served, request, http->waited + clock_seconds() - start, response, error);
    budget_return(&api->frames, memory);
    return ok;
}

bool post_segment(void *context, const Request *request, Response *response, Error *error)
{
    Api *api = context;
    SegmentRequest asked;
    ServedModel *served = segment_request_read(request, &asked, error)
                              ? model_set_take(&api->models, asked.model, error)
                              : NULL;
    bool ok = served && admit_and_segment(api, served, request, &asked, response, error);
    served_model_release(served);
    segment_request_free(&asked);
    return ok;
}
