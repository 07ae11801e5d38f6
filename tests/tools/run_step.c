/* Shows the tests one step of training, on a batch of their own.
 *
 *     run_step MODEL COUNT BATCH OUT
 *
 * BATCH holds COUNT frames' images, then their masks, then their depths, as training/step.h lays
 * them out. The loss is printed, and the model's whole state goes to OUT as safetensors. With no
 * momentum and no clipping, its tensor "mean/NAME" is the gradient of NAME. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "models/catalog.h"
#include "models/safetensors.h"
#include "training/step.h"

static bool read_squares(FILE *file, void *values, size_t value_size, int count, int side)
{
    return fread(values, value_size * side * side, count, file) == (size_t)count;
}

static bool read_batch(const char *path, Batch batch, Error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return failure_errno(error, "cannot open %s", path);
    bool ok = read_squares(file, batch.images, 3, batch.count, batch.image_size) &&
              read_squares(file, batch.masks, sizeof(float), batch.count, batch.mask_size) &&
              read_squares(file, batch.depths, sizeof(float), batch.count, batch.depth_size);
    fclose(file);
    for (int i = 0; i < batch.count; i++)
        batch.has_mask[i] = 1;
    return ok || failure(error, ERROR_USAGE, "%s is too short", path);
}

static bool run(Model *model, int count, const char *batch, const char *out, Error *error)
{
    Device device;
    if (!device_open(&device, "cpu", PRECISION_FP32, 1, error))
        return false;
    const StepOptions options = {count, .trunk_rate = 1, .clip_norm = 1e9f, .depth_weight = 1};
    Step *step = step_create(model, &options, &device);
    bool ok = read_batch(batch, step_batch(step), error);
    if (ok)
        printf("%.9g\n", step_run(step, (StepSchedule){.number = 1}).loss);
    step_free(step);
    return ok && safetensors_write(out, &model->state, NULL, error);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("Usage: run_step MODEL COUNT BATCH OUT\n", stderr);
        return 2;
    }
    Error error;
    Model *model = catalog_open(argv[1], NULL, &error);
    bool ok = model && run(model, atoi(argv[2]), argv[3], argv[4], &error);
    if (!ok)
        log_error("%s", error.message);
    model_free(model);
    return ok ? 0 : 1;
}
