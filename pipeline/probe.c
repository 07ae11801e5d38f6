#include "pipeline/probe.h"

#include <math.h>

#include "base/numbers.h"
#include "base/random.h"

/* Maps kept in bf16 put a trained model about 0.01 off, and a barely trained one up to 0.04. */
static const double FP32_TOLERANCE = 1e-3, BF16_TOLERANCE = 0.15;

/* A lit dome on a wall that darkens towards the lumen: enough of a polyp for a trained model to
 * answer with both signs. */
static float brightness_at(float x, float y)
{
    float wall = fminf(0.1f + 0.9f * hypotf(x - 0.8f, y - 0.25f), 0.7f);
    float distance = hypotf(x - 0.38f, y - 0.58f) / 0.2f;
    if (distance > 1)
        return wall * (1 - 0.6f * expf(8 * (1 - distance)));
    return 0.5f + 0.45f * sqrtf(1 - distance * distance);
}

static Image draw_frame(int size, bool upside_down)
{
    static const float tissue[RGB] = {245, 150, 120};
    Random grain = {upside_down};
    Image frame = image_create((Size){size, size});
    for (int y = 0; y < size; y++) {
        uint8_t *pixel = image_row(&frame, upside_down ? size - 1 - y : y);
        for (int x = 0; x < size; x++, pixel += RGB) {
            float brightness = brightness_at((float)x / (float)size, (float)y / (float)size);
            for (int c = 0; c < RGB; c++)
                pixel[c] = (uint8_t)(tissue[c] * brightness + random_uniform(&grain, 0, 8));
        }
    }
    return frame;
}

/* What is dark is far. */
static Map draw_prior(int size, bool upside_down)
{
    Map prior = map_create((Size){size, size});
    for (int y = 0; y < size; y++) {
        float *row = map_row(&prior, upside_down ? size - 1 - y : y);
        for (int x = 0; x < size; x++)
            row[x] = 1 - brightness_at((float)x / (float)size, (float)y / (float)size);
    }
    return prior;
}

Probe probe_create(const Model *model, const Device *trusted, int largest_batch)
{
    Probe probe = {min_int(largest_batch, PROBE_FRAMES)};
    Plan *plan = model_compile(model, 1, trusted);
    Workspace *workspace = workspace_create(plan);
    for (int i = 0; i < probe.count; i++) {
        probe.frames[i] = draw_frame(model->input_size, i > 0);
        if (model_needs_prior(model))
            probe.priors[i] = draw_prior(model_prior_size(model), i > 0);
        answer_ask(workspace, 0, &probe.frames[i], probe.priors[i]);
        workspace_run(workspace);
        probe.answers[i] = answer_copy(answer_at(plan, workspace, 0));
    }
    workspace_free(workspace);
    plan_free(plan);
    return probe;
}

void probe_free(Probe *probe)
{
    for (int i = 0; i < probe->count; i++) {
        image_free(&probe->frames[i]);
        map_free(&probe->priors[i]);
        answer_free(&probe->answers[i]);
    }
}

/* Rounding errs in proportion to the values that went into a sum, even where they cancel. So each
 * pixel is judged by its own size plus the map's typical one, plus 1 for a barely trained model,
 * whose logits are all near 0. A mean of the errors would overlook a small polyp. Infinite if any
 * value is not finite. */
static double worst_deviation(const Map *found, const Map *expected)
{
    size_t count = size_pixels(expected->size);
    double typical = 0, worst = 0;
    for (size_t i = 0; i < count; i++)
        typical += fabsf(expected->values[i]) / (double)count;
    for (size_t i = 0; i < count; i++) {
        double miss = fabs((double)found->values[i] - expected->values[i]);
        if (!isfinite(miss))
            return INFINITY;
        worst = fmax(worst, miss / (1 + typical + fabsf(expected->values[i])));
    }
    return worst;
}

static bool compare(const char *what, const Map *found, const Map *expected, Agreement *agreement,
                    Error *error)
{
    agreement->deviation = fmax(agreement->deviation, worst_deviation(found, expected));
    if (isinf(agreement->deviation))
        return failure(error, ERROR_INVALID, "the %s are not finite", what);
    if (agreement->deviation > agreement->tolerance)
        return failure(error, ERROR_INVALID, "the %s are %.2g off, and %g is tolerated", what,
                       agreement->deviation, agreement->tolerance);
    return true;
}

bool probe_check(const Probe *probe, const Model *model, const Device *device, const Plan *plan,
                 Workspace *workspace, Agreement *agreement, Error *error)
{
    bool exact = model_precision(model, device) == PRECISION_FP32;
    *agreement = (Agreement){.tolerance = exact ? FP32_TOLERANCE : BF16_TOLERANCE};
    int batch = plan_shape(plan, "image").n;
    for (int place = 0; place < batch; place++)
        answer_ask(workspace, place, &probe->frames[place % probe->count],
                   probe->priors[place % probe->count]);
    workspace_run(workspace);

    bool ok = device_check(device, error);
    for (int place = 0; ok && place < batch; place++) {
        Answer found = answer_at(plan, workspace, place);
        const Answer *expected = &probe->answers[place % probe->count];
        ok = compare("logits", &found.logits, &expected->logits, agreement, error) &&
             compare("depths", &found.depth, &expected->depth, agreement, error);
    }
    return ok;
}
