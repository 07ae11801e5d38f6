/* A body that goes to a file as it arrives, however large it is. Private to server/. */
#pragma once

#include <microhttpd.h>

#include "server/route.h"
#include "server/workers.h"

typedef struct Upload Upload;

/* `announced` is the Content-Length, or 0. Refuses one that is past the limit or the free space.
 * The disk is written to by `writers`. */
Upload *upload_begin(const UploadTerms *terms, size_t announced, struct MHD_Connection *connection,
                     Workers *writers, Error *error);

/* May suspend the connection for a while. After a failure it only counts what it is given. */
bool upload_receive(Upload *upload, Bytes piece, Error *error);

bool upload_is_within_limit(const Upload *upload);

/* Once the body is whole, and not on an HTTP thread. Gives the request its file. */
bool upload_finish(Upload *upload, Request *request, Error *error);

/* Removes the file, unless it has been renamed. Takes NULL too. */
void upload_discard(Upload *upload);
