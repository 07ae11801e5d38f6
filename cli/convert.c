#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/dataset_options.h"
#include "models/catalog.h"
#include "models/storage.h"
#include "models/weight_file.h"
#include "training/precision_cost.h"

enum {
    SAME_STORAGE = -1
};

typedef struct {
    const char *out, *depth_model, *foreground;
    int storage;
    Words model, data;
    DatasetOptions reading;
    SharedOptions shared;
} Arguments;

static bool add_frames(Validation *frames, const Dataset *dataset, Error *error)
{
    dataset_log_warnings(dataset);
    if (!dataset->has_masks)
        return failure(error, ERROR_INVALID, "the data set %s has no masks", dataset->name);
    for (size_t i = 0; i < dataset->count; i++)
        validation_add(frames, &dataset->samples[i]);
    return true;
}

static bool measure(const Arguments *arguments, Model *model, Error *error)
{
    const Words *data = &arguments->data;
    Dataset *datasets = xcalloc(data->count, sizeof *datasets);
    Validation frames = {0};
    Problems problems = {0};
    Device device;
    bool ok = foreground_parse(arguments->foreground, &frames.foreground, error) &&
              options_open_device(&arguments->shared, &device, error);
    for (size_t i = 0; ok && i < data->count; i++)
        ok = dataset_open(&datasets[i], data->items[i], &arguments->reading, &problems, error) &&
             add_frames(&frames, &datasets[i], error);
    ok = ok && precision_costs_measure(model, &frames, &device, &problems, error);

    problems_report(&problems);
    problems_free(&problems);
    free(frames.samples);
    for (size_t i = 0; i < data->count; i++)
        dataset_free(&datasets[i]);
    free(datasets);
    return ok;
}

static bool pair(Model *model, const char *name, Error *error)
{
    if (!model->architecture->takes_prior || model->options.prior != PRIOR_OWN)
        return failure(error, ERROR_USAGE, "%s takes no depth model", model->name);
    Model *depth_model = catalog_open(name, NULL, error);
    bool ok = depth_model && model_check_as_depth_model(depth_model, error);
    if (ok) {
        model_set_depth_model(model, depth_model);
        model->bf16_dice_cost = model->int8_dice_cost = NAN;
        json_auto_t *provenance = json_loads(model->provenance, 0, NULL);
        json_object_set_new(provenance, "paired_with",
                            json_loads(depth_model->provenance, 0, NULL));
        free(model->provenance);
        model->provenance = json_dumps(provenance, JSON_COMPACT);
    }
    model_free(depth_model);
    return ok;
}

static bool convert(const Arguments *arguments, Model *model, Error *error)
{
    if (file_exists(arguments->out))
        return failure(error, ERROR_CONFLICT, "%s exists; remove it, or choose another --out",
                       arguments->out);
    if (arguments->depth_model && !pair(model, arguments->depth_model, error))
        return false;
    if (arguments->storage != SAME_STORAGE)
        model_set_storage(model, arguments->storage);
    return make_parent_directories(arguments->out, error) &&
           (arguments->data.count == 0 || measure(arguments, model, error)) &&
           weight_file_save(model, arguments->out, error);
}

static void log_cost(Precision precision, double cost)
{
    if (isnan(cost))
        log_info("the cost of %s is unknown, so `--precision auto` will not take it",
                 precision_names[precision]);
    else
        log_info("%s costs %.4f Dice", precision_names[precision], cost);
}

static void report_model(const Model *model, const char *path, bool json)
{
    log_info("wrote %s in %s, version %s", path, storage_names[model->storage], model->version);
    log_cost(PRECISION_BF16, model->bf16_dice_cost);
    log_cost(PRECISION_INT8, model->int8_dice_cost);
    if (json) {
        report_json(json_pack("{ss ss ss so so}", "version", model->version, "arch",
                              model->architecture->name, "storage", storage_names[model->storage],
                              "bf16_dice_cost", json_real_or_null(model->bf16_dice_cost),
                              "int8_dice_cost", json_real_or_null(model->int8_dice_cost)));
    }
}

static int run(const Command *command, int argc, char **argv)
{
    Arguments arguments = {.foreground = "auto", .storage = SAME_STORAGE};
    const Option options[] = {
        {"out", "FILE", "the weight file to create", .text = &arguments.out, .required = true},
        {"storage", "fp32|int8", "of the large tensors (default: as they are)",
         .choice = &arguments.storage, .choices = storage_names},
        {"depth-model", "MODEL", "for a -gpm model: what is to estimate its prior from now on",
         .text = &arguments.depth_model},
        {"data", "DATASET...", "frames with masks, to measure what bf16 and int8 cost",
         .words = &arguments.data},
        {"foreground", "VALUE|COLOUR", "which pixels of the masks are polyp",
         .text = &arguments.foreground},
        DATASET_OPTIONS(arguments.reading),
        {0},
    };
    options_parse(command, argc, argv, options, &arguments.shared, &arguments.model);

    Error error;
    Model *model = catalog_open(arguments.model.items[0], NULL, &error);
    bool ok = model && convert(&arguments, model, &error);
    if (ok)
        report_model(model, arguments.out, arguments.shared.json);
    model_free(model);
    free(arguments.model.items);
    free(arguments.data.items);
    return ok ? EXIT_DONE : report_error(&error);
}

const Command convert_command = {
    .name = "convert",
    .arguments = "MODEL --out FILE [--storage fp32|int8] [--data DATASET...]",
    .summary = "Store a model more compactly, or measure what lower precisions cost it",
    .min_operands = 1,
    .max_operands = 1,
    .unused = UNUSED_MODEL,
    .run = run,
};
