"""`polypd train`: learning, validation, stopping and resuming, and what it refuses."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import save_file
from training_run import SMALL, UNAUGMENTED, Run, files_of, write_recipe

STEPS_PER_EPOCH = 5  # of the 17 to 20 frames that are not held out


@pytest.fixture
def run(program, rendered, tmp_path):
    return Run(program, rendered, tmp_path)


@pytest.fixture(scope="module")
def unbroken(program, rendered, tmp_path_factory):
    run = Run(program, rendered, tmp_path_factory.mktemp("unbroken"))
    run.result = run.finish()
    return run


@pytest.fixture(scope="module")
def stopped(program, rendered, tmp_path_factory):
    run = Run(program, rendered, tmp_path_factory.mktemp("stopped"))
    run.interrupt()
    return run


@pytest.fixture(scope="module")
def learned(program, rendered, tmp_path_factory):
    """A model that knows the rendered frames by heart."""
    folder = tmp_path_factory.mktemp("learned")
    run = Run(program, rendered, folder, epochs=40, validation_share=0, **UNAUGMENTED)
    run.result = run.finish()
    return run


@pytest.fixture
def copied(rendered, tmp_path):
    return shutil.copytree(rendered, tmp_path / "copy")


@pytest.fixture
def mislabelled(rendered, tmp_path):
    """Every mask is upside down."""
    folder = shutil.copytree(rendered, tmp_path / "mislabelled")
    for path in files_of(folder / "masks"):
        Image.open(path).rotate(180).save(path)
    return folder


def evaluate(polypd, model, data):
    result = polypd("evaluate", data, "--model", model, "--precision", "fp32", "--json")
    return json.loads(result.stdout)["datasets"][0]


def steps_saved(run):
    with safe_open(run.checkpoint, "np") as file:
        return json.loads(file.metadata()["tally"])["steps"]


def test_the_model_learns(polypd, learned, rendered):
    losses = [float(loss) for loss in re.findall(r"epoch .*: loss (\S+)", learned.result["log"])]
    assert len(losses) == 40
    assert losses[-1] < losses[0] / 2
    assert learned.result["provenance"]["validation"] is None
    assert abs(learned.result["bf16_dice_cost"]) < 0.1

    scores = evaluate(polypd, learned.out, rendered)
    assert scores["dice"] > 0.6
    assert scores["depth"]["delta1"] > 0.5


def test_a_finished_run_leaves_one_file(unbroken):
    assert files_of(unbroken.out.parent) == [unbroken.out]
    provenance = unbroken.result["provenance"]
    assert provenance["run"]["data"]["frames"] == 24
    assert provenance["run"]["recipe"]["rate"] == SMALL["rate"]
    assert 4 <= provenance["validation"]["frames"] <= 7
    assert provenance["steps"] == 4 * STEPS_PER_EPOCH


def test_a_log_has_a_line_for_each_epoch(unbroken):
    log = unbroken.result["log"]
    line = r"epoch (\d)/4: loss [\d.]+ \(mask .*\), [\d.]+ images/s(, validation Dice)?"
    assert [(epoch, bool(dice)) for epoch, dice in re.findall(line, log)] == [
        ("1", False),
        ("2", True),
        ("3", False),
        ("4", True),
    ]
    assert "\033" not in log


def test_a_terminal_gets_a_bar(run):
    screen, terminal = pty.openpty()
    with subprocess.Popen(run.command(epochs=1000), stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"training \[.{20}\] \d+/5000, \d+:\d\d left, loss", shown):
            shown += os.read(screen, 4096)
        process.kill()
    os.close(screen)


def test_another_seed_gives_another_model_and_the_same_split(run, learned, tmp_path):
    run.options |= {"start": learned.out, "epochs": 1}
    first, second = run.finish(seed=1), run.finish(seed=2, out=tmp_path / "second")
    assert first["version"] != second["version"]
    scores = [result["provenance"]["validation"]["start_dice"] for result in (first, second)]
    assert scores[0] == scores[1] > 0


@pytest.mark.parametrize("with_polyp", [range(0, 4), range(8, 12), range(20, 24)])
def test_finding_nothing_is_never_perfect_on_the_held_out_frames(run, copied, with_polyp):
    for index, path in enumerate(files_of(copied / "masks")):
        mask = Image.new("L", Image.open(path).size)
        mask.paste(255 * (index in with_polyp), (100, 100, 140, 140))
        mask.save(path)
    write_recipe(run.recipe, validation_share=0.1, epochs=2)
    assert run.finish(data=copied)["provenance"]["validation"]["dice"] < 1


def test_too_few_frames_to_hold_out_are_all_trained_on(run, copied):
    for kind in ("images", "masks", "depth"):
        for path in files_of(copied / kind)[1:]:
            path.unlink()
    result = run.finish(data=copied, epochs=1)
    assert "too few distinct frames" in result["log"]
    assert result["provenance"]["validation"] is None


def test_fine_tuning_reports_its_start_as_evaluate_does(polypd, run, learned, rendered):
    result = run.finish(arch=None, start=learned.out, val=rendered, epochs=1)
    provenance = result["provenance"]
    assert provenance["start"] == learned.result["provenance"]
    assert provenance["run"]["start"] == learned.result["version"]
    assert "24 of the 24 validation frames are also trained on" in result["log"]

    scores = provenance["validation"]
    assert scores["start_dice"] == pytest.approx(evaluate(polypd, learned.out, rendered)["dice"])
    assert scores["dice"] == pytest.approx(evaluate(polypd, run.out, rendered)["dice"])
    assert f"has Dice {scores['start_dice']:.4f}" in result["log"]


def test_the_best_model_is_kept_through_a_resume(
    polypd, program, learned, rendered, mislabelled, tmp_path
):
    """At a gentle rate, wrong labels make a good model ever worse, so the first is the best."""
    run = Run(program, mislabelled, tmp_path, rate=5e-4, validate_every=1, **UNAUGMENTED)
    run.options |= {"start": learned.out, "val": rendered}
    expected = tmp_path / "expected.safetensors"
    result = run.finish(out=expected)
    scores = result["provenance"]["validation"]
    assert scores["epoch"] == 1, result["log"]
    assert scores["dice"] == pytest.approx(evaluate(polypd, expected, rendered)["dice"])
    assert "worse than its start" in result["log"]

    process = run.begin()
    next(line for line in process.stderr if "epoch 1/4" in line)
    process.terminate()
    process.communicate()
    assert "resuming" in run.finish()["log"]
    assert run.out.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_resuming_mid_epoch_gives_the_same_file(run, unbroken, how):
    for _ in range(2):
        code, log = run.interrupt(how)
        assert code == (-how if how == signal.SIGKILL else 1)
        assert ("run the same command again" in log) == (how != signal.SIGKILL)
    if steps_saved(run) % STEPS_PER_EPOCH == 0:
        run.interrupt(how)

    resumed = f"resuming after step {steps_saved(run)} of"
    assert resumed in run.finish()["log"]
    assert run.out.read_bytes() == unbroken.out.read_bytes()
    assert not run.checkpoint.exists()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_resuming_with_other_threads_gives_the_same_file(run, precision, tmp_path):
    run.options |= {"precision": precision, "epochs": 2}
    expected = tmp_path / "expected.safetensors"
    assert run.finish(out=expected)["provenance"]["run"]["precision"] == precision
    run.interrupt()
    run.finish(threads=2)
    assert run.out.read_bytes() == expected.read_bytes()


def test_a_save_that_is_cut_short_spoils_nothing(run, unbroken):
    """A limit on the size of files kills the run in mid-write or, unsignalled, fills its disk."""
    run.interrupt()
    before = run.checkpoint.read_bytes()
    write_recipe(run.recipe, checkpoint_seconds=0)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    assert "cannot write" in run.execute(1, {}, preexec_fn=limit, restore_signals=False).stderr
    assert files_of(run.out.parent) == [run.checkpoint]
    run.execute(-signal.SIGXFSZ, {}, preexec_fn=limit)
    assert run.checkpoint.read_bytes() == before

    write_recipe(run.recipe)
    run.finish()
    assert run.out.read_bytes() == unbroken.out.read_bytes()


def test_resuming_another_run_is_refused(stopped, unbroken, mislabelled, tmp_path):
    before = stopped.checkpoint.read_bytes()
    for changes, difference in [
        ({"seed": 7}, 'seed was "42" and is now "7"'),
        ({"epochs": 5}, "recipe.epochs was 4 and is now 5"),
        ({"recipe": write_recipe(tmp_path / "r", hue=3)}, "recipe.hue was 8.0 and is now 3.0"),
        ({"data": mislabelled}, "data.hash was"),
        ({"val": mislabelled}, "validation_data was none"),
        ({"start": unbroken.out}, "start was none"),
        ({"precision": "bf16"}, 'precision was "fp32"'),
        ({"foreground": 255}, 'foreground was "auto"'),
    ]:
        assert difference in stopped.refusal(**changes)
    assert stopped.checkpoint.read_bytes() == before


def test_a_checkpoint_that_cannot_be_read_is_kept(run, stopped):
    run.out.parent.mkdir()
    run.checkpoint.write_bytes(stopped.checkpoint.read_bytes()[:-100])
    assert "cannot resume" in run.refusal()
    save_file({"x": np.zeros(1, np.float32)}, run.checkpoint, {"polypd_checkpoint": "2"})
    assert "has format 2" in run.refusal()
    assert files_of(run.out.parent) == [run.checkpoint]


def test_no_run_replaces_a_file(unbroken, run, copied):
    before = unbroken.out.read_bytes()
    again = unbroken.finish(data=copied)
    assert again["already_done"]
    assert again["version"] == unbroken.result["version"]
    assert "seed was" in unbroken.refusal(seed=7)
    assert "start was" in unbroken.refusal(start=unbroken.out)
    assert unbroken.out.read_bytes() == before

    for path in (run.recipe, files_of(copied / "masks")[0]):
        before = path.read_bytes()
        assert "exists and is left as it is" in run.refusal(data=copied, out=path)
        assert path.read_bytes() == before


def test_two_runs_cannot_share_an_output(run):
    first = run.begin(epochs=1000)
    try:
        assert "another run is training it now" in run.refusal(epochs=1000)
    finally:
        first.kill()
        first.communicate()


def test_an_unwritable_output_is_found_first(run, tmp_path):
    outputs = [run.recipe / "model.safetensors", tmp_path / ("x" * 250)]
    if os.geteuid() != 0:
        (tmp_path / "closed").mkdir(mode=0o500)
        outputs.append(tmp_path / "closed" / "model.safetensors")
    for out in outputs:
        log = run.refusal(out=out)
        assert "cannot write" in log
        assert "epoch" not in log


def test_wrong_usage(run, tmp_path):
    assert "--from" in run.refusal(2, arch=None)
    assert "--from" in run.refusal(2, model="polyp-fast")
    assert "takes one data set" in run.refusal(2, val=["a", "--val", "b"])
    assert "int8" in run.refusal(2, precision="int8")
    assert "must name a file" in run.refusal(2, out=tmp_path)
    assert "line 6: unknown key 'lr'" in run.refusal(2, recipe=write_recipe(tmp_path / "r", lr=1))
    assert "multiple of" in run.refusal(2, recipe=write_recipe(tmp_path / "r", input_size=65))
    assert "no-such-recipe" in run.refusal(recipe="no-such-recipe")


def test_divergence_is_a_failure(run):
    write_recipe(run.recipe, rate=1, trunk_rate=10, weight_decay=1, schedule="constant", epochs=99)
    assert "diverged at step" in run.refusal()
    assert not run.out.exists()


def test_a_trunk_rate_of_zero_freezes_the_trunk(run, unbroken):
    write_recipe(run.recipe, trunk_rate=0, epochs=1)
    run.finish(start=unbroken.out)
    with safe_open(unbroken.out, "np") as start, safe_open(run.out, "np") as tuned:
        names = start.keys()
        changed = [n for n in names if not np.array_equal(start.get_tensor(n), tuned.get_tensor(n))]
    assert changed
    assert not [name for name in changed if name.startswith("trunk.")]


def test_a_shipped_recipe_is_found_by_name(stopped):
    assert "recipe.input_size was 64" in stopped.refusal(recipe="polyp-fast")


@pytest.mark.parametrize(
    ("name", "idle"), [("polyp-fast-coarse", {"teacher_share"}), ("polyp-fast", set())]
)
def test_the_recipes_of_polyp_fast_state_every_key_that_bears_on_it(unbroken, name, idle):
    """So that a new default cannot change what they make."""
    of_other_networks = {"width", "gpm_order", "prior", "layer_decay", "frozen_layers"}
    of_other_schedules = {"annealing_epochs", "plateau_factor", "plateau_patience"}
    of_validation = {"validate_every", "patience"}
    lines = (ROOT / "weights" / f"{name}.recipe").read_text().splitlines()
    stated = {line.split()[0] for line in lines if line and not line.startswith("#")}
    unstated = unbroken.result["provenance"]["run"]["recipe"].keys() - stated
    assert unstated <= idle | of_other_networks | of_other_schedules | of_validation
