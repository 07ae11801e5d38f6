/* A request as a list of named values, wherever the caller put them: in the query, a multipart form
 * or a JSON object. A route declares its fields once, in a table, and never learns the difference.
 */
#pragma once

#include "base/arena.h"
#include "server/request.h"

/* What a field holds. Whichever it is, a query or a form spells it as text. */
typedef enum {
    FIELD_FILE,   /* bytes in a form; base64 or a data URL in JSON; never in the query */
    FIELD_WORD,   /* in JSON, a string */
    FIELD_NUMBER, /* a number or a string */
    FIELD_LIST,   /* either of those, or an array of them; repeats add up */
    FIELD_NESTED, /* the same, but arrays may nest, and keep their brackets */
} FieldKind;

/* A table ends in {0}. */
typedef struct {
    const char *name;
    FieldKind kind;
} Field;

/* Sets values[i] for fields[i]; its data stays NULL if the caller left the field out or blank. Any
 * value but a file is trimmed text with a terminator, and a list has commas between its items.
 *
 * A body that is neither a form nor JSON is the table's first field. An unknown name, or two values
 * for one, is ERROR_USAGE. The values last as long as the request and the arena. */
bool fields_read(const Request *request, const Field *fields, Bytes *values, Arena *arena,
                 Error *error);
