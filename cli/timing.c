#include "cli/timing.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/quantile.h"

enum {
    MIN_RUNS = 3
};

/* Of the timed stretch, and spent before it. */
static const double warm_up_share = 0.1;

Timing time_work(void (*work)(void *), void *context, const Device *device, double seconds)
{
    Error error;
    double warm = clock_seconds() + seconds * warm_up_share;
    do
        work(context);
    while (clock_seconds() < warm && device_check(device, &error));

    double *times = NULL, end = clock_seconds() + seconds;
    size_t runs = 0;
    do {
        double start = clock_seconds();
        work(context);
        double elapsed = clock_seconds() - start;
        APPEND(times, runs) = elapsed;
    } while ((runs < MIN_RUNS || clock_seconds() < end) && device_check(device, &error));

    sort_doubles(times, runs);
    Timing timing = {.runs = runs, .median = quantile(times, runs, 0.5)};
    free(times);
    return timing;
}

void draw_images(Random *random, uint8_t *images, int count, int size)
{
    for (size_t i = 0; i < (size_t)count * size * size * 3; i++)
        images[i] = (uint8_t)random_next(random);
}

static void infer(void *workspace)
{
    workspace_run(workspace);
}

Timing time_inference(const Model *model, const Device *device, int batch, double seconds)
{
    Plan *plan = model_compile(model, batch, device);
    Workspace *workspace = workspace_create(plan);
    Random random = {0};
    draw_images(&random, workspace_input(workspace, "image"), batch, model->input_size);
    size_t prior_values = model_needs_prior(model) ? shape_size(plan_shape(plan, "prior")) : 0;
    for (size_t i = 0; i < prior_values; i++)
        ((float *)workspace_input(workspace, "prior"))[i] = random_uniform(&random, 1, 10);

    Timing timing = time_work(infer, workspace, device, seconds);
    timing.precision = model_precision(model, device);
    timing.memory = plan_memory(plan);
    workspace_free(workspace);
    plan_free(plan);
    return timing;
}
