/* Our tensors follow the checkpoint's modules, so importing needs no table of layers: only their
 * published names, and a rule for each kind of tensor. What a model has no use for, such as a
 * classifier, is never read. */
#include "models/import.h"

#include <glib.h>
#include <jansson.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "models/net.h"
#include "models/published_names.h"
#include "models/safetensors.h"

typedef enum {
    /* Stored as ours is, but with only so many of its last axes. */
    ONE_AXIS = 1,
    TWO_AXES,
    THREE_AXES,
    FOUR_AXES,

    /* PyTorch's [output, input, height, width], which for us is [height, width, input, output]. A
     * linear layer has only the first two. */
    KERNEL,
    KERNEL_BY_ROUTE, /* a linear layer for each of the scan's routes, which we set side by side */
} Form;

enum {
    MAX_PARTS = 3
};

typedef struct {
    const char *ending; /* of the name, once renamed */
    Form form;
    const char *parts[MAX_PARTS]; /* the endings of the tensors that make it up, if several do */
    bool side_by_side;            /* they share out the channels, and not the rows */
} Rule;

/* The first that fits applies, and the last fits all. */
static const Rule rules[] = {
    {"attention.qkv.weight",
     KERNEL,
     {"attention.query.weight", "attention.key.weight", "attention.value.weight"},
     true},
    {"attention.qkv.bias",
     ONE_AXIS,
     {"attention.query.bias", "attention.key.bias", "attention.value.bias"},
     true},
    {".affine", ONE_AXIS, {".weight", ".bias"}},
    {".moments", ONE_AXIS, {".running_mean", ".running_var"}},
    {".weight", KERNEL},
    {".A_logs", KERNEL},
    {".x_proj_weight", KERNEL_BY_ROUTE},
    {".dt_projs_weight", KERNEL_BY_ROUTE},
    {".dt_projs_bias", TWO_AXES},
    {".mask_token", TWO_AXES},
    {".cls_token", THREE_AXES},
    {".register_tokens", THREE_AXES},
    {".position_embeddings", THREE_AXES},
    {".pos_embed", THREE_AXES},
    {".camera_token", FOUR_AXES},
    {".register_token", FOUR_AXES},
    {"", ONE_AXIS},
};

static Axes published_axes(const Safetensors *file, const char *name, Form form, Shape shape)
{
    if (form == KERNEL_BY_ROUTE)
        return (Axes){3, {SCAN_ROUTES, shape.c / SCAN_ROUTES, shape.w}};
    if (form == KERNEL) {
        bool linear = shape.n == 1 && shape.h == 1 && safetensors_axes(file, name).rank == 2;
        return (Axes){linear ? 2 : 4, {shape.c, shape.w, shape.n, shape.h}};
    }
    int sizes[] = {shape.n, shape.h, shape.w, shape.c};
    Axes axes = {form};
    for (int i = 0; i < axes.rank; i++)
        axes.sizes[i] = sizes[FOUR_AXES - form + i];
    return axes;
}

/* A cache line of outputs at a time, since VGGT has a billion weights to turn. */
static void turn_kernel(const float *published, Shape shape, float *rows, size_t stride)
{
    const size_t line = CACHE_LINE / sizeof(float);
    size_t taps = (size_t)shape.n * shape.h, fan_in = shape_pixels(shape), outputs = shape.c;
    for (size_t first = 0; first < outputs; first += line) {
        for (size_t i = 0; i < fan_in; i++) {
            float *row = rows + (i % taps * shape.w + i / taps) * stride;
            for (size_t output = first; output < min_size(first + line, outputs); output++)
                row[output] = published[output * fan_in + i];
        }
    }
}

/* Fills rows of our shape, which lie `stride` apart. */
static bool read_part(const Safetensors *file, const char *name, Form form, Shape shape,
                      float *rows, size_t stride, Error *error)
{
    float *published = xreallocarray(NULL, shape_size(shape), sizeof *published);
    bool ok =
        safetensors_read(file, name, published_axes(file, name, form, shape), published, error);
    if (ok && form >= KERNEL)
        turn_kernel(published, shape, rows, stride);
    for (size_t row = 0; ok && form < KERNEL && row < shape_pixels(shape); row++)
        memcpy(rows + row * stride, published + row * shape.c, shape.c * sizeof *rows);
    free(published);
    return ok;
}

static bool import_tensor(const Safetensors *file, const Naming *naming, Tensor *tensor,
                          Error *error)
{
    g_autofree char *name = naming_apply(naming, tensor->name);
    const Rule *rule = rules;
    while (!g_str_has_suffix(name, rule->ending))
        rule++;
    int parts = 1, length = (int)(strlen(name) - strlen(rule->ending));
    while (parts < MAX_PARTS && rule->parts[parts])
        parts++;
    Shape shape = tensor->shape;
    *(rule->side_by_side ? &shape.c : &shape.w) /= parts;

    bool ok = true;
    for (int part = 0; ok && part < parts; part++) {
        const char *ending = parts > 1 ? rule->parts[part] : rule->ending;
        g_autofree char *part_name = g_strdup_printf("%.*s%s", length, name, ending);
        float *rows = tensor->values + part * (rule->side_by_side ? 1 : shape.w) * shape.c;
        ok = read_part(file, part_name, rule->form, shape, rows, tensor->shape.c, error);
    }
    return ok;
}

/* The one that has the model's first tensor, or else the first, for errors to speak of. */
static const Naming *choose_naming(const Safetensors *file, const Model *model)
{
    const Naming *naming;
    for (size_t i = 0; (naming = naming_find(model->architecture, i)); i++) {
        g_autofree char *name = naming_apply(naming, model->state.tensors[0]->name);
        if (safetensors_axes(file, name).rank >= 0)
            return naming;
    }
    return naming_find(model->architecture, 0);
}

static bool import_tensors(Model *model, const char *path, Error *error)
{
    Safetensors *file = safetensors_open(path, error);
    if (!file)
        return false;
    const Naming *naming = choose_naming(file, model);
    bool ok = true;
    for (size_t i = 0; ok && i < model->state.count; i++) {
        Tensor *tensor = model->state.tensors[i];
        if (naming->whole || is_trunk_name(tensor->name))
            ok = import_tensor(file, naming, tensor, error);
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

bool import_is_whole(const Architecture *architecture)
{
    return naming_find(architecture, 0)->whole;
}

Model *import_model(const char *checkpoint, const Architecture *architecture, ModelOptions options,
                    uint64_t seed, Error *error)
{
    if (!naming_find(architecture, 0)) {
        error_set(error, ERROR_USAGE, "%s has no published trunk to import", architecture->name);
        return NULL;
    }
    if (!architecture_check_options(architecture, options, error))
        return NULL;
    char *path =
        xasprintf("%s%s", checkpoint, is_directory(checkpoint) ? "/model.safetensors" : "");
    int size = architecture->input_size;
    Model *model = import_is_whole(architecture)
                       ? model_create_blank(architecture, size, options)
                       : model_create_with(architecture, size, options, seed);
    if (!import_tensors(model, path, error) || !record_provenance(model, path, seed, error)) {
        model_free(model);
        model = NULL;
    }
    free(path);
    return model;
}
