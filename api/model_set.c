#include "api/model_set.h"

#include <assert.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "models/catalog.h"
#include "models/options.h"
#include "models/weight_file.h"

/* One model */

static const char *precision_of(const ServedModel *served)
{
    return precision_names[model_precision(served->model, segmenter_device(served->segmenter))];
}

static ServedModel *hold(Model *model, char *path)
{
    ServedModel *served = xmalloc(sizeof *served);
    *served = (ServedModel){model, .path = path, .holders = 1};
    return served;
}

static ServedModel *load(const char *path, Error *error)
{
    Model *model = weight_file_load(path, error);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return model ? hold(model, xstrdup(absolute)) : NULL;
}

bool served_model_check_file(const ServedModel *served, Error *error)
{
    return served->path ||
           failure(error, ERROR_CONFLICT, "'%s' is an ensemble, and has no weight file",
                   served->model->name);
}

static bool warm_up(const ModelSet *set, ServedModel *served, Error *error)
{
    Model *model = served->model;
    segmenter_free(served->segmenter);
    served->segmenter = segmenter_for_service(model, &set->device, set->largest_batch, error);
    if (!served->segmenter)
        return failure_within(error, "%s", model->name);
    const Device *device = segmenter_device(served->segmenter);
    if (!device_is_card(device))
        model_drop_weights(model);
    char cards[32] = "";
    if (segmenter_cards(served->segmenter) > 1)
        snprintf(cards, sizeof cards, " on %d cards", segmenter_cards(served->segmenter));
    log_info("loaded %s %s: %s%s, %s, %s", model->name, model->version, device_name(device), cards,
             device_kernels(device), precision_of(served));
    return true;
}

ServedModel *model_set_prepare(const ModelSet *set, const char *path, const char *name,
                               Error *error)
{
    ServedModel *served = load(path, error);
    if (!served)
        return NULL;
    free(served->model->name);
    served->model->name = xstrdup(name);
    if (warm_up(set, served, error))
        return served;
    served_model_release(served);
    return NULL;
}

void served_model_release(ServedModel *served)
{
    if (!served || --served->holders > 0)
        return;
    segmenter_free(served->segmenter);
    model_free(served->model);
    free(served->path);
    free(served);
}

json_t *served_model_describe(const ServedModel *served)
{
    const Model *model = served->model;
    json_t *row = json_pack(
        "{ss ss ss sI si sb sb sb ss ss}", "name", model->name, "version", model->version, "arch",
        model->architecture->name, "parameters", (json_int_t)model_parameters(model), "input_size",
        model->input_size, "masks", model->has_masks, "depth", model->has_depth, "prompts",
        model->has_prompts, "device", device_name(segmenter_device(served->segmenter)), "precision",
        precision_of(served));
    json_t *prior = model_describe_prior(model);
    if (prior)
        json_object_set_new(row, "prior", prior);
    return row;
}

/* Loading the set, before any other thread knows of it */

static ServedModel *find(const ModelSet *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->models[i]->model->name, name) == 0)
            return set->models[i];
    }
    return NULL;
}

static bool add_loaded(ModelSet *set, ServedModel *served)
{
    if (served)
        model_set_add(set, served);
    return served;
}

/* As --model names it. */
static ServedModel *load_named(const char *name, const ModelSources *sources, Error *error)
{
    if (catalog_names_ensemble(name, sources->models_dir)) {
        Model *ensemble = catalog_open_to_run(name, sources->models_dir, error);
        return ensemble ? hold(ensemble, NULL) : NULL;
    }
    if (name && sources->stored && !strchr(name, '/')) {
        g_autofree char *stored = catalog_path_in(sources->stored, name);
        if (g_file_test(stored, G_FILE_TEST_EXISTS))
            return load(stored, error);
    }
    g_autofree char *path = catalog_locate(name, sources->models_dir, error);
    return path ? load(path, error) : NULL;
}

/* The replaced one may be a file or an ensemble, which its name alone would not find again. */
static bool add_named(ModelSet *set, const ModelSources *sources, Error *error)
{
    ServedModel *replaced =
        sources->replaced ? load_named(sources->replaced, sources, error) : NULL;
    if (sources->replaced && !replaced)
        log_warning("not serving %s: %s", sources->replaced, error->message);
    bool is_chosen = replaced && strcmp(replaced->model->name, sources->chosen) == 0;
    if (!is_chosen && !add_loaded(set, load_named(sources->chosen, sources, error))) {
        served_model_release(replaced);
        return false;
    }
    add_loaded(set, replaced);
    return true;
}

