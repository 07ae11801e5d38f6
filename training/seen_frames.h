/* The frames that shaped a model, which its provenance records so that a test on them can be told
 * from a test on new ones.
 *
 * The record is "seen_frames": the fingerprints in base64, each as two little-endian 64-bit
 * numbers. A provenance holds those of the models that it was made from, and their records count
 * too. */
#pragma once

#include "training/corpus.h"

typedef struct {
    Fingerprint *items; /* sorted; for the owner to free */
    size_t count;
} SeenFrames;

/* Adds the record to an otherwise complete provenance, without the frames that it already names. */
void seen_frames_record(json_t *provenance, const Corpus *training, const Corpus *validation);

/* Empty if the provenance has no record. */
SeenFrames seen_frames_read(const json_t *provenance);

bool seen_frames_hold(const SeenFrames *seen, Fingerprint frame);
