/*     preamble
 *     --boundary
 *     Content-Disposition: form-data; name="image"; filename="frame.jpg"
 *
 *     value
 *     --boundary--
 *     epilogue
 *
 * The line break before a boundary belongs to the boundary. It is CRLF, unless the first boundary
 * ends in a bare LF as in a form written by hand: a value's last byte may well be a CR, so the
 * form's style is settled once and not guessed for each part. */
#include "server/multipart.h"

#include "base/numbers.h"
#include "server/bytes.h"

enum {
    MAX_BOUNDARY = 200 /* the standard says 70 */
};

typedef struct {
    Bytes boundary;
    Bytes rest;
    bool crlf;   /* how lines end */
    bool closed; /* the last boundary has been read */
} Scanner;

/* Takes a value, quoted or not, and the semicolon after it. Escapes stay as they are. */
static Bytes take_value(Bytes *rest)
{
    *rest = bytes_trim(*rest);
    if (!bytes_skip(rest, "\""))
        return bytes_trim(bytes_split(rest, ';'));
    Bytes value = {rest->data, 0};
    while (value.size < rest->size && rest->data[value.size] != '"')
        value.size += rest->data[value.size] == '\\' && value.size + 1 < rest->size ? 2 : 1;
    *rest = bytes_after(*rest, value.size);
    bytes_split(rest, ';');
    return value;
}

/* Of a header such as `form-data; name="image"`. Empty if there is none. */
static Bytes find_parameter(Bytes header, const char *wanted)
{
    while (header.size) {
        Bytes name = {header.data, 0};
        while (name.size < header.size && !strchr("=;", header.data[name.size]))
            name.size++;
        header = bytes_after(header, name.size);
        if (!bytes_skip(&header, "=")) {
            bytes_split(&header, ';');
            continue;
        }
        Bytes value = take_value(&header);
        if (bytes_spell(bytes_trim(name), wanted))
            return value;
    }
    return header;
}

/* Callers who set the content type themselves lose the boundary that their library chose, so the
 * body's first line has the last word. */
static Bytes find_boundary(const char *content_type, Bytes body)
{
    Bytes declared = find_parameter(bytes_of(content_type), "boundary");
    Bytes start = {body.data, min_size(body.size, MAX_BOUNDARY + sizeof "--\r\n")};
    Bytes line = bytes_trim(bytes_split(&start, '\n'));
    if (!bytes_skip(&line, "--"))
        return declared;
    bool closes_at_once = declared.size && line.size == declared.size + 2 &&
                          memcmp(line.data, declared.data, declared.size) == 0;
    return closes_at_once ? declared : line;
}

/* Takes what must follow a boundary: two dashes if it is the last, or else the end of the line. */
static bool take_line_end(Scanner *scanner, Bytes after, bool first)
{
    bool closed = bytes_skip(&after, "--");
    while (bytes_skip(&after, " ") || bytes_skip(&after, "\t"))
        continue;
    bool crlf = bytes_skip(&after, "\r\n");
    if (!crlf && !bytes_skip(&after, "\n") && !(closed && after.size == 0))
        return false;
    scanner->rest = after;
    scanner->closed = closed;
    if (first)
        scanner->crlf = crlf;
    return true;
}

/* Moves past the next boundary line, and gives what came before it. */
static bool take_until_boundary(Scanner *scanner, bool first, Bytes *before)
{
    char delimiter[sizeof "\r\n--" + MAX_BOUNDARY];
    size_t line_break = scanner->crlf ? 2 : 1;
    memcpy(delimiter, scanner->crlf ? "\r\n--" : "\n--", line_break + 2);
    memcpy(delimiter + line_break + 2, scanner->boundary.data, scanner->boundary.size);
    size_t length = line_break + 2 + scanner->boundary.size;

    /* With nothing before it, a boundary has no line break of its own. */
    Bytes rest = scanner->rest;
    size_t bare = length - line_break;
    *before = (Bytes){rest.data, 0};
    if (rest.size >= bare && memcmp(rest.data, delimiter + line_break, bare) == 0 &&
        take_line_end(scanner, bytes_after(rest, bare), first))
        return true;

    for (const uint8_t *found; (found = memmem(rest.data, rest.size, delimiter, length));) {
        rest = bytes_after(rest, (size_t)(found - rest.data) + length);
        before->size = (size_t)(found - before->data);
        if (take_line_end(scanner, rest, first))
            return true;
    }
    return false;
}

