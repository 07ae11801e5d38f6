/* Where and how a graph runs. A back end is one record; models never see it. */
#pragma once

#include "base/error.h"

typedef enum {
    PRECISION_AUTO, /* for callers to resolve: see model_precision() */
    PRECISION_FP32,
    PRECISION_BF16, /* 16 bits where the back end gains by them; sums and state stay fp32 */
    PRECISION_INT8, /* for large linear layers on the CPU; the rest in bf16 if that is faster */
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
    bool any_card;   /* no card was named, so the others may serve beside this one */
    bool automatic;  /* no card was asked for, so the CPU may stand in for this one */
} Device;

/* Opens "auto", "cpu", "cuda" (the first card that works) or "cuda:N", with its best kernels. Zero
 * threads means all cores. When "auto" settles for the CPU, it leaves the reason in the error:
 * ERROR_NOT_FOUND if the machine simply has no card, or none could be of use. */
bool device_open(Device *device, const char *name, Precision precision, int threads, Error *error);

/* The cards that are installed, usable or not. 0, and the reason, if there is none. */
int device_count_cards(Error *error);

/* The same settings on cuda:INDEX. */
bool device_move_to_card(Device *device, int index, Error *error);

bool device_is_card(const Device *device);

const char *device_name(const Device *device);    /* "cpu" */
const char *device_kernels(const Device *device); /* "avx2" */

/* A card's first failure is final: from then on, compiling and running on it do nothing. */
bool device_check(const Device *device, Error *error);

/* Whether the hardware multiplies in this precision. Otherwise it is emulated, and no faster. */
bool device_accelerates(const Device *device, Precision precision);
