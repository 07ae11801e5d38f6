#include "inference/device.h"

#include <stdio.h>
#include <string.h>

#include "base/cores.h"
#include "inference/backend.h"
#include "inference/cpu/cpu.h"
#include "inference/cuda/loader.h"

const char *const precision_names[] = {"auto", "fp32", "bf16", "int8", NULL};

int device_count_cards(Error *error)
{
    const CudaPlugin *cuda = cuda_load(error);
    return cuda ? cuda->count_cards(error) : 0;
}

bool device_move_to_card(Device *device, int index, Error *error)
{
    const CudaPlugin *cuda = cuda_load(error);
    device->kernels = cuda ? cuda->open_card(index, error) : NULL;
    return device->kernels != NULL;
}

static bool open_first_card(Device *device, Error *error)
{
    device->any_card = true;
    for (int i = 0, count = device_count_cards(error); i < count; i++) {
        if (device_move_to_card(device, i, error))
            return true;
    }
    return false;
}

static bool open_cpu(Device *device, Error *error)
{
    *device = (Device){cpu_choose_kernels(error), device->precision, device->threads};
    return device->kernels != NULL;
}

/* The N of "cuda:N", or -1. */
static int card_number(const char *name)
{
    char digits[4];
    int length = 0;
    sscanf(name, "cuda:%3[0-9]%n", digits, &length);
    return length > 0 && !name[length] ? (int)strtol(digits, NULL, 10) : -1;
}

bool device_open(Device *device, const char *name, Precision precision, int threads, Error *error)
{
    *device = (Device){NULL, precision, threads ? threads : available_cores(),
                       .automatic = strcmp(name, "auto") == 0};
    if (precision == PRECISION_INT8 && strncmp(name, "cuda", strlen("cuda")) == 0)
        return failure(error, ERROR_USAGE, "int8 runs only on the CPU; on a card use bf16 or fp32");
    if (precision == PRECISION_INT8 && device->automatic) {
        error_set(error, ERROR_NOT_FOUND, "int8 runs only there");
        return open_cpu(device, error);
    }
    if (device->automatic)
        return open_first_card(device, error) || open_cpu(device, error);
    if (strcmp(name, "cpu") == 0)
        return open_cpu(device, error);
    if (strcmp(name, "cuda") == 0)
        return open_first_card(device, error);
    if (card_number(name) >= 0)
        return device_move_to_card(device, card_number(name), error);
    return failure(error, ERROR_USAGE, "'%s' is no device: use auto, cpu or cuda[:N]", name);
}

bool device_is_card(const Device *device)
{
    return device->kernels->backend != &cpu_backend;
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
           (precision == PRECISION_BF16 && device->kernels->multiplies_bf16) ||
           (precision == PRECISION_INT8 && device->kernels->multiplies_int8);
}
