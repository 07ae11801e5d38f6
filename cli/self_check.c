#include "cli/self_check.h"

#include "base/numbers.h"
#include "imaging/png.h"
#include "inference/cpu/cpu.h"
#include "pipeline/segmenter.h"

/* The references are hundreds of times slower than the kernels, so the frame is small. */
enum {
    FRAME_SIZE = 128
};

static bool matches_references(const Probe *probe, const Model *model, const Device *device,
                               Agreement *agreement, Error *error)
{
    Plan *plan = model_compile(model, 1, device);
    Workspace *workspace = workspace_create(plan);
    bool ok = probe_check(probe, model, device, plan, workspace, agreement, error);
    workspace_free(workspace);
    plan_free(plan);
    return ok;
}

static bool segment_as_file(const Model *model, Device device, const Image *image, Error *error)
{
    device.automatic = false; /* the CPU is not to cover for a card */
    Segmenter *segmenter = segmenter_for_list(model, &device, 1, error);
    if (!segmenter)
        return false;
    Buffer png = {0};
    png_encode_image(image, &png);
    SegmentOptions options = SEGMENT_DEFAULTS;
    options.wanted = model->has_masks ? 0 : WANT_DEPTH_ALONE;
    Segmentation result;
    bool ok = segmenter_run(segmenter, buffer_bytes(&png), &options, &result, error);
    segmentation_free(&result);
    segmenter_free(segmenter);
    buffer_free(&png);
    return ok;
}

bool self_check(const Model *model, const Device *device, Agreement *agreement, Error *error)
{
    Model small = *model;
    small.input_size =
        min_int(model->input_size, (int)round_up(FRAME_SIZE, model->architecture->size_multiple));
    Device references = {&cpu_reference_kernels, PRECISION_FP32, device->threads};
    Probe probe = probe_create(&small, &references, 1);
    bool ok = matches_references(&probe, &small, device, agreement, error) &&
              (model_needs_maps(model) || segment_as_file(model, *device, &probe.frames[0], error));
    probe_free(&probe);
    return ok;
}
