"""Frames and masks in the forms that people really save them in.

Builders take numpy arrays and return a file's bytes. A frame is uint8 [height, width, 3], and a
shape is bool [height, width].
"""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageCms, PngImagePlugin

PATIENT = "Erika Mustermann 1964-08-12"
EXIF_ORIENTATION, EXIF_DESCRIPTION = 0x0112, 0x010E

# How to store an upright picture so that each EXIF orientation shows it upright again.
STORED_AS = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def encode(picture, format="PNG", **options):
    if isinstance(picture, np.ndarray):
        picture = Image.fromarray(np.ascontiguousarray(picture))
    if format == "JPEG":
        options = {"quality": 95, "subsampling": 0} | options
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def decode(file):
    """The pixels as stored, from bytes or a path."""
    with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as picture:
        return np.array(picture)


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def disc(width=64, height=48, x=24, y=20, radius=10):
    rows, columns = np.mgrid[:height, :width]
    return (columns - x) ** 2 + (rows - y) ** 2 <= radius**2


def dice(a, b):
    a, b = a > 0, b > 0
    total = a.sum() + b.sum()
    return 2 * (a & b).sum() / total if total else 1.0


def paint(shape, value=255, background=0, dtype=np.uint8):
    """Grey for a number, colour for a tuple."""
    where = shape[..., None] if isinstance(value, tuple) else shape
    return np.where(where, value, background).astype(dtype)


def with_alpha(pixels, alpha=255):
    return np.dstack([pixels, np.broadcast_to(np.uint8(alpha), pixels.shape[:2])])


def palette_png(indices, colours, **options):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette([channel for colour in colours for channel in colour])
    return encode(picture, **options)


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png_chunks(file):
    """Each chunk's type and body."""
    chunks, at = [], 8
    while at < len(file):
        (length,) = struct.unpack_from(">I", file, at)
        chunks.append((file[at + 4 : at + 8].decode(), file[at + 8 : at + 8 + length]))
        at += length + 12
    return chunks


def rgb16_png(values):
    """Pillow cannot write 16-bit colour."""
    height, width, _ = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return (
        b"\x89PNG\r\n\x1a\n"
        + png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0))
        + png_chunk(b"IDAT", zlib.compress(rows, 1))
        + png_chunk(b"IEND", b"")
    )


def deepen(pixels, bits):
    """8-bit values as a sensor with more bits would give them, not scaled up to 16."""
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def oriented(upright, orientation, format="JPEG", **options):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    return encode(STORED_AS[orientation](upright), format, exif=exif, **options)


def with_patient_name(frame, format):
    """PATIENT in the EXIF block, and in a comment or text chunk."""
    exif = Image.Exif()
    exif[EXIF_DESCRIPTION] = PATIENT
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", PATIENT)
    return encode(frame, format, exif=exif, pnginfo=text, comment=PATIENT)


def unsuitable_profile():
    """A valid profile that cannot describe RGB pixels."""
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()


def multi_page_tiff(frame):
    return encode(frame, "TIFF", save_all=True, append_images=[Image.fromarray(255 - frame)])


def truncated(file):
    return file[: len(file) // 2]


def video():
    """As much of an MP4 file as it takes to recognise one."""
    return struct.pack(">I", 24) + b"ftypisom\0\0\2\0isommp41" + bytes(512)


def grey(frame):
    return np.array(Image.fromarray(frame).convert("L"))


# Files that hold exactly the frame's pixels.
LOSSLESS_FRAMES = {
    "bmp": lambda frame: encode(frame, "BMP"),
    "tiff": lambda frame: encode(frame, "TIFF"),
    "tiff-lzw": lambda frame: encode(frame, "TIFF", compression="tiff_lzw"),
    "webp-lossless": lambda frame: encode(frame, "WEBP", lossless=True, method=0),
    "opaque-alpha": lambda frame: encode(with_alpha(frame)),
    "bmp-32-bit": lambda frame: encode(with_alpha(frame), "BMP"),
    "unsuitable-profile": lambda frame: encode(frame, icc_profile=unsuitable_profile()),
}

# Files that hold nearly the frame's pixels.
CLOSE_FRAMES = {
    "16-bit": lambda frame: rgb16_png(deepen(frame, 16)),
    "12-bit-in-16": lambda frame: rgb16_png(deepen(frame, 12)),
    "10-bit-in-16": lambda frame: rgb16_png(deepen(frame, 10)),
    "jpeg": lambda frame: encode(frame, "JPEG"),
    "jpeg-progressive": lambda frame: encode(frame, "JPEG", progressive=True),
    "jpeg-cmyk": lambda frame: encode(Image.fromarray(frame).convert("CMYK"), "JPEG"),
    "tiff-cmyk": lambda frame: encode(Image.fromarray(frame).convert("CMYK"), "TIFF"),
    "webp": lambda frame: encode(frame, "WEBP", quality=95),
}

# Files that hold the frame in grey.
GREY_FRAMES = {
    "one-band": lambda frame: encode(grey(frame)),
    "two-bands": lambda frame: encode(with_alpha(grey(frame))),
    "three-bands": lambda frame: encode(np.dstack([grey(frame)] * 3)),
    "four-bands": lambda frame: encode(with_alpha(np.dstack([grey(frame)] * 3))),
    "16-bit": lambda frame: encode(deepen(grey(frame), 16)),
    "8-bit-bmp": lambda frame: encode(grey(frame), "BMP"),
}

BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0)

# Files that mean exactly the shape.
EXACT_MASKS = {
    "0-255": lambda shape: encode(paint(shape)),
    "0-1": lambda shape: encode(paint(shape, 1)),
    "1-bit": lambda shape: encode(shape),
    "1-bit-tiff": lambda shape: encode(shape, "TIFF"),
    "1-bit-bmp": lambda shape: encode(shape, "BMP"),
    "jpeg": lambda shape: encode(paint(shape), "JPEG"),
    "rgb": lambda shape: encode(paint(shape, WHITE)),
    "rgb-0-1": lambda shape: encode(paint(shape, (1, 1, 1))),
    "dark-red": lambda shape: encode(paint(shape, (128, 0, 0))),
    "blue": lambda shape: encode(paint(shape, (0, 0, 255))),
    "palette": lambda shape: palette_png(shape, [BLACK, (128, 0, 0)]),
    "opaque-grey-alpha": lambda shape: encode(with_alpha(paint(shape))),
    "opaque-rgba": lambda shape: encode(with_alpha(paint(shape, WHITE))),
    "alpha-only": lambda shape: encode(with_alpha(paint(shape, BLACK), paint(shape))),
    "alpha-only-grey": lambda shape: encode(with_alpha(paint(shape, 0), paint(shape))),
    "red-on-transparent": lambda shape: encode(with_alpha(paint(shape, RED), paint(shape))),
    "16-bit-0-1": lambda shape: encode(paint(shape, 1, dtype=np.uint16)),
    "16-bit-0-255": lambda shape: encode(paint(shape, 255, dtype=np.uint16)),
    "16-bit-0-65535": lambda shape: encode(paint(shape, 65535, dtype=np.uint16)),
    "float-tiff": lambda shape: encode(paint(shape, 1, dtype=np.float32), "TIFF"),
    "webp-lossless": lambda shape: encode(paint(shape), "WEBP", lossless=True),
}
