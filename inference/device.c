#include "inference/device.h"

#include <string.h>

#include "base/cores.h"
#include "inference/backend.h"
#include "inference/cpu/cpu.h"
#include "inference/cuda/loader.h"

const char *const precision_names[] = {"auto", "fp32", "bf16", "int8", NULL};

bool device_open(Device *device, const char *name, Precision precision, int threads, Error *error)
{
    if (strcmp(name, "cuda") == 0) {
        const CudaPlugin *cuda = cuda_load(error);
        *device = (Device){cuda ? cuda->open_card(0, error) : NULL, precision,
                           threads ? threads : available_cores()};
        return device->kernels != NULL;
    }
    if (strcmp(name, "auto") != 0 && strcmp(name, "cpu") != 0)
        return failure(error, ERROR_USAGE, "'%s' is no device: use auto, cpu or cuda[:N]", name);
    if (precision == PRECISION_INT8)
        return failure(error, ERROR_UNSUPPORTED,
                       "this release has no int8 kernels; use bf16 or fp32");

    *device = (Device){cpu_choose_kernels(error), precision, threads ? threads : available_cores()};
    return device->kernels != NULL;
}

const char *device_name(const Device *device)
{
    return device->kernels->backend->name;
}

const char *device_kernels(const Device *device)
{
    return device->kernels->name;
}

bool device_check(const Device *device, Error *error)
{
    const Backend *backend = device->kernels->backend;
    return !backend->check || backend->check(device, error);
}

bool device_accelerates(const Device *device, Precision precision)
{
    return precision == PRECISION_FP32 ||
           (precision == PRECISION_BF16 && device->kernels->multiplies_bf16);
}
