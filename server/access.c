#include "server/access.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "server/bytes.h"

enum {
    MAX_TOKEN = 4096,
    MAX_USER_NAME = 256,
    RANDOM_TOKEN_BYTES = 32,
};

static Token token_from(Bytes text)
{
    Token token = {.set = true};
    crypto_generichash(token.digest, sizeof token.digest, text.data, text.size, NULL, 0);
    return token;
}

static bool token_matches(const Token *token, Bytes text)
{
    Token offered = token_from(text);
    return sodium_memcmp(token->digest, offered.digest, sizeof token->digest) == 0;
}

/* A token that no header can carry would lock everybody out, and an empty one nobody. */
static bool token_parse(Token *token, Bytes text, Error *error)
{
    text = bytes_trim(text);
    bool usable = text.size > 0 && text.size <= MAX_TOKEN;
    for (size_t i = 0; i < text.size; i++)
        usable = usable && !iscntrl(text.data[i]);
    if (!usable)
        return failure(error, ERROR_USAGE, "a token is one line of 1 to %d bytes", MAX_TOKEN);
    *token = token_from(text);
    return true;
}

static bool token_read(Token *token, const char *path, Error *error)
{
    Buffer contents = {0};
    bool ok = file_read(path, 2 * MAX_TOKEN, &contents, error) &&
              token_parse(token, buffer_bytes(&contents), error);
    buffer_free(&contents);
    return ok;
}

static const char *setting(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

bool token_load(Token *token, const char *variable, Error *error)
{
    *token = (Token){0};
    if (sodium_init() < 0)
        return failure(error, ERROR_SYSTEM, "cannot start libsodium");

    char twin[64];
    snprintf(twin, sizeof twin, "%s_FILE", variable);
    const char *text = setting(variable), *path = setting(twin);
    if (text && path)
        return failure(error, ERROR_USAGE, "set %s or %s, not both", variable, twin);
    if (text)
        return token_parse(token, bytes_of(text), error) || failure_within(error, "%s", variable);
    return !path || token_read(token, path, error) || failure_within(error, "%s", twin);
}

static bool write_random_token(const char *path, Error *error)
{
    uint8_t secret[RANDOM_TOKEN_BYTES];
    char line[2 * sizeof secret + 1];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(line, sizeof line, secret, sizeof secret);
    line[sizeof line - 1] = '\n';
    return file_write(path, (Bytes){(const uint8_t *)line, sizeof line}, WRITE_SECRET, error);
}

bool token_keep_in_file(Token *token, const char *path, Error *error)
{
    if (!file_exists(path) && !write_random_token(path, error))
        return false;
    return token_read(token, path, error) || failure_within(error, "%s", path);
}

static bool password_matches(const Token *token, Bytes base64)
{
    uint8_t decoded[MAX_USER_NAME + MAX_TOKEN];
    Bytes credentials = {decoded};
    if (sodium_base642bin(decoded, sizeof decoded, (const char *)base64.data, base64.size, NULL,
                          &credentials.size, NULL, sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;
    bytes_split(&credentials, ':'); /* any user name will do */
    return token_matches(token, credentials);
}

static bool bears_token(const Token *token, const char *authorization)
{
    Bytes rest = bytes_trim(bytes_of(authorization ? authorization : ""));
    return token->set && bytes_skip(&rest, "Bearer ") && token_matches(token, bytes_trim(rest));
}

static bool presents_token(const Token *token, const char *authorization)
{
    Bytes rest = bytes_trim(bytes_of(authorization ? authorization : ""));
    if (bytes_skip(&rest, "Basic "))
        return token->set && password_matches(token, bytes_trim(rest));
    return bears_token(token, authorization);
}

static bool names_this_machine(const char *host)
{
    Bytes rest = bytes_trim(bytes_of(host));
    if (bytes_skip(&rest, "["))
        return bytes_spell(bytes_split(&rest, ']'), "::1");
    Bytes name = bytes_split(&rest, ':');
    if (bytes_spell(name, "localhost") || bytes_spell(name, "localhost."))
        return true;

    char text[INET_ADDRSTRLEN] = "";
    if (name.size < sizeof text)
        memcpy(text, name.data, name.size);
    struct in_addr address;
    return inet_pton(AF_INET, text, &address) == 1 &&
           ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool access_admit(const Access *access, const char *host, const char *authorization,
                  Response *refusal)
{
    if (access->token.set) {
        if (presents_token(&access->token, authorization) ||
            presents_token(&access->admin_token, authorization))
            return true;
        response_problem(refusal, HTTP_UNAUTHORIZED,
                         "the token is %s: send it as 'Authorization: Bearer <token>', or as the "
                         "Basic password",
                         authorization ? "wrong" : "missing");
        response_header(refusal, "WWW-Authenticate", "Bearer realm=\"polypd\"");
        response_header(refusal, "WWW-Authenticate", "Basic realm=\"polypd\"");
        return false;
    }
    /* A browser always sends Host, so a request without one is from no web page. */
    if (access->allow_anonymous || !host || names_this_machine(host))
        return true;
    response_problem(refusal, HTTP_FORBIDDEN,
                     "without a token the Host header must be localhost or a loopback address, not "
                     "'%.100s'; start the service with POLYPD_TOKEN or --allow-anonymous",
                     host);
    return false;
}

/* Never as a Basic password, which a browser would keep, and send for any page that asks. */
bool access_admit_admin(const Access *access, const char *authorization, Response *refusal)
{
    if (bears_token(&access->admin_token, authorization))
        return true;
    if (!access->admin_token.set) {
        response_problem(refusal, HTTP_NOT_FOUND,
                         "this service has no admin routes: it runs with --no-admin, or could not "
                         "have its data directory");
    } else if (presents_token(&access->token, authorization)) {
        response_problem(refusal, HTTP_FORBIDDEN,
                         "that token is for inference, and this route needs the admin token");
    } else {
        response_problem(refusal, HTTP_UNAUTHORIZED,
                         "the admin token is %s: send it as 'Authorization: Bearer <token>'",
                         authorization ? "wrong" : "missing");
        response_header(refusal, "WWW-Authenticate", "Bearer realm=\"polypd admin\"");
    }
    return false;
}

/* An environment variable can name several only with commas. */
static bool lists_origin(Bytes list, const char *origin)
{
    while (list.size) {
        Bytes allowed = bytes_trim(bytes_split(&list, ','));
        if (allowed.size && allowed.data[allowed.size - 1] == '/') /* as an address bar shows it */
            allowed.size--;
        if (bytes_spell(allowed, "*") || bytes_spell(allowed, origin))
            return true;
    }
    return false;
}

bool access_allows_origin(const Access *access, const char *origin)
{
    for (size_t i = 0; origin && *origin && i < access->origin_count; i++) {
        if (lists_origin(bytes_of(access->origins[i]), origin))
            return true;
    }
    return false;
}
