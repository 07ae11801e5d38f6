/* The audit log: a line of JSON for each admin request that changes something, tries to, takes
 * something away, or lacks the token. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"

typedef struct Audit Audit;

typedef struct {
    const char *request_id;
    const struct sockaddr *caller;
    const char *method, *path;
    int status;
    const char *deed; /* what the handler says that it did, or NULL */
} AuditEntry;

Audit *audit_open(const char *path, Error *error);
void audit_close(Audit *audit);

/* From any thread. An entry that the file cannot take goes to the service's own log. */
void audit_record(Audit *audit, const AuditEntry *entry);
