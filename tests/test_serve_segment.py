"""POST /segment and GET /models, through real clients. Service checks each reply's schema."""

import base64
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests
from conftest import ROOT
from pictures import decode, dice, encode
from PIL import Image
from pycocotools import mask as coco
from service import HEIGHT, OPENAPI, WIDTH, Service, best_sample, detail, map_of, mask_of, text


def resized(file, size):
    return encode(Image.fromarray(decode(file)).resize(size), compress_level=0)


@pytest.fixture(scope="module")
def service(program):
    with Service(program) as running:
        yield running


@pytest.fixture(scope="module")
def sample(service, rendered):
    return best_sample(service, rendered)


@pytest.fixture(scope="module")
def frame(sample):
    return sample["image"]


@pytest.fixture(scope="module")
def plain(service, frame):
    return service.segment(frame)


def test_scores_are_numpys(service, sample):
    result = service.segment(files=sample)
    found, truth = mask_of(result), decode(sample["ground_truth"]) > 127
    tp, fp, fn = (found & truth).sum(), (found & ~truth).sum(), (~found & truth).sum()
    tn = found.size - tp - fp - fn
    assert result["metrics"] == {
        "dice": pytest.approx(dice(found, truth), abs=1e-12),
        "iou": pytest.approx(tp / (found | truth).sum(), abs=1e-12),
        "sensitivity": pytest.approx(tp / (tp + fn)),
        "specificity": pytest.approx(tn / (tn + fp)),
        "precision": pytest.approx(tp / (tp + fp)),
        **{"tp": tp, "fp": fp, "fn": fn, "tn": tn, "both_empty": False},
    }
    assert result["ground_truth_rule"]


def test_dice_is_over_the_foreground_alone(service):
    """All 16 pixels are found and 4 are true. Smoothing would give 9/21, and the background 0.2."""
    frame = np.random.default_rng(1).integers(60, 200, (4, 4, 3), np.uint8)
    files = {"image": encode(frame), "ground_truth": encode(np.eye(4, dtype=bool))}
    metrics = service.segment(files=files, params={"threshold": 0, "crop": "none"})["metrics"]
    assert (metrics["tp"], metrics["fp"], metrics["fn"], metrics["tn"]) == (4, 12, 0, 0)
    assert (metrics["dice"], metrics["iou"]) == (0.4, 0.25)


def test_the_description_leaves_out_no_member(service, sample):
    result = service.segment(files=sample, params={"include": "depth,probability,overlay"})
    for name, value in {
        "Segmentation": result,
        "Polyp": result["polyps"][0],
        "Metrics": result["metrics"],
        "Problem": service.post(b"").json(),
    }.items():
        assert value.keys() == OPENAPI["components"]["schemas"][name]["properties"].keys()


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
@pytest.mark.parametrize("threshold", [0.01, 0.5])
def test_the_mask_is_the_union_of_the_polyps(service, frame, threshold):
    result = service.segment(frame, params={"threshold": threshold})
    assert (result["width"], result["height"]) == (WIDTH, HEIGHT)
    assert "metrics" not in result
    assert set(np.unique(map_of(result, "mask"))) == {0, 255}

    regions = [coco.decode(polyp["rle"]) for polyp in result["polyps"]]
    assert np.array_equal(sum(regions), mask_of(result))
    for polyp, region in zip(result["polyps"], regions, strict=True):
        assert polyp["area"] == region.sum()
        assert polyp["box"] == coco.toBbox(polyp["rle"]).tolist()
    scores = [polyp["score"] for polyp in result["polyps"]]
    assert scores == sorted(scores, reverse=True)

    largest = max(result["polyps"], key=lambda polyp: polyp["area"])
    drawn = coco.frPyObjects([np.ravel(largest["polygon"]).tolist()], HEIGHT, WIDTH)
    assert coco.iou(drawn, [largest["rle"]], [0])[0, 0] > 0.85


@pytest.mark.parametrize(
    "content_type",
    [
        None,
        "image/jpeg",
        "application/x-www-form-urlencoded",
        "application/json",
        "multipart/form-data; boundary=x",
    ],
)
def test_a_raw_body_needs_no_true_content_type(service, frame, plain, content_type):
    assert service.segment(frame, headers={"Content-Type": content_type}) == plain


