"""`polypd train` on the stand-in for a card, where a step of two small frames takes a second."""

import re
import shutil

import pytest
import weight_files
from conftest import ROOT
from safetensors import safe_open
from training_run import Run

# A step to an epoch, so that the log has each step's loss. The frames stay in place, so that the
# loss falls at once; tests/unit/test_cuda_augment.c moves them.
TINY = {"batch": 2, "epochs": 3, "rate": 1e-3, "validation_share": 0, "noise_chance": 1} | {
    f"{change}_chance": 0 for change in ("flip", "turn", "warp", "close_up", "crop")
}

# Steps this small magnify rounding: the CPU's own kernels part by 0.01 after one update.
DRIFT = 0.07


@pytest.fixture(scope="module", autouse=True)
def card(stand_in):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in stand_in.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def make_run(program, polypd, tmp_path_factory):
    frames = tmp_path_factory.mktemp("frames") / "two"
    polypd("render", "--count", 2, "--seed", 1001, "--out", frames)

    def make(device, **recipe):
        run = Run(program, frames, tmp_path_factory.mktemp(device), **(TINY | recipe))
        run.options |= {"device": device, "val": frames}
        return run

    return make


@pytest.fixture(scope="module")
def unbroken(make_run):
    run = make_run("cuda")
    run.trace = run.recipe.with_name("trace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STAND_IN_TRACE", str(run.trace))
        run.result = run.finish()
    return run


@pytest.fixture(scope="module")
def failed(make_run):
    """A run whose card fails once it has saved."""
    run = make_run("cuda")
    fault = run.recipe.with_name("fault")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STAND_IN_FAULT", str(fault))
        run.process = run.begin()
    fault.touch()
    run.saved = run.checkpoint.read_bytes()
    run.log = run.process.communicate()[1]
    return run


def losses_in(log):
    return [float(loss) for loss in re.findall(r"epoch .*: loss (\S+)", log)]


def taking_over(run, earlier):
    run.out.parent.mkdir()
    shutil.copy(earlier.checkpoint, run.checkpoint)
    return run


def tensors_in(checkpoint):
    with safe_open(checkpoint, "np") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def test_the_loss_falls_as_on_the_cpu(unbroken, make_run):
    logs = unbroken.result["log"], make_run("cpu").finish()["log"]
    on_card, on_cpu = map(losses_in, logs)
    assert on_card[-1] < on_card[0] - 0.1
    assert on_card == pytest.approx(on_cpu, abs=DRIFT)
    assert unbroken.result["provenance"]["run"]["precision"] == "bf16"
    assert len({re.search(r"loss .*\)", log)[0] for log in logs}) == 2, "bf16 rounded nothing"


def test_a_step_is_one_replay_that_is_sent_no_frames(unbroken):
    replays = [list(map(int, line.split())) for line in unbroken.trace.read_text().splitlines()]
    longest = max(length for _, length, _ in replays)
    sent = [size for _, length, size in replays if length == longest]
    assert len(sent) == TINY["epochs"]
    prompt = 4 * (16 * 16 * 8 + 32 * 32)  # its maps and the mask that it means: the host draws both
    assert all(0 < size / TINY["batch"] - prompt < 1000 for size in sent)


def test_a_fault_ends_the_run_and_leaves_the_checkpoint(failed):
    assert failed.process.returncode == 1
    assert "cuda:0 has failed: an illegal memory access" in failed.log
    assert failed.checkpoint.read_bytes() == failed.saved
    assert not failed.out.exists()


def test_resuming_on_the_card_gives_the_same_file(failed, unbroken, make_run):
    run = taking_over(make_run("cuda"), failed)
    assert "resuming after step 1 of" in run.finish()["log"]
    assert run.out.read_bytes() == unbroken.out.read_bytes()


def test_the_cpu_goes_on_from_the_card(failed, unbroken, make_run):
    result = taking_over(make_run("cpu"), failed).finish()
    expected = losses_in(unbroken.result["log"])[1:]
    assert losses_in(result["log"]) == pytest.approx(expected, abs=DRIFT)
    assert result["provenance"]["run"]["precision"] == "bf16"


def test_the_cpu_knows_a_run_that_the_card_finished(unbroken):
    assert unbroken.finish(device="cpu")["already_done"]


def test_the_card_goes_on_from_the_cpu(make_run):
    first = make_run("cpu", epochs=1000, warm_up=0, validate_every=1000)
    first.interrupt()
    on_card, on_cpu = (
        taking_over(make_run(device, **first.settings), first) for device in ("cuda", "cpu")
    )
    log = on_card.interrupt()[1]
    assert "the card trains in fp32" in log
    assert losses_in(log)[0] == pytest.approx(losses_in(on_cpu.interrupt()[1])[0], abs=5e-4)
    assert tensors_in(on_card.checkpoint) == tensors_in(on_cpu.checkpoint)


def test_a_card_without_bf16_trains_in_fp32(make_run, monkeypatch):
    monkeypatch.setenv("STAND_IN_CARDS", "75")
    result = make_run("cuda", epochs=1).finish(precision="bf16", val=None)
    assert "no bf16" in result["log"]
    assert result["provenance"]["run"]["precision"] == "fp32"
    exact = make_run("cpu", epochs=1).finish()["provenance"]["last_epoch_loss"]
    assert result["provenance"]["last_epoch_loss"] == pytest.approx(exact, abs=5e-5)

    monkeypatch.setenv("STAND_IN_MEMORY", "1000000")  # ends the run once it has chosen
    assert "the card trains in fp32" in make_run("cuda").refusal()


@pytest.mark.parametrize("precision", ["auto", "bf16"])
def test_a_card_without_bf16_knows_a_run_that_was_made_in_it(unbroken, monkeypatch, precision):
    monkeypatch.setenv("STAND_IN_CARDS", "75")
    assert unbroken.finish(precision=precision)["already_done"]


def test_the_cpu_scores_bf16_for_a_model_that_the_card_refuses_in_it(make_run, monkeypatch):
    monkeypatch.setenv("STAND_IN_CARDS", "75")
    run = make_run("cuda", epochs=1, rate=1e-8)
    tensors, metadata = weight_files.read(ROOT / "weights" / "polyp-fast.safetensors")
    start = run.recipe.with_name("start.safetensors")
    weight_files.write(start, weight_files.beyond_fp16(tensors), metadata)
    result = run.finish(arch=None, start=start)
    assert "disagrees with the CPU in bf16" in result["log"] and "using the CPU" in result["log"]
    assert result["provenance"]["validation"]["dice"] > 0
    assert abs(result["bf16_dice_cost"]) < 0.05


@pytest.mark.parametrize(("memory", "frames_fit"), [(1_000_000, True), (100_000, False)])
def test_too_little_memory_is_named(make_run, monkeypatch, memory, frames_fit):
    monkeypatch.setenv("STAND_IN_MEMORY", str(memory))
    run = make_run("cuda")
    log = run.refusal()
    assert re.search("a batch of 2 and an input_size of 64: .*out of memory", log)
    assert ("the CPU will augment them" not in log) == frames_fit
    assert not run.checkpoint.exists()
