#include "imaging/png_chunk.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

enum {
    FIELD_SIZE = 4, /* of the length, the type and the checksum */
    DATA_OFFSET = 2 * FIELD_SIZE,
};

typedef struct {
    const uint8_t *type;
    Bytes data;
} Chunk;

static bool is_of_type(Chunk chunk, const char *type)
{
    return memcmp(chunk.type, type, FIELD_SIZE) == 0;
}

/* Empty if the file is not a PNG. */
static Bytes skip_signature(Bytes file)
{
    if (file.size < PNG_SIGNATURE_SIZE || memcmp(file.data, PNG_SIGNATURE, PNG_SIGNATURE_SIZE) != 0)
        return (Bytes){0};
    return (Bytes){file.data + PNG_SIGNATURE_SIZE, file.size - PNG_SIGNATURE_SIZE};
}

static bool take_chunk(Bytes *rest, Chunk *chunk)
{
    if (rest->size < PNG_CHUNK_OVERHEAD)
        return false;
    size_t length = load_big_endian(rest->data), size = length + PNG_CHUNK_OVERHEAD;
    if (size > rest->size)
        return false;
    *chunk = (Chunk){rest->data + FIELD_SIZE, {rest->data + DATA_OFFSET, length}};
    *rest = (Bytes){rest->data + size, rest->size - size};
    return true;
}

Bytes png_chunk_find(Bytes file, const char *type)
{
    Bytes rest = skip_signature(file);
    Chunk chunk;
    while (take_chunk(&rest, &chunk) && !is_of_type(chunk, "IDAT")) {
        if (is_of_type(chunk, type))
            return chunk.data;
    }
    return (Bytes){0};
}

static bool has_right_checksum(Chunk chunk)
{
    return libdeflate_crc32(0, chunk.type, FIELD_SIZE + chunk.data.size) ==
           load_big_endian(chunk.data.data + chunk.data.size);
}

bool png_read_header(Bytes file, PngHeader *header)
{
    Bytes rest = skip_signature(file);
    Chunk first;
    if (!take_chunk(&rest, &first) || !is_of_type(first, "IHDR") ||
        first.data.size != PNG_HEADER_SIZE || !has_right_checksum(first))
        return false;
    Bytes fields = first.data;
    *header = (PngHeader){
        .size = {load_big_endian(fields.data), load_big_endian(fields.data + 4)},
        .bit_depth = fields.data[8],
        .colour = fields.data[9],
        .interlaced = fields.data[12],
    };
    return header->size.width > 0 && header->size.height > 0;
}

void png_gather_pixel_data(Bytes file, Buffer *stream)
{
    Bytes rest = skip_signature(file);
    buffer_reserve(stream, rest.size);
    Chunk chunk;
    while (take_chunk(&rest, &chunk)) {
        if (is_of_type(chunk, "IDAT"))
            buffer_append(stream, chunk.data.data, chunk.data.size);
    }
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
