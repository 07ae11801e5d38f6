"""The frames that bench/robustness.py makes, and the figures that it gives."""

import json
import random
import subprocess
import sys

import numpy as np
from conftest import ROOT
from PIL import Image

from bench.robustness import SCREEN, Pair, healthy_crop, markdown, on_screen

MUCOSA, POLYP = (200, 90, 60), (0, 255, 0)


def bordered_pair(polyp):
    image, mask = Image.new("RGB", (300, 240)), Image.new("L", (300, 240))
    image.paste(MUCOSA, (30, 0, 270, 240))
    image.paste(POLYP, polyp)
    mask.paste(255, polyp)
    return Pair(image, mask)


def test_crops_hold_neither_polyp_nor_border():
    pair = bordered_pair((40, 10, 110, 90))
    for zoom in (2, 3, 4):
        for seed in range(10):
            crop = healthy_crop(pair, zoom, random.Random(seed))
            assert crop.image.size == (240 // zoom, 240 // zoom)
            assert (np.asarray(crop.image) == MUCOSA).all()
    assert healthy_crop(bordered_pair((100, 70, 200, 170)), 2, random.Random(0)) is None


def test_a_mask_moves_onto_the_screen_with_its_frame():
    for seed in range(3):
        screen = on_screen(bordered_pair((40, 10, 110, 90)), random.Random(seed))
        assert screen.image.size == SCREEN
        pixels, mask = np.asarray(screen.image), np.asarray(screen.mask) > 0
        green = (pixels[..., 1] > 172) & (pixels[..., 0] < 100)
        assert (green ^ mask).sum() < 0.02 * mask.sum()
        assert (pixels == 255).all(axis=2).any()


def test_the_figures(program, rendered):
    options = ["--program", program, "--model", "polyp-fast", "--every", "8", "--json"]
    command = [sys.executable, "-m", "bench.robustness", rendered, *options]
    total = json.loads(subprocess.check_output(command, cwd=ROOT))["all"]
    assert total["frames"] == 3
    assert 0 < sum(total["empty"]) <= sum(total["crops"])
    assert abs(total["dice_lost_on_screen"]) < 0.2
    assert f"of {sum(total['crops'])} |" in markdown([total])
