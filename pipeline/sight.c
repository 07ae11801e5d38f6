#include "pipeline/sight.h"

#include <glib.h>
#include <sodium.h>
#include <string.h>

#include "base/memory.h"

enum {
    MAX_SIGHTS = 128 /* so that a search is short, however small they are */
};

Sight *sight_create(Sight contents)
{
    return g_atomic_rc_box_dup(sizeof contents, &contents);
}

static void clear_sight(void *sight)
{
    answer_free(&((Sight *)sight)->answer);
}

void sight_release(Sight *sight)
{
    if (sight)
        g_atomic_rc_box_release_full(sight, clear_sight);
}

SightKey sight_key(Bytes file, Crop crop)
{
    SightKey key = {.crop = crop};
    crypto_generichash(key.hash, sizeof key.hash, file.data, file.size, NULL, 0);
    return key;
}

typedef struct {
    SightKey key;
    Sight *sight;
    gint64 expiry;
} Entry;

struct SightCache {
    size_t max_bytes;
    gint64 lifetime;

    GMutex lock;
    Entry entries[MAX_SIGHTS]; /* the first is the first to expire */
    size_t count, bytes;

    /* What was made of a patient's frame must not linger in an idle service. */
    GThread *sweeper;
    GCond changed;
    bool closing;
};

static Entry take_out(SightCache *cache, size_t index)
{
    Entry *place = &cache->entries[index], entry = *place;
    memmove(place, place + 1, (--cache->count - index) * sizeof entry);
    cache->bytes -= answer_bytes(&entry.sight->answer);
    return entry;
}

static void put_last(SightCache *cache, const SightKey *key, Sight *sight)
{
    cache->entries[cache->count++] = (Entry){*key, sight, g_get_monotonic_time() + cache->lifetime};
    cache->bytes += answer_bytes(&sight->answer);
}

static void drop_first(SightCache *cache)
{
    sight_release(take_out(cache, 0).sight);
}

static void *sweep(void *context)
{
    SightCache *cache = context;
    g_mutex_lock(&cache->lock);
    while (!cache->closing) {
        if (cache->count == 0)
            g_cond_wait(&cache->changed, &cache->lock);
        else if (cache->entries[0].expiry > g_get_monotonic_time())
            g_cond_wait_until(&cache->changed, &cache->lock, cache->entries[0].expiry);
        else
            drop_first(cache);
    }
    g_mutex_unlock(&cache->lock);
    return NULL;
}

SightCache *sight_cache_create(size_t max_bytes, double seconds)
{
    SightCache *cache = xmalloc(sizeof *cache);
    *cache = (SightCache){max_bytes, (gint64)(seconds * G_TIME_SPAN_SECOND)};
    g_mutex_init(&cache->lock);
    g_cond_init(&cache->changed);
    return cache;
}

void sight_cache_free(SightCache *cache)
{
    if (!cache)
        return;
    g_mutex_lock(&cache->lock);
    cache->closing = true;
    g_cond_signal(&cache->changed);
    g_mutex_unlock(&cache->lock);
    if (cache->sweeper)
        g_thread_join(cache->sweeper);
    while (cache->count > 0)
        drop_first(cache);
    g_cond_clear(&cache->changed);
    g_mutex_clear(&cache->lock);
    free(cache);
}

static Sight *renew(SightCache *cache, const SightKey *key)
{
    for (size_t i = 0; i < cache->count; i++) {
        if (memcmp(&cache->entries[i].key, key, sizeof *key) == 0) {
            Sight *sight = take_out(cache, i).sight;
            put_last(cache, key, sight);
            return sight;
        }
    }
    return NULL;
}

Sight *sight_cache_find(SightCache *cache, const SightKey *key)
{
    g_mutex_lock(&cache->lock);
    Sight *sight = renew(cache, key);
    if (sight)
        g_atomic_rc_box_acquire(sight);
    g_mutex_unlock(&cache->lock);
    return sight;
}

void sight_cache_add(SightCache *cache, const SightKey *key, Sight *sight)
{
    size_t bytes = answer_bytes(&sight->answer);
    g_mutex_lock(&cache->lock);
    if (bytes <= cache->max_bytes && !renew(cache, key)) {
        while (cache->count == MAX_SIGHTS || cache->bytes + bytes > cache->max_bytes)
            drop_first(cache);
        put_last(cache, key, g_atomic_rc_box_acquire(sight));
    }
    /* Started here, it takes over the blocked signals of a thread that serves. */
    if (!cache->sweeper)
        cache->sweeper = g_thread_new("sweeper", sweep, cache);
    g_cond_signal(&cache->changed);
    g_mutex_unlock(&cache->lock);
}
