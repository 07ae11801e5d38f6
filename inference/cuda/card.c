#include "inference/cuda/card.h"

#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

static Card *whole(Card *card)
{
    return card->lessor ? card->lessor : card;
}

const KernelSet *card_lease(const KernelSet *kernels)
{
    Card *card = whole((Card *)kernels), *lease = xmalloc(sizeof *lease);
    *lease = (Card){
        .kernels = card->kernels,
        .index = card->index,
        .capability = card->capability,
        .half = card->half,
        .lessor = card,
        .stream = card->stream,
        .cublas = card->cublas,
        .cudnn = card->cudnn,
        .failing = ATOMIC_FLAG_INIT,
    };
    memcpy(lease->name, card->name, sizeof lease->name);
    return &lease->kernels;
}

void card_enter(Card *card)
{
    pthread_mutex_lock(&whole(card)->lock);
    CUDA(card, cudaSetDevice(card->index));
}

void card_leave(Card *card)
{
    pthread_mutex_unlock(&whole(card)->lock);
}

void card_fail(Card *card, const char *format, ...)
{
    if (atomic_flag_test_and_set(&card->failing)) {
        while (!card->failed) /* another thread is writing its reason */
            continue;
        return;
    }
    char cause[sizeof card->fault.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(&card->fault, ERROR_SYSTEM, "cuda:%d %s: %s", card->index,
              card->lessor ? "cannot run this model" : "has failed", cause);
    card->failed = true;
}

void card_fail_in(Card *card, const char *call, const char *cause)
{
    card_fail(card, "%s, in %.*s", cause, (int)strcspn(call, "("), call);
}

bool card_check(const Card *card, Error *error)
{
    if (card->lessor && !card_check(card->lessor, error))
        return false;
    if (!card->failed)
        return true;
    *error = card->fault;
    return false;
}

/* Of the runtime's errors, only a lack of memory is sure to leave the card usable. */
bool card_note(Card *card, cudaError_t status, const char *call)
{
    if (status == cudaSuccess)
        return true;
    if (card->lessor && !card->failed && status != cudaErrorMemoryAllocation)
        card_fail_in(card->lessor, call, cudaGetErrorString(status));
    card_fail_in(card, call, cudaGetErrorString(status));
    return false;
}

void *card_allocate(Card *card, size_t size)
{
    void *block = NULL;
    CUDA(card, cudaMalloc(&block, max_size(size, 1)));
    return block;
}

/* cudaMemcpy() would use the default stream, which ours do not wait for. */
static void copy(Card *card, void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    CUDA(card, cudaMemcpyAsync(to, from, size, kind, card->stream));
    CUDA(card, cudaStreamSynchronize(card->stream));
}

void card_upload(Card *card, void *to, const void *from, size_t size)
{
    copy(card, to, from, size, cudaMemcpyHostToDevice);
}

void card_download(Card *card, void *to, const void *from, size_t size)
{
    copy(card, to, from, size, cudaMemcpyDeviceToHost);
}
