"""Narrow U-Nets that learn a few small frames in a moment."""

import subprocess

import numpy as np
from PIL import Image
from safetensors.numpy import load_file
from training_run import UNAUGMENTED

SIZE = 32
TINY = UNAUGMENTED | {
    "input_size": SIZE,
    "width": 0.125,
    "epochs": 40,
    "rate": 2e-2,
    "validation_share": 0,
}


def make_set(rendered, folder):
    """The four frames with the largest polyps, shrunk."""
    masks = sorted((rendered / "masks").iterdir(), key=lambda p: np.mean(Image.open(p)))[-4:]
    for kind in ("images", "masks", "depth"):
        (folder / kind).mkdir(parents=True)
        for mask in masks:
            picture = Image.open(next((rendered / kind).glob(f"{mask.stem}.*")))
            picture = picture.resize((3 * SIZE, 2 * SIZE), Image.Resampling.NEAREST)
            picture.save(folder / kind / f"{mask.stem}.png")
    return folder


def frames_of(folder, size=SIZE):
    """uint8 [3, size, size, 3]"""
    paths = sorted((folder / "images").iterdir())[:3]
    return np.stack([Image.open(path).convert("RGB").resize((size, size)) for path in paths])


def engine_maps(program, folder, model, images, priors=None, names=("logits",)):
    """The named maps with their channels first, as the oracles have them."""
    source, out = folder / "images", folder / "maps"
    source.write_bytes(images.tobytes() + (b"" if priors is None else priors.tobytes()))
    tool = program.parent / "tests/tools/run_model"
    subprocess.run([tool, model, source, out, *names], check=True, timeout=600)
    maps = load_file(out)
    return [maps[name].transpose(0, 3, 1, 2) for name in names]
