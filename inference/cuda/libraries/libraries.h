/* NVIDIA's libraries: finding them whole, opening them on a card, and noting their failures as
 * CUDA() does. */
#pragma once

#include <cublasLt.h>

#include "inference/cuda/kernel.h"
#include "inference/cuda/libraries/descriptors.h"
#include "inference/cuda/plugin.h"

extern const Kernel cublas_kernels[], cudnn_kernels[], sdpa_kernels[];

/* sdpa.c. Whether cuDNN should have an engine for this attention, or this gradient of one. */
bool suits_sdpa(const Node *node);

/* parts.c. Loads the parts of cuDNN that we use. It must pass before any call of cuDNN's. */
bool cudnn_load_parts(Error *error);

/* These need no card. */
bool libraries_check(Error *error);
bool libraries_read_versions(CudaVersions *versions, Error *error);

/* These need the card entered. */
void libraries_open(Card *card);
char *libraries_describe_card(const Card *card, Error *error);

#define CUBLAS(card, call) \
    cublas_note(card, (card)->failed ? CUBLAS_STATUS_NOT_INITIALIZED : (call), #call)
bool cublas_note(Card *card, cublasStatus_t status, const char *call);

#define CUDNN(card, call) cudnn_note(card, (card)->failed ? CUDNN_STATUS_NOT_INITIALIZED : (call))
bool cudnn_note(Card *card, cudnnStatus_t status);
