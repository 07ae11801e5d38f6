/* One request and its reply.
 *
 * libmicrohttpd calls exchange_on_request() when the head is in, for each piece of the body, when
 * the body is whole, and again after a suspension. It takes a reply at any of these but a piece.
 *
 *     head -> pieces -> whole -> (suspend, queue, worker, resume) -> reply -> completed
 *
 * A response that has a status is decided: what remains of the body is dropped, and no handler
 * runs. While the connection is suspended, the exchange belongs to the workers. */
#include "server/exchange.h"

#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <uuid/uuid.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/bytes.h"
#include "server/head.h"
#include "server/stream.h"
#include "server/upload.h"

enum {
    MIN_BYTES_PER_SECOND = 32 << 10, /* what a client must keep up, once its timeout is used */
    BODY_GROWTH = 8,
    MAX_LOG_LINES_PER_SECOND = 20,
    HANG_UP_CHECK_SECONDS = 1,
};

typedef struct {
    Work work; /* first, so that a Work is its Exchange */
    Site *site;
    struct MHD_Connection *connection;
    Client *client;
    char id[UUID_STR_LEN];
    const char *method, *path;
    const Route *route; /* NULL if there is none */

    Request request;
    Response response;
    Buffer body;
    Upload *upload; /* in place of that, if the route asks for one */
    size_t charged; /* to the site's budget of bytes */
    bool whole;     /* the body */
    bool handled;
    double upload_deadline, queued_at;
} Exchange;

void exchange_on_connection(void *site, struct MHD_Connection *connection, void **client,
                            enum MHD_ConnectionNotificationCode event)
{
    const Site *shared = site;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        watchdog_forget(shared->watchdog, *client);
        return;
    }
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *client = watchdog_watch(shared->watchdog, socket, clock_seconds() + shared->settings.timeout);
}

/* The reply */

/* A flood of refusals must not become a flood of lines, or a full pipe that stalls this thread. */
static bool may_log(void)
{
    static _Atomic long second, lines;
    long now = (long)clock_seconds();
    if (atomic_exchange(&second, now) != now)
        lines = 0;
    return ++lines <= MAX_LOG_LINES_PER_SECOND;
}

static bool is_for_admin(const Exchange *exchange)
{
    return exchange->route && exchange->route->audience == AUDIENCE_ADMIN;
}

static void audit(const Exchange *exchange)
{
    if (!exchange->site->audit)
        return;
    const union MHD_ConnectionInfo *caller =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    audit_record(exchange->site->audit,
                 &(AuditEntry){exchange->id, caller->client_addr, exchange->method, exchange->path,
                               exchange->response.status, exchange->response.deed});
}

static void add_common_headers(const Exchange *exchange, struct MHD_Response *reply)
{
    MHD_add_response_header(reply, "X-Request-Id", exchange->id);
    MHD_add_response_header(reply, "Cache-Control", "no-store");
    MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
    if (exchange->site->draining)
        MHD_add_response_header(reply, "Connection", "close");

    const char *origin = head_value(exchange->connection, "Origin");
    if (access_allows_origin(&exchange->site->settings.access, origin)) {
        MHD_add_response_header(reply, "Access-Control-Allow-Origin", origin);
        MHD_add_response_header(reply, "Access-Control-Expose-Headers", "*");
        MHD_add_response_header(reply, "Vary", "Origin");
    }
}

static struct MHD_Response *create_file_reply(FILE *file, size_t *size)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return NULL;
    *size = (size_t)status.st_size;
    return MHD_create_response_from_fd(*size, fcntl(fileno(file), F_DUPFD_CLOEXEC, 0));
}

