"""Narrow copies of the architectures on published trunks learn a few small frames."""

import json

import pytest
from oracles import assert_agree, read_frames, run_engine, run_onnx
from tiny_models import TINY
from training_run import Run

FROM_SCRATCH = {"trunk_rate": 0.3, "layer_decay": 1, "frozen_layers": 0}
OF_MASKS = FROM_SCRATCH | {"input_size": 64, "rate": 1e-2}
OF_DEPTH = FROM_SCRATCH | {"input_size": 28, "rate": 3e-3, "width": 0.0625, "epochs": 60}


@pytest.fixture
def score(polypd, tiny_set):
    def run(model):
        result = polypd("evaluate", tiny_set, "--model", model, "--threads", 1, "--json")
        return json.loads(result.stdout)["datasets"][0]

    return run


@pytest.mark.parametrize("arch", ["depth-anything-v2-s", "vggt"])
def test_fine_tuning_learns_depth(program, train_tiny, tiny_set, score, tmp_path, arch):
    start = train_tiny(arch, **OF_DEPTH | {"epochs": 1})
    run = Run(program, tiny_set, tmp_path, **TINY | OF_DEPTH)
    run.finish(arch=arch, start=start)
    before, after = (score(model)["depth"]["abs_rel"] for model in (start, run.out))
    assert after < 0.7 * before


@pytest.mark.parametrize("arch", ["unet-v2", "vm-unet-v2"])
def test_it_learns_masks(train_tiny, score, arch):
    assert score(train_tiny(arch, **OF_MASKS))["dice"] > 0.8


@pytest.mark.parametrize(
    ("arch", "depth_arch"), [("unet-v2-gpm", "vggt"), ("vm-unet-v2-gpm", "depth-anything-v2-s")]
)
def test_a_pair_learns_masks_and_its_export_agrees(
    polypd, program, train_tiny, tiny_set, score, arch, depth_arch
):
    model = train_tiny(arch, train_tiny(depth_arch, **OF_DEPTH | {"epochs": 1}), **OF_MASKS)
    assert score(model)["dice"] > 0.8
    path, images = model.with_suffix(".onnx"), read_frames(tiny_set, model)
    polypd("export", model, "--out", path)
    assert_agree(run_engine(program, model, images, ["logits"]), run_onnx(path, images, ["logits"]))


def test_a_resumed_run_drops_the_same_paths(program, train_tiny, tiny_set, tmp_path):
    run = Run(program, tiny_set, tmp_path, **TINY | OF_MASKS)
    run.options["arch"] = "unet-v2"
    run.interrupt()
    run.finish()
    assert run.out.read_bytes() == train_tiny("unet-v2", **OF_MASKS).read_bytes()
