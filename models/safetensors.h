/* The safetensors format: a 64-bit length, that many bytes of JSON, then the tensors end to end.
 *
 *     {"__metadata__": {"key": "text"},
 *      "name": {"dtype": "F32", "shape": [3, 3, 16, 32], "data_offsets": [0, 18432]}}
 *
 * Nothing in it can run code. Opening a file checks the whole header and reads no tensor; values
 * then go straight to where the caller wants them. Errors name the file. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "inference/graph/state.h"

enum {
    SAFETENSORS_MAX_HEADER = 16 << 20, /* bytes, metadata included */
    SAFETENSORS_MAX_RANK = 8,
};

/* A table ends in {0}. Text is UTF-8, and a row whose value is NULL is left out. */
typedef struct {
    const char *key, *value;
} Metadata;

/* A tensor of four axes, in F32 or I8. */
typedef struct {
    const char *name;
    Shape shape;
    void *values;
    bool int8;
} StoredTensor;

static inline size_t stored_bytes(StoredTensor tensor)
{
    return shape_size(tensor.shape) * (tensor.int8 ? sizeof(int8_t) : sizeof(float));
}

/* One for each tensor of the state, with its values. The caller frees the array. */
StoredTensor *state_as_stored(const State *state);

/* Writes durably. Equal input gives equal bytes. Values that are not finite are refused, so a file
 * that can be read is never lost to one that cannot. */
bool safetensors_write_stored(const char *path, const StoredTensor *tensors, size_t count,
                              const Metadata *metadata, Error *error);
bool safetensors_write(const char *path, const State *state, const Metadata *metadata,
                       Error *error);

typedef struct {
    int rank;
    uint64_t sizes[SAFETENSORS_MAX_RANK];
} Axes;

typedef struct Safetensors Safetensors;

/* A file that is not safetensors at all is ERROR_UNSUPPORTED; a damaged one, ERROR_INVALID. */
Safetensors *safetensors_open(const char *path, Error *error);
void safetensors_close(Safetensors *file);

const char *safetensors_path(const Safetensors *file);

/* NULL if there is no such key. Valid until the file is closed. */
const char *safetensors_metadata(const Safetensors *file, const char *key);

/* The named tensor's; of rank -1 if there is none. */
Axes safetensors_axes(const Safetensors *file, const char *name);

/* Reads the named tensor, which must have exactly these axes, be F32, F16 or BF16, and hold only
 * finite values. */
bool safetensors_read(const Safetensors *file, const char *name, Axes axes, float *values,
                      Error *error);

bool safetensors_is_int8(const Safetensors *file, const char *name);

/* As safetensors_read(), or else for a tensor of which safetensors_is_int8() holds. */
bool safetensors_read_stored(const Safetensors *file, StoredTensor tensor, Error *error);

/* For after these tensors have been read: fails if the file has any other. */
bool safetensors_holds_only(const Safetensors *file, const StoredTensor *tensors, size_t count,
                            Error *error);

/* Reads every tensor of the state. The file must hold those and no others. After a failure the
 * state may be partly overwritten. */
bool safetensors_fill(const Safetensors *file, State *state, Error *error);
