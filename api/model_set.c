#include "api/model_set.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "models/catalog.h"

static const char *precision_of(const ServedModel *served)
{
    return precision_names[model_precision(served->model, segmenter_device(served->segmenter))];
}

static bool add_model(ModelSet *set, const char *name_or_path, const char *models_dir, Error *error)
{
    Model *model = catalog_open(name_or_path, models_dir, error);
    if (model)
        APPEND(set->models, set->count) = (ServedModel){model};
    return model != NULL;
}

static bool prepare(const ModelSet *set, ServedModel *served, Error *error)
{
    const Model *model = served->model;
    segmenter_free(served->segmenter);
    served->segmenter = segmenter_for_service(model, &set->device, set->largest_batch, error);
    if (!served->segmenter)
        return failure_within(error, "%s", model->name);
    const Device *device = segmenter_device(served->segmenter);
    char cards[32] = "";
    if (segmenter_cards(served->segmenter) > 1)
        snprintf(cards, sizeof cards, " on %d cards", segmenter_cards(served->segmenter));
    log_info("loaded %s %s: %s%s, %s, %s", model->name, model->version, device_name(device), cards,
             device_kernels(device), precision_of(served));
    return true;
}

static ServedModel *find_unprepared(const ModelSet *set)
{
    for (ServedModel *served = set->models; served < set->models + set->count; served++) {
        if (!served->segmenter || !segmenter_check(served->segmenter, &(Error){0}))
            return served;
    }
    return NULL;
}

/* A card that fails under one model is lost to the earlier ones too, which are prepared anew. */
static bool prepare_all(const ModelSet *set, Error *error)
{
    for (ServedModel *served; (served = find_unprepared(set));) {
        if (!prepare(set, served, error))
            return false;
    }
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
                    int largest_batch, Error *error)
{
    *set = (ModelSet){.device = *device, .largest_batch = largest_batch};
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
    return prepare_all(set, error);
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

int model_set_callers(const ModelSet *set)
{
    int callers = 0;
    for (size_t i = 0; i < set->count; i++)
        callers = max_int(callers, segmenter_callers(set->models[i].segmenter));
    return callers;
}

bool model_set_check(const ModelSet *set, Error *error)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!segmenter_check(set->models[i].segmenter, error))
            return false;
    }
    return true;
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

static json_t *describe_model(const ServedModel *served)
{
    const Model *model = served->model;
    return json_pack(
        "{ss ss ss sI si sb ss ss}", "name", model->name, "version", model->version, "arch",
        model->architecture->name, "parameters", (json_int_t)model_parameters(model), "input_size",
        model->input_size, "depth", segmenter_has_depth(served->segmenter), "device",
        device_name(segmenter_device(served->segmenter)), "precision", precision_of(served));
}

json_t *model_set_describe(const ModelSet *set)
{
    json_t *models = json_array();
    for (size_t i = 0; i < set->count; i++)
        json_array_append_new(models, describe_model(&set->models[i]));
    return json_pack("{ss so}", "default", set->models[0].model->name, "models", models);
}
