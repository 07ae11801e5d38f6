"""Weight files, and the commands that make, list, time and check them."""

import hashlib
import json
import os
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import timm
import torch
import weight_files
from safetensors.numpy import load_file, save_file

QUICKLY = ("--seconds", 0)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Named and shaped as timm publishes it, with random values."""
    torch.manual_seed(0)
    network = timm.create_model(weight_files.TRUNK.removeprefix("timm/"))
    path = tmp_path_factory.mktemp("private-folder") / "model.safetensors"
    save_file({name: value.numpy() for name, value in network.state_dict().items()}, path)
    return path


@pytest.fixture(scope="module")
def run_import(polypd):
    def run(source, out, *options, code=0):
        return polypd("import", source, "--arch", "polyp-fast", "--out", out, *options, code=code)

    return run


@pytest.fixture(scope="module")
def model(run_import, checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "start.safetensors"
    run_import(checkpoint, path)
    return path


def test_our_files_follow_the_documented_format(model, checkpoint):
    tensors, metadata = weight_files.read(model)
    assert all(value.dtype == np.float32 and value.ndim == 4 for value in tensors.values())
    assert metadata == weight_files.with_hashes(tensors, metadata)
    assert metadata["format"] == "polypd-model"
    assert metadata["format_version"] == "2"
    assert metadata["architecture"] == "polyp-fast"
    assert json.loads(metadata["provenance"]) == {
        "trunk": weight_files.TRUNK,
        "trunk_sha256": hashlib.sha256(checkpoint.read_bytes()).hexdigest(),
        "seed": 0,
    }
    assert b"private-folder" not in model.read_bytes()


def test_import_depends_only_on_checkpoint_and_seed(run_import, checkpoint, model, tmp_path):
    again, reseeded = tmp_path / "new" / "again.safetensors", tmp_path / "reseeded.safetensors"
    result = json.loads(run_import(checkpoint.parent, again, "--json").stdout)
    assert again.read_bytes() == model.read_bytes()
    assert result["version"] == weight_files.read(model)[1]["version"]

    run_import(checkpoint, reseeded, "--seed", 1)
    first, second = load_file(model), load_file(reseeded)
    changed = [name for name in first if not np.array_equal(first[name], second[name])]
    assert changed and not any(name.startswith("trunk.") for name in changed)


def test_import_widens_half_precision(run_import, checkpoint, tmp_path):
    halves = {name: value.astype(np.float16) for name, value in load_file(checkpoint).items()}
    save_file(halves, tmp_path / "model.safetensors")
    run_import(tmp_path, tmp_path / "out.safetensors")
    ours = load_file(tmp_path / "out.safetensors")["trunk.conv_stem.weight"]
    assert np.array_equal(ours, halves["conv_stem.weight"].transpose(2, 3, 1, 0))


def test_import_replaces_nothing(run_import, checkpoint, model, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("a week's work")
    for out, options, code in [
        (model, (), 0),
        (model, ("--seed", 1), 1),
        (checkpoint, (), 1),
        (notes, (), 1),
    ]:
        before = out.read_bytes()
        result = run_import(checkpoint, out, *options, code=code)
        assert ("choose another --out" in result.stderr) == (code == 1)
        assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("bn1.running_var", None, "'bn1.running_var' is missing"),
        ("bn1.bias", np.zeros(31, np.float32), "shape is [31], and should be [32]"),
        ("bn1.bias", np.full(32, np.nan, np.float32), "NaN"),
        ("bn1.bias", np.zeros(32, np.int8), "type is I8"),
        ("conv_stem.weight", np.zeros((3, 3, 3, 32), np.float32), "should be [32, 3, 3, 3]"),
    ],
)
def test_import_checks_every_tensor(run_import, checkpoint, tmp_path, name, value, complaint):
    tensors = load_file(checkpoint)
    del tensors[name]
    save_file(tensors if value is None else tensors | {name: value}, tmp_path / "model.safetensors")
    stderr = run_import(tmp_path, tmp_path / "out.safetensors", code=1).stderr
    assert complaint in stderr and weight_files.TRUNK in stderr
    assert not (tmp_path / "out.safetensors").exists()


def test_import_names_what_it_was_given(polypd, run_import, checkpoint, tmp_path):
    out = tmp_path / "out.safetensors"
    torch.save({"weight": torch.zeros(3)}, tmp_path / "zipped.pth")
    assert zipfile.is_zipfile(tmp_path / "zipped.pth")
    torch.save({}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    assert "PyTorch checkpoint" in run_import(tmp_path / "zipped.pth", out, code=1).stderr
    assert "pickle" in run_import(tmp_path / "old.pth", out, code=1).stderr
    assert "model.safetensors: No such file" in run_import(tmp_path, out, code=1).stderr
    result = polypd("import", checkpoint, "--arch", "polyp-slow", "--out", out, code=2)
    assert "polyp-fast" in result.stderr


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format_version": "3"}, "format version 3 is from a newer polypd"),
        ({"format": "pt"}, "`polypd import`"),
        ({"architecture": "polyp-slow"}, "polyp-slow"),
        ({"input_size": "250"}, "250"),
        ({"input_size": "1048576"}, "1048576"),
        ({"input_size": "large"}, "input_size 'large'"),
        ({"bf16_dice_cost": "nan"}, "bf16_dice_cost 'nan'"),
        ({"int8_dice_cost": "low"}, "int8_dice_cost 'low'"),
        ({"options": "[]"}, "its options"),
        ({"options": '{"wings":2}'}, "no option 'wings'"),
        ({"prompts": "1"}, "prompts '1'"),
        ({"prompts": "true"}, "is missing"),
        ({"provenance": "[]"}, "provenance"),
    ],
)
def test_metadata_is_checked(polypd, model, tmp_path, change, complaint):
    tensors, metadata = weight_files.read(model)
    path = weight_files.write(tmp_path / "changed.safetensors", tensors, metadata | change)
    assert complaint in polypd("bench", "--model", path, *QUICKLY, code=1).stderr


def test_a_published_checkpoint_is_sent_to_import(polypd, checkpoint):
    assert "`polypd import`" in polypd("bench", "--model", checkpoint, code=1).stderr


@pytest.fixture
def installed(program, tmp_path):
    """Runs a copy of the program from tmp_path/bin, where it finds no model but the test's."""
    (tmp_path / "bin").mkdir()
    copy = shutil.copy(program, tmp_path / "bin")
    (tmp_path / "link").symlink_to(copy)

    def run(*arguments, code=0, models_dir="", kernels=""):
        result = subprocess.run(
            [tmp_path / "link", *map(str, arguments)],
            env=os.environ | {"POLYPD_MODELS_DIR": str(models_dir), "POLYPD_KERNELS": kernels},
            capture_output=True,
            text=True,
        )
        assert result.returncode == code, result.stderr
        return result

    return run


