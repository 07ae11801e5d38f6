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

/* Writes every tensor as F32 with four axes, durably. Equal input gives equal bytes. Values that
 * are not finite are refused, so a file that can be read is never lost to one that cannot. */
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

/* NULL if there is no such key. Valid until the file is closed. */
const char *safetensors_metadata(const Safetensors *file, const char *key);

/* The named tensor's; of rank -1 if there is none. */
Axes safetensors_axes(const Safetensors *file, const char *name);

/* Reads the named tensor, which must have exactly these axes, be F32, F16 or BF16, and hold only
 * finite values. */
bool safetensors_read(const Safetensors *file, const char *name, Axes axes, float *values,
                      Error *error);

/* Reads every tensor of the state. The file must hold those and no others. After a failure the
 * state may be partly overwritten. */
bool safetensors_fill(const Safetensors *file, State *state, Error *error);
