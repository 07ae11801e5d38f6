#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static void *or_abort(void *block)
{
    if (!block) {
        fputs("polypd: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *xmalloc(size_t size)
{
    return or_abort(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(count ? count : 1, size));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return or_abort(reallocarray(items, count ? count : 1, size));
}

void *xmalloc_aligned(size_t size)
{
    return or_abort(aligned_alloc(CACHE_LINE, round_up(size ? size : 1, CACHE_LINE)));
}

char *xstrdup(const char *text)
{
    return or_abort(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(length < 0 ? NULL : text);
}

void *grow_array(void *items, size_t count, size_t size)
{
    bool full = (count & (count - 1)) == 0;
    return full ? xreallocarray(items, count * 2, size) : items;
}
