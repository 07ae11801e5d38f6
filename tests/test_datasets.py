"""Finding and pairing a data set's files, seen through `polypd evaluate`.

Each frame has a mask of its own, which is also its prediction: any wrong pair shows in the Dice.
"""

import csv
import json
import os
import unicodedata
from pathlib import PurePath

import numpy as np
import pytest
from exports import FRAME, WRITERS, write_dataset
from pictures import disc, encode, write
from training_run import Run


def mask(number):
    return encode(np.uint8(255) * (np.arange(256).reshape(16, 16) == 17 + number))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "set"


@pytest.fixture
def lay_out(folder):
    def make(*pairs, strays=()):
        for number, (frame, truth) in enumerate(pairs):
            write(folder / frame, mask(number))
            write(folder / truth, mask(number))
            name = PurePath(*PurePath(frame).parts[1:]).with_suffix(".png")
            write(folder.parent / "maps" / name, mask(number))
        for stray in strays:
            write(folder / stray, b"?")

    return make


@pytest.fixture
def evaluate(polypd, folder):
    def run(*options, path=folder, **settings):
        maps = folder.parent / "maps"
        return polypd("evaluate", path, "--predictions", maps, "--json", *options, **settings)

    return run


def summary(result):
    (dataset,) = json.loads(result.stdout)["datasets"]
    return dataset["name"], dataset["images"], dataset["dice"]


@pytest.mark.parametrize(
    ("frame", "truth"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("Original/{}.tif", "Ground Truth/{}.tif"),
        ("Original/{}.tif", "GT/p{}.tiff"),
        ("images/{}.tif", "gt/{}_mask.png"),
        ("IMAGES/Case{}.JPG", "Masks/case{}.PNG"),
        ("image/{}.jpeg", "ground_truth/{}-GT.bmp"),
        ("imgs/img_{}.png", "labels/img_{}_seg.png"),
        ("frames/image_{}.png", "annotations/mask_{}.png"),
        ("images/{}.jpg", "masks/{}.jpg.png"),
        ("images/2024.05.{}.jpg", "masks/2024.05.{}.png"),
        ("images/patient {}/0.jpg", "masks/Patient {}/0_mask.png"),
        ("images/大腸 {}.jpg", "masks/大腸 {}.png"),
        ("images/MÜLLER{}.jpg", unicodedata.normalize("NFD", "masks/müller{}.png")),
        (os.fsdecode(b"images/M\xfcller{}.jpg"), os.fsdecode(b"masks/m\xfcller{}.png")),
    ],
    ids=ascii,
)
def test_ordinary_spellings_are_paired(lay_out, evaluate, frame, truth):
    lay_out(*[(frame.format(number), truth.format(number)) for number in (1, 2, 12)])
    assert summary(evaluate(env=os.environ | {"LC_ALL": "C"})) == ("set", 3, 1)


def test_an_exact_name_wins_over_a_loose_one(lay_out, evaluate):
    lay_out(*[(f"images/{s}.jpg", f"masks/{s}.png") for s in ("a", "A", "1", "p1", "1_mask")])
    assert summary(evaluate()) == ("set", 5, 1)


def test_litter_and_other_files_are_passed_over(lay_out, evaluate):
    litter = [".DS_Store", "._1.jpg", "Thumbs.db", "__MACOSX/1.jpg", ".checkpoints/1.jpg", "a.txt"]
    strays = [f"{part}/{name}" for part in (".", "images", "masks") for name in litter]
    lay_out(("images/1.jpg", "masks/1.png"), strays=[*strays, "labels/1.txt", "previews/1.jpg"])
    assert summary(evaluate()) == ("set", 1, 1)


@pytest.mark.parametrize("path", [".", "./", "../set//", "images/.."])
def test_the_name_is_the_folder_s_however_it_is_typed(lay_out, evaluate, folder, path):
    lay_out(("images/1.jpg", "masks/1.png"))
    assert summary(evaluate(path=path, cwd=folder)) == ("set", 1, 1)


def test_links_are_followed_but_nothing_is_counted_twice(lay_out, evaluate, folder):
    lay_out(("images/run/1.jpg", "masks/run/1.png"), ("images/2.jpg", "masks/2.png"))
    for moved in (folder / "masks", folder / "images" / "2.jpg"):
        moved.symlink_to(moved.rename(folder.parent / moved.name))
    (folder / "images" / "latest").symlink_to("run")
    (folder / "images" / "run" / "loop").symlink_to("..")
    (folder / "images" / "up").symlink_to("..")
    assert summary(evaluate()) == ("set", 2, 1)


