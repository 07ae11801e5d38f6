/* The models that are served: all loaded, compiled and warmed up before the first request. */
#pragma once

#include <jansson.h>

#include "pipeline/segmenter.h"

typedef struct {
    Model *model;
    Segmenter *segmenter;
} ServedModel;

/* The first is the default. */
typedef struct {
    ServedModel *models;
    size_t count;
    Device device;
    int largest_batch;
} ModelSet;

/* Loads what `chosen` means to catalog_open(), then the rest of the catalog. Of those, one that
 * cannot be read is left out with a warning. The caller frees the set whatever the outcome. */
bool model_set_load(ModelSet *set, const char *chosen, const char *models_dir, const Device *device,
                    int largest_batch, Error *error);
void model_set_free(ModelSet *set);

/* As segmenter_callers(), for the model that needs most. */
int model_set_callers(const ModelSet *set);

/* Fails for good once a card has. */
bool model_set_check(const ModelSet *set, Error *error);

/* NULL means the default. The error lists the known names. */
const ServedModel *model_set_find(const ModelSet *set, const char *name, Error *error);

/* The reply of GET /models. */
json_t *model_set_describe(const ModelSet *set);
