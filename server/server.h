/* An HTTP server for a table of routes.
 *
 * HTTP threads only move bytes. They hand each whole request to a bounded queue of workers, so
 * probes answer at once under any load. Memory is bounded by the bytes admitted, and time by
 * deadlines, whatever the number and the manners of the clients. */
#pragma once

#include "server/access.h"
#include "server/audit.h"
#include "server/route.h"

typedef struct {
    const char *host;
    int port;                       /* 0 picks a free one */
    const char *tls_cert, *tls_key; /* PEM files; NULL for plain HTTP */
    Access access;

    int cores;
    int queue; /* how many requests may wait for a worker */
    size_t max_body;
    double timeout; /* for a client that makes no headway, or a request that gets no worker */
} ServerSettings;

typedef struct Server Server;

/* Takes the address and checks the settings, so that a mistake shows before models are loaded. */
Server *server_open(const ServerSettings *settings, Error *error);

/* Turns the admin routes on. Call it before server_start(); the log must outlive the server. */
void server_allow_admin(Server *server, const Token *token, Audit *audit);

/* Serves on threads of its own. Every handler gets the context. */
bool server_start(Server *server, const Route *routes, void *context, int workers, Error *error);

const char *server_url(const Server *server);

/* Requests that have begun and not yet had their whole reply. */
size_t server_active_requests(const Server *server);

/* Refuses new connections, and closes each open one after its next reply. */
void server_drain(Server *server);

/* Lets running handlers end, answers what still waits with 503, and frees the server. */
void server_close(Server *server);
