#include "server/route.h"

#include <string.h>

#include "base/memory.h"

static bool serves(const Route *route, const char *path)
{
    const char *part = strchr(route->path, '{');
    if (!part)
        return strcmp(route->path, path) == 0;
    size_t before = (size_t)(part - route->path);
    if (strncmp(route->path, path, before) != 0)
        return false;
    size_t length = strcspn(path + before, "/");
    return length > 0 && strcmp(strchr(part, '}') + 1, path + before + length) == 0;
}

char *route_subject(const Route *route, const char *path)
{
    const char *part = strchr(route->path, '{');
    if (!part)
        return NULL;
    const char *subject = path + (part - route->path);
    return xasprintf("%.*s", (int)strcspn(subject, "/"), subject);
}

const Route *route_find(const Route *routes, const char *method, const char *path,
                        Response *refusal)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    for (const Route *route = routes; route->path; route++) {
        if (serves(route, path) && strcmp(route->method, wanted) == 0)
            return route;
    }
    response_problem(refusal, HTTP_METHOD_NOT_ALLOWED,
                     "%.100s does not take %.20s; the Allow header says what it takes", path,
                     method);
    if (!route_list_methods(routes, path, "Allow", refusal))
        response_problem(refusal, HTTP_NOT_FOUND, "there is no route %.100s", path);
    return NULL;
}

bool route_list_methods(const Route *routes, const char *path, const char *header,
                        Response *response)
{
    Buffer list = {0};
    for (const Route *route = routes; route->path; route++) {
        if (serves(route, path)) {
            const char *methods = strcmp(route->method, "GET") == 0 ? "GET, HEAD" : route->method;
            buffer_printf(&list, "%s%s", list.size ? ", " : "", methods);
        }
    }
    bool found = list.size > 0;
    if (found)
        response_header(response, header, "%s", (char *)list.data);
    buffer_free(&list);
    return found;
}
