"""The engine against timm and transformers (trunks), ONNX Runtime (exports), PyTorch (training)."""

import functools
import subprocess

import numpy as np
import onnx
import pytest
import timm
import torch
import weight_files
from huggingface_hub import hf_hub_download
from oracles import assert_agree, read_frames, run_engine, run_onnx, standardized, stir, unit_floats
from PIL import Image
from safetensors.numpy import load_file

from bench import twin

SKIPS = ["skip0", "skip1", "skip2", "skip3"]
TAPS = ["tap0", "tap1", "tap2", "tap3"]
DINOV2 = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def imported(polypd, tmp_path_factory):
    checkpoint = hf_hub_download(weight_files.TRUNK, "model.safetensors")
    path = tmp_path_factory.mktemp("oracles") / "imported.safetensors"
    polypd("import", checkpoint, "--arch", "polyp-fast", "--out", path)
    return path


@pytest.fixture(scope="module")
def frames(rendered, imported):
    return read_frames(rendered, imported)


def test_the_imported_trunk_agrees_with_timm(program, imported, frames):
    name = weight_files.TRUNK.removeprefix("timm/")
    trunk = timm.create_model(name, pretrained=True, features_only=True).eval()
    mean, std = (torch.tensor(trunk.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        maps = trunk((torch.from_numpy(unit_floats(frames)) - mean) / std)
    assert_agree(run_engine(program, imported, frames, SKIPS), [map.numpy() for map in maps[-4:]])


@pytest.fixture(scope="module")
def stirred(imported):
    return stir(imported)


@pytest.fixture(scope="module")
def exported(polypd, stirred):
    path = stirred.with_suffix(".onnx")
    polypd("export", stirred, "--out", path)
    return path


def test_the_export_is_valid_onnx(exported):
    onnx.checker.check_model(exported, full_check=True)


@pytest.mark.parametrize("batch", [1, 3])
def test_the_export_agrees_with_onnx_runtime(program, stirred, exported, frames, batch):
    names, images = ["logits", "depth"], frames[:batch]
    assert_agree(run_engine(program, stirred, images, names), run_onnx(exported, images, names))


def test_the_export_has_the_promised_interface(stirred, exported):
    graph = onnx.load(exported).graph
    shapes = {
        value.name: [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in [*graph.input, *graph.output]
    }
    maps = ["N", 1, 64, 64]
    assert shapes == {"image": ["N", 3, 256, 256], "logits": maps, "depth": maps}
    assert graph.name == f"polyp-fast-{weight_files.read(stirred)[1]['version']}"


def test_export_cannot_replace_a_weight_file(polypd, stirred):
    before = stirred.read_bytes()
    assert "must end in .onnx" in polypd("export", stirred, "--out", stirred, code=2).stderr
    assert stirred.read_bytes() == before


@pytest.fixture(scope="module")
def on_dinov2(polypd, tmp_path_factory):
    """Gives an architecture on the published trunk, for a grid of 6 x 6 patches."""

    @functools.cache
    def make(arch):
        path = tmp_path_factory.mktemp(arch) / "imported.safetensors"
        polypd(
            "import", hf_hub_download(DINOV2, "model.safetensors"), "--arch", arch, "--out", path
        )
        return stir(path, input_size="84")

    return make


def test_the_imported_dinov2_agrees_with_transformers(program, rendered, on_dinov2):
    from transformers import Dinov2Backbone

    model = on_dinov2("polyp")
    images = read_frames(rendered, model)
    trunk = Dinov2Backbone.from_pretrained(DINOV2, out_indices=[3, 6, 9, 12]).eval()
    with torch.no_grad():
        maps = trunk(torch.from_numpy(standardized(images))).feature_maps
    assert_agree(run_engine(program, model, images, TAPS), [map.numpy() for map in maps])


def test_the_twin_of_polyp_agrees_with_the_engine(program, rendered, on_dinov2):
    model = on_dinov2("polyp")
    images = read_frames(rendered, model)
    with torch.no_grad():
        logits, log_depth = twin.load(model).eval()(torch.from_numpy(images).permute(0, 3, 1, 2))
    theirs = [logits.numpy(), log_depth.exp().numpy()]
    assert_agree(run_engine(program, model, images, ["logits", "depth"]), theirs)


@pytest.mark.parametrize(
    ("arch", "names"), [("polyp", ["logits", "depth"]), ("dinov2-dpt", ["depth"])]
)
def test_exports_on_dinov2_agree_with_onnx_runtime(
    program, polypd, rendered, on_dinov2, arch, names
):
    model = on_dinov2(arch)
    path, images = model.with_suffix(".onnx"), read_frames(rendered, model)
    polypd("export", model, "--out", path)
    onnx.checker.check_model(path, full_check=True)
    assert_agree(run_engine(program, model, images, names), run_onnx(path, images, names))


def read_maps(folder, count, side):
    """float32 [count, 1, side, side]"""
    paths = sorted(folder.iterdir())[:count]
    maps = [Image.open(path).convert("F").resize((side, side), Image.BOX) for path in paths]
    return np.stack(maps)[:, None]


def test_a_training_step_agrees_with_pytorch(program, rendered, stirred, frames, tmp_path):
    count, size = frames.shape[:2]
    masks = read_maps(rendered / "masks", count, size // 2) / 255
    depths = read_maps(rendered / "depth", count, size // 4)
    depths[-1] = 0  # as for a real frame
    (tmp_path / "batch").write_bytes(frames.tobytes() + masks.tobytes() + depths.tobytes())
    tool, out = program.parent / "tests/tools/run_step", tmp_path / "state"
    our_loss = float(subprocess.check_output([tool, stirred, str(count), tmp_path / "batch", out]))
    state = {name: torch.from_numpy(value) for name, value in load_file(out).items()}
    gradients = {name.removeprefix("mean/"): state[name] for name in state if "mean/" in name}
    ours = twin.translate(gradients)

    network = twin.load(stirred)
    images = frames.transpose(0, 3, 1, 2).copy()  # PyTorch 1's channels-last norms are inexact
    batch = twin.Batch(*map(torch.from_numpy, (images, masks, depths)))
    loss = twin.loss(network, batch, bf16=False)
    loss.backward()
    theirs = {name: parameter.grad for name, parameter in network.named_parameters()}

    assert our_loss == pytest.approx(loss.item(), rel=1e-4)
    assert ours.keys() == theirs.keys()
    # Rounding opens or shuts a few ReLUs, which moves gradients by up to about a percent.
    negligible = 1e-7 * max(gradient.norm() for gradient in theirs.values())
    for name, gradient in theirs.items():
        assert (ours[name] - gradient).norm() <= 0.05 * gradient.norm() + negligible, name
