"""A model knows the frames that it was trained on, and `evaluate` says when it meets one."""

import base64
import csv
import json

import pytest
from PIL import Image
from training_run import Run, files_of, subset


@pytest.fixture(scope="module")
def tuned(program, rendered, tmp_path_factory):
    """Trained on frames 0 to 5; then on 4 to 9, with 10 and 11 for validation."""
    folder, other = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    first = Run(program, subset(rendered, folder / "a", range(6)), folder, epochs=1)
    first.finish()
    run = Run(program, subset(rendered, other / "b", range(4, 10)), other, epochs=1)
    run.result = run.finish(start=first.out, val=subset(rendered, other / "c", [10, 11]))
    return run


def evaluate(polypd, tuned, data, tmp_path):
    rows = tmp_path / "rows.csv"
    result = polypd("evaluate", data, "--model", tuned.out, "--json", "--per-image", rows)
    (dataset,) = json.loads(result.stdout)["datasets"]
    seen = [row["seen"] for row in csv.DictReader(rows.read_text().splitlines())]
    return dataset["seen"], seen, result.stderr


def test_each_frame_is_recorded_once_in_sixteen_bytes(tuned):
    provenance = tuned.result["provenance"]
    records = (provenance["start"]["seen_frames"], provenance["seen_frames"])
    assert [len(base64.b64decode(record)) for record in records] == [6 * 16, 6 * 16]


def test_frames_of_the_start_of_training_and_of_validation_count(polypd, tuned, rendered, tmp_path):
    counts, seen, log = evaluate(polypd, tuned, rendered, tmp_path)
    assert counts == {"same": 12, "near": 0}
    assert seen == ["same"] * 12 + ["no"] * 12
    assert "colon: 12 of 24 frames were seen" in log


def test_a_frame_that_was_enlarged_and_saved_again_is_a_near_copy(
    polypd, tuned, rendered, tmp_path
):
    data = subset(rendered, tmp_path / "copies", [0, 1, 2, 20])
    for path in files_of(data / "images"):
        Image.open(path).resize((400, 400)).save(path, "JPEG", quality=85)
    for path in files_of(data / "masks"):
        Image.open(path).resize((400, 400), Image.Resampling.NEAREST).save(path)
    assert evaluate(polypd, tuned, data, tmp_path)[1] == ["near", "near", "near", "no"]


def test_new_frames_bring_no_warning(polypd, tuned, rendered, tmp_path):
    data = subset(rendered, tmp_path / "new", range(12, 18))
    counts, _, log = evaluate(polypd, tuned, data, tmp_path)
    assert counts == {"same": 0, "near": 0} and "seen" not in log
