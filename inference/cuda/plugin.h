/* The CUDA back end is one optional shared object, so that polypd itself links nothing of NVIDIA's.
 * This record is all that it exports. It calls back into the engine, so it works only with the
 * release that it was built with. */
#pragma once

#include "inference/backend.h"

#define CUDA_PLUGIN_FILE "libpolypd-cuda.so"
#define CUDA_PLUGIN_SYMBOL "polypd_cuda"
#define CUDA_NO_DRIVER "no NVIDIA driver is installed"

typedef char VersionText[32];

typedef struct {
    VersionText driver; /* the newest CUDA that it runs, or "none" */
    VersionText runtime, cudnn, cublas;
} CudaVersions;

typedef struct {
    const char *release; /* first, in every release */

    /* 0, and the reason, if there is none. */
    int (*count_cards)(Error *error);

    /* A card stays open until the process ends. */
    const KernelSet *(*open_card)(int index, Error *error);

    /* Needs no card. Fails if cuDNN is incomplete or too old. */
    bool (*read_versions)(CudaVersions *versions, Error *error);

    /* The JSON from which cuDNN can plan for this card without it. The caller frees it. */
    char *(*describe_card)(int index, Error *error);

    /* Of an open card, or of the card of another lease. It ends with free(). */
    const KernelSet *(*lease_card)(const KernelSet *card);
} CudaPlugin;
