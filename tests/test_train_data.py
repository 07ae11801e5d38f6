"""`polypd train` on data sets as people save them: the model of clean files, or a clear refusal.

A version is a hash of the weights, so equal versions show that training saw the very same pixels.
"""

import itertools
import shutil

import numpy as np
import pictures
import pytest
from pictures import GREEN, RED, decode, encode, paint, write
from PIL import Image
from training_run import UNAUGMENTED, Run, files_of

SIZE = (96, 72)  # not square, so that a frame on its side cannot pass
EXTENSIONS = {b"\x89P": "png", b"\xff\xd8": "jpg", b"II": "tif", b"BM": "bmp", b"RI": "webp"}


@pytest.fixture(scope="module")
def frames(rendered):
    return [np.array(Image.open(path).resize(SIZE)) for path in files_of(rendered / "images")]


@pytest.fixture(scope="module")
def shapes(frames):
    return [pictures.disc(*SIZE, 25 + 2 * i, 45 - i, 8 + i // 3) for i in range(len(frames))]


@pytest.fixture(scope="module")
def make(program, frames, shapes, tmp_path_factory):
    """A run of one epoch, on a data set whose files the given builders make in turn."""

    def make_run(images=(encode,), masks=(pictures.EXACT_MASKS["0-255"],), **recipe):
        folder = tmp_path_factory.mktemp("run")
        data = folder / "data"
        for kind, builders, arrays in (("images", images, frames), ("masks", masks, shapes)):
            for index, (build, array) in enumerate(zip(itertools.cycle(builders), arrays)):
                file = build(array)
                write(data / kind / f"{index}.{EXTENSIONS[file[:2]]}", file)
        run = Run(program, data, folder, **{"epochs": 1, "validation_share": 0} | recipe)
        run.data = data
        return run

    return make_run


@pytest.fixture(scope="module")
def clean(make):
    return make().finish()["version"]


def red_and_green(shape):
    pixels = paint(shape, RED)
    middle = int(np.nonzero(shape)[1].mean())
    pixels[:, middle:] = paint(shape[:, middle:], GREEN)
    return encode(pixels)


def test_every_form_of_mask(make, clean, frames):
    builders = [
        *pictures.EXACT_MASKS.values(),
        lambda shape: encode(paint(shape, RED), "JPEG"),
        red_and_green,
    ]
    assert len(builders) <= len(frames)
    assert make(masks=builders).finish()["version"] == clean


def test_a_soft_mask_is_cut_with_a_warning(make):
    def soften(shape):
        return np.array(Image.fromarray(paint(shape)).resize((32, 24)).resize(SIZE))

    soft = make(masks=[lambda shape: encode(soften(shape))]).finish()
    cut = make(masks=[lambda shape: encode(soften(shape) > 127)]).finish()
    assert soft["version"] == cut["version"]
    assert "not two-valued" in soft["log"]
    assert "not two-valued" not in cut["log"]


def with_second_class(shape):
    indices = paint(shape, 2)
    indices[:10, :10] = 1
    return encode(indices)


@pytest.mark.parametrize(
    ("build", "cause", "foreground"),
    [(lambda shape: encode(paint(~shape)), "inverted", 0), (with_second_class, "classes", 2)],
)
def test_an_ambiguous_mask_needs_its_foreground_named(make, clean, build, cause, foreground):
    run = make(masks=[build])
    log = run.refusal()
    assert cause in log
    assert "foreground" in log
    assert run.finish(foreground=foreground)["version"] == clean


def test_every_lossless_form_and_orientation_of_frame(make, clean):
    turned = [lambda frame, way=way: pictures.oriented(frame, way, "PNG") for way in range(1, 9)]
    builders = [*pictures.LOSSLESS_FRAMES.values(), *turned, pictures.CLOSE_FRAMES["16-bit"]]
    assert make(images=builders).finish()["version"] == clean


def test_a_turned_jpeg_is_made_upright_before_it_meets_its_mask(make):
    def upright(frame):
        return encode(np.rot90(decode(pictures.oriented(frame, 6)), -1))

    turned = make(images=[lambda frame: pictures.oriented(frame, 6)]).finish()
    assert turned["version"] == make(images=[upright]).finish()["version"]


def test_grey_frames_with_any_number_of_bands(make):
    expected = make(images=[pictures.GREY_FRAMES["three-bands"]]).finish()["version"]
    assert make(images=pictures.GREY_FRAMES.values()).finish()["version"] == expected


def test_deep_and_cmyk_frames_are_the_same_pictures(make):
    """To a model that knows the frames by heart, and learns no more."""
    plain = UNAUGMENTED | {"prompt_weight": 0}  # a prompt helps whatever the frame looks like
    teacher = make(epochs=25, **plain)
    teacher.finish()

    def loss(build):
        run = make(images=[build], rate=1e-8, **plain)
        return run.finish(start=teacher.out)["provenance"]["last_epoch_loss"]

    known, inverted = loss(encode), loss(lambda frame: encode(255 - frame))
    assert inverted > 2 * known
    for form in ("12-bit-in-16", "10-bit-in-16", "jpeg-cmyk"):
        assert loss(pictures.CLOSE_FRAMES[form]) == pytest.approx(known, rel=0.1), form


def test_a_frame_of_one_pixel(make):
    run = make()
    write(run.data / "images" / "0.png", encode(np.full((1, 1, 3), 99, np.uint8)))
    write(run.data / "masks" / "0.png", encode(np.zeros((1, 1), np.uint8)))
    assert run.finish()["provenance"]["run"]["data"]["frames"] == 24


def test_frames_without_a_polyp_teach_an_empty_mask(make):
    run = make(masks=[lambda shape: encode(paint(shape, 0))], epochs=4, validation_share=0.2)
    assert run.finish()["provenance"]["validation"]["dice"] == 1


def test_every_bad_file_is_listed_before_any_work(make, frames):
    run, validation = make(), make().data
    for name in ("images/1.png", "images/2.png"):
        (run.data / name).unlink()
    faults = {
        run.data / "images/0.png": (pictures.truncated(encode(frames[0])), "damaged"),
        run.data / "images/1.tif": (pictures.multi_page_tiff(frames[1]), "pages"),
        run.data / "images/2.png": (pictures.video(), "video"),
        run.data / "masks/3.png": (encode(pictures.disc(72, 96)), "72x96"),
        run.data / "masks/23.png": (encode(pictures.disc(48, 36)), "96x72"),
        validation / "masks/7.png": (encode(pictures.disc(48, 36)), "48x36"),
    }
    for path, (file, _) in faults.items():
        write(path, file)

    log = run.refusal(val=validation)
    for path, (_, cause) in faults.items():
        assert cause in next(line for line in log.splitlines() if str(path) in line)
    assert "5 of 24 frames" in log
    assert files_of(run.out.parent) == []


def test_a_depth_map_of_another_size_is_listed(program, rendered, tmp_path):
    data = shutil.copytree(rendered, tmp_path / "data")
    path = write(files_of(data / "depth")[0], encode(np.ones((24, 32), np.uint16)))
    assert f"{path}: the depth map is 32x24" in Run(program, data, tmp_path).refusal()


def test_shared_stems_collide_only_within_a_data_set(make, frames):
    run, other = make(), make(images=[pictures.GREY_FRAMES["one-band"]]).data
    twin = write(other / "images" / "5.jpg", encode(frames[5], "JPEG"))
    log = run.refusal(data=[run.data, other])
    assert "5.jpg" in log
    assert "5.png" in log

    twin.unlink()
    assert run.finish(data=[run.data, other])["provenance"]["run"]["data"]["frames"] == 48


def test_no_name_reaches_a_checkpoint_or_a_model(make):
    run = make(images=[lambda frame: pictures.with_patient_name(frame, "PNG")], epochs=4)
    for kind in ("images", "masks"):
        (run.data / kind / "0.png").rename(run.data / kind / "Mustermann.png")
    run.interrupt()
    checkpoint = run.checkpoint.read_bytes()
    run.finish()
    for file in (checkpoint, run.out.read_bytes()):
        for name in ("Mustermann", run.recipe.name, run.data.parent.name + "/"):
            assert name.encode() not in file


@pytest.mark.parametrize("missing", ["masks", "depth"])
def test_frames_may_lack_masks_or_depth(program, rendered, tmp_path, missing):
    data = shutil.copytree(rendered, tmp_path / "data", ignore=shutil.ignore_patterns(missing))
    result = Run(program, data, tmp_path).finish(epochs=1)
    assert result["provenance"]["run"]["data"][f"with_{missing}"] == 0
    assert f"{missing.removesuffix('s')} 0.0000" in result["log"]
    assert (result["bf16_dice_cost"] is None) == (missing == "masks")


def test_frames_with_depth_join_those_without(make, rendered):
    """An epoch is a pass over the 24 frames without depth, at three of a batch's four places."""
    run = make()
    result = run.finish(data=[run.data, rendered])
    assert result["provenance"]["steps"] == 8
    assert "depth 0.0000" not in result["log"]