def test_curl(service, sample, plain, tmp_path):
    for name, file in sample.items():
        (tmp_path / name).write_bytes(file)

    def curl(*arguments):
        command = ["curl", "-sSf", "--noproxy", "*", *arguments, f"{service.url}/segment"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path))

    assert curl("--data-binary", "@image") == plain
    assert curl("-H", "Transfer-Encoding: chunked", "-F", "image=@image") == plain
    scored = curl("-F", "image=@image", "-F", "ground_truth=@ground_truth", "-F", "include=depth")
    assert scored == service.segment(files=sample, params={"include": "depth"})


JSON_FORMS = {
    "plain": lambda file: json.dumps({"image": text(file)}),
    "data URL": lambda file: json.dumps({"image": "data:image/png;base64," + text(file)}),
    "wrapped": lambda file: json.dumps({"image": base64.encodebytes(file).decode()}),
    "pasted": lambda file: f'{{"image": "{base64.encodebytes(file).decode()}"}}',
    "URL-safe": lambda file: json.dumps({"image": text(file).replace("+", "-").rstrip("=")}),
    "escaped": lambda file: (
        json.dumps({"image": text(file)}).replace("/", r"\/").replace("+", r"\u002B")
    ),
    "BOM": lambda file: "\ufeff\r\n" + json.dumps({"image": text(file)}, indent=2) + "\r\n",
    "nulls": lambda file: json.dumps({"image": text(file), "ground_truth": None, "box": None}),
}


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_as_clients_write_it(service, frame, plain, form):
    assert service.segment(JSON_FORMS[form](frame).encode()) == plain


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_base64_may_stand_for_any_file(service, frame, plain, prefix):
    assert service.segment(prefix + text(frame)) == plain
    assert service.segment(files={"image": (None, prefix + text(frame))}) == plain


def test_a_form_as_browsers_send_it(service, frame, plain):
    files = {"image": frame, "ground_truth": ("", b""), "threshold": (None, "")}
    assert service.segment(files=files) == plain
    assert service.segment(files=files, headers={"Content-Type": "multipart/form-data"}) == plain


def test_options_mean_the_same_everywhere(service, sample, plain):
    options = {"threshold": 0.7, "min_area": 5, "crop": "none", "include": "depth,probability"}
    encoded = {name: text(file) for name, file in sample.items()}
    loose = {"threshold": "0.7", "min_area": 5.0, "include": ["probability", "depth"]}
    expected = service.segment(files=sample, params=options)
    assert expected["field_of_view"] == [0, 0, WIDTH, HEIGHT]
    assert expected["mask"] != plain["mask"]
    assert service.segment(options, files=sample) == expected
    assert service.segment(options, files=sample, params=options) == expected
    assert service.segment(files=sample, params=options | loose) == expected
    assert service.segment(json=encoded | options) == expected
    assert service.segment(json=encoded | options | loose) == expected


def test_threshold_and_min_area(service, frame, plain):
    result = service.segment(frame, params={"threshold": 0.8, "include": "probability"})
    probability = map_of(result, "probability") / 255
    clear = abs(probability - 0.8) > 0.01
    assert np.array_equal(mask_of(result)[clear], probability[clear] > 0.8)

    area = max(polyp["area"] for polyp in plain["polyps"])
    assert len(service.segment(frame, params={"min_area": area})["polyps"]) == 1
    assert service.segment(frame, params={"min_area": area + 1})["polyps"] == []


@pytest.mark.parametrize(
    ("output", "bands", "dtype"),
    [
        ("mask", (), np.uint8),
        ("depth", (), np.uint16),
        ("probability", (), np.uint8),
        ("overlay", (3,), np.uint8),
    ],
)
def test_a_png_alone_is_the_one_in_the_json(service, sample, output, bands, dtype):
    whole = service.segment(files=sample, params={"include": "depth, probability,overlay"})
    reply = service.post(files=sample, params={"output": output})
    assert reply.headers["Content-Type"] == "image/png"
    assert text(reply.content) == whole[output]
    pixels = decode(reply.content)
    assert (pixels.shape, pixels.dtype) == ((HEIGHT, WIDTH, *bands), dtype)
    assert pixels.min() < pixels.max()
    assert float(reply.headers["Polypd-Dice"]) == whole["metrics"]["dice"]
    assert float(reply.headers["Polypd-IoU"]) == whole["metrics"]["iou"]
    assert reply.headers["Polypd-Ground-Truth-Rule"] == whole["ground_truth_rule"]


