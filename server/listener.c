#include "server/listener.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static bool is_loopback(const Address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool describe(Listener *listener)
{
    Address address;
    memset(&address, 0, sizeof address);
    socklen_t size = sizeof address;
    char host[64], port[8];
    if (getsockname(listener->socket, &address.any, &size) != 0 ||
        getnameinfo(&address.any, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(listener->address, sizeof listener->address,
             address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    listener->loopback = is_loopback(&address);
    return true;
}

/* "localhost" may be both ::1 and 127.0.0.1, and every client knows the second. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *candidates)
{
    for (const struct addrinfo *each = candidates; each; each = each->ai_next) {
        if (each->ai_family == AF_INET)
            return each;
    }
    return candidates;
}

static bool bind_to(Listener *listener, const struct addrinfo *address)
{
    const int on = 1;
    listener->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return listener->socket >= 0 &&
           setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           bind(listener->socket, address->ai_addr, address->ai_addrlen) == 0 && describe(listener);
}

bool listener_bind(Listener *listener, const char *host, int port, Error *error)
{
    *listener = (Listener){.socket = -1};
    char service[8];
    snprintf(service, sizeof service, "%d", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *candidates;
    int code = getaddrinfo(host, service, &hints, &candidates);
    if (code != 0)
        return failure(error, ERROR_USAGE, "cannot listen on '%s': %s", host, gai_strerror(code));

    bool ok = bind_to(listener, prefer_ipv4(candidates)) ||
              failure_errno(error, "cannot listen on %s, port %d", host, port);
    freeaddrinfo(candidates);
    return ok;
}

bool listener_listen(const Listener *listener, Error *error)
{
    return listen(listener->socket, SOMAXCONN) == 0 ||
           failure_errno(error, "cannot listen on %s", listener->address);
}

void listener_close(Listener *listener)
{
    if (listener->socket >= 0)
        close(listener->socket);
    listener->socket = -1;
}
