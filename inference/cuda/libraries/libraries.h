/* NVIDIA's libraries on one card: opening them, and noting their failures as CUDA() does. */
#pragma once

#include <cublasLt.h>

#include "inference/cuda/card.h"

enum {
    MAX_WORKSPACE = 32 << 20 /* bytes, for one call of a library */
};

/* With the card entered. */
void libraries_open(Card *card);

#define CUBLAS(card, call) \
    cublas_note(card, (card)->failed ? CUBLAS_STATUS_NOT_INITIALIZED : (call), #call)
bool cublas_note(Card *card, cublasStatus_t status, const char *call);
