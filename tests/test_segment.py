"""`polypd segment`: what it writes, what it refuses to touch, and what it does not do twice."""

import csv
import json
import os
import shutil
import threading

import numpy as np
import pictures
import pytest
import weight_files
from conftest import ROOT
from pictures import decode, encode, write
from PIL import Image, PngImagePlugin


@pytest.fixture(scope="module")
def polyp_files(rendered):
    """The three rendered frames with the most polyp in them, as PNG files."""

    def area(image):
        return np.count_nonzero(decode(rendered / "masks" / f"{image.stem}.png"))

    largest = sorted(sorted((rendered / "images").iterdir()), key=area, reverse=True)[:3]
    return [encode(decode(image)) for image in largest]


@pytest.fixture
def frames(polyp_files, tmp_path):
    for name, file in zip(("a.png", "b.png", "deeper/c.png"), polyp_files, strict=True):
        write(tmp_path / "frames" / name, file)
    return tmp_path / "frames"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def segment(polypd, out):
    def run(*arguments, out=out, **settings):
        options = ("--out", out, "--model", "polyp-fast", "--json")
        return polypd("segment", *options, *arguments, errors="replace", **settings)

    return run


def counts(result):
    summary = json.loads(result.stdout)
    return summary["segmented"], summary["skipped"], summary["failed"]


def contents(folder):
    """Everything in a folder, with each file's bytes."""
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def names(folder):
    return sorted(name for name, data in contents(folder).items() if data)


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_masks_mirror_the_folder_and_scores_describe_them(segment, frames, out, tmp_path):
    write(frames / "._a.png", b"?")
    write(frames / "notes.txt", b"?")
    assert counts(segment(f"{frames}/", "--scores", tmp_path / "scores.csv")) == (3, 0, 0)
    assert names(out) == ["a.png", "b.png", "deeper/c.png"]
    scores = rows(tmp_path / "scores.csv")
    assert [row["mask"] for row in scores] == names(out)
    assert any(float(row["score"]) > 0.5 for row in scores)
    for row in scores:
        mask = decode(out / row["mask"])
        size = int(row["height"]), int(row["width"])
        assert mask.shape == decode(row["file"]).shape[:2] == size
        assert set(np.unique(mask)) <= {0, 255}
        assert (mask > 0).sum() == int(row["area"])


def test_include_writes_maps_beside_the_mask(segment, frames, out):
    segment(frames / "a.png", "--include", "depth, probability,overlay")
    assert names(out) == ["a.depth.png", "a.overlay.png", "a.png", "a.probability.png"]
    mask, depth = decode(out / "a.png"), decode(out / "a.depth.png")
    assert depth.shape == mask.shape and depth.max() > 255
    assert decode(out / "a.overlay.png").shape == (*mask.shape, 3)
    assert pictures.dice(decode(out / "a.probability.png") > 127, mask) > 0.98


def test_threshold_and_min_area_reach_the_masks(segment, frames, out):
    def area(*options):
        segment(frames, *options)
        return sum((decode(out / name) > 0).sum() for name in names(out))

    assert area("--threshold", 0.1) > area() > area("--min-area", 10**7) == 0


def test_a_bad_file_costs_only_itself(segment, frames, out, tmp_path):
    write(frames / "cut.png", pictures.truncated((frames / "a.png").read_bytes()))
    write(frames / "film.mp4", pictures.video())
    result = segment(frames, tmp_path / "absent.jpg", "--scores", tmp_path / "scores.csv", code=1)
    assert counts(result) == (3, 0, 3)
    assert all(name in result.stderr for name in ("cut.png", "film.mp4 is a video", "absent.jpg"))
    assert names(out) == ["a.png", "b.png", "deeper/c.png"]
    (failed,) = [row for row in rows(tmp_path / "scores.csv") if row["error"]]
    assert failed["file"].endswith("cut.png") and failed["polyps"] == ""


def test_finding_no_frame_is_a_failure(segment, tmp_path, out):
    write(tmp_path / "empty" / "notes.txt", b"?")
    assert "found no" in segment(tmp_path / "empty", code=1).stderr
    assert not out.exists()


