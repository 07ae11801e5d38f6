#include "cli/shard.h"

#include <glib.h>

enum {
    MAX_SHARDS = 1000 * 1000
};

bool shard_parse(const char *text, Shard *shard, Error *error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 0);
    guint64 index, count;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_unsigned(parts[1], 10, 1, MAX_SHARDS, &count, NULL) ||
        !g_ascii_string_to_unsigned(parts[0], 10, 0, count, &index, NULL))
        return failure(error, ERROR_USAGE, "--shard: '%s' is not I/N with I from 0 to N", text);
    *shard = (Shard){(int)index, (int)count};
    return true;
}
