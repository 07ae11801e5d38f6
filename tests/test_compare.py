"""`polypd compare`: a tiny study, what its files say, and how it resumes."""

import csv
import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from report_page import Page
from scipy import stats
from training_run import subset, write_recipe

ARMS = ["polyp-fast", "polyp-fast:name=<tuned>,from=polyp-fast,rate=1e-4", "polyp-fast:epochs=1"]
NAMES = ["polyp-fast", "<tuned>", "polyp-fast:epochs=1"]
SEEDS = ["1", "2", "3"]


class Study:
    """One command, in a folder of its own. Keywords change its options."""

    def __init__(self, program, sets, folder, **options):
        self.program, self.out = program, folder / "study"
        self.recipe = write_recipe(folder / "small.recipe", epochs=2, validate_every=1)
        self.options = {
            "arch": "polyp-fast",
            "seeds": "1",
            "data": sets["train"],
            "test": sets["near"],
            "recipe": self.recipe,
            "out": self.out,
            "threads": 1,
        } | options

    def command(self, **changes):
        words = [self.program, "compare"]
        for key, value in (self.options | changes).items():
            if value is not None:
                name = key.replace("_", "-")
                words += [f"--{name}", *(value if isinstance(value, list) else [value])]
        return list(map(str, words))

    def run(self, code=0, **changes):
        done = subprocess.run(self.command(**changes), capture_output=True, text=True, timeout=600)
        assert done.returncode == code, done.stderr
        return done

    def findings(self):
        return json.loads((self.out / "report.json").read_text())

    def rows(self, name):
        return list(csv.DictReader((self.out / name).read_text().splitlines()))


