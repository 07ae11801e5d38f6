/* Finding and opening cards. */
#include "inference/cuda/plugin.h"

#include "base/numbers.h"
#include "base/version.h"
#include "inference/cuda/kernel.h"
#include "inference/cuda/libraries/libraries.h"

enum {
    MAX_CARDS = 64,
    OLDEST_CAPABILITY = 75,
    FIRST_WITH_BF16 = 80,
};

static int count_cards(Error *error)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess)
        return min_int(count, MAX_CARDS);

    int driver = 0; /* the runtime calls a missing driver "insufficient" */
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        error_set(error, ERROR_NOT_FOUND, CUDA_NO_DRIVER);
    else
        error_set(error, status == cudaErrorNoDevice ? ERROR_NOT_FOUND : ERROR_UNSUPPORTED, "%s",
                  cudaGetErrorString(status));
    return 0;
}

static void start_card(Card *card, int index)
{
    *card = (Card){
        .kernels = {&cuda_backend, card->name, .multiplies_bf16 = true, cuda_kernel_tables},
        .index = index,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .failing = ATOMIC_FLAG_INIT,
    };
    struct cudaDeviceProp properties = {0};
    if (!CUDA(card, cudaGetDeviceProperties(&properties, index)))
        return;
    card->capability = 10 * properties.major + properties.minor;
    card->half = card->capability >= FIRST_WITH_BF16 ? TYPE_BF16 : TYPE_FP16;
    snprintf(card->name, sizeof card->name, "%s (sm_%d%s)", properties.name, card->capability,
             card->half == TYPE_FP16 ? ", fp16 for bf16" : "");
    if (card->capability < OLDEST_CAPABILITY)
        card_fail(card, "%s is older than sm_%d", card->name, OLDEST_CAPABILITY);

    card_enter(card);
    /* By default, a thread that waits for the card keeps its core from those that decode frames. */
    CUDA(card, cudaSetDeviceFlags(cudaDeviceScheduleYield));
    CUDA(card, cudaStreamCreateWithFlags(&card->stream, cudaStreamNonBlocking));
    libraries_open(card);
    card_leave(card);
}

static const KernelSet *open_card(int index, Error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Card cards[MAX_CARDS];

    if (!libraries_check(error))
        return NULL;
    int count = count_cards(error);
    if (index >= count) {
        if (count > 0)
            error_set(error, ERROR_NOT_FOUND, "there is no cuda:%d; the last card is cuda:%d",
                      index, count - 1);
        return NULL;
    }
    Card *card = &cards[index];
    pthread_mutex_lock(&lock);
    if (!card->kernels.backend)
        start_card(card, index);
    pthread_mutex_unlock(&lock);
    return card_check(card, error) ? &card->kernels : NULL;
}

static char *describe_card(int index, Error *error)
{
    Card *card = (Card *)open_card(index, error);
    if (!card)
        return NULL;
    card_enter(card);
    char *json = libraries_describe_card(card, error);
    card_leave(card);
    return json;
}

__attribute__((visibility("default"))) const CudaPlugin polypd_cuda = {
    .release = POLYPD_VERSION,
    .count_cards = count_cards,
    .open_card = open_card,
    .read_versions = libraries_read_versions,
    .describe_card = describe_card,
    .lease_card = card_lease,
};
