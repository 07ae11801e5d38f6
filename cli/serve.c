#include <signal.h>
#include <string.h>

#include "api/api.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/commands.h"
#include "pipeline/batcher.h"
#include "server/server.h"

enum {
    DEFAULT_PORT = 8080,
    DEFAULT_QUEUE = 128,
    DEFAULT_MAX_BODY = 64 << 20,
    DEFAULT_MAX_DATASET_GIB = 20,
    DEFAULT_TIMEOUT = 30,
    DEFAULT_DRAIN_SECONDS = 25, /* Kubernetes kills after 30 */
    DRAIN_POLL_NANOSECONDS = 50 * 1000 * 1000,
};

typedef struct {
    ServerSettings server;
    ApiSettings api;
    Words origins;
    double drain_seconds;
    SharedOptions shared;
} ServeOptions;

/* Kubernetes gives every pod POLYPD_PORT=tcp://ADDRESS once there is a Service called polypd. */
static void ignore_service_link(void)
{
    const char *port = getenv("POLYPD_PORT");
    if (port && strstr(port, "://"))
        unsetenv("POLYPD_PORT");
}

static void read_options(const Command *command, int argc, char **argv, ServeOptions *options)
{
    *options = (ServeOptions){
        .server = {.host = "127.0.0.1",
                   .port = DEFAULT_PORT,
                   .queue = DEFAULT_QUEUE,
                   .max_body = DEFAULT_MAX_BODY,
                   .timeout = DEFAULT_TIMEOUT},
        .api = {.largest_batch = MAX_BATCH,
                .max_pixels = DEFAULT_MAX_PIXELS,
                .max_dataset = (size_t)DEFAULT_MAX_DATASET_GIB << 30,
                .max_job_memory = spare_memory()},
        .drain_seconds = DEFAULT_DRAIN_SECONDS,
    };
    ServerSettings *server = &options->server;
    const Option table[] = {
        {"host", "HOST", "the address to listen on (default: 127.0.0.1)", .text = &server->host},
        {"port", "PORT", "8080 by default; 0 picks a free one", .integer = &server->port,
         .max = UINT16_MAX},
        {"models-dir", "DIR", "serve these models too", .text = &options->api.models_dir},
        {"data-dir", "DIR", "for data sets, jobs and their models (default: ~/.local/share/polypd)",
         .text = &options->api.data_dir},
        {"no-admin", NULL, "serve no admin route, and use no data directory",
         .flag = &options->api.no_admin},
        {"max-job-memory", "SIZE", "the most that a job may plan to use (default: 3/4 of all)",
         .size = &options->api.max_job_memory, .min = 1, .max = 1e15},
        {"allow-anonymous", NULL, "without POLYPD_TOKEN, let anyone call, under any host name",
         .flag = &server->access.allow_anonymous},
        {"cors-origin", "ORIGIN...", "let web pages of these origins call",
         .words = &options->origins},
        {"tls-cert", "FILE", "serve HTTPS with this PEM certificate", .text = &server->tls_cert},
        {"tls-key", "FILE", "and this PEM key", .text = &server->tls_key},
        {"max-body", "SIZE", "the largest request body (default: 64MiB)", .size = &server->max_body,
         .min = 1, .max = INT32_MAX},
        {"max-pixels", "N", "the largest picture (default: 64000000)",
         .size = &options->api.max_pixels, .min = 1, .max = INT32_MAX},
        {"max-dataset", "SIZE", "the largest data set, packed or unpacked (default: 20GiB)",
         .size = &options->api.max_dataset, .min = 1, .max = 1e15},
        {"max-batch", "N", "the most frames that a card runs together (default: 32)",
         .integer = &options->api.largest_batch, .min = 1, .max = MAX_BATCH},
        {"queue", "N", "how many requests may wait for a core (default: 128)",
         .integer = &server->queue, .max = 1e6},
        {"timeout-seconds", "S", "for a stalled client, or a wait in the queue (default: 30)",
         .number = &server->timeout, .min = 0.1, .max = 86400},
        {"drain-seconds", "S", "for requests to finish after SIGTERM (default: 25)",
         .number = &options->drain_seconds, .max = 86400},
        {0},
    };
    ignore_service_link();
    options_parse(command, argc, argv, table, &options->shared, NULL);
    options->api.model = options->shared.model;
    options->api.job_device = options->shared.device;
    server->cores = options->shared.threads;
    server->access.origins = options->origins.items;
    server->access.origin_count = options->origins.count;
}

/* Call it before any thread starts, so that all inherit the mask and none is interrupted. */
static sigset_t block_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then a full disk like any other */
    return signals;
}

static void announce(const Server *server, const ServeOptions *options)
{
    const Access *access = &options->server.access;
    const char *callers = access->token.set         ? "callers with the token"
                          : access->allow_anonymous ? "anyone"
                                                    : "this machine";
    log_info("listening on %s for %s", server_url(server), callers);
    if (options->shared.json) {
        report_json(json_pack("{ss}", "url", server_url(server)));
        fflush(stdout);
    }
}

/* A second signal ends the wait. */
static void drain(Server *server, const sigset_t *signals, double seconds)
{
    server_drain(server);
    log_info("stopping: %zu requests under way", server_active_requests(server));
    double deadline = clock_seconds() + seconds;
    const struct timespec pause = {.tv_nsec = DRAIN_POLL_NANOSECONDS};
    while (sigtimedwait(signals, NULL, &pause) < 0 && server_active_requests(server) > 0 &&
           clock_seconds() < deadline)
        continue;
    if (server_active_requests(server) > 0)
        log_warning("giving up on %zu requests", server_active_requests(server));
}

static bool serve(ServeOptions *options, Error *error)
{
    sigset_t signals = block_stop_signals();
    if (!token_load(&options->server.access.token, "POLYPD_TOKEN", error) ||
        !options_open_device(&options->shared, &options->api.device, error))
        return false;
    Server *server = server_open(&options->server, error);
    if (!server)
        return false;

    Api api;
    bool ok = api_open(&api, &options->api, error);
    server_allow_admin(server, &api.admin.token, api.admin.audit);
    ok = ok && server_start(server, api_routes, &api, model_set_callers(&api.models), error);
    if (ok) {
        announce(server, options);
        int received;
        sigwait(&signals, &received);
        drain(server, &signals, options->drain_seconds);
    }
    server_close(server);
    api_close(&api);
    return ok;
}

static int run(const Command *command, int argc, char **argv)
{
    ServeOptions options;
    read_options(command, argc, argv, &options);
    Error error;
    bool ok = serve(&options, &error);
    free(options.origins.items);
    return ok ? EXIT_DONE : report_error(&error);
}

const Command serve_command = {
    .name = "serve",
    .arguments = "[OPTION...]",
    .summary = "Run the HTTP service",
    .reads_environment = true,
    .runs_long = true,
    .run = run,
};
