/* Reading text that has no terminator. */
#pragma once

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"

static inline Bytes bytes_of(const char *text)
{
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

static inline Bytes bytes_after(Bytes bytes, size_t count)
{
    return (Bytes){bytes.data + count, bytes.size - count};
}

/* Drops the prefix, in any letter case, and says whether it was there. */
static inline bool bytes_skip(Bytes *bytes, const char *prefix)
{
    size_t length = strlen(prefix);
    if (bytes->size < length || strncasecmp((const char *)bytes->data, prefix, length) != 0)
        return false;
    *bytes = bytes_after(*bytes, length);
    return true;
}

/* In any letter case. */
static inline bool bytes_spell(Bytes bytes, const char *word)
{
    return bytes_skip(&bytes, word) && bytes.size == 0;
}

/* Returns what precedes the separator, and leaves what follows it. Without one, takes all. */
static inline Bytes bytes_split(Bytes *rest, char separator)
{
    const uint8_t *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    Bytes head = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = bytes_after(*rest, head.size + (found != NULL));
    return head;
}

/* Without the white space around it, or the byte order mark that some editors put first. */
static inline Bytes bytes_trim(Bytes bytes)
{
    bytes_skip(&bytes, "\xef\xbb\xbf");
    while (bytes.size && isspace(bytes.data[0]))
        bytes = bytes_after(bytes, 1);
    while (bytes.size && isspace(bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

/* No picture's file does. */
static inline bool bytes_start_as_text(Bytes bytes)
{
    const size_t enough = 16;
    for (size_t i = 0; i < bytes.size && i < enough; i++) {
        if (!isprint(bytes.data[i]) && !isspace(bytes.data[i]))
            return false;
    }
    return true;
}