static struct MHD_Response *create_reply(const Exchange *exchange, size_t *size)
{
    const Response *response = &exchange->response;
    *size = response->body.size;
    if (response->feed.source)
        return stream_create(exchange->site, exchange->connection, exchange->client,
                             response->feed);
    if (response->file)
        return create_file_reply(response->file, size);
    return MHD_create_response_from_buffer(*size, response->body.data, MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result send_reply(Exchange *exchange)
{
    const Response *response = &exchange->response;
    if (response->note && may_log()) {
        log_info("request %s: %d %s", exchange->id, response->status, response->note);
        if (is_for_admin(exchange) && !exchange->handled)
            audit(exchange);
    }

    size_t size;
    struct MHD_Response *reply = create_reply(exchange, &size);
    if (!reply)
        return MHD_NO;
    if (response->content_type)
        MHD_add_response_header(reply, "Content-Type", response->content_type);
    for (size_t i = 0; i < response->header_count; i++)
        MHD_add_response_header(reply, response->headers[i].name, response->headers[i].value);
    add_common_headers(exchange, reply);

    double allowance = exchange->site->settings.timeout + (double)size / MIN_BYTES_PER_SECOND;
    client_set_deadline(exchange->client, clock_seconds() + allowance);
    enum MHD_Result result = MHD_queue_response(exchange->connection, response->status, reply);
    MHD_destroy_response(reply);
    return result;
}

/* The body */

static void release_body(Exchange *exchange)
{
    buffer_free(&exchange->body);
    upload_discard(exchange->upload);
    exchange->upload = NULL;
    budget_return(&exchange->site->bytes, exchange->charged);
    exchange->charged = 0;
}

static void refuse_for_memory(Exchange *exchange)
{
    response_problem(&exchange->response, HTTP_UNAVAILABLE,
                     "bodies and replies under way fill the %zu bytes set aside for them",
                     exchange->site->bytes.limit);
}

/* Each byte buys a little time, but time cannot be saved up. */
static void extend_upload(Exchange *exchange, double seconds)
{
    exchange->upload_deadline = fmin(exchange->upload_deadline + seconds,
                                     clock_seconds() + exchange->site->settings.timeout);
    client_set_deadline(exchange->client, exchange->upload_deadline);
}

/* Room is made in a few large steps, so that an ordinary frame is never moved, yet in proportion to
 * what has arrived, so that a length that is only announced holds nobody up. */
static bool make_room(Exchange *exchange, size_t needed)
{
    Buffer *body = &exchange->body;
    if (needed <= body->capacity)
        return true;
    size_t announced = head_content_length(exchange->connection);
    size_t most = announced ? announced : exchange->site->settings.max_body;
    size_t capacity = min_size(needed * BODY_GROWTH, most);
    if (!budget_try(&exchange->site->bytes, capacity - body->capacity))
        return false;
    body->data = xreallocarray(body->data, capacity, 1);
    body->capacity = exchange->charged = capacity;
    return true;
}

static bool begin_upload(Exchange *exchange)
{
    Site *site = exchange->site;
    UploadTerms terms;
    Error error;
    if (exchange->route->receive(site->context, &exchange->request, &terms, &error)) {
        exchange->upload = upload_begin(&terms, head_content_length(exchange->connection),
                                        exchange->connection, site->writers, &error);
    }
    if (!exchange->upload)
        response_error(&exchange->response, &error);
    return exchange->upload;
}

/* An upload that the disk has refused keeps its time, so that it lives to hear why. */
static void store_piece(Exchange *exchange, Bytes piece)
{
    Error error;
    if (!upload_receive(exchange->upload, piece, &error))
        response_error(&exchange->response, &error);
    if (upload_is_within_limit(exchange->upload))
        extend_upload(exchange, (double)piece.size / MIN_BYTES_PER_SECOND);
}

static void receive_piece(Exchange *exchange, const char *piece, size_t size)
{
    client_repeat_hang_up(exchange->client);
    if (exchange->upload)
        store_piece(exchange, (Bytes){(const uint8_t *)piece, size});
    if (exchange->response.status || exchange->upload || !exchange->route->queued)
        return;
    size_t total = exchange->body.size + size;
    if (total > exchange->site->settings.max_body) {
        refuse_large_body(exchange->site, &exchange->response);
        release_body(exchange);
    } else if (!make_room(exchange, total)) {
        refuse_for_memory(exchange);
        release_body(exchange);
    } else {
        buffer_append(&exchange->body, piece, size);
        extend_upload(exchange, (double)size / MIN_BYTES_PER_SECOND);
    }
}

/* The handler */

static void call_handler(Exchange *exchange)
{
    Error error;
    exchange->request.draining = exchange->site->draining;
    exchange->response.status = HTTP_OK;
    if (!exchange->route->handle(exchange->site->context, &exchange->request, &exchange->response,
                                 &error))
        response_error(&exchange->response, &error);
    exchange->handled = true;
    bool only_looked = strcmp(exchange->route->method, "GET") == 0 && !exchange->response.deed;
    if (is_for_admin(exchange) && !only_looked)
        audit(exchange);
}

/* Nothing watches a suspended connection, so its caller may have left. A caller that only closed
 * its sending half looks the same, and is given the benefit of the doubt while waits are short. */
static bool waited_in_vain(const Exchange *exchange)
{
    double waited = exchange->request.waited;
    return waited > exchange->site->settings.timeout ||
           (waited > HANG_UP_CHECK_SECONDS && client_hung_up(exchange->client));
}

static void run_on_worker(Work *work, int worker, bool alone)
{
    Exchange *exchange = (Exchange *)work;
    Request *request = &exchange->request;
    request->body = exchange->body.data ? buffer_bytes(&exchange->body) : bytes_of("");
    request->worker = worker;
    request->alone = alone;
    request->waited = clock_seconds() - exchange->queued_at;

    if (waited_in_vain(exchange))
        response_problem(&exchange->response, HTTP_UNAVAILABLE,
                         "no worker was free for %.1f seconds", request->waited);
    else if (!budget_try(&exchange->site->bytes, 0)) /* overdrawn by replies that nobody reads */
        refuse_for_memory(exchange);
    else
        call_handler(exchange);

    release_body(exchange);
    exchange->charged = exchange->response.body.size;
    budget_charge(&exchange->site->bytes, exchange->charged);
}

static void run_on_unloader(Work *work, int worker, bool alone)
{
    (void)worker, (void)alone;
    Exchange *exchange = (Exchange *)work;
    Error error;
    if (upload_finish(exchange->upload, &exchange->request, &error))
        call_handler(exchange);
    else
        response_error(&exchange->response, &error);
    release_body(exchange);
}

static void resume(Work *work)
{
    Exchange *exchange = (Exchange *)work;
    if (!exchange->response.status)
        response_problem(&exchange->response, HTTP_UNAVAILABLE, "the service is stopping");
    MHD_resume_connection(exchange->connection);
}

static Workers *workers_for(const Exchange *exchange)
{
    const Site *site = exchange->site;
    if (exchange->upload)
        return site->unloaders;
    return is_for_admin(exchange) ? site->admin_workers : site->workers;
}

/* Suspends first: a worker could otherwise resume a connection that is not suspended yet. */
static void hand_to_worker(Exchange *exchange)
{
    Site *site = exchange->site;
    exchange->work =
        (Work){.run = exchange->upload ? run_on_unloader : run_on_worker, .finish = resume};
    exchange->queued_at = clock_seconds();
    client_set_deadline(exchange->client, INFINITY);
    MHD_suspend_connection(exchange->connection);
    if (workers_submit(workers_for(exchange), &exchange->work))
        return;
    release_body(exchange);
    if (!site->draining) {
        response_problem(&exchange->response, HTTP_UNAVAILABLE,
                         "the queue is full: %d requests are waiting (--queue)",
                         site->settings.queue);
    }
    resume(&exchange->work);
}

/* The course of events */

static Exchange *exchange_create(Site *site, struct MHD_Connection *connection)
{
    Exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (Exchange){
        .site = site,
        .connection = connection,
        .client =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        .request.abandoned = &site->closing,
        .upload_deadline = INFINITY,
    };
    uuid_t random;
    uuid_generate_random(random);
    uuid_unparse_lower(random, exchange->id);
    site->active++;
    extend_upload(exchange, 0);
    client_repeat_hang_up(exchange->client);
    head_describe(connection, &exchange->request);
    return exchange;
}

/* A reply to the head spares the upload but ends the connection, so one without a body waits. */
static enum MHD_Result receive_head(Exchange *exchange, const char *method, const char *path)
{
    exchange->method = method;
    exchange->path = path;
    exchange->route =
        head_admit(exchange->site, exchange->connection, method, path, &exchange->response);
    if (!exchange->response.status) {
        exchange->request.subject = route_subject(exchange->route, path);
        if (!exchange->route->receive || begin_upload(exchange))
            return MHD_YES;
    }
    if (!head_announces_body(exchange->connection))
        return MHD_YES;
    client_linger(exchange->client);
    return send_reply(exchange);
}

/* A connection that is suspended as soon as its body is whole still counts as reading when it
 * resumes, and is closed unanswered if the caller has shut its sending half. Left alone for one
 * call, it stops reading, and libmicrohttpd calls again at once. */
static enum MHD_Result await_worker(Exchange *exchange)
{
    if (exchange->whole)
        hand_to_worker(exchange);
    exchange->whole = true;
    return MHD_YES;
}

static enum MHD_Result respond(Exchange *exchange)
{
    if (!exchange->response.status) {
        if (exchange->route->queued || exchange->upload)
            return await_worker(exchange);
        call_handler(exchange);
    }
    if (exchange->upload) /* refused part way */
        release_body(exchange);
    return send_reply(exchange);
}

enum MHD_Result exchange_on_request(void *site, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *upload,
                                    size_t *upload_size, void **state)
{
    (void)version;
    if (!*state) {
        *state = exchange_create(site, connection);
        return receive_head(*state, method, path);
    }
    if (*upload_size == 0)
        return respond(*state);
    receive_piece(*state, upload, *upload_size);
    *upload_size = 0;
    return MHD_YES;
}

void exchange_on_completed(void *site, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode reason)
{
    (void)connection;
    (void)reason;
    Exchange *exchange = *state;
    if (!exchange)
        return;
    client_set_deadline(exchange->client, clock_seconds() + site_idle_seconds(site));
    release_body(exchange);
    response_free(&exchange->response);
    free(exchange->request.query);
    free(exchange->request.subject);
    exchange->site->active--;
    free(exchange);
    *state = NULL;
}