def place(model, folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).symlink_to(model)


def listed(result):
    return {row["name"]: row for row in json.loads(result.stdout)["models"]}


@pytest.mark.parametrize("folder", ["weights", "share/polypd/models"])
def test_the_default_model(installed, model, tmp_path, folder):
    assert "none is installed" in installed("bench", code=1).stderr
    for name in ("polyp-fast", "polyp"):
        place(model, tmp_path / folder, f"{name}.safetensors")
        assert json.loads(installed("bench", "--json", *QUICKLY).stdout)["model"] == name
    assert "polyp, polyp-fast" in installed("bench", "--model", "poly", code=1).stderr


def test_a_models_folder_adds_and_overrides(installed, model, tmp_path):
    mine = tmp_path / "mine"
    place(model, tmp_path / "weights", "polyp-fast.safetensors", "polyp-fast.recipe")
    place(model, mine, "v1.2.safetensors", "._v1.2.safetensors", "LOUD.SAFETENSORS")
    tensors, metadata = weight_files.read(model)
    weight_files.write(mine / "polyp-fast.safetensors", tensors, metadata | {"input_size": "64"})

    assert list(listed(installed("models", "--json"))) == ["polyp-fast"]
    rows = listed(installed("models", "--json", "--models-dir", mine))
    assert list(rows) == ["LOUD", "polyp-fast", "v1.2"]
    assert rows["polyp-fast"]["input_size"] == 64
    assert [name for name in rows if rows[name]["default"]] == ["polyp-fast"]
    assert listed(installed("models", "--json", models_dir=mine)) == rows
    installed("bench", "--model", "v1.2", *QUICKLY, models_dir=mine)
    assert "mien" in installed("models", "--models-dir", tmp_path / "mien", code=1).stderr


def test_a_broken_file_costs_only_its_own_row(installed, model, tmp_path):
    place(model, tmp_path / "weights", "whole.safetensors")
    (tmp_path / "weights" / "half.safetensors").write_bytes(model.read_bytes()[:1000000])
    result = installed("models", "--json", code=1)
    assert list(listed(result)) == ["whole"]
    assert "half.safetensors: the file is cut short" in result.stderr


