#include "server/server.h"

#include <math.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/exchange.h"
#include "server/listener.h"

enum {
    BODIES_IN_MEMORY = 4, /* of the largest size; any number of ordinary ones */
    MIN_BYTE_BUDGET = 16 << 20,
    CONNECTION_MEMORY = 64 << 10, /* for the head, and for each read of the body */
    MAX_CONNECTIONS = 4096,
    CORES_PER_HTTP_THREAD = 8,
    UPLOADS_AT_ONCE = 2, /* being unpacked or checked; any number may be arriving */
    ADMIN_WORKERS = 4,
    ADMIN_QUEUE = 128,
    MAX_PEM_SIZE = 1 << 20,
    LAST_REPLIES_MICROSECONDS = 100000,
};

struct Server {
    Site site;
    Listener listener;
    Buffer certificate, key;
    char *url;
    struct MHD_Daemon *daemon;
};

static bool read_pem(const char *path, Buffer *text, Error *error)
{
    if (!file_read(path, MAX_PEM_SIZE, text, error))
        return false;
    buffer_append(text, "", 1);
    return true;
}

static bool load_tls(Server *server, Error *error)
{
    const ServerSettings *settings = &server->site.settings;
    if (!settings->tls_cert && !settings->tls_key)
        return true;
    if (!settings->tls_cert || !settings->tls_key)
        return failure(error, ERROR_USAGE, "--tls-cert and --tls-key go together");
    return read_pem(settings->tls_cert, &server->certificate, error) &&
           read_pem(settings->tls_key, &server->key, error);
}

static bool check_exposure(const Server *server, Error *error)
{
    const ServerSettings *settings = &server->site.settings;
    if (server->listener.loopback || settings->access.token.set || settings->access.allow_anonymous)
        return true;
    return failure(error, ERROR_USAGE,
                   "other machines can reach %s: set POLYPD_TOKEN, or give --allow-anonymous to "
                   "let anyone call",
                   settings->host);
}

Server *server_open(const ServerSettings *settings, Error *error)
{
    Server *server = xcalloc(1, sizeof *server);
    server->site.settings = *settings;
    server->site.bytes =
        budget_of(max_size(BODIES_IN_MEMORY * settings->max_body, MIN_BYTE_BUDGET));
    if (!listener_bind(&server->listener, settings->host, settings->port, error) ||
        !check_exposure(server, error) || !load_tls(server, error)) {
        server_close(server);
        return NULL;
    }
    server->url = xasprintf("http%s://%s", settings->tls_cert ? "s" : "", server->listener.address);
    return server;
}

/* The usual soft limit of 1024 descriptors exists only for the sake of select(). */
static unsigned connection_limit(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = max_size(files.rlim_cur, min_size(files.rlim_max, 2 * MAX_CONNECTIONS));
    setrlimit(RLIMIT_NOFILE, &files);
    return min_size(files.rlim_cur / 2, MAX_CONNECTIONS);
}

/* The library's own log stays off: it quotes what callers send. */
static struct MHD_Daemon *start_daemon(Server *server)
{
    Site *site = &server->site;
    bool tls = site->settings.tls_cert;
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->listener.socket},
        {MHD_OPTION_THREAD_POOL_SIZE,
         (intptr_t)divide_up(site->settings.cores, CORES_PER_HTTP_THREAD)},
        {MHD_OPTION_CONNECTION_LIMIT, connection_limit()},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)ceil(site_idle_seconds(site))},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)exchange_on_connection, site},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_on_completed, site},
        {tls ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, tls_options},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME;
    return MHD_start_daemon(tls ? flags | MHD_USE_TLS : flags, 0, NULL, NULL, exchange_on_request,
                            site, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

void server_allow_admin(Server *server, const Token *token, Audit *audit)
{
    server->site.settings.access.admin_token = *token;
    server->site.audit = audit;
}

bool server_start(Server *server, const Route *routes, void *context, int workers, Error *error)
{
    Site *site = &server->site;
    site->routes = routes;
    site->context = context;
    site->workers = workers_start(workers, site->settings.queue);
    site->admin_workers = workers_start(ADMIN_WORKERS, ADMIN_QUEUE);
    site->writers = workers_start(1, MAX_CONNECTIONS);
    site->unloaders = workers_start(UPLOADS_AT_ONCE, MAX_CONNECTIONS);
    site->poller = workers_start(1, MAX_CONNECTIONS);
    site->watchdog = watchdog_start();
    if (!site->workers || !site->admin_workers || !site->writers || !site->unloaders ||
        !site->poller || !site->watchdog)
        return failure(error, ERROR_SYSTEM, "cannot start the server's threads");
    if (!listener_listen(&server->listener, error))
        return false;

    server->daemon = start_daemon(server);
    if (!server->daemon && site->settings.tls_cert) {
        return failure(error, ERROR_INVALID,
                       "cannot serve HTTPS: %s and %s must be a certificate and its unencrypted "
                       "key, both in PEM",
                       site->settings.tls_cert, site->settings.tls_key);
    }
    return server->daemon || failure(error, ERROR_SYSTEM, "cannot start libmicrohttpd");
}

const char *server_url(const Server *server)
{
    return server->url;
}

size_t server_active_requests(const Server *server)
{
    return server->site.active;
}

void server_drain(Server *server)
{
    if (server->site.draining || !server->daemon)
        return;
    server->site.draining = true;
    MHD_quiesce_daemon(server->daemon);
    /* The socket may not be closed while the daemon runs, yet callers must not queue on it. */
    shutdown(server->listener.socket, SHUT_RDWR);
}

void server_close(Server *server)
{
    Site *site = &server->site;
    server_drain(server);
    site->closing = true;
    Workers *const pools[] = {site->workers, site->admin_workers, site->unloaders, site->writers,
                              site->poller};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        if (pools[i])
            workers_close(pools[i]); /* stopping with a connection suspended would abort */
    }
    if (site->active > 0)
        usleep(LAST_REPLIES_MICROSECONDS);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);

    for (size_t i = 0; i < COUNT_OF(pools); i++)
        workers_free(pools[i]);
    watchdog_stop(site->watchdog);
    listener_close(&server->listener);
    buffer_free(&server->certificate);
    buffer_free(&server->key);
    free(server->url);
    free(server);
}