def test_stage_times(service, frame):
    timing = service.post(frame).headers["Server-Timing"]
    times = dict(stage.split(";dur=") for stage in timing.split(", "))
    assert {"queue", "decode", "encode"} <= times.keys()
    assert float(times["network"]) > 0


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"treshold": 0.5}, "'treshold'"),
        ({"threshold": 1.5}, "from 0 to 1"),
        ({"threshold": "nan"}, "threshold"),
        ({"threshold": "0,7"}, "'0,7'"),
        ({"threshold": True}, "threshold"),
        ({"threshold": [0.3, 0.7]}, "threshold"),
        ({"threshold": "0.5\0"}, "threshold"),
        ({"min_area": 2.5}, "whole number"),
        ({"min_area": -1}, "min_area"),
        ({"crop": 0}, "crop"),
        ({"output": "jpeg"}, "json, mask, depth"),
        ({"include": "depth,heat"}, "'heat'"),
        ({"include": "depth", "output": "mask"}, "output=mask"),
        ({"foreground": "red"}, "ground_truth"),
        ({"points": "[[1,2,0]]"}, "all are negative"),
        ({"points": "[[1,2,1],[1.5,2,0]]"}, "(1, 2) is given both"),
        ({"points": "[[1,2,3]]"}, "[[x,y,label],...]"),
        ({"points": '[["1",2,1]]'}, "[[x,y,label],...]"),
        ({"points": "[[1e300,2,1]]"}, "[[x,y,label],...]"),
        ({"points": "[[1,2,1]"}, "[[x,y,label],...]"),
        ({"points": [1, 2, 1, 3, 4, 0]}, "[[x,y,label],...]"),
        ({"points": str([[1, 2, 1]] * 65)}, "there are 65, and the limit is 64"),
        ({"points": "[" * 4097}, "at most 4096 bytes"),
        ({"box": [1, 2, 3]}, "[x,y,width,height]"),
        ({"box": "[[1,2,3,4],[5,6,7,8]]"}, "one [x,y,width,height]"),
        ({"box": [0.1, 0.2, 0.5, 0.5]}, "at least a pixel wide"),
    ],
)
def test_a_bad_option_is_named(service, frame, options, named):
    assert named in detail(service.post(frame, params=options), 400)
    assert named in detail(service.post(options, files={"image": frame}), 400)
    if "\0" not in str(options.get("threshold")):
        assert named in detail(service.post(json={"image": text(frame)} | options), 400)


def test_conflicts_are_named(service, frame):
    reply = service.post({"threshold": 0.3}, files={"image": frame}, params={"threshold": 0.7})
    assert "threshold is given twice, as '0.7' and as '0.3'" in detail(reply, 400)
    assert "image is given twice" in detail(service.post(files=[("image", frame)] * 2), 400)
    assert "no depth map" in detail(service.post(files={"image": frame, "depth": frame}), 400)
    assert "'file'" in detail(service.post(files={"file": frame}), 400)
    empty = {"image": frame, "ground_truth": ("mask.png", b"")}
    assert "ground_truth is empty" in detail(service.post(files=empty), 400)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "no image"),
        (b"{}", "no image"),
        (b"[]", "object"),
        (b'{"image": ', "malformed JSON"),
        pytest.param(b'{"image": "' + b"A" * 99_999, "premature end", id="cut-short"),
        (b"image=%2F9j%2F4AAQ&threshold=0.6", "URL-encoded"),
        (b"--x\nContent-Disposition: form-data; name=image\n\n1.jpg\n--x--", "image=@FILE"),
        (b'{"image": "", "image": ""}', "duplicate"),
        (b'{"image": 5}', "base64"),
        (b'{"image": "frames/1.jpg"}', "opens no path"),
        (b'{"include": [["depth"]]}', "include"),
        ('{"image": ""}'.encode("utf-16"), "UTF-8"),
        (b"--x\r\nContent-Disposition: form-data; name=image\r\n\r\nabc", "cut short"),
    ],
)
def test_a_bad_body_has_a_cause(service, body, cause):
    assert cause in detail(service.post(body), 400)