def test_frames_are_sorted_with_numbers_by_value(lay_out, evaluate, tmp_path):
    lay_out(*[(f"images/{number}.jpg", f"masks/{number}.png") for number in (10, 9, 100, 1)])
    evaluate("--per-image", tmp_path / "rows.csv")
    rows = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert [row["image"] for row in rows] == ["1", "9", "10", "100"]


def test_every_unpaired_file_is_named(lay_out, evaluate):
    frames = [f"images/a{number}.jpg" for number in range(100)]
    masks = [f"masks/b{number}.png" for number in range(100)]
    lay_out(("images/1.jpg", "masks/1.png"), strays=frames + masks)
    result = evaluate(code=1)
    assert result.stdout == ""
    assert all(f"{name} has no mask" in result.stderr for name in frames)
    assert all(f"{name} has no frame" in result.stderr for name in masks)


@pytest.mark.parametrize(
    ("stray", "rival"),
    [
        ("images/1.png", "images/1.jpg"),
        ("masks/1.tif", "masks/1.png"),
        ("masks/1_mask.png", "masks/1.png"),
        ("gt/1.png", "masks"),
    ],
)
def test_an_ambiguity_is_refused_naming_both_sides(lay_out, evaluate, stray, rival):
    lay_out(("images/1.jpg", "masks/1.png"), strays=[stray])
    first_line = evaluate(code=1).stderr.splitlines()[0]
    assert f"set/{stray.removesuffix('/1.png')}" in first_line and f"set/{rival}" in first_line


def test_frames_that_cannot_be_used_are_not_dropped_in_silence(lay_out, evaluate, folder):
    lay_out(("images/1.jpg", "masks/1.png"), strays=["images/2.gif", "masks/2.gif"])
    (folder / "images" / "3.jpg").symlink_to("gone.jpg")
    (folder / "images" / "unmounted").symlink_to("gone")
    os.mkfifo(folder / "images" / "4.jpg")
    message = evaluate(code=1).stderr
    assert all(f"images/{name}" in message for name in ("2.gif", "3.jpg", "4.jpg", "unmounted"))


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent", "No such file"), ("set/images", "needs pictures in images/"), ("set", "masks/")],
)
def test_what_is_no_data_set_is_refused_with_the_cause(lay_out, evaluate, tmp_path, path, cause):
    lay_out(strays=["images/1.jpg"])
    assert cause in evaluate(path=tmp_path / path, code=1).stderr


@pytest.mark.parametrize("frames", ["images/", ""])
def test_frames_alone_will_do_for_a_teacher(program, tmp_path, folder, frames):
    for number in range(4):
        write(folder / f"{frames}{number}.jpg", FRAME)
    run = Run(program, folder, tmp_path, epochs=1)
    assert "is not a data set" in run.refusal()
    assert "is not a data set" in run.refusal(teacher="polyp-fast", val=folder)
    assert "frames alone" in run.finish(teacher="polyp-fast")["log"]


def test_masks_never_pass_for_frames_to_be_taught(program, lay_out, tmp_path, folder):
    lay_out(("pictures/1.jpg", "masks/1.png"))
    assert "needs pictures in images/" in Run(program, folder, tmp_path).refusal(
        teacher="polyp-fast"
    )


@pytest.mark.parametrize("format", WRITERS)
def test_segment_takes_only_the_frames_of_a_data_set(polypd, tmp_path, format):
    def outputs(source, out):
        polypd("segment", source, "--out", out, "--model", "polyp-fast")
        return {path.name: path.parent.relative_to(out).parts for path in out.rglob("*.png")}

    folder = write_dataset(format, tmp_path / "sets" / "one", {"7": disc()})
    write(folder / "depth" / "7.exr", b"?")
    write(folder / "depth" / "8.png", mask(1))
    subset = ("default",) if format == "coco" else ()
    assert outputs(folder, tmp_path / "out") == {"7.png": subset}
    assert list(outputs(folder.parent, tmp_path / "all")) == ["7.png"]
    assert len(list((tmp_path / "all").rglob("*.png"))) == 1
