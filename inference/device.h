/* Where and how a graph runs. A back end is one record; models never see it. */
#pragma once

#include "base/error.h"

typedef enum {
    PRECISION_AUTO, /* for callers to resolve: see model_precision() */
    PRECISION_FP32,
    PRECISION_BF16, /* 16 bits where the back end gains by them; sums and state stay fp32 */
    PRECISION_INT8,
} Precision;

/* Indexed by Precision, and ending in NULL. */
extern const char *const precision_names[];

typedef struct Backend Backend;
typedef struct KernelSet KernelSet;

typedef struct {
    const KernelSet *kernels;
    Precision precision;
    int threads;
    bool unrecorded; /* a card launches each kernel itself, and replays no recording: for checks */
} Device;

/* Opens "auto", "cpu" or "cuda[:N]" with its best kernels. Zero threads means all cores. */
bool device_open(Device *device, const char *name, Precision precision, int threads, Error *error);

const char *device_name(const Device *device);    /* "cpu" */
const char *device_kernels(const Device *device); /* "avx2" */

/* A card's first failure is final: from then on, compiling and running on it do nothing. */
bool device_check(const Device *device, Error *error);

/* Whether the hardware multiplies in this precision. Otherwise it is emulated, and no faster. */
bool device_accelerates(const Device *device, Precision precision);
