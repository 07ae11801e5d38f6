/* The head of a request: all that can be decided before its body. Private to server/. */
#pragma once

#include "server/exchange.h"

/* The value of a header, or NULL. */
const char *head_value(struct MHD_Connection *connection, const char *name);

/* 0 if there is none, as for a chunked body. */
size_t head_content_length(struct MHD_Connection *connection);

/* Whether a body follows, or may. */
bool head_announces_body(struct MHD_Connection *connection);

/* Returns the request's route, or NULL. If the head settles the answer, writes the whole of it. */
const Route *head_admit(const Site *site, struct MHD_Connection *connection, const char *method,
                        const char *path, Response *answer);

/* Fills in the content type and the query. The caller frees request->query. */
void head_describe(struct MHD_Connection *connection, Request *request);

void refuse_large_body(const Site *site, Response *refusal);
