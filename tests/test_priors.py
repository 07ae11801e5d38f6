"""Where a -gpm model's depth comes from: a depth model, the data, a request, or another frame."""

import csv
import json
import shutil

import numpy as np
import onnxruntime
import pytest
import weight_files
from conftest import ROOT
from pictures import encode
from PIL import Image
from service import OPENAPI, Service, detail, environment, map_of
from test_oracles import assert_agree, unit_floats
from tiny_models import SIZE, TINY, engine_maps, frames_of
from training_run import Run


@pytest.fixture(scope="module")
def depth_model(tmp_path_factory):
    """polyp-fast on smaller frames."""
    tensors, metadata = weight_files.read(ROOT / "weights" / "polyp-fast.safetensors")
    path = tmp_path_factory.mktemp("depth") / "depth.safetensors"
    return weight_files.write(path, tensors, metadata | {"input_size": "96"})


@pytest.fixture(scope="module")
def models(train_tiny, depth_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("priors")
    for name, path in {
        "supplied": train_tiny("unet-gpm"),
        "paired": train_tiny("unet-gpm", depth_model),
        "control": train_tiny("unet-gpm", prior="another-frame"),
    }.items():
        shutil.copy(path, folder / f"{name}.safetensors")
    return folder


@pytest.fixture(scope="module")
def without_depth(tiny_set, tmp_path_factory):
    folder = tmp_path_factory.mktemp("without-depth") / "set"
    return shutil.copytree(tiny_set, folder, ignore=shutil.ignore_patterns("depth"))


@pytest.fixture(scope="module")
def service(program, models):
    with Service(program, "--models-dir", models, "--model", "paired", "--no-admin") as running:
        yield running


@pytest.fixture(scope="module")
def files(tiny_set):
    paths = [sorted((tiny_set / kind).iterdir())[0] for kind in ("images", "depth", "masks")]
    return dict(
        zip(("image", "depth", "ground_truth"), (p.read_bytes() for p in paths), strict=True)
    )


def dice(polypd, model, data, *options, **variables):
    result = polypd("evaluate", data, "--model", model, "--json", *options, **variables)
    return json.loads(result.stdout)["datasets"][0]["dice"]


def probability(service, model, **files):
    result = service.segment(files=files, params={"model": model, "include": "probability"})
    return map_of(result, "probability").astype(int)


def test_each_model_says_where_its_prior_comes_from(service, depth_model):
    priors = {row["name"]: row.get("prior") for row in service.get("/models").json()["models"]}
    version = weight_files.read(depth_model)[1]["version"]
    assert priors["paired"] == {"from": "depth-model", "arch": "polyp-fast", "version": version}
    assert priors["supplied"] == {"from": "supplied"}
    assert priors["control"] == {"from": "another-frame"}
    assert priors["polyp-fast"] is None


def test_the_description_leaves_out_no_member_of_a_model(service):
    paired = service.get("/models").json()["models"][0]
    assert paired.keys() == OPENAPI["components"]["schemas"]["Model"]["properties"].keys()


def test_a_pair_and_the_control_need_no_maps(polypd, models, tiny_set, without_depth):
    for name in ("paired", "control"):
        model = models / f"{name}.safetensors"
        assert dice(polypd, model, without_depth) == dice(polypd, model, tiny_set) > 0.6


def test_a_pair_is_its_two_models(polypd, program, models, depth_model, tiny_set, tmp_path):
    """The depth model sees the small frame enlarged, and its map is shrunk to the prior's size."""
    pair, frames = tmp_path / "pair.safetensors", frames_of(tiny_set)
    polypd("convert", models / "supplied.safetensors", "--depth-model", depth_model, "--out", pair)
    logits, depth = engine_maps(program, tmp_path, pair, frames, names=("logits", "depth"))

    enlarged = np.stack([Image.fromarray(f).resize((96, 96), Image.BILINEAR) for f in frames])
    (alone,) = engine_maps(program, tmp_path, depth_model, enlarged, names=("depth",))
    assert np.corrcoef(depth.flat, alone.flat)[0, 1] > 0.99
    priors = depth.reshape(3, 1, SIZE // 4, 3, SIZE // 4, 3).mean((3, 5))
    assert_agree(
        [logits], engine_maps(program, tmp_path, models / "supplied.safetensors", frames, priors)
    )

    polypd("export", pair, "--out", tmp_path / "pair.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "pair.onnx")
    assert_agree([logits, depth], session.run(["logits", "depth"], {"image": unit_floats(frames)}))


def test_a_requests_map_is_read_as_a_data_sets_is(
    polypd, service, models, tiny_set, files, tmp_path
):
    scores = tmp_path / "scores.csv"
    dice(polypd, models / "supplied.safetensors", tiny_set, "--per-image", scores)
    first = next(csv.DictReader(scores.read_text().splitlines()))
    served = service.segment(files=files, params={"model": "supplied"})["metrics"]["dice"]
    assert served == pytest.approx(float(first["dice"]), abs=1e-4)


@pytest.mark.parametrize("model", ["supplied", "paired"])
def test_the_map_counts_but_not_its_unit(service, files, model):
    ramp = np.tile(np.arange(1, 3 * SIZE + 1, dtype=np.uint16), (2 * SIZE, 1))
    near, scaled, reversed_ = (
        probability(service, model, image=files["image"], depth=encode(Image.fromarray(values)))
        for values in (100 * ramp, 500 * ramp + 7, 100 * ramp[:, ::-1])
    )
    assert np.abs(near - scaled).max() <= 1 < np.abs(near - reversed_).max()


def test_wrong_requests_are_refused(service, files):
    def refusal(status, model, include="", **parts):
        parts = {"image": files["image"]} | parts
        return detail(
            service.post(files=parts, params={"model": model, "include": include}), status
        )

    assert "needs a depth map" in refusal(400, "supplied")
    assert "takes no depth map" in refusal(400, "control", depth=files["depth"])
    assert "brings its own" in refusal(400, "paired", "depth", depth=files["depth"])
    assert "is 5x4, but" in refusal(422, "supplied", depth=encode(Image.new("L", (5, 4))))
    assert "depth" in refusal(415, "supplied", depth=b"this is no picture at all")


def test_commands_say_what_is_missing(polypd, models, without_depth, tmp_path):
    model = ("--model", models / "supplied.safetensors")
    assert "has no depth maps" in polypd("evaluate", without_depth, *model, code=1).stderr
    segment = ("segment", without_depth / "images", "--out", tmp_path, *model)
    assert "convert --depth-model" in polypd(*segment, code=2).stderr


def test_validation_scores_the_pair_and_fine_tuning_keeps_it(
    polypd, program, models, without_depth, tmp_path
):
    run = Run(program, without_depth, tmp_path, **TINY | {"epochs": 2, "rate": 1e-3})
    start = models / "paired.safetensors"
    scores = run.finish(arch=None, start=start, val=without_depth)["provenance"]["validation"]
    assert scores["dice"] == pytest.approx(
        dice(polypd, run.out, without_depth, "--precision", "fp32")
    )
    before, after = weight_files.read(start), weight_files.read(run.out)
    assert before[1]["options"] == after[1]["options"]
    name = "depth_model.depth.head.weight"
    assert np.array_equal(before[0][name], after[0][name])


def test_the_default_depth_model_is_polyp(program, depth_model, without_depth, tmp_path):
    shutil.copy(depth_model, tmp_path / "polyp.safetensors")
    run = Run(program, without_depth, tmp_path, **TINY | {"epochs": 1})
    result = run.execute(0, {"arch": "unet-gpm"}, env=environment(POLYPD_MODELS_DIR=tmp_path))
    version = weight_files.read(depth_model)[1]["version"]
    assert json.loads(result.stdout)["provenance"]["run"]["depth_model"] == version


def test_the_control_trains_on_other_frames_maps(program, tiny_set, tmp_path):
    """Of two frames, each can only get the other's: so it trains as if their files were swapped."""
    weights = []
    for prior, shift in (("another-frame", 0), ("own", 1)):
        data = tmp_path / prior / "set"
        for kind in ("images", "masks", "depth"):
            (data / kind).mkdir(parents=True)
            for i, path in enumerate(sorted((tiny_set / kind).iterdir())[:2]):
                shutil.copy(path, data / kind / f"{(i + shift * (kind == 'depth')) % 2}.png")
        run = Run(program, data, data.parent, **TINY | {"epochs": 2, "prior": prior})
        run.finish(arch="unet-gpm")
        weights.append(weight_files.read(run.out)[0]["gpm.embed.weight"])
    assert np.array_equal(*weights)


def test_a_card_takes_supplied_maps(polypd, models, tiny_set, stand_in):
    model = models / "supplied.safetensors"
    on_card = dice(
        polypd,
        model,
        tiny_set,
        "--device",
        "cuda",
        "--precision",
        "fp32",
        env=environment(**stand_in),
    )
    assert on_card == pytest.approx(dice(polypd, model, tiny_set, "--precision", "fp32"), abs=1e-3)
