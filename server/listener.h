/* The listening socket. It is ours rather than libmicrohttpd's so that a failure has a reason, and
 * so that we know the address before deciding who may call. */
#pragma once

#include "base/error.h"

typedef struct {
    int socket;
    bool loopback;
    char address[96]; /* "127.0.0.1:8080" or "[::1]:8080", with the port that was really bound */
} Listener;

/* Port 0 picks a free one. Connections are refused until listener_listen(). */
bool listener_bind(Listener *listener, const char *host, int port, Error *error);
bool listener_listen(const Listener *listener, Error *error);

/* Also after a failure. */
void listener_close(Listener *listener);
