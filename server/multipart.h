/* multipart/form-data (RFC 7578), from a body that is whole in memory. Nothing is copied.
 *
 * libmicrohttpd's parser loses parts without a word when a client strays from the usual spelling.
 * This one reads what real clients send, and refuses anything that may have lost bytes. */
#pragma once

#include "base/buffer.h"

enum {
    MULTIPART_MAX_PARTS = 32,
    MULTIPART_MAX_HEAD = 8192, /* bytes in the headers of one part */
};

typedef struct {
    Bytes name;
    Bytes value;
    bool names_file; /* has a file name that is not empty; the name itself is never kept */
} Part;

typedef struct {
    Part parts[MULTIPART_MAX_PARTS];
    size_t count;
} Multipart;

/* Whether the body is a form. Its first bytes can overrule the content type either way. */
bool multipart_recognise(const char *content_type, Bytes body);

bool multipart_parse(const char *content_type, Bytes body, Multipart *form, Error *error);
