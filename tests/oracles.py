"""What the tests against other engines share. Maps have their channels first, as theirs do."""

import subprocess

import numpy as np
import onnxruntime
import weight_files
from PIL import Image
from safetensors.numpy import load_file

TOLERANCE = 1e-4  # of a map's largest value
IMAGENET = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)


def read_frames(rendered, model, count=3):
    """uint8 [count, size, size, 3], at the model's input size."""
    size = int(weight_files.read(model)[1]["input_size"])
    paths = sorted((rendered / "images").iterdir())[:count]
    return np.stack([Image.open(path).convert("RGB").resize((size, size)) for path in paths])


def unit_floats(images):
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2), dtype=np.float32) / 255


def standardized(images):
    mean, deviation = IMAGENET
    return (unit_floats(images) - mean) / deviation


def run_engine(program, model, images, names):
    source, out = model.with_suffix(".images"), model.with_suffix(".maps")
    images.tofile(source)
    tool = program.parent / "tests/tools/run_model"
    subprocess.run([tool, model, source, out, *names], check=True, timeout=600)
    maps = load_file(out)
    return [maps[name].transpose(0, 3, 1, 2) for name in names]


def run_onnx(path, images, names):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(names, {"image": unit_floats(images)})


def assert_agree(ours, theirs):
    for our_map, their_map in zip(ours, theirs, strict=True):
        assert our_map.shape == their_map.shape
        scale = np.abs(their_map).max()
        assert their_map.std() > 10 * TOLERANCE * scale, "too flat to tell right from wrong"
        assert np.abs(our_map - their_map).max() <= TOLERANCE * scale


def stir(model, **metadata_changes):
    """A new model has gains of zero and idle norms, and would hide a mistake behind them."""
    tensors, metadata = weight_files.read(model)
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
    return weight_files.write(model.with_stem("stirred"), tensors, metadata | metadata_changes)
