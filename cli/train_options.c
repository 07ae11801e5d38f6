#include "cli/train_options.h"

#include "base/file.h"
#include "models/catalog.h"

void train_options_free(TrainOptions *options)
{
    free(options->data.items);
    free(options->val.items);
}

static bool choose_recipe(const TrainOptions *options, TrainingRequest *request, Error *error)
{
    Recipe *recipe = &request->recipe;
    *recipe = recipe_default_for(request->architecture);
    const char *name = options->recipe;
    if (name) {
        char *shipped = file_exists(name) && !is_directory(name) ? NULL : catalog_recipe_path(name);
        bool ok = recipe_read(shipped ? shipped : name, recipe, error);
        free(shipped);
        if (!ok)
            return false;
    }
    if (options->epochs > 0)
        recipe->epochs = options->epochs;
    return true;
}

static bool choose_start(const char *arch, const TrainOptions *options, TrainingRequest *request,
                         Error *error)
{
    if (!arch && !options->from)
        return failure(error, ERROR_USAGE, "give --from to fine-tune a model, or --arch");
    if (arch && !(request->architecture = architecture_find(arch, error)))
        return false;
    if (!options->from)
        return true;

    if (!(request->start = catalog_open(options->from, NULL, error)))
        return false;
    if (request->architecture && request->architecture != request->start->architecture)
        return failure(error, ERROR_USAGE, "%s has the architecture %s, not %s", options->from,
                       request->start->architecture->name, arch);
    request->architecture = request->start->architecture;
    return true;
}

static bool choose_teachers(const TrainOptions *options, TrainingRequest *request, Error *error)
{
    const char *of_masks = options->teacher, *of_depth = options->depth_model;
    if (of_masks && !(request->teacher = catalog_open(of_masks, NULL, error)))
        return false;
    if (of_masks && !request->teacher->has_masks)
        return failure(error, ERROR_USAGE, "%s gives no masks; name it with --depth-model",
                       of_masks);
    if (of_depth && !(request->depth_teacher = catalog_open(of_depth, NULL, error)))
        return false;
    if (of_depth && !request->depth_teacher->has_depth)
        return failure(error, ERROR_USAGE, "%s does not estimate depth", of_depth);
    return true;
}

bool request_prepare(TrainingRequest *request, const char *arch, const TrainOptions *options,
                     Error *error)
{
    return foreground_parse(options->foreground, &request->foreground, error) &&
           choose_start(arch, options, request, error) && choose_recipe(options, request, error) &&
           choose_teachers(options, request, error);
}

void request_release(TrainingRequest *request)
{
    model_free(request->start);
    model_free(request->teacher);
    model_free(request->depth_teacher);
}

bool training_device_open(const SharedOptions *shared, Device *device, Error *error)
{
    if (shared->precision == PRECISION_INT8)
        return failure(error, ERROR_USAGE, "training takes --precision fp32 or bf16, not int8");
    return options_open_device(shared, device, error);
}

/* The validation set comes last in the array. */
bool training_data_open(TrainingData *data, const TrainOptions *options, Problems *problems,
                        Error *error)
{
    const Words *paths = &options->data, *val = &options->val;
    *data = (TrainingData){xcalloc(paths->count + 1, sizeof(Dataset)), paths->count};
    if (val->count > 1)
        return failure(error, ERROR_USAGE, "--val is given %zu times, and takes one data set",
                       val->count);
    data->validation = val->count > 0 ? &data->sets[data->count] : NULL;

    bool ok = true;
    for (size_t i = 0; i < paths->count + val->count; i++) {
        const char *path = i < paths->count ? paths->items[i] : val->items[0];
        DatasetOptions reading = options->reading;
        reading.unlabelled = i < paths->count && (options->teacher || options->depth_model);
        Error latest;
        bool opened = dataset_open(&data->sets[i], path, &reading, problems, &latest);
        dataset_log_warnings(&data->sets[i]);
        if (opened)
            continue;
        if (!ok)
            problems_add(problems, "%s", error->message);
        *error = latest;
        ok = false;
    }
    return ok;
}

void training_data_free(TrainingData *data)
{
    for (size_t i = 0; data->sets && i <= data->count; i++)
        dataset_free(&data->sets[i]);
    free(data->sets);
}

void request_set_data(TrainingRequest *request, const TrainingData *data)
{
    request->data = data->sets;
    request->data_count = data->count;
    request->validation = data->validation;
}
