/* A reply under construction. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/buffer.h"

typedef enum {
    HTTP_OK = 200,
    HTTP_CREATED = 201,
    HTTP_ACCEPTED = 202,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_CONFLICT = 409,
    HTTP_TOO_LARGE = 413,
    HTTP_UNSUPPORTED = 415,
    HTTP_UNPROCESSABLE = 422,
    HTTP_INTERNAL_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
    HTTP_NO_SPACE = 507,
} HttpStatus;

typedef struct {
    const char *name; /* a literal */
    char *value;
} Header;

/* A body that is made bit by bit, for as long as it takes. */
typedef struct {
    /* Appends what is new, if anything, and returns false once that is all. It is called a few
     * times a second, on a thread that all feeds share. */
    bool (*poll)(void *source, Buffer *text);
    void (*release)(void *source);
    void *source;
} Feed;

/* A zeroed Response has no status yet, and is ready. */
typedef struct {
    HttpStatus status;
    const char *content_type; /* a literal; NULL without a body */
    Buffer body;
    FILE *file; /* the body instead, or NULL */
    Feed feed;  /* or this, if it has a source */
    Header *headers;
    size_t header_count;
    char *note; /* for the log, or NULL */
    char *deed; /* for the audit log, or NULL */
} Response;

void response_header(Response *response, const char *name, const char *format, ...) PRINTF_LIKE(3);

/* Tells the audit log what an admin route did, where its method and path do not say it all. A GET
 * is recorded only if it has a deed. */
void response_deed(Response *response, const char *format, ...) PRINTF_LIKE(2);

/* Makes the document the body, and releases it. */
void response_json(Response *response, json_t *document);

/* Makes the file the body. It is sent from the disk, and may be removed meanwhile. */
bool response_file(Response *response, const char *path, const char *content_type, Error *error);

/* Replaces whatever the response holds with a problem document (RFC 9457).
 *
 * The detail of a 413 or a 5xx is for the operator too, and is logged: it must quote nothing that
 * the caller sent. No other detail is logged. */
void response_problem(Response *response, HttpStatus status, const char *format, ...)
    PRINTF_LIKE(3);

/* Adds an object's members to the problem document, and releases the object. */
void response_extend(Response *response, json_t *members);

/* A problem document with the status that goes with the error's kind. */
void response_error(Response *response, const Error *error);

void response_free(Response *response);
