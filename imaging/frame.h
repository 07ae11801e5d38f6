/* A frame as the network needs it: upright 8-bit RGB, its field of view found, and decoded no
 * larger than necessary. Training and serving both read frames through here. */
#pragma once

#include "imaging/format.h"
#include "imaging/image.h"

typedef enum {
    CROP_AUTO, /* to the endoscope's field of view */
    CROP_NONE,
} Crop;

/* Indexed by Crop, and ending in NULL. */
extern const char *const crop_names[];

typedef struct {
    size_t max_pixels;
    Crop crop;
    int min_side; /* a JPEG may be decoded smaller while its field of view keeps this many pixels
                     each way; 0 asks for every pixel */
} FrameOptions;

typedef struct {
    Size size;          /* the file's own, upright */
    Rect field_of_view; /* within `size` */
    Image image;        /* smaller than `size` if it was shrunk in decoding */
    Window extent;      /* where the whole frame lies in `image` */
} Frame;

/* On failure there is nothing to free. */
bool frame_read(Bytes file, const FrameOptions *options, Frame *frame, Error *error);
void frame_free(Frame *frame);

/* Fills `target` with the part of the frame that `crop` names, in the frame's own coordinates. */
void frame_resize(const Frame *frame, Rect crop, Image *target);

/* The whole picture at its own size. On failure there is nothing to free. */
bool image_read(Bytes file, size_t max_pixels, Image *image, Error *error);
