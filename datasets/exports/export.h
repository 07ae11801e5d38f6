/* What every annotation format comes down to: named pictures, each with labelled marks. A format's
 * reader fills this in, and needs to know neither where the pictures are nor which marks count. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "datasets/problems.h"
#include "imaging/mask.h"
#include "imaging/warnings.h"

typedef enum {
    MARK_OUTLINE, /* a brush region, a mask, a polygon or an ellipse */
    MARK_BOX,
    MARK_POINTER, /* a point or a line: something is there, but it has no area */
} MarkKind;

typedef struct {
    MarkKind kind;
    const char *label; /* "" if it has none */
    Mask mask;
} Mark;

typedef struct {
    const char *picture; /* as the export spells it: a name, a path or a URL */
    const char *subset;  /* a folder that the picture may be in, or NULL */
    Size size;           /* of every mark; zero if the export does not say */
    Mark *marks;
    size_t mark_count;
} Drawing;

typedef struct {
    const char *path;
    Drawing *drawings;
    size_t count;
    bool empty_is_meant; /* a drawing without marks was submitted, and is not just unfinished */

    size_t runs;   /* in all marks */
    size_t faults; /* that have become problems */
    Arena *arena;
    Problems *problems;
    Warnings *warnings;
} Export;

/* Copies the strings. The drawing moves when the next one is added. */
Drawing *export_add_drawing(Export *export, const char *picture, const char *subset);

/* Fails unless the numbers are a size that a frame can have, and the one that it has been given. */
bool drawing_set_size(Drawing *drawing, double width, double height, Error *error);

/* Takes over the mask, also on failure. The label may be NULL. */
bool export_add_mark(Export *export, Drawing *drawing, Mark mark, Error *error);

/* For a shape drawn by its corners, which becomes a mere pointer if it covers no pixel. */
static inline Mark mark_of_shape(MarkKind kind, const char *label, Mask mask)
{
    return (Mark){mask.count > 0 ? kind : MARK_POINTER, label, mask};
}

/* Turns an error in one drawing into a problem, so that reading can go on and find the others.
 * Returns false if it cannot, because the error is about a limit. */
bool export_go_on(Export *export, const char *drawing, Error *error);

void export_free(Export *export);

/* The readers. `text` is the file's, and JSON is UTF-8. */
bool label_studio_read(Export *export, Bytes text, Error *error);
bool coco_read(Export *export, Bytes text, Error *error);
bool cvat_xml_read(Export *export, Bytes text, Error *error);
bool cvat_masks_read(Export *export, Bytes labelmap, Error *error);
