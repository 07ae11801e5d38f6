/* libmicrohttpd's callbacks, and what they share. Private to server/. */
#pragma once

#include <microhttpd.h>

#include "server/budget.h"
#include "server/server.h"
#include "server/watchdog.h"
#include "server/workers.h"

typedef struct {
    ServerSettings settings;
    const Route *routes;
    void *context;
    Audit *audit; /* NULL while admin routes are off */

    Workers *workers, *admin_workers;
    Workers *writers, *unloaders; /* of uploads: for the disk, and for their handlers */
    Workers *poller;              /* of streamed replies */
    Watchdog *watchdog;
    Budget bytes; /* of all request and reply bodies in memory */
    _Atomic size_t active;
    _Atomic bool draining, closing;
} Site;

/* How long a connection may rest between requests: longer than a proxy keeps one, by default. */
static inline double site_idle_seconds(const Site *site)
{
    return 3 * site->settings.timeout;
}

/* The first argument of each is the Site. */
void exchange_on_connection(void *site, struct MHD_Connection *connection, void **client,
                            enum MHD_ConnectionNotificationCode event);
enum MHD_Result exchange_on_request(void *site, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *upload,
                                    size_t *upload_size, void **state);
void exchange_on_completed(void *site, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode reason);
