"""The defaults as users get them. Every other test runs without `polyp`: see conftest.py."""

import json
import statistics
import subprocess

import pytest
from conftest import ROOT
from PIL import Image
from service import Service
from training_run import files_of

GFLOP_LIMITS = {"polyp": 35, "polyp-fast": 1.5}


@pytest.fixture(scope="module")
def listing(built_program):
    return json.loads(subprocess.check_output([built_program, "models", "--json"]))


@pytest.fixture(scope="module")
def service(built_program):
    with Service(built_program) as running:
        yield running


@pytest.fixture(scope="module")
def samples(rendered):
    """The form fields of the five rendered frames with the most polyp in them."""
    pairs = zip(files_of(rendered / "images"), files_of(rendered / "masks"), strict=True)
    largest = sorted(pairs, key=lambda pair: Image.open(pair[1]).histogram()[255])[-5:]
    return [
        {"image": image.read_bytes(), "ground_truth": mask.read_bytes()} for image, mask in largest
    ]


def test_both_models_are_listed_and_polyp_is_the_default(listing, service):
    defaults = {model["name"]: model["default"] for model in listing["models"]}
    assert defaults == {"polyp": True, "polyp-fast": False}
    served = service.get("/models").json()
    assert [model["name"] for model in served["models"]] == ["polyp", "polyp-fast"]
    assert served["default"] == "polyp"


def test_both_give_masks_and_depth_and_take_prompts(service):
    for model in service.get("/models").json()["models"]:
        assert model["masks"] and model["depth"] and model["prompts"], model["name"]


@pytest.mark.parametrize(("asked", "name"), [(None, "polyp"), ("polyp-fast", "polyp-fast")])
def test_each_finds_rendered_polyps(service, samples, asked, name):
    results = [service.segment(files=sample, params={"model": asked}) for sample in samples]
    assert {result["model"] for result in results} == {name}
    assert statistics.median(result["metrics"]["dice"] for result in results) > 0.7


def test_the_weights_are_small_enough_to_ship():
    assert sum(path.stat().st_size for path in (ROOT / "weights").iterdir()) < 32e6


@pytest.mark.parametrize("name", GFLOP_LIMITS)
def test_each_keeps_to_its_cost(listing, name):
    """An architecture is counted at its usual size. Only convolutions scale with the area."""
    (model,) = (row for row in listing["models"] if row["name"] == name)
    (design,) = (row for row in listing["architectures"] if row["name"] == model["arch"])
    area = (model["input_size"] / design["input_size"]) ** 2
    assert area == 1 or name == "polyp-fast"
    assert 2 * design["gmac"] * area <= GFLOP_LIMITS[name]
