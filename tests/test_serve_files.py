"""POST /segment with frames and masks as people really save them."""

import base64

import numpy as np
import pictures
import pytest
from pictures import BLACK, GREEN, RED, decode, dice, encode, paint
from PIL import Image
from service import HEIGHT, WIDTH, Service, best_sample, detail, mask_of, text

MAPS = ["mask", "depth", "probability", "overlay"]


@pytest.fixture(scope="module")
def service(program):
    with Service(program) as running:
        yield running


@pytest.fixture(scope="module")
def sample(service, rendered):
    return best_sample(service, rendered)


@pytest.fixture(scope="module")
def frame(sample):
    return decode(sample["image"])


@pytest.fixture(scope="module")
def shape(sample):
    return decode(sample["ground_truth"]) > 0


@pytest.fixture(scope="module")
def clean(service, sample):
    return service.segment(files=sample)


@pytest.fixture(scope="module")
def score(service, sample):
    """Posts the sample with another ground truth."""
    return lambda file, **options: service.post(options, files=sample | {"ground_truth": file})


def true_area(result):
    return result["metrics"]["tp"] + result["metrics"]["fn"]


def as_read(service, file):
    """The frame's pixels as the service sees them: an overlay with nothing drawn on it."""
    reply = service.post(file, params={"output": "overlay", "threshold": 1})
    assert reply.ok, reply.text
    return decode(reply.content).astype(int)


@pytest.mark.parametrize("form", pictures.LOSSLESS_FRAMES)
def test_the_same_pixels_give_the_same_reply(service, sample, frame, clean, form):
    file = pictures.LOSSLESS_FRAMES[form](frame)
    assert service.segment(files=sample | {"image": file}) == clean


@pytest.mark.parametrize("form", pictures.CLOSE_FRAMES)
def test_deep_lossy_and_cmyk_frames_keep_their_colours(service, frame, clean, form):
    file = pictures.CLOSE_FRAMES[form](frame)
    assert np.abs(as_read(service, file) - frame).mean() < 3
    assert dice(mask_of(service.segment(file)), mask_of(clean)) > 0.9


@pytest.mark.parametrize("form", pictures.GREY_FRAMES)
def test_grey_frames_get_three_equal_bands(service, frame, form):
    seen = as_read(service, pictures.GREY_FRAMES[form](frame))
    assert np.array_equal(seen, np.dstack([pictures.grey(frame)] * 3))


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 1)])
def test_the_thinnest_frames(service, frame, size):
    file = encode(Image.fromarray(frame).resize(size))
    result = service.segment(file, params={"include": MAPS[1:], "threshold": 0})
    assert mask_of(result).shape == (result["height"], result["width"]) == size[::-1]


@pytest.mark.parametrize("colour", ["black", "white", "salmon"])
def test_a_blank_frame_has_no_polyp(service, colour):
    result = service.segment(encode(Image.new("RGB", (WIDTH, HEIGHT), colour)))
    assert result["polyps"] == []
    assert not mask_of(result).any()


@pytest.mark.parametrize("orientation", pictures.STORED_AS)
def test_a_turned_frame_is_scored_upright(service, sample, frame, clean, orientation):
    exact = pictures.oriented(frame, orientation, "PNG")
    assert service.segment(files=sample | {"image": exact}) == clean

    result = service.segment(files=sample | {"image": pictures.oriented(frame, orientation)})
    assert (result["width"], result["height"]) == (WIDTH, HEIGHT)
    assert dice(mask_of(result), mask_of(clean)) > 0.9


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_maps_carry_no_metadata(service, frame, format):
    for file in [pictures.with_patient_name(frame, format), pictures.oriented(frame, 6, format)]:
        result = service.segment(file, params={"include": MAPS[1:]})
        for name in MAPS:
            chunks = pictures.png_chunks(base64.b64decode(result[name]))
            assert {kind for kind, _ in chunks} == {"IHDR", "IDAT", "IEND"}


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP", "BMP"])
def test_half_a_file_is_damaged(service, score, frame, shape, format):
    assert "damaged" in detail(service.post(pictures.truncated(encode(frame, format))), 422)
    half = pictures.truncated(encode(paint(shape), format))
    assert "ground truth" in detail(score(half), 422)


def test_what_is_not_one_picture_is_named(service, frame):
    assert "pages" in detail(service.post(pictures.multi_page_tiff(frame)), 415)
    assert "video" in detail(service.post(pictures.video()), 415)
    assert "JPEG" in detail(service.post(b"<svg xmlns='http://www.w3.org/2000/svg'/>"), 415)


@pytest.mark.parametrize("form", pictures.EXACT_MASKS)
def test_the_same_shape_gives_the_same_scores(score, shape, clean, form):
    result = score(pictures.EXACT_MASKS[form](shape)).json()
    assert (result["metrics"], result["warnings"]) == (clean["metrics"], [])


def test_a_jpeg_mask_is_cut_at_half_scale_and_says_so(score, shape):
    file = encode(paint(shape), "JPEG", quality=75)
    assert (decode(file) > 0).sum() > shape.sum()
    result = score(file).json()
    assert (true_area(result), result["ground_truth_rule"]) == (shape.sum(), "values above 127")


def test_a_red_jpeg_mask_keeps_its_area(score, shape):
    result = score(encode(paint(shape, RED), "JPEG", quality=75, subsampling=2)).json()
    assert true_area(result) == pytest.approx(shape.sum(), rel=0.02)


def test_a_mask_with_soft_edges_is_cut_with_a_warning(score):
    soft = encode(Image.fromarray(paint(pictures.disc())).resize((WIDTH, HEIGHT)))
    result = score(soft).json()
    assert true_area(result) == (decode(soft) > 127).sum()
    assert len(result["warnings"]) == 1
    assert score(soft, output="mask").headers["Polypd-Warning"] == result["warnings"][0]


@pytest.fixture(scope="module")
def classes():
    """1,600 pixels of class 1, and 300 of class 2."""
    indices = np.zeros((HEIGHT, WIDTH), np.uint8)
    indices[20:60, 20:60], indices[100:110, 100:130] = 1, 2
    return indices


def test_red_and_green_are_united_with_a_warning(score, classes):
    file = pictures.palette_png(classes, [BLACK, RED, GREEN])
    result = score(file).json()
    assert (true_area(result), len(result["warnings"])) == (1900, 1)
    for green in ["green", "#00ff00", "0,255,0"]:
        assert true_area(score(file, foreground=green).json()) == 300


def test_class_indices_need_a_foreground(service, sample, score, classes):
    assert "foreground" in detail(score(encode(classes)), 422)
    result = score(encode(classes), foreground=2).json()
    assert true_area(result) == 300
    assert "2" in result["ground_truth_rule"]
    body = {"image": text(sample["image"]), "ground_truth": text(encode(classes)), "foreground": 2}
    assert service.segment(json=body) == result


def test_an_inverted_mask_needs_a_foreground_and_a_large_one_does_not(score):
    polyp = pictures.disc(WIDTH, HEIGHT, x=150, y=110, radius=105)
    assert polyp.mean() > 0.5
    assert true_area(score(encode(polyp)).json()) == polyp.sum()
    assert "foreground" in detail(score(encode(~polyp)), 422)
    assert true_area(score(encode(~polyp), foreground="black").json()) == polyp.sum()


@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (WIDTH // 2, HEIGHT // 2)])
def test_a_mask_of_another_size_names_both(score, size):
    message = detail(score(encode(Image.new("L", size))), 422)
    assert f"{WIDTH}x{HEIGHT}" in message
    assert f"{size[0]}x{size[1]}" in message
