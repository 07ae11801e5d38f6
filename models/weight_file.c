/* Two hashes guard a weight file. The version covers all that decides the model's answers, and so
 * names the model to its users. The checksum covers the metadata, the version included. */
#include "models/weight_file.h"

#include <limits.h>
#include <math.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/memory.h"
#include "models/header_json.h"
#include "models/modules.h"
#include "models/safetensors.h"

#define FORMAT_NAME "polypd-model"

enum {
    FORMAT_VERSION = 1,
    NUMBER_SIZE = 32, /* holds any int or double as text */
};

/* The metadata. The checksum hashes the fields before it in this order, so the order is fixed. */
typedef enum {
    FIELD_FORMAT,
    FIELD_FORMAT_VERSION,
    FIELD_ARCHITECTURE,
    FIELD_INPUT_SIZE,
    FIELD_VERSION,
    FIELD_BF16_DICE_COST,
    FIELD_PROVENANCE,
    FIELD_CHECKSUM,
    FIELD_COUNT,
} Field;

static const char *const field_keys[FIELD_COUNT] = {
    "format",  "format_version", "architecture", "input_size",
    "version", "bf16_dice_cost", "provenance",   "checksum",
};

typedef crypto_generichash_state Hash;

static void hash_start(Hash *hash)
{
    if (sodium_init() < 0) /* picks the fastest BLAKE2b */
        abort();
    crypto_generichash_init(hash, NULL, 0, crypto_generichash_BYTES);
}

/* With its terminator, which keeps neighbours apart. */
static void hash_text(Hash *hash, const char *text)
{
    crypto_generichash_update(hash, (const uint8_t *)text, strlen(text) + 1);
}

static void hash_finish(Hash *hash, char hex[MODEL_VERSION_LENGTH + 1])
{
    uint8_t digest[crypto_generichash_BYTES];
    crypto_generichash_final(hash, digest, sizeof digest);
    sodium_bin2hex(hex, MODEL_VERSION_LENGTH + 1, digest, MODEL_VERSION_LENGTH / 2);
}

static int compare_tensor_names(const void *left, const void *right)
{
    const Tensor *const *a = left, *const *b = right;
    return strcmp((*a)->name, (*b)->name);
}

/* Borrows the tensors that belong in the file; free only the array. They are sorted by name, so
 * that no version depends on the order in which an architecture happens to create them. */
static State stored_tensors(const Model *model)
{
    State stored = {.tensors = xcalloc(model->state.count, sizeof *stored.tensors)};
    for (size_t i = 0; i < model->state.count; i++) {
        if (model->state.tensors[i]->role != ROLE_OPTIMIZER)
            stored.tensors[stored.count++] = model->state.tensors[i];
    }
    qsort(stored.tensors, stored.count, sizeof *stored.tensors, compare_tensor_names);
    return stored;
}

void weight_file_version(const Model *model, char version[MODEL_VERSION_LENGTH + 1])
{
    char input_size[NUMBER_SIZE];
    snprintf(input_size, sizeof input_size, "%d", model->input_size);
    Hash hash;
    hash_start(&hash);
    hash_text(&hash, model->architecture->name);
    hash_text(&hash, input_size);

    State stored = stored_tensors(model);
    for (size_t i = 0; i < stored.count; i++) {
        const Tensor *tensor = stored.tensors[i];
        hash_text(&hash, tensor->name);
        crypto_generichash_update(&hash, (const uint8_t *)tensor->values,
                                  shape_size(tensor->shape) * sizeof(float));
    }
    free(stored.tensors);
    hash_finish(&hash, version);
}

static void compute_checksum(const char *const fields[], char checksum[MODEL_VERSION_LENGTH + 1])
{
    Hash hash;
    hash_start(&hash);
    for (Field field = 0; field < FIELD_CHECKSUM; field++)
        hash_text(&hash, fields[field]);
    hash_finish(&hash, checksum);
}

static bool check_provenance(const char *provenance, Error *error)
{
    json_t *json =
        header_json_parse((Bytes){(const uint8_t *)provenance, strlen(provenance)}, error);
    if (!json)
        return failure_within(error, "its provenance");
    json_decref(json);
    return true;
}

static bool write_fields(const Model *model, const char *const fields[], const char *path,
                         Error *error)
{
    Metadata metadata[FIELD_COUNT + 1] = {0};
    for (Field field = 0; field < FIELD_COUNT; field++)
        metadata[field] = (Metadata){field_keys[field], fields[field]};
    State stored = stored_tensors(model);
    bool ok = safetensors_write(path, &stored, metadata, error);
    free(stored.tensors);
    return ok;
}

bool weight_file_save(Model *model, const char *path, Error *error)
{
    const char *provenance = model->provenance ? model->provenance : "{}";
    if (!check_provenance(provenance, error))
        return failure_within(error, "cannot write %s", path);

    char format_version[NUMBER_SIZE], input_size[NUMBER_SIZE], cost[NUMBER_SIZE] = "";
    snprintf(format_version, sizeof format_version, "%d", FORMAT_VERSION);
    snprintf(input_size, sizeof input_size, "%d", model->input_size);
    if (isfinite(model->bf16_dice_cost))
        snprintf(cost, sizeof cost, "%.17g", model->bf16_dice_cost);
    weight_file_version(model, model->version);

    char checksum[MODEL_VERSION_LENGTH + 1];
    const char *const fields[FIELD_COUNT] = {
        [FIELD_FORMAT] = FORMAT_NAME,
        [FIELD_FORMAT_VERSION] = format_version,
        [FIELD_ARCHITECTURE] = model->architecture->name,
        [FIELD_INPUT_SIZE] = input_size,
        [FIELD_VERSION] = model->version,
        [FIELD_BF16_DICE_COST] = cost,
        [FIELD_PROVENANCE] = provenance,
        [FIELD_CHECKSUM] = checksum,
    };
    compute_checksum(fields, checksum);
    return write_fields(model, fields, path, error);
}