def test_models_counts_parameters(polypd, model):
    tensors, metadata = weight_files.read(model)
    parameters = sum(value.size for name, value in tensors.items() if not name.endswith(".moments"))
    result = polypd("models", "--json", "--models-dir", model.parent)
    row = listed(result)["start"]
    assert (row["arch"], row["version"]) == ("polyp-fast", metadata["version"])
    architectures = {row["name"]: row for row in json.loads(result.stdout)["architectures"]}
    assert architectures["polyp-fast"]["parameters"] == row["parameters"] == parameters
    assert 0.1 < architectures["polyp-fast"]["gmac"] < 0.75

    table = polypd("models", "--models-dir", model.parent).stdout
    assert metadata["version"] in table and str(parameters) in table


@pytest.mark.parametrize(
    ("options", "work", "batch"),
    [((), "inference", 1), (("--batch", 3), "inference", 3), (("--train",), "training", 16)],
)
def test_bench(polypd, model, tmp_path, options, work, batch):
    tensors, metadata = weight_files.read(model)
    small = weight_files.write(tmp_path / "s.safetensors", tensors, metadata | {"input_size": "64"})
    before = small.read_bytes()
    arguments = ("bench", "--model", small, "--threads", 1, *QUICKLY, *options)
    result = json.loads(polypd(*arguments, "--json").stdout)
    expected = {"model": "s", "device": "cpu", "precision": "fp32", "threads": 1}
    assert result.items() >= (expected | {"work": work, "batch": batch}).items()
    assert result["images_per_second"] == pytest.approx(batch * 1000 / result["median_ms"])
    assert f"{result['kernels']} kernels" in polypd(*arguments).stdout
    assert small.read_bytes() == before


def in_use(rows):
    assert all(row["in_use"] == (row["why_not"] is None) for row in rows)
    (name,) = (row["name"] for row in rows if row["in_use"])
    return name


def test_doctor_reports_what_other_commands_use(installed, model, tmp_path):
    place(model, tmp_path / "weights", "polyp-fast.safetensors")
    report = json.loads(installed("doctor", "--json").stdout)
    used = json.loads(installed("bench", "--json", *QUICKLY).stdout)
    assert in_use(report["devices"]) == used["device"]
    assert in_use(report["kernels"]) == used["kernels"]
    assert in_use(report["precisions"]) == used["precision"]
    assert report["threads"]["in_use"] == used["threads"]
    assert report["threads"]["cores"] == len(os.sched_getaffinity(0))
    assert report["model_folders"] == [str(tmp_path / "weights")]
    assert report["models"] == [
        {
            "name": "polyp-fast",
            "path": str(tmp_path / "weights" / "polyp-fast.safetensors"),
            "version": weight_files.read(model)[1]["version"],
            "problem": None,
        }
    ]
    assert report["healthy"] and report["self_check"]["passed"]
    assert 0 < report["self_check"]["deviation"] < 1e-4

    text = installed("doctor").stdout
    reasons = [row["why_not"] for row in report["devices"] + report["precisions"]]
    for fact in [*filter(None, reasons), *report["libraries"].values(), "passed: polyp-fast"]:
        assert fact in text


def test_doctor_follows_the_users_choices(installed, model):
    arguments = ("doctor", "--json", "--model", model, "--precision", "bf16", "--threads", 1)
    report = json.loads(installed(*arguments, kernels="portable").stdout)
    assert in_use(report["kernels"]) == "portable"
    passed_over = [row for row in report["kernels"] if row["usable"] and not row["in_use"]]
    assert all("POLYPD_KERNELS" in row["why_not"] for row in passed_over)
    assert in_use(report["precisions"]) == "bf16"
    assert 1e-4 < report["self_check"]["deviation"] < report["self_check"]["tolerance"]
    assert "POLYPD_KERNELS" in installed("doctor", kernels="sse", code=2).stderr


def test_doctor_fails_without_a_model(installed):
    assert "FAILED: there is no default model" in installed("doctor", code=1).stdout


def test_doctor_names_a_broken_file(installed, model, tmp_path):
    place(model, tmp_path / "weights", "polyp-fast.safetensors")
    (tmp_path / "weights" / "half.safetensors").write_bytes(model.read_bytes()[:1000000])
    report = json.loads(installed("doctor", "--json", code=1).stdout)
    assert report["self_check"]["passed"] and not report["healthy"]
    assert "cut short" in report["models"][0]["problem"]


def test_doctor_runs_the_model(installed, model, tmp_path):
    """These weights are finite, so they load; but their products overflow."""
    tensors, metadata = weight_files.read(model)
    tensors["mask.0.merge.bn.affine"][:] = tensors["mask.head.weight"][:] = 1e30
    path = weight_files.write(tmp_path / "huge.safetensors", tensors, metadata)
    assert "logits are not finite" in installed("doctor", "--model", path, code=1).stdout
