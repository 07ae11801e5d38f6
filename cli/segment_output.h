/* The files that `segment` writes for a frame, and how it knows them again.
 *
 * Each is a PNG with one text chunk, called "polypd", of four lines:
 *
 *     1 seal=9ae0daaf/1207                  the note's version; CRC-32 and length of the picture
 *     size=574x500 polyps=1 area=5120 ...   what was found, so that a rerun need not look again
 *     model=3f2a9c1e77d0 threshold=0.5 ...  its origin: the model and the options,
 *     input=5d41... place=c0ffee12          and hashes of the frame's file and of its path
 *
 * The seal tells our own file from one that someone has corrected in an editor that keeps text
 * chunks. The note holds no name, and nothing that was copied from the frame's file. */
#pragma once

#include "pipeline/segmenter.h"

typedef struct {
    const char *name;   /* as in --include; the mask has none */
    const char *suffix; /* after the frame's stem */
    Wanted wanted;      /* 0 for the mask, which is written if the model gives one */
} OutputKind;

enum {
    OUTPUT_KINDS = 4
};

/* The mask comes last, and so appears only once the rest is there. */
extern const OutputKind output_kinds[OUTPUT_KINDS];
#define MASK_OUTPUT (&output_kinds[OUTPUT_KINDS - 1])

static inline bool output_is_wanted(const OutputKind *kind, unsigned wanted)
{
    return kind == MASK_OUTPUT ? !(wanted & WITHOUT_MASK) : kind->wanted & wanted;
}

/* To be freed. */
char *output_path(const char *folder, const char *name, const OutputKind *kind);

typedef struct {
    Size size;
    size_t polyps, area;
    double score; /* of the best polyp; 0 without one */
} Findings;

Findings findings_of(const Segmentation *result);

/* A frame is known by its contents or by its place, so it may be edited or moved, but not both. */
typedef struct {
    const char *settings; /* one line */
    char input[33], place[9];
} Origin;

Origin origin_of(const char *settings, const char *frame_path, Bytes frame);

typedef enum {
    OUTPUT_ABSENT,
    OUTPUT_FOREIGN,  /* not ours, or changed since */
    OUTPUT_TAKEN,    /* ours, for another frame with the same stem */
    OUTPUT_OUTDATED, /* ours, from other settings or from the frame as it was */
    OUTPUT_CURRENT,
} OutputState;

/* Sets `findings` for a current file. With a NULL origin, none is. */
OutputState output_inspect(const char *path, const Origin *origin, Findings *findings);

bool output_write(const char *path, const OutputKind *kind, const Segmentation *result,
                  const Origin *origin, Error *error);
