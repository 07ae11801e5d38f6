"""The engine against timm (the trunk), ONNX Runtime (the export) and PyTorch (training)."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
import weight_files
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

from bench import twin

SKIPS = ["skip0", "skip1", "skip2", "skip3"]
TOLERANCE = 1e-4  # of a map's largest value


@pytest.fixture(scope="module")
def imported(polypd, tmp_path_factory):
    checkpoint = hf_hub_download(weight_files.TRUNK, "model.safetensors")
    path = tmp_path_factory.mktemp("oracles") / "imported.safetensors"
    polypd("import", checkpoint, "--arch", "polyp-fast", "--out", path)
    return path


@pytest.fixture(scope="module")
def frames(rendered, imported):
    """uint8 [3, size, size, 3]"""
    size = int(weight_files.read(imported)[1]["input_size"])
    paths = sorted((rendered / "images").iterdir())[:3]
    return np.stack([Image.open(path).convert("RGB").resize((size, size)) for path in paths])


@pytest.fixture
def run_engine(program, tmp_path):
    """Gives the named maps with their channels first, as the oracles have them."""

    def run(model, images, names):
        source, out = tmp_path / "images", tmp_path / "maps"
        images.tofile(source)
        tool = program.parent / "tests/tools/run_model"
        subprocess.run([tool, model, source, out, *names], check=True, timeout=600)
        maps = load_file(out)
        return [maps[name].transpose(0, 3, 1, 2) for name in names]

    return run


def unit_floats(images):
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2), dtype=np.float32) / 255


def assert_agree(ours, theirs):
    for our_map, their_map in zip(ours, theirs, strict=True):
        assert our_map.shape == their_map.shape
        scale = np.abs(their_map).max()
        assert their_map.std() > 10 * TOLERANCE * scale, "too flat to tell right from wrong"
        assert np.abs(our_map - their_map).max() <= TOLERANCE * scale


def test_the_imported_trunk_agrees_with_timm(imported, frames, run_engine):
    name = weight_files.TRUNK.removeprefix("timm/")
    trunk = timm.create_model(name, pretrained=True, features_only=True).eval()
    mean, std = (torch.tensor(trunk.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        maps = trunk((torch.from_numpy(unit_floats(frames)) - mean) / std)
    assert_agree(run_engine(imported, frames, SKIPS), [map.numpy() for map in maps[-4:]])


@pytest.fixture(scope="module")
def stirred(imported):
    """A new model has gains of zero and idle norms, and would hide a mistake behind them."""
    tensors, metadata = weight_files.read(imported)
    random = np.random.default_rng(0)
    for name, value in tensors.items():
        if name.startswith("trunk."):
            continue
        if name.endswith(".gain"):
            value += random.normal(0, 4, value.shape)  # GPM's gates shrink what they pass
        elif name.endswith((".affine", ".moments", ".bias")):
            value += random.uniform(-0.5, 0.5, value.shape)
        elif ".gpm.embed." in name:
            value *= 30  # or the depth prior drowns in the features
        elif ".gpm." in name:
            value *= 3
    return weight_files.write(imported.with_name("stirred.safetensors"), tensors, metadata)


@pytest.fixture(scope="module")
def exported(polypd, stirred):
    path = stirred.with_suffix(".onnx")
    polypd("export", stirred, "--out", path)
    return path


def test_the_export_is_valid_onnx(exported):
    onnx.checker.check_model(exported, full_check=True)


@pytest.mark.parametrize("batch", [1, 3])
def test_the_export_agrees_with_onnx_runtime(stirred, exported, frames, run_engine, batch):
    names = ["logits", "depth"]
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    theirs = session.run(names, {"image": unit_floats(frames[:batch])})
    assert_agree(run_engine(stirred, frames[:batch], names), theirs)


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
