"""`polypd train` with other models as teachers, and with a transformer's layers."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from training_run import UNAUGMENTED, Run, files_of

BY_HEART = {"epochs": 25, "validation_share": 0, "prompt_weight": 0, **UNAUGMENTED}


def scores(polypd, model, data):
    result = polypd("evaluate", data, "--model", model, "--json")
    return json.loads(result.stdout)["datasets"][0]


@pytest.fixture(scope="module")
def teacher(program, rendered, tmp_path_factory):
    run = Run(program, rendered, tmp_path_factory.mktemp("teacher"), **BY_HEART)
    run.version = run.finish()["version"]
    return run


@pytest.fixture
def without_depth(rendered, tmp_path):
    return shutil.copytree(rendered, tmp_path / "flat", ignore=shutil.ignore_patterns("depth"))


def test_a_student_learns_masks_and_depth_from_its_teacher(
    program, polypd, teacher, rendered, without_depth, tmp_path
):
    for path in files_of(without_depth / "masks"):
        Image.new("L", Image.open(path).size).save(path)
    student = Run(program, without_depth, tmp_path, teacher_share=1, **BY_HEART)
    result = student.finish(teacher=teacher.out, seed=7)
    assert result["provenance"]["run"]["teacher"] == teacher.version

    taught, own = (scores(polypd, run.out, rendered) for run in (student, teacher))
    assert taught["sensitivity"] > 0.8 * own["sensitivity"] > 0.4
    assert taught["depth"]["abs_rel"] < 1.4 * own["depth"]["abs_rel"]
    assert "teacher" in student.refusal(seed=7)


def test_fine_tuning_without_depth_maps_keeps_the_depth_head(
    program, polypd, teacher, rendered, without_depth, tmp_path
):
    def error_after(depth_weight):
        folder = tmp_path / str(depth_weight)
        folder.mkdir()
        recipe = {"epochs": 12, "rate": 2e-2, "depth_weight": depth_weight}
        run = Run(program, without_depth, folder, **(BY_HEART | recipe))
        run.finish(start=teacher.out)
        return scores(polypd, run.out, rendered)["depth"]["abs_rel"]

    assert error_after(0.5) < error_after(0)


def test_a_transformer_learns_more_slowly_further_down(program, rendered, tmp_path):
    def weights_after(rate):
        folder = tmp_path / str(rate)
        folder.mkdir()
        recipe = {"input_size": 56, "batch": 24, "epochs": 1, "validation_share": 0}
        layers = {"frozen_layers": 10, "layer_decay": 0.5, "trunk_rate": 0.1, "weight_decay": 0}
        run = Run(program, rendered, folder, rate=rate, **recipe, **layers)
        run.finish(arch="polyp")
        return load_file(run.out)

    # AdamW's first step moves every weight by its rate.
    before, after = weights_after(1e-8), weights_after(1e-2)

    def move(name):
        return np.abs(after[name] - before[name]).max()

    blocks = [move(f"trunk.encoder.layer.{i}.mlp.fc1.weight") for i in range(8, 12)]
    assert blocks == pytest.approx([0, 2.5e-4, 5e-4, 1e-3], rel=0.02)
    assert move("trunk.embeddings.position_embeddings") == 0
    assert move("mask.head.weight") == pytest.approx(1e-2, rel=0.02)
    assert move("prompt.head.weight") == pytest.approx(1e-2, rel=0.02)
