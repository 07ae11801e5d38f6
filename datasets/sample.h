/* One frame of a data set, and where its labels are. */
#pragma once

#include "imaging/mask_file.h"

typedef struct {
    const char *name; /* the frame's path below the images folder, without its extension */
    const char *image;
    const char *mask;  /* for messages, and need not be a file; NULL if the data set has no masks */
    const char *depth; /* NULL if it has no depth maps */

    const Mask *drawn;     /* from an export; an empty one may have no size */
    Foreground foreground; /* the data set's own choice, for a caller that makes none */
} Sample;

typedef struct {
    size_t max_pixels;
    Foreground foreground;
    Size frame; /* for a mask that has no size of its own */
} TruthOptions;

/* Reads the sample's mask, and leaves in `source` bytes that determine it: its file's, if it has
 * one. The error names the mask. On failure only `source` is to be freed. */
bool sample_read_mask(const Sample *sample, TruthOptions options, Buffer *source, Mask *mask,
                      MaskNotes *notes, Error *error);

/* By name, with numbers by value: "9" comes before "10". */
void samples_sort(Sample *samples, size_t count);