@pytest.mark.parametrize("force", [(), ("--overwrite",)])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("frames", "frames"),
        ("frames", "frames/masks"),
        ("frames", "new/../frames/masks"),
        ("frames", "link/masks"),
        ("link", "frames"),
        (".", "out"),
        ("frames/a.png", "frames"),
        ("frames/a.png", "link"),
        ("linked-files", "frames"),
        ("frames", "linked-subfolder"),
    ],
)
def test_an_output_that_overlaps_an_input_is_refused(segment, frames, source, target, force):
    here = frames.parent
    (here / "link").symlink_to(frames)
    for link, original in (("linked-files/a.png", "a.png"), ("linked-subfolder/deeper", ".")):
        (here / link).parent.mkdir()
        (here / link).symlink_to(frames / original)
    before = contents(here)
    assert "overlaps" in segment(source, *force, out=target, cwd=here, code=1).stderr
    assert contents(here) == before


def test_a_mask_may_go_beside_a_jpeg_that_was_named(segment, frames):
    frame = write(frames / "photo.jpg", encode(decode(frames / "a.png"), "JPEG"))
    segment(frame, out=frames)
    assert decode(frames / "photo.png").ndim == 2


def test_other_people_s_files_are_replaced_only_on_request(segment, frames, out):
    for name in ("a.png", "deeper/c.png"):
        write(out / name, encode(pictures.disc()))
    before = contents(out)
    message = segment(frames, code=1).stderr
    assert all(text in message for text in ("out/a.png", "out/deeper/c.png", "--overwrite"))
    assert contents(out) == before
    assert counts(segment(frames, "--overwrite")) == (3, 0, 0)
    assert contents(out)["a.png"] != before["a.png"]


def test_a_corrected_mask_is_safe_though_the_editor_kept_our_note(segment, frames, out):
    segment(frames)
    note = PngImagePlugin.PngInfo()
    with Image.open(out / "a.png") as ours:
        note.add_text("polypd", ours.text["polypd"])
    corrected = encode(255 - decode(out / "a.png"), pnginfo=note)
    write(out / "a.png", corrected)
    assert "out/a.png" in segment(frames, "--threshold", 0.3, code=1).stderr
    assert (out / "a.png").read_bytes() == corrected


def test_a_mask_that_is_saved_during_the_run_is_safe(segment, frames, out):
    pipe = frames / "slow.png"
    os.mkfifo(pipe)

    def annotate():
        with open(pipe, "wb") as frame:  # opens once the run has passed its first checks
            write(out / "slow.png", b"somebody's work")
            frame.write((frames / "a.png").read_bytes())

    threading.Thread(target=annotate, daemon=True).start()
    assert "changed during this run" in segment(pipe, code=1).stderr
    assert (out / "slow.png").read_bytes() == b"somebody's work"


def test_scores_never_replace_a_frame_or_another_table(segment, frames, tmp_path):
    table = write(tmp_path / "patients.csv", b"name,finding\n")
    before = contents(tmp_path)
    segment(frames, "--scores", table, code=1)
    segment(frames, "--scores", frames / "a.png", "--overwrite", code=1)
    assert contents(tmp_path) == before


def test_a_rerun_does_only_what_is_missing_and_still_scores_all(segment, frames, out, tmp_path):
    scores = tmp_path / "scores.csv"
    segment(frames, "--scores", scores)
    first, first_scores, untouched = contents(out), rows(scores), (out / "a.png").stat()
    (out / "b.png").unlink()
    (out / "deeper" / "c.png").write_bytes(b"")
    assert counts(segment(frames, "--scores", scores)) == (2, 1, 0)
    assert (contents(out), rows(scores)) == (first, first_scores)
    assert (out / "a.png").stat().st_ino == untouched.st_ino


@pytest.mark.parametrize(
    "options",
    [
        ("--threshold", 0.6),
        ("--min-area", 5),
        ("--crop", "none"),
        ("--include", "depth"),
        ("--overwrite",),
    ],
)
def test_a_rerun_with_other_options_does_the_work_again(segment, frames, options):
    segment(frames)
    assert counts(segment(frames, *options)) == (3, 0, 0)


def test_a_rerun_goes_by_the_model_s_weights_and_not_by_its_name(segment, frames, tmp_path):
    tensors, metadata = weight_files.read(ROOT / "weights" / "polyp-fast.safetensors")
    copy = weight_files.write(tmp_path / "copy.safetensors", tensors, metadata)
    segment(frames)
    assert counts(segment(frames, "--model", copy)) == (0, 3, 0)
    tensors[min(tensors)] += 0.01
    weight_files.write(copy, tensors, metadata)
    assert counts(segment(frames, "--model", copy)) == (3, 0, 0)