@pytest.mark.parametrize("body", [b'// a note\n{"image": ""}', b'"{\\"image\\": \\"\\"}"'])
def test_text_that_claims_to_be_json_is_judged_as_json(service, body):
    reply = service.post(body, headers={"Content-Type": "application/json"})
    assert "malformed JSON, line 1" in detail(reply, 400)


@pytest.mark.parametrize(
    ("predicted", "true", "expected"),
    [
        (False, False, {"dice": 1, "iou": 1, "precision": None, "sensitivity": None}),
        (False, True, {"dice": 0, "iou": 0, "precision": None, "sensitivity": 0}),
        (True, False, {"dice": 0, "iou": 0, "precision": 0, "sensitivity": None}),
    ],
)
def test_empty_masks_give_no_nan(service, sample, predicted, true, expected):
    files = sample if true else sample | {"ground_truth": encode(Image.new("L", (WIDTH, HEIGHT)))}
    result = service.segment(files=files, params={"threshold": 0.5 if predicted else 1})
    assert mask_of(result).any() == bool(result["polyps"]) == predicted
    assert result["metrics"].items() >= expected.items()
    assert result["metrics"]["both_empty"] == (not predicted and not true)


def test_a_4k_frame_has_a_compact_reply(service, frame):
    reply = service.post(resized(frame, (3840, 2160)))
    assert reply.json()["polyps"]
    assert mask_of(reply.json()).shape == (2160, 3840)
    assert len(reply.content) < 200_000


def peak_memory(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def test_small_bodies_cannot_claim_much_memory(program, frame):
    bomb = encode(Image.new("1", (8001, 8000)))
    objects = b'{"include": [' + b"{}," * 2_000_000 + b"{}]}"
    with Service(program) as service:
        service.segment(frame)
        before = peak_memory(service)
        assert "64000000" in detail(service.post(bomb), 413)
        assert "64000000" in detail(service.post(files={"image": frame, "ground_truth": bomb}), 413)
        assert "32768 bytes" in detail(service.post(objects), 413)
        assert "32 parts" in detail(
            service.post({"include": [""] * 32}, files={"image": frame}), 413
        )
        assert peak_memory(service) - before < 40e6


def test_callers_at_once_get_their_own_answers(service, frame):
    frames = [resized(frame, (200 + 20 * i, 220)) for i in range(8)]
    expected = [service.segment(each) for each in frames]

    def call(body):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(f"{service.url}/segment", body).json()

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(call, frames * 4))
    assert results == expected * 4


def test_every_model_is_served_and_one_is_the_default(program, service, frame, plain, tmp_path):
    shipped = service.get("/models").json()
    assert shipped["models"][0]["name"] == shipped["default"] == plain["model"]
    assert shipped["models"][0]["version"] == plain["model_version"]
    assert plain["model"] in detail(service.post(frame, params={"model": "../polyp-fast"}), 404)

    shutil.copy(ROOT / "weights" / "polyp-fast.safetensors", tmp_path / "tuned.safetensors")
    (tmp_path / "broken.safetensors").write_bytes(b"half a download")
    options = ["--models-dir", tmp_path, "--model", "tuned", "--max-pixels", WIDTH * HEIGHT]
    with Service(program, *options, "--no-admin", "--data-dir", tmp_path / "data") as other:
        names = [model["name"] for model in other.get("/models").json()["models"]]
        assert sorted(names) == sorted(["tuned", *(model["name"] for model in shipped["models"])])
        assert other.segment(frame)["model"] == "tuned"
        assert other.segment(frame, params={"model": "polyp-fast"})["model"] == "polyp-fast"
        assert str(WIDTH * HEIGHT) in detail(other.post(resized(frame, (WIDTH + 1, HEIGHT))), 413)
        assert "not serving broken" in other.log()
