#include "server/head.h"

#include "base/memory.h"
#include "server/bytes.h"

enum {
    PREFLIGHT_CACHE_SECONDS = 600
};

const char *head_value(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* libmicrohttpd has already refused a length that is not a number. */
size_t head_content_length(struct MHD_Connection *connection)
{
    const char *length = head_value(connection, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

bool head_announces_body(struct MHD_Connection *connection)
{
    return head_content_length(connection) > 0 || head_value(connection, "Transfer-Encoding");
}

typedef struct {
    int lengths; /* headers that say where the body ends */
    bool doubtful;
} Framing;

static enum MHD_Result note_framing(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    Framing *framing = context;
    bool coding = strcasecmp(name, "Transfer-Encoding") == 0;
    framing->lengths += coding || strcasecmp(name, "Content-Length") == 0;
    framing->doubtful |= coding && strcasecmp(value, "chunked") != 0;
    framing->doubtful |= strpbrk(name, " \t") != NULL;
    return MHD_YES;
}

/* libmicrohttpd guesses where such a body ends. A proxy in front might guess otherwise, and so let
 * one request hide inside another. */
static bool check_framing(struct MHD_Connection *connection, Response *refusal)
{
    Framing framing = {0};
    MHD_get_connection_values(connection, MHD_HEADER_KIND, note_framing, &framing);
    if (framing.lengths <= 1 && !framing.doubtful)
        return true;
    response_problem(refusal, HTTP_BAD_REQUEST,
                     "the body's end is unclear: send one Content-Length or 'Transfer-Encoding: "
                     "chunked', and no header with a space in its name");
    response_header(refusal, "Connection", "close");
    return false;
}

void refuse_large_body(const Site *site, Response *refusal)
{
    response_problem(refusal, HTTP_TOO_LARGE,
                     "the body is larger than the limit of %zu bytes (--max-body)",
                     site->settings.max_body);
}

static bool check_body(const Site *site, const Route *route, struct MHD_Connection *connection,
                       Response *refusal)
{
    if (!route->receive && head_content_length(connection) > site->settings.max_body) {
        refuse_large_body(site, refusal);
        return false;
    }
    const char *encoding = head_value(connection, "Content-Encoding");
    if (encoding && *encoding && strcasecmp(encoding, "identity") != 0) {
        response_problem(refusal, HTTP_UNSUPPORTED,
                         "Content-Encoding '%.40s' is not supported: send the body as it is",
                         encoding);
        return false;
    }
    return true;
}

/* A browser asks first, and without credentials, whether a page of another origin may call. */
static bool answer_preflight(const Site *site, struct MHD_Connection *connection, const char *path,
                             Response *answer)
{
    if (!access_allows_origin(&site->settings.access, head_value(connection, "Origin")) ||
        !route_list_methods(site->routes, path, "Access-Control-Allow-Methods", answer))
        return false;
    answer->status = HTTP_NO_CONTENT;
    response_header(answer, "Access-Control-Allow-Headers", "Authorization, *");
    response_header(answer, "Access-Control-Max-Age", "%d", PREFLIGHT_CACHE_SECONDS);
    return true;
}

static bool check_caller(const Site *site, const Route *route, struct MHD_Connection *connection,
                         Response *refusal)
{
    const Access *access = &site->settings.access;
    const char *authorization = head_value(connection, "Authorization");
    if (route->audience == AUDIENCE_ADMIN)
        return access_admit_admin(access, authorization, refusal);
    return route->audience == AUDIENCE_ANYONE ||
           access_admit(access, head_value(connection, "Host"), authorization, refusal);
}

const Route *head_admit(const Site *site, struct MHD_Connection *connection, const char *method,
                        const char *path, Response *answer)
{
    if (!check_framing(connection, answer))
        return NULL;
    if (strcmp(method, "OPTIONS") == 0 && answer_preflight(site, connection, path, answer))
        return NULL;
    const Route *route = route_find(site->routes, method, path, answer);
    if (route && check_caller(site, route, connection, answer))
        check_body(site, route, connection, answer);
    return route;
}

static enum MHD_Result note_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    Request *request = context;
    Bytes bytes = value ? (Bytes){(const uint8_t *)value, value_size} : bytes_of("");
    if (name_size > 0 || value_size > 0) /* a stray '&' is no parameter */
        APPEND(request->query, request->query_count) = (Parameter){name, bytes};
    return MHD_YES;
}

void head_describe(struct MHD_Connection *connection, Request *request)
{
    const char *content_type = head_value(connection, "Content-Type");
    request->content_type = content_type ? content_type : "";
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, note_parameter, request);
}
