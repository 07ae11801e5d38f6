"""The U-Nets: their sizes, that they learn, and that PyTorch and ONNX Runtime compute the same."""

import json
import subprocess

import numpy as np
import onnxruntime
import pytest
import torch
import weight_files
from safetensors.numpy import load_file
from test_oracles import assert_agree, read_maps, unit_floats
from tiny_models import SIZE, TINY, engine_maps, frames_of
from training_run import Run

from bench import twin, unet_twin

# Parameters, and billions of multiply-adds in convolutions, worked out from the layer tables.
PUBLISHED = {
    "unet": (31_037_633, 48.17),
    "unet-bilinear": (17_262_977, 39.98),
    "unetpp": (9_163_329, 34.5),
    "unetpp-ds": (9_163_329 + 3 * 33, 34.5),
    "attention-unet": (17_614_509, 41.1),
    "resunet": (17_790_401, 41.7),
}
WHOLE_GPM = 164_712  # on skips of 64 to 512 channels
LAST_SELF_UPDATE = 610 + 2080  # which nothing would read, and is not built


def test_the_counts_are_those_of_the_layer_tables(polypd):
    listed = json.loads(polypd("models", "--json").stdout)["architectures"]
    rows = {row["name"]: row for row in listed}
    for name, (parameters, gmac) in PUBLISHED.items():
        assert rows[name]["parameters"] == parameters
        assert rows[name]["gmac"] == pytest.approx(gmac, abs=0.05)
        if "unetpp" not in name:
            assert rows[f"{name}-gpm"]["parameters"] == parameters + WHOLE_GPM - LAST_SELF_UPDATE
    assert rows["unet-gpm"]["gmac"] - rows["unet"]["gmac"] == pytest.approx(0.56, abs=0.005)


@pytest.fixture(
    scope="module",
    params=[(name, {}) for name in unet_twin.ARCHITECTURES]
    + [("unet-gpm", {"gpm_order": "shallowest-first"})],
    ids=lambda case: "-".join([case[0], *case[1].values()]),
)
def model(request, train_tiny):
    name, changes = request.param
    return train_tiny(name, **changes)


@pytest.fixture
def inputs(model, tiny_set):
    """Frames, and for a -gpm model their depth, with some of it unknown."""
    if not weight_files.read(model)[1]["architecture"].endswith("-gpm"):
        return frames_of(tiny_set), None
    priors = read_maps(tiny_set / "depth", 3, SIZE // 4)
    priors[0, 0, :2] = 0
    return frames_of(tiny_set), priors


def test_it_learns(polypd, model, tiny_set):
    result = polypd("evaluate", tiny_set, "--model", model, "--threads", 1, "--json")
    assert json.loads(result.stdout)["datasets"][0]["dice"] > 0.6


def test_its_export_agrees_with_onnx_runtime(polypd, program, model, inputs, tmp_path):
    frames, priors = inputs
    polypd("export", model, "--out", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    feed = {"image": unit_floats(frames)} | ({} if priors is None else {"prior": priors})
    ours = engine_maps(program, tmp_path, model, frames, priors)
    assert_agree(ours, session.run(["logits"], feed))


def test_its_logits_and_gradients_agree_with_pytorch(program, model, inputs, tiny_set, tmp_path):
    frames, priors = inputs
    masks = read_maps(tiny_set / "masks", 3, SIZE) / 255
    depths = np.zeros((3, 1, SIZE // 4, SIZE // 4), np.float32) if priors is None else priors
    images = frames.transpose(0, 3, 1, 2).copy()
    batch = twin.Batch(*map(torch.from_numpy, (images, masks, depths)))
    network = unet_twin.load(model)
    with torch.no_grad():
        logits = network.eval()(batch.images, batch.depths)[-1]
    assert_agree(engine_maps(program, tmp_path, model, frames, priors), [logits.numpy()])

    (tmp_path / "batch").write_bytes(frames.tobytes() + masks.tobytes() + depths.tobytes())
    tool, out = program.parent / "tests/tools/run_step", tmp_path / "state"
    our_loss = float(subprocess.check_output([tool, model, "3", tmp_path / "batch", out]))
    state = {name: torch.from_numpy(value) for name, value in load_file(out).items()}
    ours = unet_twin.translate({name[5:]: state[name] for name in state if name[:5] == "mean/"})

    loss = unet_twin.loss(network.train(), batch, bf16=False)
    loss.backward()
    theirs = {name: parameter.grad for name, parameter in network.named_parameters()}
    assert our_loss == pytest.approx(loss.item(), rel=1e-4)
    assert ours.keys() == theirs.keys()
    negligible = 1e-5 * max(gradient.norm() for gradient in theirs.values())
    for name, gradient in theirs.items():
        assert (ours[name] - gradient).norm() <= 0.05 * gradient.norm() + negligible, name


def test_the_options_are_recorded(train_tiny):
    metadata = weight_files.read(train_tiny("unet-gpm", gpm_order="shallowest-first"))[1]
    assert json.loads(metadata["options"]) == {"width": 0.125, "gpm_order": "shallowest-first"}


@pytest.mark.parametrize(
    ("arch", "changes", "message"),
    [
        ("unet", {"width": 0.3}, "a multiple of 0.0625"),
        ("unet", {"width": 16}, "width must be a number from 0 to 2"),
        ("unet", {"input_size": 40}, "a multiple of 16"),
        ("polyp-fast", {"width": 0.5}, "only a width of 1"),
    ],
)
def test_wrong_options_are_refused(program, tiny_set, tmp_path, arch, changes, message):
    assert message in Run(program, tiny_set, tmp_path, **changes).refusal(2, arch=arch)


def test_a_run_without_gains_stops_early_also_when_resumed(program, tiny_set, tmp_path):
    """Its weights all but stand still."""
    still = TINY | {"rate": 1e-8, "epochs": 300, "validate_every": 1}
    still |= {"schedule": "plateau", "plateau_patience": 1, "patience": 5}
    versions = []
    for folder in (tmp_path / "unbroken", tmp_path / "resumed"):
        folder.mkdir()
        run = Run(program, tiny_set, folder, **still)
        run.options |= {"arch": "unet", "val": tiny_set}
        if folder.name == "resumed":
            run.interrupt()
        result = run.finish()
        assert "stopping early" in result["log"]
        assert result["provenance"]["steps"] < 100
        versions.append(result["version"])
    assert versions[0] == versions[1]
    assert run.finish()["already_done"]
