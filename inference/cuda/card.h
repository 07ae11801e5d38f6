/* One GPU, and the first thing that went wrong on it.
 *
 * After most CUDA errors the process can never use the card again. So no caller unwinds from one:
 * the card records it, CUDA() skips every later call, and device_check() reports it. A lease (see
 * inference/lease.h) is a second record of the same card, with a failure of its own. */
#pragma once

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdatomic.h>

#include "inference/backend.h"

typedef struct Card {
    KernelSet kernels; /* first, so that a device leads to its card */
    int index;
    int capability;   /* 90 for sm_90 */
    ElementType half; /* what PRECISION_BF16 means here */
    char name[320];
    struct Card *lessor; /* of a lease, which uses that one's lock; otherwise NULL */

    /* Held while compiling and while kernels are launched or recorded, since neither the libraries'
     * handles nor their plans are thread-safe. Replaying a recording needs no lock. */
    pthread_mutex_t lock;
    cudaStream_t stream; /* for copies, under the lock */
    struct cublasLtContext *cublas;
    struct cudnnContext *cudnn;
    void *description; /* cuDNN's, in place of its handle, to plan for a card that is not there */

    atomic_flag failing;
    atomic_bool failed;
    Error fault;
} Card;

extern const Backend cuda_backend;

static inline Card *card_of(const Device *device)
{
    return (Card *)device->kernels;
}

const KernelSet *card_lease(const KernelSet *kernels);

/* Takes the lock, and makes this the calling thread's current card. */
void card_enter(Card *card);
void card_leave(Card *card);

void card_fail(Card *card, const char *format, ...) PRINTF_LIKE(2);
bool card_check(const Card *card, Error *error);

/* Whether the call was made, and succeeded. */
#define CUDA(card, call) card_note(card, (card)->failed ? cudaErrorUnknown : (call), #call)
bool card_note(Card *card, cudaError_t status, const char *call);

/* `call` is its source text, of which the function's name is reported. */
void card_fail_in(Card *card, const char *call, const char *cause);

/* NULL once the card has failed. Release with cudaFree(). */
void *card_allocate(Card *card, size_t size);

/* These return when the bytes have arrived. */
void card_upload(Card *card, void *to, const void *from, size_t size);
void card_download(Card *card, void *to, const void *from, size_t size);
