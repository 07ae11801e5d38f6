#include "inference/cuda/libraries/trial.h"

bool trial_passes(Card *card, Attempt *attempt, const void *choice, const size_t bytes[SLOTS])
{
    if (card->description)
        return true;
    void *addresses[SLOTS];
    for (Slot slot = 0; slot < SLOTS; slot++)
        addresses[slot] = bytes[slot] > 0 ? card_allocate(card, bytes[slot]) : NULL;
    bool taken = !card->failed && attempt(choice, card, addresses);
    CUDA(card, cudaStreamSynchronize(card->stream));
    for (Slot slot = 0; slot < SLOTS; slot++)
        cudaFree(addresses[slot]);
    return taken;
}
