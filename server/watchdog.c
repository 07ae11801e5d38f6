#include "server/watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    TICK_MILLISECONDS = 100,
    LINGER_SECONDS = 10,
    MAX_LINGERING = 256,
    DISCARD_STEP = 1 << 20,
};

struct Client {
    int socket; /* once it lingers, a duplicate that we own */
    _Atomic double deadline;
    bool lingers;
    LIST_ENTRY(Client) link;
};

struct Watchdog {
    pthread_t thread;
    int epoll; /* of the sockets that linger */
    _Atomic bool stopping;

    pthread_mutex_t lock;
    LIST_HEAD(, Client) clients;
    int lingering;
};

static void shut_overdue(Watchdog *watchdog, double now)
{
    Client *client;
    pthread_mutex_lock(&watchdog->lock);
    LIST_FOREACH(client, &watchdog->clients, link)
    {
        if (now > client->deadline)
            shutdown(client->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&watchdog->lock);
}

static void stop_lingering(Watchdog *watchdog, Client *client)
{
    pthread_mutex_lock(&watchdog->lock);
    LIST_REMOVE(client, link);
    watchdog->lingering--;
    pthread_mutex_unlock(&watchdog->lock);
    epoll_ctl(watchdog->epoll, EPOLL_CTL_DEL, client->socket, NULL);
    close(client->socket);
    free(client);
}

static void discard_input(Watchdog *watchdog, Client *client)
{
    static char unused[DISCARD_STEP]; /* with MSG_TRUNC, TCP drops the bytes and writes none */
    ssize_t got = recv(client->socket, unused, sizeof unused, MSG_TRUNC | MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        stop_lingering(watchdog, client);
}

static void *patrol(void *argument)
{
    Watchdog *watchdog = argument;
    for (double next_round = 0; !watchdog->stopping;) {
        struct epoll_event event;
        if (epoll_wait(watchdog->epoll, &event, 1, TICK_MILLISECONDS) == 1)
            discard_input(watchdog, event.data.ptr);
        double now = clock_seconds();
        if (now >= next_round) {
            shut_overdue(watchdog, now);
            next_round = now + TICK_MILLISECONDS * 1e-3;
        }
    }
    return NULL;
}

Watchdog *watchdog_start(void)
{
    Watchdog *watchdog = xmalloc(sizeof *watchdog);
    *watchdog =
        (Watchdog){.epoll = epoll_create1(EPOLL_CLOEXEC), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (watchdog->epoll >= 0 && pthread_create(&watchdog->thread, NULL, patrol, watchdog) == 0)
        return watchdog;
    if (watchdog->epoll >= 0)
        close(watchdog->epoll);
    free(watchdog);
    return NULL;
}

void watchdog_stop(Watchdog *watchdog)
{
    if (!watchdog)
        return;
    watchdog->stopping = true;
    pthread_join(watchdog->thread, NULL);
    for (Client *client = LIST_FIRST(&watchdog->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        stop_lingering(watchdog, client);
    }
    close(watchdog->epoll);
    free(watchdog);
}

Client *watchdog_watch(Watchdog *watchdog, int socket, double deadline)
{
    Client *client = xmalloc(sizeof *client);
    *client = (Client){.socket = socket, .deadline = deadline};
    pthread_mutex_lock(&watchdog->lock);
    LIST_INSERT_HEAD(&watchdog->clients, client, link);
    pthread_mutex_unlock(&watchdog->lock);
    return client;
}

void client_set_deadline(Client *client, double deadline)
{
    client->deadline = deadline;
}

void client_linger(Client *client)
{
    client->lingers = true;
}

bool client_hung_up(const Client *client)
{
    return poll(&(struct pollfd){client->socket, POLLRDHUP}, 1, 0) == 1;
}

void client_repeat_hang_up(const Client *client)
{
    if (client_hung_up(client))
        shutdown(client->socket, SHUT_RD); /* a new edge; what has arrived can still be read */
}

static bool start_lingering(Watchdog *watchdog, Client *client)
{
    if (watchdog->lingering == MAX_LINGERING)
        return false;
    client->socket = fcntl(client->socket, F_DUPFD_CLOEXEC, 0);
    if (client->socket < 0)
        return false;
    client->deadline = clock_seconds() + LINGER_SECONDS;
    struct epoll_event event = {EPOLLIN, {.ptr = client}};
    if (epoll_ctl(watchdog->epoll, EPOLL_CTL_ADD, client->socket, &event) != 0) {
        close(client->socket);
        return false;
    }
    watchdog->lingering++;
    return true;
}

void watchdog_forget(Watchdog *watchdog, Client *client)
{
    pthread_mutex_lock(&watchdog->lock);
    if (!client->lingers || !start_lingering(watchdog, client)) {
        LIST_REMOVE(client, link);
        free(client);
    }
    pthread_mutex_unlock(&watchdog->lock);
}
