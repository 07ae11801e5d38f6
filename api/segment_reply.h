/* The reply of POST /segment: a JSON document, or one PNG with the scores in its headers. */
#pragma once

#include "api/segment_request.h"
#include "server/response.h"

void segment_reply_write(const SegmentRequest *request, const Model *model,
                         const Segmentation *result, Response *response);
