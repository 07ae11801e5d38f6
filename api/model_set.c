#include "api/model_set.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "models/catalog.h"

static const char *precision_of(const ModelSet *set, const Model *model)
{
    return precision_names[model_precision(model, &set->device)];
}

static bool add_model(ModelSet *set, const char *name_or_path, const char *models_dir, Error *error)
{
    Model *model = catalog_open(name_or_path, models_dir, error);
    if (!model)
        return false;
    Segmenter *segmenter = segmenter_create(model, &set->device, SEGMENTER_INTERACTIVE);
    APPEND(set->models, set->count) = (ServedModel){model, segmenter};
    log_info("loaded %s %s: %s, %s, %s", model->name, model->version, device_name(&set->device),
             device_kernels(&set->device), precision_of(set, model));
    return true;
}

static const ServedModel *find(const ModelSet *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->models[i].model->name, name) == 0)
            return &set->models[i];
    }
    return NULL;
}

bool model_set_load(ModelSet *set, const char *chosen, const char *models_dir, const Device *device,
                    Error *error)
{
    *set = (ModelSet){.device = *device};
    Catalog catalog;
    if (!add_model(set, chosen, models_dir, error) || !catalog_scan(&catalog, models_dir, error))
        return false;
    for (size_t i = 0; i < catalog.count; i++) {
        const CatalogEntry *entry = &catalog.entries[i];
        Error skipped;
        if (!find(set, entry->name) && !add_model(set, entry->path, models_dir, &skipped))
            log_warning("not serving %s: %s", entry->name, skipped.message);
    }
    catalog_free(&catalog);
    return true;
}

void model_set_free(ModelSet *set)
{
    for (size_t i = 0; i < set->count; i++) {
        segmenter_free(set->models[i].segmenter);
        model_free(set->models[i].model);
    }
    free(set->models);
    *set = (ModelSet){0};
}

const ServedModel *model_set_find(const ModelSet *set, const char *name, Error *error)
{
    if (!name)
        return &set->models[0];
    const ServedModel *found = find(set, name);
    if (found)
        return found;
    Buffer names = {0};
    for (size_t i = 0; i < set->count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", set->models[i].model->name);
    error_set(error, ERROR_NOT_FOUND, "there is no model '%s'; this service has %s", name,
              (char *)names.data);
    buffer_free(&names);
    return NULL;
}

static json_t *describe_model(const ModelSet *set, const ServedModel *served)
{
    const Model *model = served->model;
    return json_pack("{ss ss ss sI si sb ss ss}", "name", model->name, "version", model->version,
                     "arch", model->architecture->name, "parameters",
                     (json_int_t)model_parameters(model), "input_size", model->input_size, "depth",
                     segmenter_has_depth(served->segmenter), "device", device_name(&set->device),
                     "precision", precision_of(set, model));
}

json_t *model_set_describe(const ModelSet *set)
{
    json_t *models = json_array();
    for (size_t i = 0; i < set->count; i++)
        json_array_append_new(models, describe_model(set, &set->models[i]));
    return json_pack("{ss so}", "default", set->models[0].model->name, "models", models);
}
