"""polypd render: what it writes, that it is reproducible, and what it refuses to touch."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

PARTS = ("images", "masks", "depth")


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def read_frames(folder):
    for image in sorted((folder / "images").iterdir()):
        yield [np.array(Image.open(folder / part / image.name)) for part in PARTS]


@pytest.fixture
def render(polypd):
    def run(folder, *options, count=3, size=48, seed=5, code=0):
        arguments = ("--count", count, "--size", size, "--seed", seed, "--out", folder)
        return polypd("render", *arguments, *options, code=code)

    return run


def test_parts_are_paired_and_in_their_formats(rendered):
    names = [f"{index:06}.png" for index in range(24)]
    for part, mode in zip(PARTS, ("RGB", "L", "I;16"), strict=True):
        assert sorted(path.name for path in (rendered / part).iterdir()) == names
        for name in names:
            with Image.open(rendered / part / name) as picture:
                assert (picture.mode, picture.size) == (mode, (256, 256))


def test_a_narrow_band_scope_shows_the_same_scenes_with_less_red(render, tmp_path):
    render(tmp_path / "white")
    render(tmp_path / "narrow", "--scope", "narrow-band")
    pairs = zip(read_frames(tmp_path / "white"), read_frames(tmp_path / "narrow"), strict=True)
    for (white, *labels), (narrow, *same_labels) in pairs:
        assert np.array_equal(labels, same_labels)
        assert narrow[..., 0].sum() / narrow.sum() < white[..., 0].sum() / white.sum() - 0.03
    assert "--scope" in render(tmp_path / "white", "--scope", "narrow-band", code=1).stderr


def test_most_frames_have_a_polyp_and_some_have_none(rendered):
    masks = np.array([mask for _, mask, _ in read_frames(rendered)])
    assert set(np.unique(masks)) == {0, 255}
    assert 12 <= masks.any(axis=(1, 2)).sum() <= 22


def test_depth_is_zero_exactly_on_the_border(rendered):
    bordered = 0
    for image, mask, depth in read_frames(rendered):
        outside = depth == 0
        assert outside.mean() < 0.5
        if outside.any():
            bordered += 1
            assert not mask[outside].any()
            assert image[outside].min() == image[outside].max() <= 16
            rim = ~outside & (np.roll(outside, 1, axis=1) | np.roll(outside, -1, axis=1))
            assert np.median(image[rim][:, 0]) > 16
    assert 12 <= bordered < 24


def test_farther_is_darker(rendered):
    correlations = [
        np.corrcoef(np.log(depth[depth > 0]), image[depth > 0][:, 0])[0, 1]
        for image, _, depth in read_frames(rendered)
    ]
    assert np.median(correlations) < -0.6


def test_polyps_stand_in_front_of_what_surrounds_them(rendered):
    steps = []
    for _, mask, depth in read_frames(rendered):
        edge = (mask[:, 1:] != mask[:, :-1]) & (depth[:, 1:] > 0) & (depth[:, :-1] > 0)
        rise = np.diff(depth.astype(float), axis=1)
        outward = np.where(mask[:, :-1] > 0, rise, -rise)
        steps.extend(outward[edge] * 200 / 65535)
    cliffs = np.array([step for step in steps if abs(step) > 2])
    assert len(cliffs) > len(steps) / 5
    assert (cliffs > 0).mean() > 0.75


def test_a_frame_depends_only_on_seed_and_index(render, tmp_path):
    render(tmp_path / "one", "--threads", 1, count=5)
    render(tmp_path / "many", "--threads", 3, count=8)
    render(tmp_path / "other", seed=6, count=5)
    assert contents(tmp_path / "one").items() < contents(tmp_path / "many").items()
    images = [
        image.tobytes() for name in ("many", "other") for image, *_ in read_frames(tmp_path / name)
    ]
    assert len(set(images)) == 13


def test_an_unfinished_folder_is_completed(render, tmp_path):
    render(tmp_path / "whole", count=4)
    folder = tmp_path / "interrupted"
    render(folder, count=3)
    (folder / "depth" / "000001.png").unlink()
    kept = folder / "images" / "000001.png"
    inode = kept.stat().st_ino

    result = json.loads(render(folder, "--json", count=4).stdout)
    assert (result["frames"], result["rendered"], result["size"]) == (4, 2, 48)
    assert result["depth_full_scale_mm"] == 200
    assert contents(folder) == contents(tmp_path / "whole")
    assert kept.stat().st_ino == inode


def test_a_file_browsers_litter_is_left_alone(render, tmp_path):
    (tmp_path / ".DS_Store").write_text("icons")
    render(tmp_path)
    assert (tmp_path / ".DS_Store").read_text() == "icons"


@pytest.mark.parametrize("name", ["notes.png", "images/000000.png", "masks/7.png", "gt/0.png"])
def test_a_folder_with_other_data_is_refused(render, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    Image.new("L", (48, 48), 255).save(tmp_path / name)
    before = contents(tmp_path)
    assert "choose a new or empty folder" in render(tmp_path, code=1).stderr
    assert contents(tmp_path) == before


def test_a_renamed_frame_is_refused(render, tmp_path):
    render(tmp_path)
    shutil.copy(tmp_path / "images" / "000001.png", tmp_path / "images" / "000001 copy.png")
    assert "000001 copy.png" in render(tmp_path, code=1).stderr


@pytest.mark.parametrize("option, value", [("seed", 6), ("size", 64), ("count", 2)])
def test_another_runs_frames_are_refused(render, tmp_path, option, value):
    render(tmp_path)
    before = contents(tmp_path)
    assert f"--{option}" in render(tmp_path, code=1, **{option: value}).stderr
    assert contents(tmp_path) == before


def test_a_file_in_place_of_the_folder_is_refused(render, tmp_path):
    (tmp_path / "out").write_text("mine")
    assert "Not a directory" in render(tmp_path / "out", code=1).stderr
    assert (tmp_path / "out").read_text() == "mine"


@pytest.mark.parametrize(
    "arguments, culprit",
    [
        ("--out frames", "--count"),
        ("--count 1", "--out"),
        ("--count 1 --out=", "--out"),
        ("--count 0 --out frames", "--count"),
        ("--count 1 --size 31 --out frames", "--size"),
        ("--count 1 --size 1025 --out frames", "--size"),
    ],
)
def test_wrong_usage(polypd, tmp_path, arguments, culprit):
    assert culprit in polypd("render", *arguments.split(), code=2, cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())