static bool read_header(Bytes line, Part *part, Error *error)
{
    Bytes name = bytes_trim(bytes_split(&line, ':'));
    Bytes value = bytes_trim(line);
    if (bytes_spell(name, "Content-Disposition")) {
        part->name = find_parameter(value, "name");
        part->names_file =
            find_parameter(value, "filename").size || find_parameter(value, "filename*").size;
    }
    if (bytes_spell(name, "Content-Transfer-Encoding") && !bytes_spell(value, "binary") &&
        !bytes_spell(value, "8bit") && !bytes_spell(value, "7bit")) {
        return failure(error, ERROR_USAGE,
                       "a part of the form has a Content-Transfer-Encoding: send it as it is");
    }
    return true;
}

/* Takes one header with the lines that continue it, or the blank line that ends the head. */
static bool take_header(Bytes *head, Bytes *header)
{
    *header = (Bytes){head->data, 0};
    do {
        const uint8_t *end = memchr(head->data, '\n', head->size);
        if (!end)
            return false;
        *head = bytes_after(*head, (size_t)(end - head->data) + 1);
        header->size = (size_t)(end - header->data);
    } while (header->size > 1 && head->size && isblank(head->data[0]));
    *header = bytes_trim(*header);
    return true;
}

static bool read_head(Scanner *scanner, Part *part, Error *error)
{
    Bytes head = {scanner->rest.data, min_size(scanner->rest.size, MULTIPART_MAX_HEAD)};
    for (Bytes header; take_header(&head, &header);) {
        if (header.size == 0) {
            scanner->rest = bytes_after(scanner->rest, (size_t)(head.data - scanner->rest.data));
            return part->name.size || failure(error, ERROR_USAGE, "a part of the form has no name");
        }
        if (!read_header(header, part, error))
            return false;
    }
    return failure(error, ERROR_USAGE,
                   "the headers of a part of the form are cut short, or longer than %d bytes",
                   MULTIPART_MAX_HEAD);
}

bool multipart_recognise(const char *content_type, Bytes body)
{
    Bytes type = bytes_of(content_type);
    return bytes_skip(&body, "--") ||
           (bytes_start_as_text(body) && bytes_skip(&type, "multipart/"));
}

bool multipart_parse(const char *content_type, Bytes body, Multipart *form, Error *error)
{
    form->count = 0;
    Scanner scanner = {.boundary = find_boundary(content_type, body), .rest = body};
    if (scanner.boundary.size == 0 || scanner.boundary.size > MAX_BOUNDARY)
        return failure(error, ERROR_USAGE, "a form needs a boundary of 1 to %d bytes",
                       MAX_BOUNDARY);
    Bytes preamble;
    if (!take_until_boundary(&scanner, true, &preamble))
        return failure(error, ERROR_USAGE, "the form's boundary does not occur in the body");

    while (!scanner.closed) {
        if (form->count == MULTIPART_MAX_PARTS) {
            return failure(error, ERROR_TOO_LARGE, "the form has more than the limit of %d parts",
                           MULTIPART_MAX_PARTS);
        }
        Part *part = &form->parts[form->count++];
        *part = (Part){0};
        if (!read_head(&scanner, part, error))
            return false;
        if (!take_until_boundary(&scanner, false, &part->value))
            return failure(error, ERROR_USAGE, "the form is cut short: it has no closing boundary");
    }
    return true;
}
