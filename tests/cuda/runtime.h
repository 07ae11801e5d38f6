/* A stand-in for the CUDA runtime, as strict as it can be made. Work waits in its stream until the
 * host synchronises, the card's memory starts as NaN and is out of the host's reach, and whatever a
 * recording forbids ends the process.
 *
 *     STAND_IN_CARDS=90,75    the cards' capabilities; one H100 by default, and none if it is empty
 *     STAND_IN_CORRUPT=BYTES  the last card negates the last value of each output, in a run that
 *                             sends it at least that much
 *     STAND_IN_FAULT=PATH     from when that file exists, every card reports an illegal address
 *     STAND_IN_IDLE=1         work is queued and traced, but never done
 *     STAND_IN_MEMORY=BYTES   what each card has
 *     STAND_IN_TRACE=PATH     gets a line for each replay: the card, its steps, and the bytes sent
 *     STAND_IN_REFUSE=LIST    what the libraries have no engine for: products, convolutions,
 *                             fusions, attention, backward (attention's gradient), or
 *                             first-choices, which leaves cuDNN's fallback
 */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

/* For the libraries' stand-ins. The arguments are copied. */
void stream_enqueue(cudaStream_t stream, void run(const void *arguments), const void *arguments,
                    size_t size);

/* Of the calling thread's card. */
int current_capability(void);
bool lies_on_card(const void *start, size_t size);

void forbid_while_capturing(const char *call);
