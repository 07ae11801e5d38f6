#include "cli/self_check.h"

#include <math.h>
#include <string.h>

#include "datasets/render/render.h"
#include "imaging/png.h"
#include "inference/cpu/cpu.h"
#include "pipeline/segmenter.h"

/* Rounding stays far below these, and a wrong kernel lands far above. */
static const double FP32_TOLERANCE = 1e-3, BF16_TOLERANCE = 0.25;

/* The references are hundreds of times slower than the kernels, so the frame is small. */
enum {
    LEAST_FRAME_SIZE = 128
};

static Image render_image(int size, Arena *arena)
{
    Textures *textures = arena_adopt(arena, textures_create());
    return (Image){{size, size}, render_frame(textures, 0, 0, size, arena).rgb};
}

static Map compute_logits(const Model *model, const Device *device, const Image *image)
{
    Plan *plan = model_compile(model, 1, device);
    Workspace *workspace = workspace_create(plan);
    memcpy(workspace_input(workspace, "image"), image->pixels,
           shape_size(plan_shape(plan, "image")));
    workspace_run(workspace);

    Shape shape = plan_shape(plan, "logits");
    Map logits = map_create((Size){shape.w, shape.h});
    memcpy(logits.values, workspace_output(workspace, "logits"), shape_size(shape) * sizeof(float));
    workspace_free(workspace);
    plan_free(plan);
    return logits;
}

/* The root of the squared error over the root of the squared values. */
static double relative_deviation(const Map *found, const Map *expected)
{
    double errors = 0, values = 0;
    for (int i = 0; i < expected->size.width * expected->size.height; i++) {
        errors += pow((double)found->values[i] - expected->values[i], 2);
        values += pow(expected->values[i], 2);
    }
    return errors == 0 ? 0 : sqrt(errors / values);
}

static double deviation_from_references(const Model *model, const Device *device,
                                        const Image *image)
{
    Model resized = *model;
    resized.input_size = image->size.width;
    Device references = {&cpu_reference_kernels, PRECISION_FP32, device->threads};
    Map found = compute_logits(&resized, device, image);
    Map expected = compute_logits(&resized, &references, image);
    double deviation = relative_deviation(&found, &expected);
    map_free(&found);
    map_free(&expected);
    return deviation;
}

static bool segment_as_file(const Model *model, const Device *device, const Image *image,
                            Error *error)
{
    Buffer png = {0};
    png_encode_image(image, &png);
    Segmenter *segmenter = segmenter_create(model, device, SEGMENTER_BULK);
    Segmentation result;
    bool ok = segmenter_run(segmenter, buffer_bytes(&png), &SEGMENT_DEFAULTS, &result, error);
    segmentation_free(&result);
    segmenter_free(segmenter);
    buffer_free(&png);
    return ok;
}

static bool is_tolerated(const SelfCheck *check, Error *error)
{
    if (!isfinite(check->deviation))
        return failure(error, ERROR_INVALID, "the logits are not finite");
    if (check->deviation > check->tolerance)
        return failure(error, ERROR_INVALID,
                       "the logits are %.2g off the scalar references', and %g is tolerated; "
                       "try --precision fp32, or other kernels with POLYPD_KERNELS",
                       check->deviation, check->tolerance);
    return true;
}

bool self_check(const Model *model, const Device *device, SelfCheck *result, Error *error)
{
    int multiple = model->architecture->size_multiple;
    Arena arena = {0};
    Image image = render_image((LEAST_FRAME_SIZE + multiple - 1) / multiple * multiple, &arena);
    bool exact = model_precision(model, device) == PRECISION_FP32;
    *result = (SelfCheck){deviation_from_references(model, device, &image),
                          exact ? FP32_TOLERANCE : BF16_TOLERANCE};
    bool ok = is_tolerated(result, error) && segment_as_file(model, device, &image, error);
    arena_free(&arena);
    return ok;
}
