#include "imaging/png_chunk.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

enum {
    FIELD_SIZE = 4, /* of the length, the type and the checksum */
    DATA_OFFSET = 2 * FIELD_SIZE,
};

Bytes png_chunk_find(Bytes file, const char *type)
{
    if (file.size < PNG_SIGNATURE_SIZE || memcmp(file.data, PNG_SIGNATURE, PNG_SIGNATURE_SIZE) != 0)
        return (Bytes){0};
    size_t at = PNG_SIGNATURE_SIZE;
    while (file.size - at >= PNG_CHUNK_OVERHEAD) {
        const uint8_t *chunk = file.data + at;
        size_t length = load_big_endian(chunk);
        bool whole = length <= file.size - at - PNG_CHUNK_OVERHEAD;
        if (!whole || memcmp(chunk + FIELD_SIZE, "IDAT", FIELD_SIZE) == 0)
            break;
        if (memcmp(chunk + FIELD_SIZE, type, FIELD_SIZE) == 0)
            return (Bytes){chunk + DATA_OFFSET, length};
        at += length + PNG_CHUNK_OVERHEAD;
    }
    return (Bytes){0};
}

void append_big_endian(Buffer *buffer, uint32_t value)
{
    uint32_t stored = htobe32(value);
    buffer_append(buffer, &stored, sizeof stored);
}

size_t png_chunk_begin(Buffer *png, const char *type)
{
    size_t chunk = png->size;
    append_big_endian(png, 0);
    buffer_append(png, type, FIELD_SIZE);
    return chunk;
}

void png_chunk_end(Buffer *png, size_t chunk)
{
    size_t length = png->size - chunk - DATA_OFFSET;
    uint32_t stored = htobe32(length);
    memcpy(png->data + chunk, &stored, sizeof stored);
    const uint8_t *type = png->data + chunk + FIELD_SIZE;
    append_big_endian(png, libdeflate_crc32(0, type, FIELD_SIZE + length));
}

void png_expose_indices(Bytes file, Buffer *copy)
{
    Bytes palette = png_chunk_find(file, "PLTE");
    buffer_append(copy, file.data, palette.data - DATA_OFFSET - file.data);

    size_t chunk = png_chunk_begin(copy, "PLTE");
    for (size_t i = 0; i < palette.size; i++)
        buffer_append(copy, &(uint8_t){i / 3}, 1);
    png_chunk_end(copy, chunk);

    const uint8_t *rest = palette.data + palette.size + FIELD_SIZE;
    buffer_append(copy, rest, file.data + file.size - rest);
}
