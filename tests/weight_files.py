"""Weight files as docs/weights.md describes them, written without our code."""

import hashlib

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

TRUNK = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

CHECKED_KEYS = (
    "format",
    "format_version",
    "architecture",
    "input_size",
    "version",
    "bf16_dice_cost",
    "provenance",
)
ADDED_IN_FORMAT_2 = ("options", "prompts", "int8_dice_cost")
SCALES = "#scales"


def text(value):
    return value.encode() + b"\0"


def digest(parts):
    return hashlib.blake2b(b"".join(parts), digest_size=32).hexdigest()[:12]


def with_hashes(tensors, metadata):
    parts = [text(metadata["architecture"]), text(metadata["input_size"])]
    if metadata.get("options", "{}") != "{}":
        parts.append(text(metadata["options"]))
    parts += [text(name) + tensors[name].tobytes() for name in sorted(tensors)]
    metadata = metadata | {"version": digest(parts)}
    keys = CHECKED_KEYS + (() if metadata["format_version"] == "1" else ADDED_IN_FORMAT_2)
    return metadata | {"checksum": digest(text(metadata[key]) for key in keys)}


def read(path):
    with safe_open(path, "numpy") as file:
        return load_file(path), file.metadata()


def widened(tensors):
    """The values that the stored tensors stand for."""
    return {
        name: value * tensors[name + SCALES] if value.dtype == np.int8 else value
        for name, value in tensors.items()
        if not name.endswith(SCALES)
    }


def beyond_fp16(tensors):
    """The same function, but with a first map that is too large for fp16."""
    scales = {"trunk.bn1.affine": 2.0**18, "trunk.blocks.0.0.conv.weight": 2.0**-18}
    return tensors | {name: tensors[name] * scale for name, scale in scales.items()}


def write(path, tensors, metadata):
    save_file(tensors, path, with_hashes(tensors, metadata))
    return path
