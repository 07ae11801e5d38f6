/* Who may call.
 *
 * With a token, whoever presents it. Without one, only programs on this machine: the server then
 * listens on loopback, and checks Host so that a web page cannot reach it by pointing a name of its
 * own at 127.0.0.1. The operator may waive both. Admin routes always need a token of their own,
 * which also serves wherever the other one does. */
#pragma once

#include <sodium.h>

#include "server/response.h"

/* Only a digest is kept, so that comparing takes the same time whatever the lengths. */
typedef struct {
    bool set;
    uint8_t digest[crypto_generichash_BYTES];
} Token;

typedef struct {
    Token token;
    Token admin_token; /* without one, admin routes are off */
    bool allow_anonymous;
    const char *const *origins; /* of the web pages that may read replies; "*" is any */
    size_t origin_count;
} Access;

/* Reads the environment variable, or the file that its twin ending in _FILE names. Having neither
 * is no failure. */
bool token_load(Token *token, const char *variable, Error *error);

/* Reads the file, after putting a random token there if it is missing. */
bool token_keep_in_file(Token *token, const char *path, Error *error);

/* Takes the values of the Host and Authorization headers, or NULL. Writes the 401 or 403. */
bool access_admit(const Access *access, const char *host, const char *authorization,
                  Response *refusal);

/* The same for an admin route, with a 404 if those are off. */
bool access_admit_admin(const Access *access, const char *authorization, Response *refusal);

/* Takes the value of the Origin header, or NULL. */
bool access_allows_origin(const Access *access, const char *origin);
