#include "server/response.h"

#include <microhttpd.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

enum {
    MAX_TEXT = 1024,
    REAL_DIGITS = 15,
    RETRY_SECONDS = 1,
};

void response_header(Response *response, const char *name, const char *format, ...)
{
    char value[MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    APPEND(response->headers, response->header_count) = (Header){name, xstrdup(value)};
}

void response_deed(Response *response, const char *format, ...)
{
    char deed[MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(deed, sizeof deed, format, arguments);
    va_end(arguments);
    free(response->deed);
    response->deed = xstrdup(deed);
}

static int append_text(const char *text, size_t size, void *body)
{
    buffer_append(body, text, size);
    return 0;
}

void response_json(Response *response, json_t *document)
{
    response->content_type = "application/json";
    json_dump_callback(document, append_text, &response->body,
                       JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(document);
}

bool response_file(Response *response, const char *path, const char *content_type, Error *error)
{
    response->content_type = content_type;
    response->file = fopen(path, "rbe");
    return response->file || failure_errno(error, "cannot open %s", path);
}

/* A detail may quote the caller, whose bytes need not be UTF-8. */
static json_t *quotable(char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    for (char *c = text; *c; c++) {
        if ((unsigned char)*c > '~')
            *c = '?';
    }
    return json_string(text);
}

void response_problem(Response *response, HttpStatus status, const char *format, ...)
{
    char detail[MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    const char *title = MHD_get_reason_phrase_for(status);
    bool for_operator = status == HTTP_TOO_LARGE || status >= HTTP_INTERNAL_ERROR;
    response_free(response);
    response_json(response, json_pack("{ss ss si so}", "type", "about:blank", "title", title,
                                      "status", status, "detail", quotable(detail)));
    response->status = status;
    response->content_type = "application/problem+json";
    response->note = xstrdup(for_operator ? detail : title);
    if (status == HTTP_UNAVAILABLE)
        response_header(response, "Retry-After", "%d", RETRY_SECONDS);
}

void response_extend(Response *response, json_t *members)
{
    json_t *document = json_loadb((const char *)response->body.data, response->body.size, 0, NULL);
    json_object_update_new(document, members);
    const char *type = response->content_type;
    response->body.size = 0;
    response_json(response, document);
    response->content_type = type;
}

void response_error(Response *response, const Error *error)
{
    static const HttpStatus statuses[] = {
        [ERROR_NONE] = HTTP_INTERNAL_ERROR,     [ERROR_USAGE] = HTTP_BAD_REQUEST,
        [ERROR_NOT_FOUND] = HTTP_NOT_FOUND,     [ERROR_TOO_LARGE] = HTTP_TOO_LARGE,
        [ERROR_UNSUPPORTED] = HTTP_UNSUPPORTED, [ERROR_INVALID] = HTTP_UNPROCESSABLE,
        [ERROR_CONFLICT] = HTTP_CONFLICT,       [ERROR_SYSTEM] = HTTP_INTERNAL_ERROR,
        [ERROR_NO_SPACE] = HTTP_NO_SPACE,
    };
    response_problem(response, statuses[error->kind], "%s", error->message);
}

void response_free(Response *response)
{
    for (size_t i = 0; i < response->header_count; i++)
        free(response->headers[i].value);
    free(response->headers);
    free(response->note);
    free(response->deed);
    buffer_free(&response->body);
    if (response->file)
        fclose(response->file);
    if (response->feed.source)
        response->feed.release(response->feed.source);
    *response = (Response){0};
}
