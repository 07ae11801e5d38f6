/* Where and how a graph runs. A back end is one record; models never see it. */
#pragma once

#include "base/error.h"

typedef enum {
    PRECISION_AUTO, /* for callers to resolve: see model_precision() */
    PRECISION_FP32,
    PRECISION_BF16, /* the factors of convolutions are rounded; sums and all else stay fp32 */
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
} Device;

/* Opens "auto", "cpu" or "cuda[:N]" with its best kernels. Zero threads means all cores. */
bool device_open(Device *device, const char *name, Precision precision, int threads, Error *error);

const char *device_name(const Device *device);    /* "cpu" */
const char *device_kernels(const Device *device); /* "avx2" */

/* Whether the hardware multiplies in this precision. Otherwise it is emulated, and no faster. */
bool device_accelerates(const Device *device, Precision precision);
