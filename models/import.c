/* The trunk's tensors are named "trunk." and then the checkpoint's name for the module, so
 * importing needs no table of layers, only a rule for each kind of tensor. What the trunk has no
 * use for, such as the classifier, is never read. */
#include "models/import.h"

#include <glib.h>
#include <jansson.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "models/safetensors.h"

#define TRUNK_PREFIX "trunk."

/* Fills a tensor of our shape. */
typedef bool Reader(const Safetensors *file, const char *name, Shape shape, float *values,
                    Error *error);

/* From PyTorch's [output, input, height, width] to [height, width, input, output]. A linear layer
 * has only the first two. */
static bool read_kernel(const Safetensors *file, const char *name, Shape shape, float *values,
                        Error *error)
{
    Shape theirs = {shape.c, shape.w, shape.n, shape.h};
    bool linear = shape.n == 1 && shape.h == 1 && safetensors_axes(file, name).rank == 2;
    Axes axes = {linear ? 2 : 4, {theirs.n, theirs.h, theirs.w, theirs.c}};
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

static bool read_tokens(const Safetensors *file, const char *name, Shape shape, float *values,
                        Error *error)
{
    return safetensors_read(file, name, (Axes){3, {1, shape.w, shape.c}}, values, error);
}

enum {
    MAX_PARTS = 3
};

typedef struct {
    const char *ours; /* how the name ends */
    Reader *read;
    const char *theirs[MAX_PARTS]; /* how the names of its parts do */
    bool side_by_side;             /* the parts share out the channels, and not the rows */
} Rule;

/* The first that fits applies. */
static const Rule rules[] = {
    {".qkv.weight", read_kernel, {".query.weight", ".key.weight", ".value.weight"}, true},
    {".qkv.bias", read_row, {".query.bias", ".key.bias", ".value.bias"}, true},
    {".weight", read_kernel, {".weight"}},
    {".bias", read_row, {".bias"}},
    {".affine", read_row, {".weight", ".bias"}},
    {".moments", read_row, {".running_mean", ".running_var"}},
    {".lambda1", read_row, {".lambda1"}},
    {".cls_token", read_tokens, {".cls_token"}},
    {".position_embeddings", read_tokens, {".position_embeddings"}},
};

static bool apply_rule(const Safetensors *file, const Rule *rule, Tensor *tensor, Error *error)
{
    int parts = 0;
    while (parts < MAX_PARTS && rule->theirs[parts])
        parts++;
    Shape whole = tensor->shape, shape = whole;
    *(rule->side_by_side ? &shape.c : &shape.w) /= parts;
    const char *module = tensor->name + strlen(TRUNK_PREFIX);
    int length = (int)(strlen(module) - strlen(rule->ours));

    float *values = xcalloc(shape_size(shape), sizeof *values);
    bool ok = true;
    for (int part = 0; ok && part < parts; part++) {
        g_autofree char *name = g_strdup_printf("%.*s%s", length, module, rule->theirs[part]);
        ok = rule->read(file, name, shape, values, error);
        float *first = tensor->values + part * (rule->side_by_side ? 1 : shape.w) * shape.c;
        for (size_t row = 0; row < shape_pixels(shape); row++)
            memcpy(first + row * whole.c, values + row * shape.c, shape.c * sizeof *values);
    }
    free(values);
    return ok;
}

static bool import_tensor(const Safetensors *file, Tensor *tensor, Error *error)
{
    for (const Rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (g_str_has_suffix(tensor->name, rule->ours))
            return apply_rule(file, rule, tensor, error);
    }
    return failure(error, ERROR_UNSUPPORTED, "no rule imports '%s'", tensor->name);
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