static bool parse_positive(const char *const fields[], Field field, int *number, Error *error)
{
    const char *text = fields[field] ? fields[field] : "";
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > INT_MAX) {
        return failure(error, ERROR_INVALID, "its %s '%s' is not a positive whole number",
                       field_keys[field], text);
    }
    *number = (int)value;
    return true;
}

static bool parse_cost(const char *text, double *cost, Error *error)
{
    *cost = NAN;
    if (!*text)
        return true;
    char *end;
    *cost = strtod(text, &end);
    if (*end || !isfinite(*cost))
        return failure(error, ERROR_INVALID, "its bf16_dice_cost '%s' is not a number", text);
    return true;
}

/* This comes before any other check: a newer format may have other fields. */
static bool check_format(const char *const fields[], Error *error)
{
    if (!fields[FIELD_FORMAT] || strcmp(fields[FIELD_FORMAT], FORMAT_NAME) != 0) {
        return failure(error, ERROR_UNSUPPORTED,
                       "this is not a polypd model; weights published elsewhere go through "
                       "`polypd import`");
    }
    int version;
    if (!parse_positive(fields, FIELD_FORMAT_VERSION, &version, error))
        return false;
    if (version > FORMAT_VERSION) {
        return failure(error, ERROR_UNSUPPORTED,
                       "its format version %d is from a newer polypd; this one reads up to %d",
                       version, FORMAT_VERSION);
    }
    return true;
}

static bool read_fields(const Safetensors *file, const char *fields[], Error *error)
{
    for (Field field = 0; field < FIELD_COUNT; field++)
        fields[field] = safetensors_metadata(file, field_keys[field]);
    if (!check_format(fields, error))
        return false;
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (!fields[field])
            return failure(error, ERROR_INVALID, "its metadata has no %s", field_keys[field]);
    }
    char checksum[MODEL_VERSION_LENGTH + 1];
    compute_checksum(fields, checksum);
    if (strcmp(checksum, fields[FIELD_CHECKSUM]) != 0)
        return failure(error, ERROR_INVALID,
                       "the file is damaged: its metadata fails the checksum");
    return true;
}

/* Everything but the name, the weights and their version. */
static Model *create_described(const char *const fields[], Error *error)
{
    const Architecture *architecture = architecture_find(fields[FIELD_ARCHITECTURE], error);
    int input_size;
    double cost;
    if (!architecture || !parse_positive(fields, FIELD_INPUT_SIZE, &input_size, error) ||
        !architecture_check_size(architecture, input_size, error) ||
        !parse_cost(fields[FIELD_BF16_DICE_COST], &cost, error) ||
        !check_provenance(fields[FIELD_PROVENANCE], error)) {
        error->kind = ERROR_INVALID; /* the file's fault, and not that of whoever named it */
        return NULL;
    }
    Model *model = model_create(architecture, input_size, 0);
    model->provenance = xstrdup(fields[FIELD_PROVENANCE]);
    model->bf16_dice_cost = cost;
    return model;
}

static bool read_weights(Model *model, const Safetensors *file, const char *path, Error *error)
{
    bool has_prompts = safetensors_axes(file, PROMPT_SCOPE ".head.weight").rank > 0;
    if (has_prompts && model->architecture->promptable)
        model_add_prompts(model, 0);
    if (!safetensors_fill(file, &model->state, error))
        return false;
    weight_file_version(model, model->version);
    if (strcmp(model->version, safetensors_metadata(file, field_keys[FIELD_VERSION])) != 0) {
        return failure(error, ERROR_INVALID,
                       "%s: the file is damaged: its weights do not hash to its version", path);
    }
    return true;
}

static Model *read_model(const Safetensors *file, const char *path, Error *error)
{
    const char *fields[FIELD_COUNT];
    Model *model = read_fields(file, fields, error) ? create_described(fields, error) : NULL;
    if (!model) {
        error_prefix(error, "%s", path);
        return NULL;
    }
    if (!read_weights(model, file, path, error)) {
        model_free(model);
        return NULL;
    }
    model->name = weight_file_name(path);
    return model;
}

Model *weight_file_load(const char *path, Error *error)
{
    Safetensors *file = safetensors_open(path, error);
    Model *model = file ? read_model(file, path, error) : NULL;
    safetensors_close(file);
    return model;
}

bool weight_file_has_extension(const char *path)
{
    return strcasecmp(path_extension(path), WEIGHT_FILE_EXTENSION) == 0;
}

char *weight_file_name(const char *path)
{
    char *name = xstrdup(path_name(path));
    if (weight_file_has_extension(name))
        name[strlen(name) - strlen(WEIGHT_FILE_EXTENSION)] = '\0';
    return name;
}
