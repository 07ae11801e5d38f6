/* A reply whose body comes from a Feed. Private to server/. */
#pragma once

#include "server/exchange.h"

/* It ends with the feed, or when the caller hangs up or the server starts to drain. The feed must
 * last until the request has completed. */
struct MHD_Response *stream_create(const Site *site, struct MHD_Connection *connection,
                                   Client *client, Feed feed);
