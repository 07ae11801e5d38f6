"""int8 as users meet it, and what `--precision auto` chooses."""

import json
import os

import pytest
import weight_files
from conftest import ROOT

HARDWARE = {
    "avx512bf16": {"bf16", "int8"},
    "avx512vnni": {"int8"},
    "avx2vnni": {"int8"},
}


def with_costs(polypd, folder, bf16="", int8=""):
    path = folder / "model.safetensors"
    polypd("convert", ROOT / "weights" / "polyp-fast.safetensors", "--out", path)
    tensors, metadata = weight_files.read(path)
    changes = {"input_size": "128", "bf16_dice_cost": bf16, "int8_dice_cost": int8}
    return weight_files.write(path, tensors, metadata | changes)


@pytest.fixture(scope="module")
def model(polypd, tmp_path_factory):
    return with_costs(polypd, tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def report(polypd, model):
    return json.loads(polypd("doctor", "--json", "--model", model, "--precision", "int8").stdout)


@pytest.fixture(scope="module")
def levels(report):
    """For each level of kernels that this processor runs, the variables that choose it."""
    usable = [row["name"] for row in report["kernels"] if row["usable"]]
    return {name: os.environ | {"POLYPD_KERNELS": name} for name in usable}


def test_doctor_checks_int8(report):
    assert [row["name"] for row in report["precisions"] if row["in_use"]] == ["int8"]
    assert 1e-4 < report["self_check"]["deviation"] < report["self_check"]["tolerance"]


@pytest.mark.parametrize(
    ("bf16", "int8", "allowed"),
    [
        ("0", "0.0029", ["int8", "bf16"]),
        ("0", "0.003", ["bf16"]),
        ("0", "", ["bf16"]),
        ("", "", []),
    ],
)
def test_auto_takes_the_fastest_that_is_known_to_be_safe(
    polypd, levels, tmp_path, bf16, int8, allowed
):
    model = with_costs(polypd, tmp_path, bf16, int8)
    for name, variables in levels.items():
        result = polypd("bench", "--model", model, "--seconds", 0, "--json", env=variables)
        choices = [each for each in allowed if each in HARDWARE.get(name, ())] + ["fp32"]
        assert json.loads(result.stdout)["precision"] == choices[0], name


def test_int8_finds_the_same_polyps_at_every_level(polypd, model, levels, rendered):
    def dice(precision, variables=None):
        arguments = ("--model", model, "--precision", precision, "--json")
        result = polypd("evaluate", rendered, *arguments, env=variables)
        return json.loads(result.stdout)["datasets"][0]["dice"]

    exact = dice("fp32")
    for name, variables in levels.items():
        assert 0 < abs(dice("int8", variables) - exact) < 0.01, name


@pytest.mark.parametrize(
    ("options", "cause"), [(["--device", "cuda"], "only on the CPU"), (["--train"], "not int8")]
)
def test_where_int8_is_refused(polypd, model, options, cause):
    assert (
        cause in polypd("bench", "--model", model, "--precision", "int8", *options, code=2).stderr
    )
