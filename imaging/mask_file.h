/* Ground-truth masks, as annotation tools and data sets really save them. */
#pragma once

#include "imaging/format.h"
#include "imaging/mask.h"
#include "imaging/warnings.h"

/* Which pixels are the polyp. A zeroed Foreground leaves that to the reader. */
typedef struct {
    enum {
        FOREGROUND_AUTO,
        FOREGROUND_VALUE,  /* a grey value or a palette index */
        FOREGROUND_COLOUR, /* 0xRRGGBB */
    } kind;
    uint32_t value;
} Foreground;

/* Reads "auto", a number of up to five digits, "#rrggbb", "rrggbb", "r,g,b", or a name such as
 * "black" or "red". Anything else is ERROR_USAGE. */
bool foreground_parse(const char *text, Foreground *foreground, Error *error);

/* How a file was read. */
typedef struct {
    char rule[96]; /* "values above 127" */
    Warnings warnings;
} MaskNotes;

/* The mask is upright. A file that could mean several things is ERROR_INVALID, and the message says
 * what to pass as `foreground`. `notes` may be NULL. On failure there is nothing to free. */
bool mask_read(Bytes file, size_t max_pixels, Foreground foreground, Mask *mask, MaskNotes *notes,
               Error *error);
