"""A model that gives depth and no mask. Nothing may take its silence for "no polyp"."""

import json
import shutil

import numpy as np
import pytest
from pictures import decode
from service import Service, detail
from training_run import Run, files_of

TINY = {"input_size": 28, "epochs": 2, "validate_every": 1, "trunk_rate": 0}


def copy_parts(rendered, folder, parts, chosen):
    for part in ("images", *parts):
        (folder / part).mkdir(parents=True)
        for path in files_of(rendered / part)[chosen]:
            shutil.copy(path, folder / part)
    return folder


@pytest.fixture(scope="module")
def sets(rendered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    return {
        "depth": copy_parts(rendered, folder / "maps", ["depth"], slice(6)),
        "masks": copy_parts(rendered, folder / "outlines", ["masks"], slice(2)),
        "both": copy_parts(rendered, folder / "both", ["masks", "depth"], slice(6, 8)),
    }


@pytest.fixture(scope="module")
def trained(program, sets, tmp_path_factory):
    run = Run(program, sets["depth"], tmp_path_factory.mktemp("run"), **TINY)
    return run.out, run.finish(arch="dinov2-dpt", val=sets["both"])


@pytest.fixture(scope="module")
def model(trained):
    return trained[0]


def test_training_keeps_the_best_delta1_that_evaluate_gives(polypd, sets, model, trained):
    kept, log = trained[1]["provenance"]["validation"], trained[1]["log"]
    scores = [line.split()[-1] for line in log.splitlines() if "validation delta1" in line]
    assert len(scores) == 2
    assert f"{kept['delta1']:.4f}" == max(scores)
    assert "Dice" not in log

    report = json.loads(polypd("evaluate", sets["both"], "--model", model, "--json").stdout)
    found = report["datasets"][0]
    assert found["dice"] is None
    assert found["depth"]["delta1"] == pytest.approx(kept["delta1"])
    assert all(
        found["depth"][name] > 0 for name in ("delta2", "delta3", "abs_rel", "rmse", "log10")
    )
    assert "dice" not in polypd("evaluate", sets["both"], "--model", model).stdout.lower()


def test_frames_with_depth_are_held_out(program, sets, model, tmp_path):
    run = Run(program, [sets["depth"], sets["masks"]], tmp_path, **TINY | {"epochs": 1})
    kept = run.finish(arch=None, start=model)["provenance"]["validation"]
    assert kept["frames"] >= 1
    assert 0 < kept["start_delta1"] <= 1


def test_data_without_depth_is_refused(program, polypd, sets, model, tmp_path):
    run = Run(program, sets["masks"], tmp_path, **TINY)
    assert "nothing to learn: the data has no depth maps" in run.refusal(arch=None, start=model)
    refusal = run.refusal(arch=None, start=model, data=sets["depth"], val=sets["masks"])
    assert "outlines has no depth maps" in refusal
    assert "gives depth alone" in polypd("evaluate", sets["masks"], "--model", model, code=1).stderr


def test_data_without_masks_is_refused_if_no_depth_is_learned(program, sets, tmp_path):
    run = Run(program, sets["depth"], tmp_path, depth_weight=0)
    assert "nothing to learn: the data has no masks" in run.refusal()


def test_segment_and_the_service_give_depth_and_refuse_masks(
    program, polypd, sets, model, tmp_path
):
    frame = files_of(sets["both"] / "images")[0]
    command = ("segment", frame, "--out", tmp_path / "out", "--model", model, "--json")
    for wrong in ((), ("--include", "depth,overlay"), ("--include", "depth", "--scores", "s.csv")):
        assert "depth alone" in polypd(*command, *wrong, code=2, cwd=tmp_path).stderr
    assert json.loads(polypd(*command, "--include", "depth").stdout)["with_polyps"] is None
    assert json.loads(polypd(*command, "--include", "depth").stdout)["skipped"] == 1
    (written,) = files_of(tmp_path / "out")

    with Service(program, "--model", model) as service:
        assert not service.get("/models").json()["models"][0]["masks"]
        served = service.post(frame.read_bytes(), params={"output": "depth"})
        assert np.array_equal(decode(served.content), decode(written.read_bytes()))
        for wrong in ({}, {"include": "depth"}, {"output": "mask"}):
            assert "output=depth" in detail(service.post(frame.read_bytes(), params=wrong), 400)


@pytest.mark.parametrize("options", [(), ("--train", "--batch", 2)])
def test_bench(polypd, model, options):
    timing = polypd("bench", "--model", model, "--seconds", 0, "--json", *options).stdout
    assert json.loads(timing)["median_ms"] > 0


def test_doctor_checks_it(polypd, model):
    polypd("doctor", "--model", model)
