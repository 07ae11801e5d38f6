"""`--model a+b` and `+flips`."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from service import Service, detail
from test_oracles import assert_agree, read_maps, unit_floats
from tiny_models import SIZE, engine_maps, frames_of


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits.astype(np.float64)))


@pytest.fixture
def predict(program, tmp_path):
    return lambda *arguments: sigmoid(engine_maps(program, tmp_path, *arguments)[0])


def test_it_is_the_mean_of_its_members_over_mirror_images(train_tiny, tiny_set, predict):
    plain, guided = train_tiny("resunet"), train_tiny("unet-gpm")
    frames, priors = frames_of(tiny_set), read_maps(tiny_set / "depth", 3, SIZE // 4)
    views = []
    for axes in ((), (2,), (3,), (2, 3)):
        mirrored = np.flip(frames, [axis - 1 for axis in axes])
        both = predict(plain, mirrored) + predict(guided, mirrored, np.flip(priors, axes))
        views.append(np.flip(both / 2, axes))
    assert np.abs(views[0] - views[1]).max() > 0.1
    assert np.abs(predict(f"{plain}+{guided}", frames, priors) - views[0]).max() < 1e-4
    assert (
        np.abs(predict(f"{plain}+{guided}+flips", frames, priors) - np.mean(views, 0)).max() < 1e-4
    )


def test_members_of_any_size_export_as_one(polypd, program, train_tiny, tiny_set, tmp_path):
    model = f"{train_tiny('resunet')}+{train_tiny('unet', input_size=48, epochs=5)}+flips"
    polypd("export", model, "--out", tmp_path / "all.onnx")
    frames = frames_of(tiny_set, 48)
    session = onnxruntime.InferenceSession(tmp_path / "all.onnx")
    (theirs,) = session.run(["logits"], {"image": unit_floats(frames)})
    assert_agree([sigmoid(engine_maps(program, tmp_path, model, frames)[0])], [sigmoid(theirs)])


def test_it_is_scored_and_served(polypd, program, train_tiny, tiny_set):
    model = f"{train_tiny('resunet')}+{train_tiny('unet')}"
    result = polypd("evaluate", tiny_set, "--model", model, "--json")
    assert json.loads(result.stdout)["datasets"][0]["dice"] > 0.6
    assert "train" in result.stderr  # its members have seen these frames

    with Service(program, "--model", model, POLYPD_ADMIN_TOKEN="t" * 32) as service:
        reply = service.segment(next((tiny_set / "images").iterdir()).read_bytes())
        assert reply["model"] == "resunet+unet"
        assert reply["polyps"]
        assert "no weight file" in detail(service.admin("GET", "/models/resunet%2Bunet"), 409)


def test_a_plus_in_a_files_name_is_no_ensemble(polypd, train_tiny, tmp_path):
    model = shutil.copy(train_tiny("unetpp"), tmp_path / "unet++.safetensors")
    result = polypd("export", model, "--out", tmp_path / "model.onnx", "--json")
    assert json.loads(result.stdout)["arch"] == "unetpp"


@pytest.mark.parametrize(
    ("model", "code", "message"),
    [
        ("polyp-fast+nobody", 1, "no model called 'nobody'"),
        ("polyp-fast+", 1, "no model called ''"),
        ("flips+flips", 2, "needs a model"),
        ("+".join(["polyp-fast"] * 17), 2, "at most 16"),
    ],
)
def test_wrong_ensembles_are_refused(polypd, tmp_path, model, code, message):
    assert message in polypd("export", model, "--out", tmp_path / "model.onnx", code=code).stderr
