/* Ends connections, in two ways that libmicrohttpd cannot.
 *
 * Its timeout measures only silence, so a byte now and then holds a connection for ever. Here each
 * connection has a deadline, at which its socket is shut down.
 *
 * And it closes as soon as it has sent an early refusal. The rest of the upload then draws a reset,
 * which costs many clients the reply. Here such a socket lingers, and is read until the client has
 * seen the reply and closes it. */
#pragma once

#include <stdbool.h>

typedef struct Watchdog Watchdog;
typedef struct Client Client;

/* NULL if the system has no thread or descriptor to spare. */
Watchdog *watchdog_start(void);

/* After every client has been forgotten. */
void watchdog_stop(Watchdog *watchdog);

/* Deadlines are on clock_seconds(), and may be INFINITY. */
Client *watchdog_watch(Watchdog *watchdog, int socket, double deadline);
void client_set_deadline(Client *client, double deadline);

/* Says that the client may still be sending when its connection is closed. */
void client_linger(Client *client);

bool client_hung_up(const Client *client);

/* After each read. libmicrohttpd's epoll is edge-triggered, so it misses a hang-up that came
 * together with the last bytes, and would keep a dropped upload until its deadline. */
void client_repeat_hang_up(const Client *client);

/* Just before the socket's owner closes it. */
void watchdog_forget(Watchdog *watchdog, Client *client);
