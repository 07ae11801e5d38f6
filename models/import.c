/* The trunk's tensors are named "trunk." and then timm's name for the module, so importing needs no
 * table of layers, only a rule for each kind of tensor. What the trunk has no use for, such as the
 * classifier, is never read. */
#include "models/import.h"

#include <jansson.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "models/safetensors.h"

#define TRUNK_PREFIX "trunk."

typedef bool Reader(const Safetensors *file, const char *name, Shape shape, float *values,
                    Error *error);

/* From PyTorch's [output, input, height, width] to [height, width, input, output]. */
static bool read_kernel(const Safetensors *file, const char *name, Shape shape, float *values,
                        Error *error)
{
    Shape theirs = {shape.c, shape.w, shape.n, shape.h};
    Axes axes = {4, {theirs.n, theirs.h, theirs.w, theirs.c}};
    float *published = xcalloc(shape_size(shape), sizeof *published);
    bool ok = safetensors_read(file, name, axes, published, error);
    for (size_t i = 0; ok && i < shape_size(shape); i++) {
        Shape at = shape_position(shape, i);
        values[i] = published[shape_offset(theirs, at.c, at.w, at.n, at.h)];
    }
    free(published);
    return ok;
}

static bool read_row(const Safetensors *file, const char *name, Shape shape, float *values,
                     Error *error)
{
    return safetensors_read(file, name, (Axes){1, {shape.c}}, values, error);
}

typedef struct {
    const char *ours, *theirs; /* how the names end */
    Reader *read;
    int row; /* of our tensor */
} Rule;

static const Rule rules[] = {
    {".weight", ".weight", read_kernel, 0},    {".affine", ".weight", read_row, 0},
    {".affine", ".bias", read_row, 1},         {".moments", ".running_mean", read_row, 0},
    {".moments", ".running_var", read_row, 1},
};

static bool import_tensor(const Safetensors *file, Tensor *tensor, Error *error)
{
    const char *module = tensor->name + strlen(TRUNK_PREFIX), *ending = path_extension(module);
    bool known = false;
    for (const Rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (strcmp(ending, rule->ours) != 0)
            continue;
        char *name = xasprintf("%.*s%s", (int)(ending - module), module, rule->theirs);
        float *values = tensor->values + rule->row * tensor->shape.c;
        known = rule->read(file, name, tensor->shape, values, error);
        free(name);
        if (!known)
            return false;
    }
    return known || failure(error, ERROR_UNSUPPORTED, "no rule imports '%s'", tensor->name);
}

static bool import_trunk(Model *model, const char *path, Error *error)
{
    Safetensors *file = safetensors_open(path, error);
    if (!file)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < model->state.count; i++) {
        Tensor *tensor = model->state.tensors[i];
        if (strncmp(tensor->name, TRUNK_PREFIX, strlen(TRUNK_PREFIX)) == 0)
            ok = import_tensor(file, tensor, error);
    }
    safetensors_close(file);
    return ok || failure_within(error, "%s needs the weights of %s", model->architecture->name,
                                model->architecture->trunk);
}

/* SHA-256, because that is what model hubs publish. */
static bool hash_file(const char *path, uint8_t digest[crypto_hash_sha256_BYTES], Error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return failure_errno(error, "cannot open %s", path);
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    uint8_t block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        crypto_hash_sha256_update(&hash, block, size);
    crypto_hash_sha256_final(&hash, digest);
    bool ok = !ferror(file) || failure_errno(error, "cannot read %s", path);
    fclose(file);
    return ok;
}

static bool record_provenance(Model *model, const char *path, uint64_t seed, Error *error)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    if (!hash_file(path, digest, error))
        return false;
    char hex[2 * sizeof digest + 1];
    sodium_bin2hex(hex, sizeof hex, digest, sizeof digest);
    json_t *provenance = json_pack("{s:s, s:s, s:I}", "trunk", model->architecture->trunk,
                                   "trunk_sha256", hex, "seed", (json_int_t)seed);
    model->provenance = json_dumps(provenance, JSON_COMPACT);
    json_decref(provenance);
    return true;
}

Model *import_model(const char *checkpoint, const Architecture *architecture, uint64_t seed,
                    Error *error)
{
    if (!architecture->trunk) {
        error_set(error, ERROR_USAGE, "%s has no published trunk to import", architecture->name);
        return NULL;
    }
    char *path =
        xasprintf("%s%s", checkpoint, is_directory(checkpoint) ? "/model.safetensors" : "");
    Model *model = model_create(architecture, architecture->input_size, seed);
    if (!import_trunk(model, path, error) || !record_provenance(model, path, seed, error)) {
        model_free(model);
        model = NULL;
    }
    free(path);
    return model;
}
