"""One frame, saved in every ordinary way, gets one mask; a bad file gets a message.

All the files go through a single run of `polypd segment`.
"""

import csv
from types import SimpleNamespace

import numpy as np
import pictures
import pytest
from pictures import decode, dice, encode, write
from PIL import Image

MODEL = ("--model", "polyp-fast")
FLAT_COLOURS = {"black": pictures.BLACK, "white": pictures.WHITE, "pink": (210, 120, 110)}
BAD_FILES = {
    "half-jpeg": (lambda frame: pictures.truncated(encode(frame, "JPEG")), "damaged"),
    "half-png": (lambda frame: pictures.truncated(encode(frame)), "damaged"),
    "half-tiff": (lambda frame: pictures.truncated(encode(frame, "TIFF")), "damaged"),
    "half-webp": (lambda frame: pictures.truncated(encode(frame, "WEBP")), "damaged"),
    "half-bmp": (lambda frame: pictures.truncated(encode(frame, "BMP")), "damaged"),
    "empty": (lambda frame: b"", "empty"),
    "text": (lambda frame: b"<html>Not found</html>", "JPEG"),
    "pages": (pictures.multi_page_tiff, "page"),
    "film": (lambda frame: pictures.video(), "video"),
    "huge": (lambda frame: encode(Image.new("1", (2001, 2000))), "4000000"),
}


@pytest.fixture(scope="module")
def frame(polypd, rendered, tmp_path_factory):
    """The rendered frame that the model outlines best, made wider than it is high."""
    table = tmp_path_factory.mktemp("best") / "rows.csv"
    polypd("evaluate", rendered, "--per-image", table, *MODEL)
    rows = [row for row in csv.DictReader(table.read_text().splitlines()) if int(row["tp"]) > 500]
    best = max(rows, key=lambda row: float(row["dice"]))
    assert float(best["dice"]) > 0.7, "masks can be compared only where the model finds a polyp"
    with Image.open(next((rendered / "images").glob(f"{best['image']}.*"))) as picture:
        return np.array(picture.convert("RGB").resize((320, 256)))


@pytest.fixture(scope="module")
def run(polypd, frame, tmp_path_factory):
    files = {"clean": encode(frame), "one-pixel": encode(frame[:1, :1])}
    for name, build in (pictures.LOSSLESS_FRAMES | pictures.CLOSE_FRAMES).items():
        files[name] = build(frame)
    for name, build in pictures.GREY_FRAMES.items():
        files[f"grey-{name}"] = build(frame)
    for name, (build, _) in BAD_FILES.items():
        files[name] = build(frame)
    for name, colour in FLAT_COLOURS.items():
        files[name] = encode(np.full_like(frame, colour))
    for orientation in pictures.STORED_AS:
        for format in ("JPEG", "PNG", "TIFF", "WEBP"):
            files[f"{format}-{orientation}"] = pictures.oriented(frame, orientation, format)

    # One extension for all: it is the contents that count.
    folder = tmp_path_factory.mktemp("frames")
    for name, contents in files.items():
        write(folder / "in" / f"{name}.jpg", contents)
    options = ("--include", "overlay", "--max-pixels", 4_000_000, *MODEL)
    log = polypd("segment", folder / "in", "--out", folder / "out", *options, code=1).stderr
    assert decode(folder / "out" / "clean.png").any()
    return SimpleNamespace(
        out=folder / "out",
        mask=lambda name: decode(folder / "out" / f"{name}.png"),
        overlay=lambda name: decode(folder / "out" / f"{name}.overlay.png").astype(int),
        error=lambda name: log.partition(f"/{name}.jpg: ")[2].partition("\n")[0],
    )


@pytest.mark.parametrize("form", pictures.LOSSLESS_FRAMES)
def test_the_same_pixels_give_the_same_mask(run, form):
    assert np.array_equal(run.mask(form), run.mask("clean"))


@pytest.mark.parametrize("form", pictures.CLOSE_FRAMES)
def test_deep_lossy_and_cmyk_files_keep_their_colours_and_their_mask(run, form):
    assert abs(run.overlay(form) - run.overlay("clean")).mean() < 4
    assert dice(run.mask(form), run.mask("clean")) > 0.9


@pytest.mark.parametrize("form", pictures.GREY_FRAMES)
def test_grey_is_the_same_in_any_number_of_bands(run, form):
    assert np.array_equal(run.overlay(f"grey-{form}"), run.overlay("grey-three-bands"))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", pictures.STORED_AS)
def test_the_mask_fits_the_frame_as_it_is_displayed(run, format, orientation):
    name = f"{format}-{orientation}"
    assert run.mask(name).shape == (256, 320)
    assert abs(run.overlay(name) - run.overlay("clean")).mean() < 5
    assert dice(run.mask(name), run.mask("clean")) > 0.8
    with Image.open(run.out / f"{name}.png") as mask:
        assert not mask.getexif()


@pytest.mark.parametrize("name", [*FLAT_COLOURS, "one-pixel"])
def test_a_frame_that_shows_nothing_has_an_empty_mask(run, name):
    assert not run.mask(name).any()


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause_and_gets_no_mask(run, name):
    assert BAD_FILES[name][1] in run.error(name)
    assert not list(run.out.glob(f"{name}.*"))
