/* A stored value is level * scale, with levels from -127 to 127. A scale keeps only 16 significant
 * bits, so that product is exact in fp32: every reader gets the same weights, and rounding them
 * again finds the same levels and scales. */
#include "models/storage.h"

#include <string.h>

#include "base/numbers.h"
#include "models/floats.h"

#define SCALES_SUFFIX "#scales"
#define DEPTH_MODEL_PREFIX "depth_model."

enum {
    TOP_LEVEL = 127,
    SCALE_BITS = 16,
    MIN_INT8_VALUES = 16384, /* smaller tensors are 2% of `polyp`, and hold its finest details */
    MIN_INT8_ROWS = 16,      /* below this the scales take much of the saving */
};

const char *const storage_names[] = {"fp32", "int8", NULL};

/* What is not finite stays as it is, for the writer to refuse. */
static bool is_stored_as_int8(const Model *model, const Tensor *tensor)
{
    size_t size = shape_size(tensor->shape);
    return model->storage == STORAGE_INT8 && tensor_is_trained(tensor) && size >= MIN_INT8_VALUES &&
           shape_pixels(tensor->shape) >= MIN_INT8_ROWS && all_finite(tensor->values, size);
}

static float scale_for(float largest)
{
    int exponent;
    float fraction = frexpf(largest / TOP_LEVEL, &exponent);
    float scale = ldexpf(floorf(ldexpf(fraction, SCALE_BITS)), exponent - SCALE_BITS);
    return isnormal(scale) ? scale : 0;
}

/* The scales start as zeros. */
static void quantize(const Tensor *tensor, int8_t *levels, float *scales)
{
    size_t channels = tensor->shape.c, size = shape_size(tensor->shape);
    for (size_t row = 0; row < size; row += channels) {
        for (size_t c = 0; c < channels; c++)
            scales[c] = max_float(scales[c], fabsf(tensor->values[row + c]));
    }
    for (size_t c = 0; c < channels; c++)
        scales[c] = scale_for(scales[c]);
    for (size_t row = 0; row < size; row += channels) {
        for (size_t c = 0; c < channels; c++)
            levels[row + c] = scales[c] ? (int8_t)lrintf(tensor->values[row + c] / scales[c]) : 0;
    }
}

static void dequantize(Tensor *tensor, const int8_t *restrict levels, const float *restrict scales)
{
    size_t channels = tensor->shape.c, size = shape_size(tensor->shape);
    for (size_t row = 0; row < size; row += channels) {
        for (size_t c = 0; c < channels; c++)
            tensor->values[row + c] = levels[row + c] * scales[c];
    }
}

void model_set_storage(Model *model, Storage storage)
{
    if (storage == STORAGE_INT8 && model->storage != storage)
        model->bf16_dice_cost = model->int8_dice_cost = NAN;
    model->storage = storage;
    for (size_t i = 0; i < model->state.count; i++) {
        Tensor *tensor = model->state.tensors[i];
        if (!is_stored_as_int8(model, tensor))
            continue;
        int8_t *levels = xmalloc(shape_size(tensor->shape));
        float *scales = xcalloc(tensor->shape.c, sizeof *scales);
        quantize(tensor, levels, scales);
        dequantize(tensor, levels, scales);
        free(levels);
        free(scales);
    }
}

static StoredTensor add_floats(Contents *contents, const Tensor *tensor)
{
    StoredTensor floats = {tensor->name, tensor->shape, tensor->values};
    return APPEND(contents->tensors, contents->count) = floats;
}

static StoredTensor add_levels(Contents *contents, const Tensor *tensor)
{
    void *values = arena_adopt(&contents->arena, xmalloc(shape_size(tensor->shape)));
    StoredTensor levels = {tensor->name, tensor->shape, values, .int8 = true};
    return APPEND(contents->tensors, contents->count) = levels;
}

static StoredTensor add_scales(Contents *contents, const Tensor *tensor)
{
    StoredTensor scales = {
        .name = arena_adopt(&contents->arena, xasprintf("%s" SCALES_SUFFIX, tensor->name)),
        .shape = {1, 1, 1, tensor->shape.c},
        .values = arena_alloc(&contents->arena, tensor->shape.c * sizeof(float)),
    };
    return APPEND(contents->tensors, contents->count) = scales;
}

static int compare_names(const void *left, const void *right)
{
    const StoredTensor *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static void sort_by_name(Contents *contents)
{
    if (contents->tensors)
        qsort(contents->tensors, contents->count, sizeof *contents->tensors, compare_names);
}

/* The same values, under the name that they have in the file. */
static Tensor named_in_file(Contents *contents, const char *prefix, const Tensor *tensor)
{
    Tensor alias = *tensor;
    alias.name = arena_adopt(&contents->arena, xasprintf("%s%s", prefix, tensor->name));
    return alias;
}

static void add_model(Contents *contents, const Model *model, const char *prefix)
{
    for (size_t i = 0; i < model->state.count; i++) {
        Tensor tensor = named_in_file(contents, prefix, model->state.tensors[i]);
        if (is_stored_as_int8(model, &tensor)) {
            int8_t *levels = add_levels(contents, &tensor).values;
            quantize(&tensor, levels, add_scales(contents, &tensor).values);
        } else if (tensor.role != ROLE_OPTIMIZER) {
            add_floats(contents, &tensor);
        }
    }
}

Contents contents_of(const Model *model)
{
    Contents contents = {0};
    add_model(&contents, model, "");
    if (model->depth_model)
        add_model(&contents, model->depth_model, DEPTH_MODEL_PREFIX);
    sort_by_name(&contents);
    return contents;
}

static bool read_int8(Contents *contents, const Safetensors *file, Tensor *tensor, Error *error)
{
    StoredTensor levels = add_levels(contents, tensor), scales = add_scales(contents, tensor);
    if (!safetensors_read_stored(file, levels, error) ||
        !safetensors_read_stored(file, scales, error))
        return false;
    dequantize(tensor, levels.values, scales.values);
    return all_finite(tensor->values, shape_size(tensor->shape)) ||
           failure(error, ERROR_INVALID, "%s: tensor '%s' is infinite once it is scaled",
                   safetensors_path(file), tensor->name);
}

static bool read_model(Contents *contents, const Safetensors *file, Model *model,
                       const char *prefix, Error *error)
{
    for (size_t i = 0; i < model->state.count; i++) {
        Tensor tensor = named_in_file(contents, prefix, model->state.tensors[i]);
        bool int8 = safetensors_is_int8(file, tensor.name);
        if (int8)
            model->storage = STORAGE_INT8;
        if (int8 ? !read_int8(contents, file, &tensor, error)
                 : !safetensors_read_stored(file, add_floats(contents, &tensor), error))
            return false;
    }
    return true;
}

bool contents_read(Contents *contents, const Safetensors *file, Model *model, Error *error)
{
    *contents = (Contents){0};
    if (!read_model(contents, file, model, "", error) ||
        (model->depth_model &&
         !read_model(contents, file, model->depth_model, DEPTH_MODEL_PREFIX, error)))
        return false;
    sort_by_name(contents);
    return safetensors_holds_only(file, contents->tensors, contents->count, error);
}

void contents_free(Contents *contents)
{
    free(contents->tensors);
    arena_free(&contents->arena);
}
