#include "training/card.h"

#include "base/log.h"
#include "base/numbers.h"
#include "training/cuda/plugin.h"

Precision training_precision(const Device *device)
{
    Precision asked = device->precision;
    if (!device_is_card(device))
        return asked == PRECISION_BF16 ? PRECISION_BF16 : PRECISION_FP32;
    if (cuda_training()->has_bf16(device))
        return asked == PRECISION_FP32 ? PRECISION_FP32 : PRECISION_BF16;
    if (asked == PRECISION_BF16)
        log_warning("this card has no bf16, and fp16 cannot hold gradients, so it trains in fp32");
    return PRECISION_FP32;
}

void card_choose_options(const Device *device, Examples examples, StepOptions *options)
{
    log_info("the card trains in %s", precision_names[device->precision]);

    size_t bytes = 0;
    for (size_t i = 0; i < examples.count; i++)
        bytes += example_bytes(&examples.items[i]);
    /* A share of all its memory and not of what is free, so that a resumed run chooses alike. */
    size_t room = cuda_training()->memory(device) / 2;
    if (bytes <= room)
        options->resident = examples;
    else
        log_warning("the frames take %zu MiB, which is over half of the card's memory; the CPU "
                    "will augment them, and the card may have to wait for it",
                    divide_up(bytes, 1 << 20));
}
