"""Storage in int8, `polypd convert`, and the files of every format so far."""

import json
import lzma

import numpy as np
import pytest
import weight_files
from conftest import ROOT
from training_run import Run

SIZE = 64


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tensors, metadata = weight_files.read(ROOT / "weights" / "polyp-fast.safetensors")
    path = tmp_path_factory.mktemp("models") / "small.safetensors"
    return weight_files.write(path, tensors, metadata | {"input_size": str(SIZE)})


@pytest.fixture
def convert(polypd, tmp_path):
    def run(source, name, *options):
        out = tmp_path / f"{name}.safetensors"
        return out, json.loads(polypd("convert", source, "--out", out, "--json", *options).stdout)

    return run


def dice(polypd, model, data, precision):
    result = polypd("evaluate", data, "--model", model, "--precision", precision, "--json")
    return json.loads(result.stdout)["datasets"][0]["dice"]


# Both are polyp-fast with a prompt decoder, and with weights in a pattern that compresses.
@pytest.mark.parametrize(("format", "version"), [(1, "cf34457c4380"), (2, "be169e8aaa01")])
def test_files_of_every_format_keep_opening(convert, tmp_path, format, version):
    old = tmp_path / "old.safetensors"
    packed = ROOT / "tests" / "fixtures" / f"format-{format}.safetensors.xz"
    old.write_bytes(lzma.decompress(packed.read_bytes()))
    assert convert(old, "same")[1]["version"] == version

    tensors, metadata = weight_files.read(convert(old, "wide", "--storage", "fp32")[0])
    expected = weight_files.widened(weight_files.read(old)[0])
    assert tensors.keys() == expected.keys()
    assert all(np.array_equal(tensors[name], expected[name]) for name in expected)
    assert (metadata["prompts"], float(metadata["bf16_dice_cost"])) == ("true", 0.001)


def test_int8_is_within_half_a_step_and_follows_the_format(convert, model):
    out, result = convert(model, "int8", "--storage", "int8")
    assert out.stat().st_size < 0.45 * model.stat().st_size
    assert result["bf16_dice_cost"] is None and result["int8_dice_cost"] is None
    stored, metadata = weight_files.read(out)
    assert metadata == weight_files.with_hashes(stored, metadata)

    original = weight_files.read(model)[0]
    for name, value in weight_files.widened(stored).items():
        step = np.abs(original[name]).max(axis=(0, 1, 2)) / 127
        allowed = 0.5001 * step if stored[name].dtype == np.int8 else 0
        assert np.all(np.abs(value - original[name]) <= allowed), name

    wide = convert(out, "wide", "--storage", "fp32")[0]
    assert convert(wide, "again", "--storage", "int8")[0].read_bytes() == out.read_bytes()


def test_costs_are_those_of_the_stored_model(polypd, convert, model, rendered):
    out, result = convert(model, "measured", "--storage", "int8", "--data", rendered)
    exact = dice(polypd, out, rendered, "fp32")
    for precision in ("bf16", "int8"):
        cost = exact - dice(polypd, out, rendered, precision)
        assert result[f"{precision}_dice_cost"] == pytest.approx(cost, abs=1e-8)
    assert convert(out, "copy")[1] == result


def test_convert_replaces_nothing(polypd, model):
    before = model.read_bytes()
    result = polypd("convert", model, "--storage", "int8", "--out", model, code=1)
    assert "choose another --out" in result.stderr and model.read_bytes() == before


@pytest.mark.parametrize(
    ("scale", "complaint"), [(None, "#scales' is missing"), (np.nan, "NaN"), (1e38, "infinite")]
)
def test_scales_are_checked(polypd, convert, model, scale, complaint):
    out = convert(model, "int8", "--storage", "int8")[0]
    tensors, metadata = weight_files.read(out)
    name = next(name for name in tensors if name.endswith(weight_files.SCALES))
    scales = tensors.pop(name)
    if scale is not None:
        tensors[name] = np.full_like(scales, scale)
    weight_files.write(out, tensors, metadata)
    assert complaint in polypd("bench", "--model", out, code=1).stderr


def test_a_recipe_asks_for_int8(polypd, program, model, rendered, tmp_path):
    options = {"start": model, "val": rendered}
    run = Run(program, rendered, tmp_path, epochs=1, rate=1e-5, storage="int8")
    reported = run.finish(**options)["provenance"]["validation"]["dice"]
    assert any(value.dtype == np.int8 for value in weight_files.read(run.out)[0].values())
    assert reported == pytest.approx(dice(polypd, run.out, rendered, "fp32"), abs=1e-8)
    assert reported > 0

    in_fp32 = Run(program, rendered, tmp_path, epochs=1, rate=1e-5)
    assert "it is stored in int8" in in_fp32.refusal(**options)
