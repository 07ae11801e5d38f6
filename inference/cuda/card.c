#include "inference/cuda/card.h"

#include <stdarg.h>
#include <string.h>

#include "base/numbers.h"

void card_enter(Card *card)
{
    pthread_mutex_lock(&card->lock);
    CUDA(card, cudaSetDevice(card->index));
}

void card_leave(Card *card)
{
    pthread_mutex_unlock(&card->lock);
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
    error_set(&card->fault, ERROR_SYSTEM, "cuda:%d has failed: %s", card->index, cause);
    card->failed = true;
}

void card_fail_in(Card *card, const char *call, const char *cause)
{
    card_fail(card, "%s, in %.*s", cause, (int)strcspn(call, "("), call);
}

bool card_check(const Card *card, Error *error)
{
    if (!card->failed)
        return true;
    *error = card->fault;
    return false;
}

bool card_note(Card *card, cudaError_t status, const char *call)
{
    if (status != cudaSuccess)
        card_fail_in(card, call, cudaGetErrorString(status));
    return status == cudaSuccess;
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
