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
#include "models/options.h"
#include "models/storage.h"

#define FORMAT_NAME "polypd-model"
#define NO_OPTIONS "{}"

enum {
    FORMAT_VERSION = 2,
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
    FIELD_OPTIONS,
    FIELD_PROMPTS,
    FIELD_INT8_DICE_COST,
    FIELD_CHECKSUM,
    FIELD_COUNT,
    FORMAT_1_FIELDS = FIELD_OPTIONS, /* before its checksum */
} Field;

static const char *const field_keys[FIELD_COUNT] = {
    "format",     "format_version", "architecture", "input_size",     "version",  "bf16_dice_cost",
    "provenance", "options",        "prompts",      "int8_dice_cost", "checksum",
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

/* The choices that shape an architecture, as a JSON object to be freed. */
static char *describe_options(const Model *model)
{
    json_auto_t *options = model_options_to_json(model);
    return json_dumps(options, JSON_COMPACT | JSON_SORT_KEYS);
}

/* Options are left out where there are none, so both formats give such a model one version. */
static void compute_version(const Model *model, const char *options, const Contents *contents,
                            char version[MODEL_VERSION_LENGTH + 1])
{
    char input_size[NUMBER_SIZE];
    snprintf(input_size, sizeof input_size, "%d", model->input_size);
    Hash hash;
    hash_start(&hash);
    hash_text(&hash, model->architecture->name);
    hash_text(&hash, input_size);
    if (strcmp(options, NO_OPTIONS) != 0)
        hash_text(&hash, options);
    for (size_t i = 0; i < contents->count; i++) {
        StoredTensor tensor = contents->tensors[i];
        hash_text(&hash, tensor.name);
        crypto_generichash_update(&hash, tensor.values, stored_bytes(tensor));
    }
    hash_finish(&hash, version);
}

void weight_file_version(const Model *model, char version[MODEL_VERSION_LENGTH + 1])
{
    char *options = describe_options(model);
    Contents contents = contents_of(model);
    compute_version(model, options, &contents, version);
    contents_free(&contents);
    free(options);
}

static void compute_checksum(const char *const fields[], Field end,
                             char checksum[MODEL_VERSION_LENGTH + 1])
{
    Hash hash;
    hash_start(&hash);
    for (Field field = 0; field < end; field++)
        hash_text(&hash, fields[field]);
    hash_finish(&hash, checksum);
}

static json_t *parse_object(const char *const fields[], Field field, Error *error)
{
    const char *text = fields[field];
    json_t *json = header_json_parse((Bytes){(const uint8_t *)text, strlen(text)}, error);
    if (!json)
        error_prefix(error, "its %s", field_keys[field]);
    return json;
}

static bool check_provenance(const char *const fields[], Error *error)
{
    json_auto_t *provenance = parse_object(fields, FIELD_PROVENANCE, error);
    return provenance != NULL;
}

static bool write_fields(const char *const fields[], const Contents *contents, const char *path,
                         Error *error)
{
    if (!check_provenance(fields, error))
        return failure_within(error, "cannot write %s", path);
    Metadata metadata[FIELD_COUNT + 1] = {0};
    for (Field field = 0; field < FIELD_COUNT; field++)
        metadata[field] = (Metadata){field_keys[field], fields[field]};
    return safetensors_write_stored(path, contents->tensors, contents->count, metadata, error);
}

static const char *describe_cost(double cost, char text[NUMBER_SIZE])
{
    snprintf(text, NUMBER_SIZE, "%.17g", cost);
    return isfinite(cost) ? text : "";
}

bool weight_file_save(Model *model, const char *path, Error *error)
{
    char *options = describe_options(model);
    Contents contents = contents_of(model);
    compute_version(model, options, &contents, model->version);

    char format_version[NUMBER_SIZE], input_size[NUMBER_SIZE];
    snprintf(format_version, sizeof format_version, "%d", FORMAT_VERSION);
    snprintf(input_size, sizeof input_size, "%d", model->input_size);
    char bf16_cost[NUMBER_SIZE], int8_cost[NUMBER_SIZE], checksum[MODEL_VERSION_LENGTH + 1];
    const char *const fields[FIELD_COUNT] = {
        [FIELD_FORMAT] = FORMAT_NAME,
        [FIELD_FORMAT_VERSION] = format_version,
        [FIELD_ARCHITECTURE] = model->architecture->name,
        [FIELD_INPUT_SIZE] = input_size,
        [FIELD_VERSION] = model->version,
        [FIELD_BF16_DICE_COST] = describe_cost(model->bf16_dice_cost, bf16_cost),
        [FIELD_PROVENANCE] = model->provenance ? model->provenance : "{}",
        [FIELD_OPTIONS] = options,
        [FIELD_PROMPTS] = model->has_prompts ? "true" : "false",
        [FIELD_INT8_DICE_COST] = describe_cost(model->int8_dice_cost, int8_cost),
        [FIELD_CHECKSUM] = checksum,
    };
    compute_checksum(fields, FIELD_CHECKSUM, checksum);
    bool ok = write_fields(fields, &contents, path, error);
    contents_free(&contents);
    free(options);
    return ok;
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

static bool parse_cost(const char *const fields[], Field field, double *cost, Error *error)
{
    const char *text = fields[field];
    *cost = NAN;
    if (!*text)
        return true;
    char *end;
    *cost = strtod(text, &end);
    if (*end || !isfinite(*cost))
        return failure(error, ERROR_INVALID, "its %s '%s' is not a number", field_keys[field],
                       text);
    return true;
}

static bool parse_options(const char *const fields[], Model *description, Error *error)
{
    json_auto_t *options = parse_object(fields, FIELD_OPTIONS, error);
    return options && model_options_from_json(options, description, error);
}

static bool parse_prompts(const char *text, Model *description, Error *error)
{
    description->has_prompts = strcmp(text, "true") == 0;
    if (!description->has_prompts && strcmp(text, "false") != 0)
        return failure(error, ERROR_INVALID, "its prompts '%s' is neither true nor false", text);
    if (description->has_prompts && !description->architecture->promptable)
        return failure(error, ERROR_INVALID, "%s takes no prompts",
                       description->architecture->name);
    return true;
}

/* This comes before any other check: a newer format may have other fields. */
static bool parse_format(const char *const fields[], int *version, Error *error)
{
    if (!fields[FIELD_FORMAT] || strcmp(fields[FIELD_FORMAT], FORMAT_NAME) != 0) {
        return failure(error, ERROR_UNSUPPORTED,
                       "this is not a polypd model; weights published elsewhere go through "
                       "`polypd import`");
    }
    if (!parse_positive(fields, FIELD_FORMAT_VERSION, version, error))
        return false;
    if (*version > FORMAT_VERSION) {
        return failure(error, ERROR_UNSUPPORTED,
                       "its format version %d is from a newer polypd; this one reads up to %d",
                       *version, FORMAT_VERSION);
    }
    return true;
}

/* There, only its tensors show a prompt decoder. */
static void complete_format_1(const Safetensors *file, const char *fields[])
{
    bool has_prompts = safetensors_axes(file, PROMPT_SCOPE ".head.weight").rank > 0;
    fields[FIELD_OPTIONS] = NO_OPTIONS;
    fields[FIELD_PROMPTS] = has_prompts ? "true" : "false";
    fields[FIELD_INT8_DICE_COST] = "";
}

static bool read_fields(const Safetensors *file, const char *fields[], Error *error)
{
    for (Field field = 0; field < FIELD_COUNT; field++)
        fields[field] = safetensors_metadata(file, field_keys[field]);
    int format = 0;
    if (!parse_format(fields, &format, error))
        return false;
    if (format == 1)
        complete_format_1(file, fields);
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (!fields[field])
            return failure(error, ERROR_INVALID, "its metadata has no %s", field_keys[field]);
    }
    char checksum[MODEL_VERSION_LENGTH + 1];
    compute_checksum(fields, format == 1 ? FORMAT_1_FIELDS : FIELD_CHECKSUM, checksum);
    if (strcmp(checksum, fields[FIELD_CHECKSUM]) != 0)
        return failure(error, ERROR_INVALID,
                       "the file is damaged: its metadata fails the checksum");
    return true;
}

/* Everything but the name, the weights and their version. */
static Model *create_described(const char *const fields[], Error *error)
{
    Model described = {architecture_find(fields[FIELD_ARCHITECTURE], error)};
    if (!described.architecture ||
        !parse_positive(fields, FIELD_INPUT_SIZE, &described.input_size, error) ||
        !architecture_check_size(described.architecture, described.input_size, error) ||
        !parse_options(fields, &described, error) ||
        !parse_prompts(fields[FIELD_PROMPTS], &described, error) ||
        !parse_cost(fields, FIELD_BF16_DICE_COST, &described.bf16_dice_cost, error) ||
        !parse_cost(fields, FIELD_INT8_DICE_COST, &described.int8_dice_cost, error) ||
        !check_provenance(fields, error)) {
        error->kind = ERROR_INVALID; /* the file's fault, and not that of whoever named it */
        model_free(described.depth_model);
        return NULL;
    }
    Model *model = model_create_like(&described);
    model_free(described.depth_model);
    model->provenance = xstrdup(fields[FIELD_PROVENANCE]);
    model->bf16_dice_cost = described.bf16_dice_cost;
    model->int8_dice_cost = described.int8_dice_cost;
    return model;
}

static bool read_weights(Model *model, const Safetensors *file, const char *const fields[],
                         Error *error)
{
    Contents contents;
    bool ok = contents_read(&contents, file, model, error);
    if (ok)
        compute_version(model, fields[FIELD_OPTIONS], &contents, model->version);
    contents_free(&contents);
    if (ok && strcmp(model->version, fields[FIELD_VERSION]) != 0) {
        return failure(error, ERROR_INVALID,
                       "%s: the file is damaged: its weights do not hash to its version",
                       safetensors_path(file));
    }
    return ok;
}

static Model *read_model(const Safetensors *file, const char *path, Error *error)
{
    const char *fields[FIELD_COUNT];
    Model *model = read_fields(file, fields, error) ? create_described(fields, error) : NULL;
    if (!model) {
        error_prefix(error, "%s", path);
        return NULL;
    }
    if (!read_weights(model, file, fields, error)) {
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
