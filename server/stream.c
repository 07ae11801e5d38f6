/* Whenever a stream has sent all that it has, its connection is suspended and it joins the poller's
 * queue. Every stream waits equally long, so none holds up another for more than one wait. */
#include "server/stream.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"

static const double POLL_SECONDS = 0.2;

enum {
    CHUNK_BYTES = 16 << 10
};

/* While the connection is suspended, it belongs to the poller. */
typedef struct {
    Work work; /* first, so that a Work is its Stream */
    const Site *site;
    struct MHD_Connection *connection;
    Client *client;
    Feed feed;

    Buffer text;
    size_t sent;
    double due; /* for the next poll */
    bool goes_on;
} Stream;

static void poll_feed(Work *work, int worker, bool alone)
{
    (void)worker, (void)alone;
    Stream *stream = (Stream *)work;
    usleep((useconds_t)(fmax(stream->due - clock_seconds(), 0) * 1e6));
    stream->goes_on = stream->feed.poll(stream->feed.source, &stream->text) &&
                      !stream->site->draining && !client_hung_up(stream->client);
    stream->due = clock_seconds() + POLL_SECONDS;
}

static void resume(Work *work)
{
    MHD_resume_connection(((Stream *)work)->connection);
}

static void await_poll(Stream *stream)
{
    stream->text.size = stream->sent = 0;
    stream->goes_on = false; /* if the queue is closed first */
    client_set_deadline(stream->client, INFINITY);
    MHD_suspend_connection(stream->connection);
    if (!workers_submit(stream->site->poller, &stream->work))
        resume(&stream->work);
}

static ssize_t read_chunk(void *context, uint64_t position, char *chunk, size_t room)
{
    (void)position;
    Stream *stream = context;
    client_set_deadline(stream->client, clock_seconds() + stream->site->settings.timeout);
    size_t size = min_size(stream->text.size - stream->sent, room);
    if (size > 0) {
        memcpy(chunk, stream->text.data + stream->sent, size);
        stream->sent += size;
        return (ssize_t)size;
    }
    if (!stream->goes_on)
        return MHD_CONTENT_READER_END_OF_STREAM;
    await_poll(stream);
    return 0;
}

static void stream_free(void *context)
{
    Stream *stream = context;
    buffer_free(&stream->text);
    free(stream);
}

struct MHD_Response *stream_create(const Site *site, struct MHD_Connection *connection,
                                   Client *client, Feed feed)
{
    Stream *stream = xmalloc(sizeof *stream);
    *stream = (Stream){{poll_feed, resume}, site, connection, client, feed, .goes_on = true};
    struct MHD_Response *reply = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, CHUNK_BYTES,
                                                                   read_chunk, stream, stream_free);
    if (!reply)
        free(stream);
    return reply;
}