static void add_catalog(ModelSet *set, Catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        const CatalogEntry *entry = &catalog->entries[i];
        Error skipped;
        if (!find(set, entry->name) && !add_loaded(set, load(entry->path, &skipped)))
            log_warning("not serving %s: %s", entry->name, skipped.message);
    }
    catalog_free(catalog);
}

static ServedModel *find_cold(const ModelSet *set)
{
    for (size_t i = 0; i < set->count; i++) {
        ServedModel *served = set->models[i];
        if (!served->segmenter || !segmenter_check(served->segmenter, &(Error){0}))
            return served;
    }
    return NULL;
}

/* A card that fails under one model is lost to the earlier ones too, which are prepared anew. */
static bool warm_up_all(const ModelSet *set, Error *error)
{
    for (ServedModel *served; (served = find_cold(set));) {
        if (!warm_up(set, served, error))
            return false;
    }
    return true;
}

bool model_set_load(ModelSet *set, const ModelSources *sources, const Device *device,
                    int largest_batch, Error *error)
{
    *set = (ModelSet){*device, largest_batch, PTHREAD_MUTEX_INITIALIZER};
    Catalog catalog = {0};
    if (!add_named(set, sources, error) ||
        (sources->stored && !catalog_scan_folder(&catalog, sources->stored, error)))
        return false;
    add_catalog(set, &catalog);
    if (!catalog_scan(&catalog, sources->models_dir, error))
        return false;
    add_catalog(set, &catalog);
    return warm_up_all(set, error);
}

void model_set_free(ModelSet *set)
{
    for (size_t i = 0; i < set->count; i++)
        served_model_release(set->models[i]);
    free(set->models);
    *set = (ModelSet){0};
}

/* Using and changing it */

int model_set_callers(ModelSet *set)
{
    int callers = 0;
    pthread_mutex_lock(&set->lock);
    for (size_t i = 0; i < set->count; i++)
        callers = max_int(callers, segmenter_callers(set->models[i]->segmenter));
    pthread_mutex_unlock(&set->lock);
    return callers;
}

bool model_set_check(ModelSet *set, Error *error)
{
    bool ok = true;
    pthread_mutex_lock(&set->lock);
    for (size_t i = 0; ok && i < set->count; i++)
        ok = segmenter_check(set->models[i]->segmenter, error);
    pthread_mutex_unlock(&set->lock);
    return ok;
}

static void explain_missing(const ModelSet *set, const char *name, Error *error)
{
    Buffer names = {0};
    for (size_t i = 0; i < set->count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", set->models[i]->model->name);
    error_set(error, ERROR_NOT_FOUND, "there is no model '%s'; this service has %s", name,
              (char *)names.data);
    buffer_free(&names);
}

ServedModel *model_set_take(ModelSet *set, const char *name, Error *error)
{
    pthread_mutex_lock(&set->lock);
    ServedModel *served = name ? find(set, name) : set->models[0];
    if (served)
        served->holders++;
    else if (name)
        explain_missing(set, name, error);
    pthread_mutex_unlock(&set->lock);
    return served;
}

void model_set_add(ModelSet *set, ServedModel *served)
{
    pthread_mutex_lock(&set->lock);
    APPEND(set->models, set->count) = served;
    pthread_mutex_unlock(&set->lock);
}

/* The others keep their order. */
static void move(ModelSet *set, const ServedModel *served, size_t place)
{
    size_t at = 0;
    while (set->models[at] != served)
        at++;
    ServedModel *moving = set->models[at];
    for (; at > place; at--)
        set->models[at] = set->models[at - 1];
    for (; at < place; at++)
        set->models[at] = set->models[at + 1];
    set->models[place] = moving;
}

void model_set_choose(ModelSet *set, const ServedModel *served)
{
    pthread_mutex_lock(&set->lock);
    move(set, served, 0);
    pthread_mutex_unlock(&set->lock);
}

void model_set_remove(ModelSet *set, ServedModel *served)
{
    pthread_mutex_lock(&set->lock);
    assert(set->models[0] != served);
    move(set, served, --set->count);
    served->holders--; /* never the last, since the caller holds it too */
    pthread_mutex_unlock(&set->lock);
}

/* From a copy of the list, so that no frame waits for the lock meanwhile. */
json_t *model_set_describe(ModelSet *set, json_t *(*describe)(const ServedModel *served))
{
    pthread_mutex_lock(&set->lock);
    size_t count = set->count;
    g_autofree ServedModel **held = g_memdup2(set->models, count * sizeof(ServedModel *));
    for (size_t i = 0; i < count; i++)
        held[i]->holders++;
    pthread_mutex_unlock(&set->lock);

    json_t *models = json_array();
    json_t *reply = json_pack("{ss so}", "default", held[0]->model->name, "models", models);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(models, describe(held[i]));
        served_model_release(held[i]);
    }
    return reply;
}
