/* What a call of POST /segment asks for, from any of its body forms and its query. */
#pragma once

#include "base/arena.h"
#include "pipeline/segmenter.h"
#include "server/request.h"

typedef enum {
    OUTPUT_JSON,
    OUTPUT_MASK,
    OUTPUT_DEPTH, /* from here on, also what `include` may name */
    OUTPUT_PROBABILITY,
    OUTPUT_OVERLAY,
    OUTPUT_COUNT,
} Output;

/* Indexed by Output, and ending in NULL. */
extern const char *const output_names[];

/* The Wanted flag that makes the pipeline produce this output, or 0 if it always does. */
unsigned output_wants(Output output);

typedef struct {
    Bytes image;
    const char *model; /* NULL for the default */
    Output output;
    SegmentOptions options;
    Arena arena; /* owns whatever does not lie in the HTTP request */
} SegmentRequest;

/* The caller frees the result whatever the outcome. */
bool segment_request_read(const Request *http, SegmentRequest *request, Error *error);
void segment_request_free(SegmentRequest *request);
