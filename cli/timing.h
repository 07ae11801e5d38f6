/* Timing the network alone, for `bench` and `compare`. Check the device afterwards. */
#pragma once

#include "base/random.h"
#include "models/model.h"

typedef struct {
    Precision precision;
    size_t runs;
    double median; /* seconds */
    size_t memory; /* of inference: see plan_memory() */
} Timing;

/* A card that has failed does nothing, very fast; that ends the measurement. */
Timing time_work(void (*work)(void *), void *context, const Device *device, double seconds);

Timing time_inference(const Model *model, const Device *device, int batch, double seconds);

/* Noise, because constant input can flatter a processor. */
void draw_images(Random *random, uint8_t *images, int count, int size);
