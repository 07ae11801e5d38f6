/* The models that are served. Each is loaded, compiled and warmed up before a request can name it.
 *
 * Models come and go while frames are under way. A request holds its model from start to end, and
 * whoever lets go of a model last frees it. Any thread may call any of this. */
#pragma once

#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>

#include "pipeline/segmenter.h"

typedef struct {
    Model *model;
    Segmenter *segmenter;
    char *path; /* of its weight file; absolute */
    atomic_int holders;
} ServedModel;

typedef struct {
    Device device;
    int largest_batch;

    pthread_mutex_t lock;
    ServedModel **models; /* the first is the default */
    size_t count;
} ModelSet;

/* Where names clash, the earlier source wins. Any may be NULL. */
typedef struct {
    const char *chosen;     /* the default, by name or path */
    const char *replaced;   /* the same for one that `chosen` overrules, unless it names that one */
    const char *stored;     /* the data directory's folder of models */
    const char *models_dir; /* as for catalog_scan() */
} ModelSources;

/* Any model but the chosen one is left out, with a warning, if it cannot be read. The caller frees
 * the set whatever the outcome. */
bool model_set_load(ModelSet *set, const ModelSources *sources, const Device *device,
                    int largest_batch, Error *error);
void model_set_free(ModelSet *set);

/* As segmenter_callers(), for the model that needs most. */
int model_set_callers(ModelSet *set);

/* Fails for good once a card has. */
bool model_set_check(ModelSet *set, Error *error);

/* NULL means the default. The error lists the known names. The caller releases the model. */
ServedModel *model_set_take(ModelSet *set, const char *name, Error *error);
/* Fails for an ensemble, whose path is NULL. */
bool served_model_check_file(const ServedModel *served, Error *error);

void served_model_release(ServedModel *served);

/* Loads the file and warms it up as the model `name`, which is not yet served. The caller releases
 * it, unless model_set_add() takes it over. */
ServedModel *model_set_prepare(const ModelSet *set, const char *path, const char *name,
                               Error *error);
void model_set_add(ModelSet *set, ServedModel *served);

/* Both take a member of the set, which the caller holds. The default cannot be removed. */
void model_set_choose(ModelSet *set, const ServedModel *served);
void model_set_remove(ModelSet *set, ServedModel *served);

/* The entry of a model in the reply of GET /models. */
json_t *served_model_describe(const ServedModel *served);

/* That reply, or a fuller one. */
json_t *model_set_describe(ModelSet *set, json_t *(*describe)(const ServedModel *served));