def test_a_rerun_notices_a_changed_frame(segment, frames, out):
    segment(frames)
    shutil.copy2(frames / "b.png", frames / "a.png")
    assert counts(segment(frames)) == (1, 2, 0)
    assert np.array_equal(decode(out / "a.png"), decode(out / "b.png"))


def test_a_rerun_knows_moved_frames(segment, frames, tmp_path):
    segment(frames)
    assert counts(segment(frames.rename(tmp_path / "moved"))) == (0, 3, 0)


def test_another_run_s_frame_with_the_same_stem_keeps_its_mask(segment, frames, out, tmp_path):
    segment(frames)
    before = contents(out)
    rival = write(tmp_path / "other-patient" / "a.png", (frames / "b.png").read_bytes())
    assert "made from another frame" in segment(rival, code=1).stderr
    assert contents(out) == before
    segment(rival, "--overwrite")
    assert np.array_equal(decode(out / "a.png"), decode(out / "b.png"))


def test_every_collision_is_listed_before_starting(segment, frames, out, tmp_path):
    rivals = [frames / "a.jpg", frames / "B.jpg", tmp_path / "more" / "deeper" / "c.png"]
    for rival in rivals:
        write(rival, b"?")
    message = segment(frames, tmp_path / "more", "--shard", "1/9", code=1).stderr
    assert all(str(rival) in message for rival in rivals)
    assert not out.exists()


def test_a_file_named_twice_is_one_frame(segment, frames):
    assert counts(segment(frames, frames / "a.png", frames)) == (3, 0, 0)


@pytest.mark.parametrize("indices", [(1, 2), (0, 1)])
def test_shards_add_up_to_the_whole_with_scores_of_their_own(segment, frames, tmp_path, indices):
    segment(frames, "--scores", tmp_path / "whole.csv", out=tmp_path / "whole")
    merged = []
    for index in indices:
        result = segment(frames, "--shard", f"{index}/2", "--scores", tmp_path / "scores.csv")
        assert counts(result) == (1 + index % 2, 0, 0)
        merged += rows(tmp_path / f"scores.{index}-of-2.csv")
    assert sorted(merged, key=lambda row: row["mask"]) == rows(tmp_path / "whole.csv")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_a_shard_without_frames_is_done(segment, frames):
    assert counts(segment(frames, "--shard", "9/9")) == (0, 0, 0)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_no_metadata_or_file_name_passes_into_an_output(segment, frames, out, format):
    file = pictures.with_patient_name(decode(frames / "a.png"), format)
    assert pictures.PATIENT.encode() in file
    segment(write(frames / "Mustermann", file), "--include", "depth,probability,overlay")
    assert len(names(out)) == 4
    for output in contents(out).values():
        chunks = pictures.png_chunks(output)
        assert {kind for kind, _ in chunks} == {"IHDR", "tEXt", "IDAT", "IEND"}
        assert b"Mustermann" not in output


def test_file_names_stay_text_in_csv_and_json(segment, frames, tmp_path):
    odd, broken = '=HYPERLINK("x"),\n.png', os.fsdecode(b"-\xff\x1b[2J.png")
    shutil.copy(frames / "a.png", frames / odd)
    write(frames / broken, b"?")
    result = segment("--scores", tmp_path / "s.csv", "--", odd, broken, cwd=frames, code=1)
    assert [row["file"] for row in rows(tmp_path / "s.csv")] == ["'-\ufffd\x1b[2J.png", f"'{odd}"]
    assert json.loads(result.stdout)["errors"][0].startswith("-\ufffd")
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize(
    "option", ["--format=coco", "--include=mask", "--shard=3/2", "--shard=1/0", "--shard=1"]
)
def test_an_option_that_cannot_be_met_is_wrong_usage(segment, frames, out, option):
    assert option.split("=")[0] in segment(frames, option, code=2).stderr
    assert not out.exists()


def test_include_may_be_repeated_and_leaves_the_inputs_alone(segment, frames, out):
    segment("--include", "depth,", "--include", "overlay", frames / "a.png")
    assert names(out) == ["a.depth.png", "a.overlay.png", "a.png"]


def test_a_picture_s_name_is_neither_a_folder_nor_a_table(segment, frames, out, tmp_path):
    segment(frames)
    before = contents(tmp_path)
    assert "the folder" in segment(frames / "a.png", out=tmp_path / "mask.png", code=1).stderr
    refusal = segment(frames, "--scores", out / "a.png", "--overwrite", code=1).stderr
    assert "a.png is named like a picture" in refusal
    assert contents(tmp_path) == before
