"""Serving from cards: the whole program, on the stand-in of tests/cuda/."""

import contextlib
import ctypes
import json
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests
import weight_files
from conftest import ROOT
from pictures import encode
from PIL import Image
from service import PATIENCE, Service, detail, environment, map_of, wait_until

SIZE = 64
FRAME_BYTES = SIZE * SIZE * 3
MAPS = {"include": "probability,depth"}
FAULT = "cuda:0 has failed: an illegal memory access"
FP32 = ("--precision", "fp32")


@pytest.fixture
def no_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    pytest.skip("this machine has an NVIDIA driver")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Named like the shipped model, which a service then does not load beside it."""
    tensors, metadata = weight_files.read(ROOT / "weights" / "polyp-fast.safetensors")
    path = tmp_path_factory.mktemp("small") / "polyp-fast.safetensors"
    return weight_files.write(path, tensors, metadata | {"input_size": str(SIZE)})


@pytest.fixture(scope="module")
def frames(rendered):
    return [path.read_bytes() for path in sorted((rendered / "images").iterdir())[:12]]


@pytest.fixture(scope="module")
def cpu_results(program, small, frames):
    with Service(program, "--model", small, "--device", "cpu", *FP32) as service:
        return [service.segment(frame, params=MAPS) for frame in frames]


@pytest.fixture
def trace(tmp_path):
    (path := tmp_path / "trace").touch()
    return path


@pytest.fixture
def serve(program, stand_in, small, trace):
    def start(*arguments, batch=1, **variables):
        arguments = ("--model", small, "--max-batch", batch, *FP32, *arguments)
        return Service(program, *arguments, **stand_in, STAND_IN_TRACE=trace, **variables)

    return start


@pytest.fixture
def run(polypd, stand_in, small, trace):
    def command(*arguments, code=0, **variables):
        variables = environment(**stand_in, STAND_IN_TRACE=trace, **variables)
        return polypd(*arguments, "--model", small, code=code, env=variables)

    return command


def take_replays(trace):
    """The card and the batch size of each replay since the last call."""
    rows = [list(map(int, line.split())) for line in trace.read_text().splitlines()]
    trace.write_text("")
    return [(card, sent // FRAME_BYTES) for card, _, sent in rows]


def assert_same_answer(result, expected):
    for name, step in [("probability", 1), ("depth", 8)]:
        assert np.abs(map_of(result, name).astype(int) - map_of(expected, name)).max() <= step
    assert np.mean(map_of(result, "mask") != map_of(expected, "mask")) < 1e-4


def devices_of(service):
    return [model["device"] for model in service.get("/models").json()["models"]]


def post_at_once(service, frames, options=None):
    def post(frame):
        with requests.Session() as session:
            session.trust_env = False
            url = service.url + "/segment"
            return session.post(url, frame, params=options, timeout=PATIENCE).json()

    with ThreadPoolExecutor(len(frames)) as pool:
        return list(pool.map(post, frames))


def peak_bytes(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def test_a_crowd_is_batched_and_a_lone_request_is_not(serve, trace, frames, cpu_results):
    assert any(result["polyps"] for result in cpu_results)
    with serve("--threads", 1, batch=6) as service:
        assert "using cuda, since there is a card: stand-in (sm_90)" in service.log()
        assert {size for _, size in take_replays(trace)} == {1, 2, 4, 6}

        assert_same_answer(service.segment(frames[0], params=MAPS), cpu_results[0])
        assert take_replays(trace) == [(0, 1)]

        for result, expected in zip(post_at_once(service, frames, MAPS), cpu_results, strict=True):
            assert_same_answer(result, expected)
        assert len(take_replays(trace)) < len(frames)


def test_a_crowd_of_large_frames_takes_the_memory_of_a_few(serve):
    side, crowd = 2000, 16
    frame = encode(Image.linear_gradient("L").resize((side, side)).convert("RGB"), compress_level=1)
    with serve("--threads", 1, batch=crowd // 2, ASAN_OPTIONS="quarantine_size_mb=0") as service:
        service.segment(frame)
        alone = peak_bytes(service)
        assert all(result["width"] == side for result in post_at_once(service, crowd * [frame]))
        assert peak_bytes(service) - alone < 4 * side * side * 3


@pytest.mark.parametrize(
    ("device", "cards", "used"),
    [("cuda", "90,80", {0, 1}), ("cuda:1", "90,80", {1}), ("cuda", "61,80", {1})],
)
def test_cards_share_the_load(serve, trace, frames, cpu_results, device, cards, used):
    with serve("--device", device, STAND_IN_CARDS=cards) as service:
        take_replays(trace)
        for frame, expected in zip(frames[:2], cpu_results, strict=False):
            assert_same_answer(service.segment(frame, params=MAPS), expected)
        assert {card for card, _ in take_replays(trace)} == used


def test_a_fault_fails_the_request_and_the_probes(serve, frames, tmp_path):
    with serve(STAND_IN_FAULT=tmp_path / "fault") as service:
        assert service.get("/livez").ok and service.get("/readyz").ok
        (tmp_path / "fault").touch()
        assert FAULT in detail(service.post(frames[0]), 500)
        (tmp_path / "fault").unlink()
        assert FAULT in detail(service.post(frames[0]), 500)
        assert FAULT in detail(service.get("/livez"), 503)
        assert FAULT in detail(service.get("/readyz"), 503)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"STAND_IN_CARDS": ""}, "no CUDA-capable device"),
        ({"STAND_IN_CARDS": "61"}, "older than sm_75"),
        ({"STAND_IN_MEMORY": 1_000_000}, "out of memory"),
        ({"STAND_IN_CORRUPT": 2 * FRAME_BYTES}, "disagrees with the CPU in fp32, at batch 2"),
    ],
)
def test_a_bad_card_stops_cuda_but_not_auto(serve, run, frames, cpu_results, variables, cause):
    arguments = ("serve", "--port", 0, "--device", "cuda", "--max-batch", 2, *FP32)
    assert cause in run(*arguments, code=1, **variables).stderr
    with serve(batch=2, **variables) as service:
        assert cause in service.log() and "using the CPU" in service.log()
        assert devices_of(service) == ["cpu"] and service.get("/livez").ok
        assert service.segment(frames[0], params=MAPS) == cpu_results[0]


def test_auto_goes_on_with_the_cards_that_agree(serve, trace, frames):
    with serve(STAND_IN_CARDS="90,80", STAND_IN_CORRUPT=0) as service:
        assert "cuda:1: stand-in (sm_80) disagrees" in service.log()
        take_replays(trace)
        for frame in frames[:2]:
            service.segment(frame)
        assert take_replays(trace) == [(0, 1), (0, 1)]


def test_the_cpu_takes_only_the_model_that_does_not_fit(serve, small, frames, tmp_path):
    tensors, metadata = weight_files.read(small)
    weight_files.write(tmp_path / "huge.safetensors", tensors, metadata | {"input_size": "2048"})
    with serve("--models-dir", tmp_path, STAND_IN_MEMORY=50_000_000) as service:
        assert "out of memory" in service.log() and devices_of(service) == ["cuda", "cpu"]
        assert service.get("/livez").ok and service.post(frames[0]).ok


def test_models_come_and_go_on_a_busy_card(serve, small, frames, cpu_results):
    tensors, metadata = weight_files.read(small)
    copies = 2 if metadata.get("prompts") == "true" else 1  # prompts have a plan of their own
    room_for_two = 3 * copies * sum(4 * values.size for values in tensors.values())
    served, done = [], threading.Event()

    def load(url):
        with requests.Session() as session:
            session.trust_env = False
            while not done.is_set():
                reply = session.post(f"{url}/segment", frames[0], params=MAPS, timeout=PATIENCE)
                assert reply.ok, reply.text
                assert_same_answer(reply.json(), cpu_results[0])
                served.append(reply.json()["model"])

    variables = {"POLYPD_ADMIN_TOKEN": "secret", "STAND_IN_MEMORY": room_for_two}
    with serve("--device", "cuda", **variables) as service, ThreadPoolExecutor() as pool:
        client = pool.submit(load, service.url)

        def switch_to(name):
            assert service.admin("PUT", "/default-model", json={"name": name}).ok
            wait_until(lambda: client.done() or served[-1:] == [name])

        try:
            for _ in range(2):  # the second fits only if the first has given its memory back
                added = service.admin("PUT", "/models/copy", data=small.read_bytes())
                assert added.json().get("device") == "cuda", added.text
                refused = service.admin("PUT", "/models/third", data=small.read_bytes())
                assert "cannot run this model: out of memory" in detail(refused, 500)
                switch_to("copy")
                switch_to("polyp-fast")
                assert service.admin("DELETE", "/models/copy").ok
        finally:
            done.set()
        client.result()
        assert service.get("/livez").ok


@pytest.mark.parametrize("card", ["90", "75"])
def test_16_bits_pass_the_check_and_one_wrong_pixel_does_not(run, rendered, tmp_path, card):
    frame = min((rendered / "images").iterdir())
    arguments = ("segment", frame, "--out", tmp_path / "out", "--device", "cuda")
    arguments += ("--precision", "bf16")
    failed = run(*arguments, code=1, STAND_IN_CARDS=card, STAND_IN_CORRUPT=0)
    assert "disagrees with the CPU in bf16" in failed.stderr
    run(*arguments, STAND_IN_CARDS=card)


def test_auto_stays_on_the_card_in_fp32_when_16_bits_fail(
    program, polypd, stand_in, small, frames, cpu_results, tmp_path
):
    tensors, metadata = weight_files.read(small)
    path = tmp_path / small.name
    weight_files.write(path, weight_files.beyond_fp16(tensors), metadata | {"bf16_dice_cost": "0"})
    arguments = ("--model", path, "--max-batch", 1)
    variables = stand_in | {"STAND_IN_CARDS": "75"}
    with Service(program, *arguments, **variables) as service:
        (model,) = service.get("/models").json()["models"]
        assert (model["device"], model["precision"]) == ("cuda", "fp32")
        assert "trying fp32" in service.log()
        assert_same_answer(service.segment(frames[0], params=MAPS), cpu_results[0])
    arguments += ("--port", 0, "--device", "cuda", "--precision", "bf16")
    assert "disagrees" in polypd("serve", *arguments, code=1, env=environment(**variables)).stderr


def test_the_cpu_takes_only_the_model_that_the_card_refuses(serve, small, frames, tmp_path):
    tensors, metadata = weight_files.read(small)
    weight_files.write(tmp_path / "wide.safetensors", weight_files.beyond_fp16(tensors), metadata)
    arguments = ("--models-dir", tmp_path, "--precision", "bf16", "--threads", 1)
    with serve(*arguments, STAND_IN_CARDS="75") as service:
        assert devices_of(service) == ["cuda", "cpu"]
        alone = [service.segment(frame, params={"model": "wide"}) for frame in frames]
        assert post_at_once(service, frames, {"model": "wide"}) == alone


@pytest.mark.parametrize("drain", [25, 0])
def test_stopping_finishes_the_batches_in_flight(serve, trace, frames, cpu_results, drain):
    with serve("--drain-seconds", drain, batch=4) as service, contextlib.ExitStack() as stack:
        take_replays(trace)
        callers = [stack.enter_context(service.connect()) for _ in range(8)]
        for caller, frame in zip(callers, frames, strict=False):
            caller.begin_upload(len(frame))
        for caller, frame in zip(callers, frames, strict=False):
            caller.sendall(frame)
        wait_until(trace.read_text)
        service.process.terminate()
        statuses = set()
        for caller, expected in zip(callers, cpu_results, strict=False):
            with contextlib.suppress(*(() if drain else (ConnectionError,))):
                statuses.add((reply := caller.reply()).status)
                if reply.status == 200:
                    found, right = (map_of(r, "mask") for r in (json.loads(reply.body), expected))
                    assert np.mean(found != right) < 1e-4
        assert 200 in statuses and statuses <= ({200} if drain else {200, 503})
        assert service.process.wait(PATIENCE) == 0


@pytest.fixture(scope="module")
def ten(rendered, tmp_path_factory):
    """A data set of more than one batch."""
    folder = tmp_path_factory.mktemp("ten")
    for kind in ["images", "masks"]:
        (folder / kind).mkdir()
        for path in sorted((rendered / kind).iterdir())[:10]:
            shutil.copy(path, folder / kind)
    return folder


def test_segment_prepares_one_plan_and_gives_the_cpus_masks(run, ten, trace, tmp_path):
    inputs = sorted((ten / "images").iterdir())[:3]
    for device in ["cpu", "cuda"]:
        run("segment", *inputs, "--out", tmp_path / device, "--device", device, *FP32)
    assert set(take_replays(trace)) == {(0, 3)}
    for name in (f"{path.stem}.png" for path in inputs):
        on_cpu, on_card = (np.asarray(Image.open(tmp_path / d / name)) for d in ["cpu", "cuda"])
        assert np.mean(on_cpu != on_card) < 1e-4


def test_evaluate_gives_the_cpus_score(run, ten, trace):
    on_cpu, on_card = (
        json.loads(run("evaluate", ten, "--json", "--device", device, *FP32).stdout)["datasets"][0]
        for device in ["cpu", "cuda"]
    )
    assert on_card["dice"] == pytest.approx(on_cpu["dice"], abs=1e-3) and on_cpu["dice"] > 0
    assert set(take_replays(trace)) == {(0, 8)}


def test_a_fault_ends_segment_without_a_mask(run, ten, tmp_path):
    """The folder is made once the model is loaded, and so sets the fault off."""
    out = tmp_path / "out"
    inputs = sorted((ten / "images").iterdir())[:2]
    assert (
        run("segment", *inputs, "--out", out, code=1, STAND_IN_FAULT=out).stderr.count(FAULT) == 1
    )
    assert not list(out.iterdir())


@pytest.mark.parametrize("command", ["evaluate", "bench"])
def test_a_fault_under_way_leaves_no_figure(program, stand_in, small, ten, trace, command):
    fault = trace.with_name("fault")
    arguments = {"evaluate": [ten, ten, ten], "bench": ["--seconds", "60"]}[command]
    with subprocess.Popen(
        [program, command, *arguments, "--model", small, "--device", "cuda"],
        env=environment(**stand_in, STAND_IN_TRACE=trace, STAND_IN_FAULT=fault),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_until(lambda: len(trace.read_text().splitlines()) > 2)  # two check the model
        fault.touch()
        output, log = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1 and not output and FAULT in log and "images/" not in log


def test_bench_says_that_it_times_the_copies(run):
    arguments = ("bench", "--device", "cuda", "--seconds", 0)
    assert "include the copies" in run(*arguments).stdout
    result = json.loads(run(*arguments, "--json").stdout)
    assert result["device"] == "cuda" and result["includes_copies"]
    result = json.loads(run(*arguments, "--json", "--train", "--batch", 1).stdout)
    assert (result["work"], result["precision"]) == ("training", "bf16")


def test_bench_says_that_a_card_without_bf16_trains_in_fp32(run):
    arguments = ("bench", "--train", "--batch", 1, "--seconds", 0, "--precision", "bf16")
    assert "training in fp32" in run(*arguments, STAND_IN_CARDS="75", STAND_IN_IDLE=1).stdout


def test_doctor_lists_and_checks_the_cards(run):
    report = json.loads(run("doctor", "--json", STAND_IN_CARDS="61,90").stdout)
    cpu, old, new = report["devices"]
    assert cpu["usable"] and not cpu["in_use"]
    assert not old["usable"] and "older than" in old["why_not"]
    assert new["in_use"] and (new["name"], new["card"]) == ("cuda:1", "stand-in (sm_90)")
    assert report["healthy"] and report["libraries"]["cuDNN"].startswith("9.")
    assert "FAILED: the logits are" in run("doctor", code=1, STAND_IN_CORRUPT=0).stdout


@pytest.mark.parametrize(
    ("device", "code", "cause"),
    [
        ("cuda:1", 1, "the last card is cuda:0"),
        *((d, 2, "no device") for d in ["cuda:", "cuda:-1"]),
    ],
)
def test_a_wrong_card_is_named(run, device, code, cause):
    assert cause in run("bench", "--device", device, code=code).stderr


@pytest.mark.usefixtures("no_driver")
def test_without_a_driver_nothing_is_loaded_and_only_serve_says_so(program, polypd, small):
    arguments = ("bench", "--model", small, "--seconds", 0)
    assert polypd(*arguments, env=environment()).stderr == ""
    assert "no NVIDIA driver" in polypd(*arguments, "--device", "cuda", code=1).stderr
    with Service(program, "--model", small) as service:
        assert "using the CPU: no NVIDIA driver is installed" in service.log()
        with open(f"/proc/{service.process.pid}/maps") as maps:
            assert not [line for line in maps if "/libcud" in line or "/libpolypd-cuda" in line]


@pytest.mark.usefixtures("no_driver", "stand_in")
def test_the_real_back_end_loads_and_misses_the_driver(program, polypd, small):
    variables = environment(POLYPD_CUDA_LIBRARY=program.parent / "libpolypd-cuda.so")
    arguments = ("bench", "--model", small, "--seconds", 0, "--json")
    refusal = polypd(*arguments, "--device", "cuda", code=1, env=variables).stderr
    assert "driver" in refusal and "does not load" not in refusal
    assert json.loads(polypd(*arguments, env=variables).stdout)["device"] == "cpu"
