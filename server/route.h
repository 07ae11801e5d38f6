/* What a server serves: a table with a row for each method of each path. */
#pragma once

#include "server/request.h"
#include "server/response.h"

/* The response starts as an empty 200. On failure the error becomes the reply instead. */
typedef bool Handler(void *context, const Request *request, Response *response, Error *error);

typedef struct {
    const char *folder; /* for the file, which a killed server leaves behind */
    size_t max_size;
    const char *limit_name; /* for the refusal: "--max-dataset" */
} UploadTerms;

/* Sees the head alone, on an HTTP thread. Its error is the reply, and spares the upload. */
typedef bool Receiver(void *context, const Request *request, UploadTerms *terms, Error *error);

typedef enum {
    AUDIENCE_CALLERS, /* those whom server/access.h lets in; what a row gets unless it says more */
    AUDIENCE_ANYONE,
    AUDIENCE_ADMIN, /* has workers of its own, so that it may block and hold up no frame */
} Audience;

/* A table ends in {0}. */
typedef struct {
    const char *method; /* "GET" also answers HEAD */
    const char *path;   /* may have one {part}, which stands for anything between two slashes */
    Handler *handle;
    Audience audience;

    /* A queued route gets the body, and runs on a worker. Any other runs at once on an HTTP
     * thread, whatever the load, and so must neither block nor compute. */
    bool queued;

    /* Makes the route an upload: the body goes to `request->file`, and the handler runs on a thread
     * that inference does not need, for as long as it likes. */
    Receiver *receive;
} Route;

/* Without a match, returns NULL and writes the 404 or 405. */
const Route *route_find(const Route *routes, const char *method, const char *path,
                        Response *refusal);

/* What stands for the route's {part} in a path that it serves, to be freed; or NULL. */
char *route_subject(const Route *route, const char *path);

/* Adds a header of that name which lists the path's methods. False if the path has none. */
bool route_list_methods(const Route *routes, const char *path, const char *header,
                        Response *response);
