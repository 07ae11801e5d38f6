/* GLib does the work, several times faster than libsodium's constant-time code. But its decoder
 * skips whatever it does not know, so the text is checked and normalised first. */
#include "api/base64.h"

#include <glib.h>

#include "base/numbers.h"
#include "server/bytes.h"

void base64_encode(Bytes data, Buffer *text)
{
    char *room = (char *)buffer_reserve(text, (data.size / 3 + 1) * 4 + 4);
    int state = 0, saved = 0;
    size_t length = g_base64_encode_step(data.data, data.size, FALSE, room, &state, &saved);
    text->size += length + g_base64_encode_close(FALSE, room + length, &state, &saved);
}

/* Copies the digits in the standard alphabet. False if anything but space or padding is left. */
static bool collect_digits(Bytes text, Buffer *digits)
{
    static const uint8_t signs[256] = {['+'] = '+', ['/'] = '/', ['-'] = '+', ['_'] = '/'};
    while (text.size && (text.data[text.size - 1] == '=' || isspace(text.data[text.size - 1])))
        text.size--;

    uint8_t standard[256];
    for (int c = 0; c < 256; c++)
        standard[c] = g_ascii_isalnum(c) ? c : signs[c];
    uint8_t *next = buffer_reserve(digits, text.size + sizeof "==");
    for (size_t i = 0; i < text.size; i++) {
        uint8_t digit = standard[text.data[i]];
        if (digit)
            *next++ = digit;
        else if (!isspace(text.data[i]))
            return false;
    }
    digits->size = (size_t)(next - digits->data);
    return true;
}

bool base64_decode(Bytes text, Buffer *data, Error *error)
{
    text = bytes_trim(text);
    if (bytes_skip(&text, "data:"))
        bytes_split(&text, ',');
    if (!collect_digits(text, data) || data->size % 4 == 1) {
        return failure(error, ERROR_USAGE,
                       "not base64 or a base64 data URL (the service opens no path or other URL)");
    }
    buffer_append(data, "==", round_up(data->size, 4) - data->size);
    int state = 0;
    unsigned saved = 0;
    data->size = g_base64_decode_step((char *)data->data, data->size, data->data, &state, &saved);
    return true;
}