@pytest.fixture(scope="module")
def sets(rendered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    parts = {"train": range(8), "near": range(8, 14), "far": range(14, 24)}
    return {name: subset(rendered, folder / name, numbers) for name, numbers in parts.items()}


@pytest.fixture(scope="module")
def whole(program, sets, tmp_path_factory):
    options = {"arch": ARMS, "seeds": ",".join(SEEDS), "test": [sets["near"], sets["far"]]}
    study = Study(program, sets, tmp_path_factory.mktemp("whole"), **options)
    study.done = study.run()
    return study


@pytest.fixture
def copy(whole, program, sets, tmp_path):
    """The whole study, in another folder."""
    study = Study(program, sets, tmp_path, **whole.options | {"out": tmp_path / "study"})
    shutil.copytree(whole.out, study.out)
    return study


@pytest.fixture
def small(program, sets, tmp_path):
    return Study(program, sets, tmp_path)


def dice_of(study, arm, dataset):
    """[seeds, frames]"""
    rows = [r for r in study.rows("frames.csv") if (r["arm"], r["dataset"]) == (arm, dataset)]
    return np.array([float(row["dice"]) for row in rows]).reshape(len(SEEDS), -1)


def test_a_run_is_what_train_and_evaluate_give(whole, polypd, sets, tmp_path):
    recipe = write_recipe(tmp_path / "r", epochs=2, validate_every=1, rate=1e-4)
    model = tmp_path / "model.safetensors"
    options = ("--data", sets["train"], "--recipe", recipe, "--seed", 2, "--out", model)
    polypd("train", "--from", "polyp-fast", *options, "--threads", 1)
    assert model.read_bytes() == (whole.out / "models" / "_tuned_-seed2.safetensors").read_bytes()

    result = polypd("evaluate", sets["far"], "--model", model, "--precision", "fp32", "--json")
    (expected,) = json.loads(result.stdout)["datasets"]
    found = whole.findings()["datasets"][1]["arms"][1]
    for metric in ("dice", "iou", "sensitivity", "specificity", "precision", "hd95"):
        assert found[metric]["seeds"][1] == expected[metric]


def test_each_arm_has_its_settings_cost_and_curves(whole):
    arms = whole.findings()["arms"]
    assert [arm["name"] for arm in arms] == NAMES
    assert [arm["recipe"]["rate"] for arm in arms] == [3e-3, 1e-4, 3e-3]
    for arm, epochs in zip(arms, ([1, 2], [1, 2], [1]), strict=True):
        assert [run["seed"] for run in arm["runs"]] == SEEDS
        assert all([point["epoch"] for point in run["curve"]] == epochs for run in arm["runs"])
        assert arm["memory_bytes"] > 4 * arm["parameters"] > 0
        assert min(arm["gmac"], arm["latency_ms"], arm["training_seconds"]) > 0


def test_means_deviations_and_intervals_follow_from_the_frames(whole):
    random = np.random.default_rng(0)
    for index, name in enumerate(NAMES):
        dice = dice_of(whole, name, "far")
        found = whole.findings()["datasets"][1]["arms"][index]["dice"]
        assert found["mean"] == pytest.approx(dice.mean())
        assert found["deviation"] == pytest.approx(dice.mean(1).std(ddof=1), abs=1e-9)

        seeds, frames = random.integers(0, 3, (20000, 3, 1)), random.integers(0, 10, (20000, 1, 10))
        means = dice[seeds, frames].mean((1, 2))
        for tail, end in ((means, found["interval"][0]), (-means, -found["interval"][1])):
            assert (tail <= end + 1e-9).mean() > 0.015 and (tail < end - 1e-9).mean() < 0.035


@pytest.mark.filterwarnings("ignore:.*(sample size|Precision loss)")
def test_comparisons_agree_with_scipy(whole):
    rows = whole.rows("comparisons.csv")
    assert len(rows) == 3 * 3
    for row in rows:
        names = ["near", "far"] if row["dataset"] == "mean over sets" else [row["dataset"]]
        gains = [dice_of(whole, row["arm"], n) - dice_of(whole, row["baseline"], n) for n in names]
        frames = np.concatenate([gain.mean(0) / gain.shape[1] for gain in gains])
        seeds = np.mean([gain.mean(1) for gain in gains], axis=0)
        assert float(row["difference"]) == pytest.approx(seeds.mean(), abs=1e-9)
        for column, values in (("p_frames_t", frames), ("p_seeds_t", seeds)):
            expected = stats.ttest_1samp(values, 0).pvalue if values.any() else 1
            assert float(row[column]) == pytest.approx(expected, rel=1e-4)

        tests = ("frames_t", "frames_wilcoxon", "seeds_t")
        passed = [float(row[f"holm_{test}"]) < 0.05 for test in tests]
        verdict = "clear" if all(passed) else "these runs only" if all(passed[:2]) else "undecided"
        assert row["verdict"] == verdict
    for family in (rows[:3], rows[3:6], rows[6:]):
        least = min(family, key=lambda row: float(row["p_frames_t"]))
        expected = min(3 * float(least["p_frames_t"]), 1)
        assert float(least["holm_frames_t"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gains", "verdict", "shown"),
    [
        ((0.10, 0.101, 0.102), "clear", ["better"]),
        ((0.30, -0.05, 0.05), "these runs only", ["better", "in these runs only"]),
        ((0.10, -0.10, 0.0), "undecided", ["undecided"]),
    ],
)
def test_a_difference_is_clear_only_if_the_seeds_agree_too(copy, gains, verdict, shown):
    wobble = np.array([1, -1, 2, -2, 3, -3, 4, -4, 5, -5]) / 1000
    for seed, gain in zip(SEEDS, gains, strict=True):
        for stem, dice in (("polyp-fast", 0.5 + 0 * wobble), ("_tuned_", 0.5 + gain + wobble)):
            path = copy.out / "runs" / f"{stem}-seed{seed}.json"
            record = json.loads(path.read_text())
            (far,) = [scores for scores in record["scores"].values() if len(scores["dice"]) == 10]
            far["dice"] = list(dice)
            path.write_text(json.dumps(record))
    copy.run(arch=ARMS[:2], test=copy.options["test"][1])
    assert [row["verdict"] for row in copy.rows("comparisons.csv")] == [verdict]
    assert Page(copy.out / "report.html").row("<tuned>", "against")[-1] == shown


def test_the_page_the_table_and_the_csv_give_the_same_figures(whole):
    dice = whole.findings()["datasets"][0]["arms"][1]["dice"]
    page = Page(whole.out / "report.html")
    cell = next(row for row in page.rows if row[0] == ["<tuned>"])[1]
    interval = "{:.3f} to {:.3f}".format(*dice["interval"])
    assert cell == [f"{dice['mean']:.3f}", f"± {dice['deviation']:.3f}", interval]
    assert f"{dice['mean']:.4f} ± {dice['deviation']:.4f}" in whole.done.stdout
    row = next(row for row in whole.rows("scores.csv") if row["arm"] == "<tuned>")
    assert (row["dataset"], row["metric"], float(row["mean"])) == ("near", "dice", dice["mean"])
    assert len(page.paths("line")) == 2 * 3 + 2 * 9
    assert page.links == []


def test_run_again_it_trains_nothing_and_can_add_the_worst_frames(copy, whole):
    done = copy.run(worst=2, json=[])
    assert "training" not in done.stderr
    assert json.loads(done.stdout) == whole.findings() == copy.findings()
    page = Page(copy.out / "report.html")
    assert (len(page.pictures()), len(page.paths("predicted"))) == (2 * 2, 2 * 2 * 3)


def test_a_new_test_set_is_only_scored_and_seen_frames_are_warned_of(
    copy, rendered, sets, tmp_path
):
    mixed = subset(rendered, tmp_path / "mixed", [0, 1, 20])
    log = copy.run(arch=ARMS[0], test=[mixed, sets["far"]]).stderr
    assert "epoch" not in log and log.count(": Dice") == 3
    assert log.index("mixed: 2 of 3 frames were seen") < log.index("run 1 of 3")
    assert copy.findings()["datasets"][0]["seen"] == {"same": 2, "near": 0}
    assert "mixed is not all new." in Page(copy.out / "report.html").texts


def test_shards_share_the_runs_and_the_last_writes_the_report(small, whole):
    options = {"arch": ARMS[1:], "json": []}
    first = small.run(shard="0/2", **options)
    assert json.loads(first.stdout) == {"runs": 2, "finished": 1}
    assert not (small.out / "report.html").exists()
    assert "precision was" in small.run(1, shard="1/2", precision="bf16", **options).stderr

    second = small.run(shard="1/2", **options)
    assert second.stderr.count("training to step") == 1
    found, expected = (s.findings()["datasets"][0]["arms"][-1]["dice"] for s in (small, whole))
    assert found["seeds"] == expected["seeds"][:1]
    seeds_test = Page(small.out / "report.html").row("polyp-fast:epochs=1", "against")[5]
    assert seeds_test == ["\N{EN DASH}"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_study_goes_on_with_its_curve_whole(small, how):
    write_recipe(small.recipe, epochs=12, checkpoint_seconds=0)
    process = subprocess.Popen(small.command(), stderr=subprocess.PIPE, text=True)
    record = small.out / "runs" / "polyp-fast-seed1.json"
    while not (record.exists() and json.loads(record.read_text())["curve"]):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(how)
    process.communicate()
    assert process.returncode != 0 and not (small.out / "report.html").exists()

    write_recipe(small.recipe, epochs=12)
    assert "resuming after step" in small.run().stderr
    (run,) = small.findings()["arms"][0]["runs"]
    assert [point["epoch"] for point in run["curve"]] == list(range(1, 13))


def test_other_settings_or_data_are_refused_before_any_training(copy, sets):
    for changes, named in (({"epochs": 3}, "recipe.epochs"), ({"data": sets["near"]}, "data.")):
        log = copy.run(1, arch=["polyp-fast:name=new", *ARMS], **changes).stderr
        assert named in log and "another --out" in log and "training to" not in log


def test_a_share_of_the_data_can_be_the_test(small, rendered):
    small.run(data=rendered, test=None, test_share=0.25, epochs=1)
    findings = small.findings()
    (test,) = findings["datasets"]
    assert 4 <= test["images"] <= 8 and test["images"] + findings["arms"][0]["frames"] == 24
    assert test["seen"] == {"same": 0, "near": 0}


def test_architectures_and_their_variants_share_a_study(small, rendered):
    write_recipe(small.recipe, epochs=1, input_size=32, width=0.125)
    arms = ["unet", "unet-gpm", "unet-gpm:name=control,prior=another-frame"]
    small.run(arch=arms, data=rendered, test=None, test_share=0.25, worst=1)
    plain, real, control = small.findings()["arms"]
    assert plain["parameters"] < real["parameters"] == control["parameters"]
    assert real["runs"][0]["version"] != control["runs"][0]["version"]
    assert len(Page(small.out / "report.html").paths("truth")) == 3


def test_a_run_that_fails_costs_only_itself(small):
    (small.out / "models").mkdir(parents=True)
    (small.out / "models" / "polyp-fast-seed1.safetensors").write_text("mine")
    assert "1 of 2 runs failed" in small.run(1, seeds="1,2", epochs=1).stderr
    assert (small.out / "models" / "polyp-fast-seed1.safetensors").read_text() == "mine"
    assert "training to" not in small.run(seeds="2", epochs=1).stderr


@pytest.mark.parametrize("name", ["report.html", "scores.csv", "runs/polyp-fast-seed1.json"])
def test_files_of_others_are_left_alone(small, name):
    (small.out / "runs").mkdir(parents=True)
    (small.out / name).write_text("{}")
    assert name in small.run(1).stderr
    assert (small.out / name).read_text() == "{}"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"arch": "unet-nine"}, "unknown architecture"),
        ({"arch": "dinov2-dpt:input_size=0"}, "no masks"),
        ({"arch": "polyp-fast:raet=1"}, "unknown key 'raet'"),
        ({"arch": "polyp-fast:rate"}, "key=value"),
        ({"arch": "polyp-fast:input_size=33"}, "multiple"),
        ({"arch": "polyp-fast:foreground=2"}, "unknown key"),
        ({"arch": ["polyp-fast", "polyp-fast"]}, "name="),
        ({"seeds": "1,2,1"}, "twice"),
        ({"seeds": "1;2"}, "whole number"),
        ({"test": None}, "--test"),
        ({"shard": "3/2"}, "--shard"),
    ],
)
def test_wrong_usage_is_named_and_writes_nothing(small, changes, message):
    assert message in small.run(2, **changes).stderr
    assert not small.out.exists()
