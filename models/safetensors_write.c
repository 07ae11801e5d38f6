#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "models/floats.h"
#include "models/safetensors.h"

enum {
    DATA_ALIGNMENT = 8 /* lets other readers map the file and use it in place */
};

static bool describe_metadata(json_t *header, const Metadata *metadata, Error *error)
{
    json_t *rows = json_object();
    json_object_set_new(header, "__metadata__", rows);
    for (const Metadata *row = metadata; row && row->key; row++) {
        if (row->value && json_object_set_new(rows, row->key, json_string(row->value)) != 0)
            return failure(error, ERROR_INVALID, "its '%s' is not UTF-8", row->key);
    }
    return true;
}

static void describe_tensors(json_t *header, const StoredTensor *tensors, size_t count)
{
    json_int_t begin = 0;
    for (const StoredTensor *tensor = tensors; tensor < tensors + count; tensor++) {
        Shape shape = tensor->shape;
        json_int_t end = begin + (json_int_t)stored_bytes(*tensor);
        json_object_set_new(header, tensor->name,
                            json_pack("{s:s, s:[iiii], s:[II]}", "dtype",
                                      tensor->int8 ? "I8" : "F32", "shape", shape.n, shape.h,
                                      shape.w, shape.c, "data_offsets", begin, end));
        begin = end;
    }
}

static bool append_header(Buffer *contents, const json_t *header, Error *error)
{
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    uint64_t padded = round_up(length, DATA_ALIGNMENT);
    if (padded > SAFETENSORS_MAX_HEADER) {
        return failure(error, ERROR_TOO_LARGE, "its header would pass the limit of %d bytes",
                       SAFETENSORS_MAX_HEADER);
    }
    buffer_append(contents, &padded, sizeof padded);
    char *text = memset(buffer_reserve(contents, padded), ' ', padded);
    json_dumpb(header, text, length, JSON_COMPACT);
    contents->size += padded;
    return true;
}

static bool encode(Buffer *contents, const StoredTensor *tensors, size_t count,
                   const Metadata *metadata, Error *error)
{
    json_t *header = json_object();
    bool ok = describe_metadata(header, metadata, error);
    describe_tensors(header, tensors, count);
    ok = ok && append_header(contents, header, error);
    json_decref(header);

    for (const StoredTensor *tensor = tensors; ok && tensor < tensors + count; tensor++) {
        if (!tensor->int8 && !all_finite(tensor->values, shape_size(tensor->shape)))
            return failure(error, ERROR_INVALID, "tensor '%s' holds NaN or infinity", tensor->name);
        buffer_append(contents, tensor->values, stored_bytes(*tensor));
    }
    return ok;
}

bool safetensors_write_stored(const char *path, const StoredTensor *tensors, size_t count,
                              const Metadata *metadata, Error *error)
{
    Buffer contents = {0};
    bool ok = encode(&contents, tensors, count, metadata, error)
                  ? file_write(path, buffer_bytes(&contents), WRITE_DURABLE, error)
                  : failure_within(error, "cannot write %s", path);
    buffer_free(&contents);
    return ok;
}

StoredTensor *state_as_stored(const State *state)
{
    StoredTensor *tensors = xcalloc(state->count, sizeof *tensors);
    for (size_t i = 0; i < state->count; i++) {
        const Tensor *tensor = state->tensors[i];
        tensors[i] = (StoredTensor){tensor->name, tensor->shape, tensor->values};
    }
    return tensors;
}

bool safetensors_write(const char *path, const State *state, const Metadata *metadata, Error *error)
{
    StoredTensor *tensors = state_as_stored(state);
    bool ok = safetensors_write_stored(path, tensors, state->count, metadata, error);
    free(tensors);
    return ok;
}
