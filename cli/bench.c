/* Times the network alone: no decoding, resizing or HTTP. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/timing.h"
#include "models/catalog.h"
#include "training/card.h"
#include "training/step.h"

enum {
    TRAINING_BATCH = 16,
    MAX_BATCH = 256,
    MAX_SECONDS = 3600,
};

typedef struct {
    int batch;
    double seconds;
    bool train;
} Benchmark;

static void draw_batch(Batch batch)
{
    Random random = {0};
    draw_images(&random, batch.images, batch.count, batch.image_size);
    for (int i = 0; i < batch.count; i++)
        batch.has_mask[i] = 1;
    for (size_t i = 0; i < (size_t)batch.count * batch.mask_size * batch.mask_size; i++)
        batch.masks[i] = random_chance(&random, 0.2f);
    for (size_t i = 0; i < (size_t)batch.count * batch.depth_size * batch.depth_size; i++)
        batch.depths[i] = random_uniform(&random, 1, 10);
}

typedef struct {
    Step *step;
    StepSchedule schedule;
} Training;

static void train(void *context)
{
    Training *training = context;
    training->schedule.number++;
    step_run(training->step, training->schedule);
}

/* The model is trained in memory only. */
static Timing time_training(Model *model, const Device *device, const Benchmark *benchmark)
{
    const StepOptions options = step_benchmark_options(benchmark->batch);
    Device settled = *device;
    settled.precision = training_precision(device);
    Training training = {
        .step = step_create(model, &options, &settled),
        .schedule = {.rate = 1e-4f, .average_share = 0.01f},
    };
    draw_batch(step_batch(training.step));

    Timing timing = time_work(train, &training, device, benchmark->seconds);
    timing.precision = settled.precision;
    step_free(training.step);
    return timing;
}

static void report_timing(const Model *model, const Device *device, const Benchmark *benchmark,
                          Timing timing, bool json)
{
    const char *work = benchmark->train ? "training" : "inference";
    const char *precision = precision_names[timing.precision];
    double median_ms = timing.median * 1e3, rate = benchmark->batch / timing.median;
    if (json) {
        report_json(json_pack("{s:o?, s:s, s:s, s:s, s:i, s:s, s:i, s:I, s:f, s:f, s:b}", "model",
                              json_string(model->name), "work", work, "device", device_name(device),
                              "kernels", device_kernels(device), "threads", device->threads,
                              "precision", precision, "batch", benchmark->batch, "runs",
                              (json_int_t)timing.runs, "median_ms", median_ms, "images_per_second",
                              rate, "includes_copies", device_is_card(device)));
        return;
    }
    printf("model    %s, %dx%d\n", model->name, model->input_size, model->input_size);
    printf("work     %s in %s, batch %d\n", work, precision, benchmark->batch);
    printf("device   %s, %s kernels, %d thread%s\n", device_name(device), device_kernels(device),
           device->threads, device->threads == 1 ? "" : "s");
    if (device_is_card(device))
        puts("         the times include the copies to and from the card");
    printf("median   %.3f ms, of %zu runs\n", median_ms, timing.runs);
    printf("rate     %.1f images a second\n", rate);
}

static int run(const Command *command, int argc, char **argv)
{
    Benchmark benchmark = {.seconds = 2};
    const Option options[] = {
        {"batch", "N", "images in a run (default 1, or 16 with --train)",
         .integer = &benchmark.batch, .min = 1, .max = MAX_BATCH},
        {"train", NULL, "time a step of training", .flag = &benchmark.train},
        {"seconds", "S", "how long to measure (default 2)", .number = &benchmark.seconds, .min = 0,
         .max = MAX_SECONDS},
        {0},
    };
    SharedOptions shared;
    options_parse(command, argc, argv, options, &shared, NULL);
    if (benchmark.batch == 0)
        benchmark.batch = benchmark.train ? TRAINING_BATCH : 1;

    Device device;
    Error error;
    if (benchmark.train && shared.precision == PRECISION_INT8) {
        error_set(&error, ERROR_USAGE, "--train takes --precision fp32 or bf16, not int8");
        return report_error(&error);
    }
    if (!options_open_device(&shared, &device, &error))
        return report_error(&error);
    Model *model =
        (benchmark.train ? catalog_open : catalog_open_to_run)(shared.model, NULL, &error);
    if (!model)
        return report_error(&error);
    Timing timing = benchmark.train
                        ? time_training(model, &device, &benchmark)
                        : time_inference(model, &device, benchmark.batch, benchmark.seconds);
    bool ok = device_check(&device, &error);
    if (ok)
        report_timing(model, &device, &benchmark, timing, shared.json);
    model_free(model);
    return ok ? EXIT_DONE : report_error(&error);
}

const Command bench_command = {
    .name = "bench",
    .arguments = "[--batch N] [--train]",
    .summary = "Time the network alone",
    .run = run,
};
