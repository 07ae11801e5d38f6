/* One frame of a data set, and where its labels are. */
#pragma once

#include "imaging/image.h"
#include "imaging/mask_file.h"

typedef struct {
    const char *name; /* the frame's path below the images folder, without its extension */
    const char *image;
    const char *mask;  /* for messages, and need not be a file; NULL if the data set has no masks */
    const char *depth; /* NULL if it has no depth maps */

    const Mask *drawn;     /* from an export; an empty one with no size takes its frame's */
    Foreground foreground; /* the data set's own choice, for a caller that makes none */
} Sample;

typedef struct {
    size_t max_pixels;
    Foreground foreground;
    Size frame; /* zero if it is not known */
} TruthOptions;

/* Reads the sample's mask, and leaves in `source` bytes that determine it: its file's, if it has
 * one. The error names the mask. On failure only `source` is to be freed. */
bool sample_read_mask(const Sample *sample, TruthOptions options, Buffer *source, Mask *mask,
                      MaskNotes *notes, Error *error);

/* The same for its depth map, which must have the frame's size if that is given. */
bool sample_read_depth(const Sample *sample, TruthOptions options, Buffer *source, Map *depth,
                       Error *error);

/* By name, with numbers by value: "9" comes before "10". */
void samples_sort(Sample *samples, size_t count);
