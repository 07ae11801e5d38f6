"""Jobs, as a caller of /admin/jobs sees them."""

import fcntl
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from admin import RECIPE, TOKEN, endless, training
from service import PATIENCE, detail, wait_until

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def shared(small_site, tmp_path_factory):
    """For tests that leave no job active."""
    with small_site.service(tmp_path_factory.mktemp("jobs") / "data") as running:
        yield running


@pytest.fixture
def service(small_site, tmp_path):
    with small_site.service(tmp_path / "data") as running:
        yield running


def watch(service, id):
    return service.session.get(
        f"{service.url}/admin/jobs/{id}/events",
        headers={"Authorization": f"Bearer {TOKEN}"},
        stream=True,
        timeout=PATIENCE,
    )


def events_of(reply):
    assert reply.headers["Content-Type"] == "text/event-stream"
    lines = reply.iter_lines(chunk_size=None)
    return (json.loads(line[6:]) for line in lines if line.startswith(b"data: "))


def test_a_job_trains_as_the_command_does_and_its_model_is_served(
    small_site, polypd, shared, tmp_path
):
    accepted = shared.admin("POST", "/jobs", json=training(name="tuned", seed=5))
    id = accepted.json()["id"]
    assert (accepted.status_code, accepted.headers["Location"]) == (202, f"/admin/jobs/{id}")
    events = list(events_of(watch(shared, id)))
    job = shared.job(id)
    assert events[-1] == job and (job["state"], job["progress"], job["error"]) == (
        "succeeded",
        1,
        None,
    )
    assert job["loss"] > 0 and job["validation"]["epoch"] == 2 and job["attempts"] == 1
    assert job["created_at"] <= job["started_at"] <= job["last_progress_at"] <= job["finished_at"]
    assert job["result"]["scores"]["validation"].keys() >= {"dice", "start_dice"}
    assert shared.expect(200, "GET", f"/jobs/{id}/report") == job["result"]
    assert "epoch 2/2" in shared.expect(200, "GET", f"/jobs/{id}/log").text

    assert shared.segment(small_site.frame)["model"] == "tiny"
    answer = shared.segment(small_site.frame, params={"model": "tuned", "include": "depth"})
    assert answer["model_version"] == job["result"]["version"]
    assert shared.segment(small_site.frame, params={"model": "tuned", "box": "8,8,40,40"})["polyps"]
    assert not (shared.store / "jobs" / id).exists()

    recipe, out = tmp_path / "recipe", tmp_path / "out.safetensors"
    recipe.write_text("".join(f"{key} = {value}\n" for key, value in RECIPE.items()))
    arguments = ["--from", small_site.tiny, "--data", small_site.frames, "--recipe", recipe]
    polypd("train", *arguments, "--epochs", 2, "--seed", 5, "--out", out)
    assert shared.expect(200, "GET", "/models/tuned").content == out.read_bytes()

    assert "succeeded" in detail(shared.admin("POST", f"/jobs/{id}/cancel"), 409)
    assert "succeeded" in detail(shared.admin("POST", f"/jobs/{id}/resume"), 409)
    shared.expect(204, "DELETE", f"/jobs/{id}")
    for route in ("", "/log", "/events", "/report"):
        assert "no job" in detail(shared.admin("GET", f"/jobs/{id}{route}"), 404)


def test_a_job_evaluates_as_the_command_does(small_site, polypd, shared):
    job = shared.outcome(shared.start({"kind": "evaluate", "datasets": "mine", "threshold": 0.3}))
    assert job["request"]["model"] == "tiny"
    arguments = (shared.store / "datasets" / "mine", "--model", small_site.tiny, "--threshold", 0.3)
    expected = json.loads(polypd("evaluate", *arguments, "--json").stdout)
    assert job["result"] == expected
    assert any("train" in warning for warning in job["warnings"])  # tiny has seen these frames

    report = f"/jobs/{job['id']}/report"
    page = shared.expect(200, "GET", report)
    assert "<html" in page.text and page.headers["Content-Security-Policy"] == "sandbox"
    assert shared.expect(200, "GET", report, params={"format": "json"}) == expected
    assert len(shared.expect(200, "GET", report, params={"format": "csv"}).text.splitlines()) == 13
    assert "json" in detail(shared.admin("GET", report, params={"format": "pdf"}), 400)


def test_a_job_runs_a_study(shared):
    fields = training(kind="compare", epochs=1, test_share=0.25, seeds=[1, 2], arch=["polyp-fast"])
    job = shared.outcome(shared.start(fields))
    assert [arm["name"] for arm in job["result"]["arms"]] == ["polyp-fast"]
    report = f"/jobs/{job['id']}/report"
    assert "polyp-fast" in shared.expect(200, "GET", report).text
    rows = shared.expect(200, "GET", report, params={"format": "csv"}).text.splitlines()
    assert {row.split(",")[1] for row in rows[1:]} == {"1", "2"}
    smuggling = fields | {"arch": "polyp-fast:recipe=../../audit.log"}
    assert "could be a path" in detail(shared.admin("POST", "/jobs", json=smuggling), 400)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"kind": "serve"}, 400, "kind must be one of train, evaluate"),
        ({"epoch": 3}, 400, r"unknown field 'epoch'; those of train are .*\bepochs, .*threads"),
        ({"epochs": 0}, 400, "^epochs: '0' is not a whole number from 1"),
        ({"epochs": 2.5}, 400, "^epochs: '2.5'"),
        ({"epochs": {"a": 1}}, 400, "^epochs: expected"),
        ({"precision": "fp8"}, 400, "^precision: 'fp8' is not one of"),
        ({"from": None}, 400, "^give from"),
        ({"datasets": None}, 400, "datasets is required"),
        ({"datasets": ["absent"]}, 404, "no data set 'absent'"),
        ({"val": "absent"}, 404, "no data set 'absent'"),
        ({"teacher": "absent"}, 404, "no model 'absent'"),
        ({"name": "tiny"}, 409, "already a model 'tiny'"),
        ({"recipe": {"rat": 1}}, 400, "^recipe: line 1: unknown key 'rat'"),
        ({"recipe": "input_size = 50"}, 400, "multiple of 32"),
        ({"recipe": {"input_size": 2048, "batch": 256}}, 413, "--max-job-memory"),
        # No field names a path, or smuggles in another option.
        ({"out": "elsewhere"}, 400, "unknown field 'out'"),
        ({"name": "../escaped"}, 400, "cannot name a model"),
        ({"datasets": ["../datasets/mine"]}, 400, "cannot name a data set"),
        ({"from": "../../../models/tiny.safetensors"}, 404, "no model"),
        ({"recipe": "../../admin-token"}, 400, "could be a path"),
        ({"arch": "--help"}, 400, "help"),
    ],
)
def test_a_job_is_checked_before_it_is_accepted(shared, fields, status, cause):
    before = shared.files(), shared.expect(200, "GET", "/jobs")
    assert re.search(cause, detail(shared.admin("POST", "/jobs", json=training(**fields)), status))
    assert (shared.files(), shared.expect(200, "GET", "/jobs")) == before


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"from": None, "arch": "unet", "datasets": ["depth"]}, "unet has nothing to learn"),
        ({"val": "depth"}, "the validation set depth has no masks"),
        ({"from": None, "arch": "unet-gpm", "datasets": ["masks"]}, "12 frames have no depth map"),
    ],
)
def test_a_job_whose_data_lacks_what_it_needs_is_refused(small_site, shared, fields, cause):
    for labels in ("masks", "depth"):
        for part in ("images", labels):
            target = shared.store / "datasets" / labels / part
            shutil.copytree(small_site.frames / part, target, dirs_exist_ok=True)
    assert cause in detail(shared.admin("POST", "/jobs", json=training(**fields)), 422)


def test_a_job_evaluates_in_the_precision_that_is_served(small_site, polypd, tmp_path):
    def by_command(precision):
        arguments = (small_site.frames, "--model", small_site.tiny, "--precision", precision)
        return json.loads(polypd("evaluate", *arguments, "--json").stdout)["datasets"][0]["depth"]

    scores = {precision: by_command(precision) for precision in ("fp32", "bf16")}
    assert scores["fp32"] != scores["bf16"]
    for precision, expected in scores.items():
        with small_site.service(tmp_path / "data", "--precision", precision) as service:
            job = service.outcome(service.start({"kind": "evaluate", "datasets": ["mine"]}))
            assert job["result"]["datasets"][0]["depth"] == expected


def test_a_resumed_job_does_not_show_the_stage_of_its_last_attempt(service):
    id = service.start(endless())
    service.await_training(id)
    service.expect(200, "POST", f"/jobs/{id}/cancel")
    folder = service.store / "jobs" / id
    wait_until(lambda: not folder.exists())
    folder.mkdir()
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # as a dying child would, so that the next has to wait
    service.expect(202, "POST", f"/jobs/{id}/resume")
    job = service.await_job(id, lambda job: job["attempts"] == 2)
    os.close(lock)
    assert (job["state"], job["stage"], job["seconds_left"]) == ("running", None, None)


def test_fields_are_read_as_people_write_them(shared):
    fields = training(epochs="1", seed=3.0, recipe="batch = 4\n" + "# a long remark\n" * 20)
    fields |= {"depth-model": "tiny", "val": None, "data": fields.pop("datasets")}
    reply = shared.admin("POST", "/jobs", data=b"\xef\xbb\xbf" + json.dumps(fields).encode())
    run = shared.outcome(reply.json()["id"])["result"]["provenance"]["run"]
    assert (run["seed"], run["recipe"]["epochs"], run["recipe"]["batch"]) == ("3", 1, 4)
    assert "depth_model" in run
    for body in (b"", b"[]", b"{", b"kind=train"):
        detail(shared.admin("POST", "/jobs", data=body), 400)


def test_jobs_wait_their_turn_and_hold_what_they_need(small_site, service):
    service.expect(201, "PUT", "/models/start", data=small_site.tiny.read_bytes())
    first = service.start(endless(name="first"))
    second = service.start(training(name="second") | {"from": "start"})
    running = service.await_training(first)
    assert running["seconds_left"] > 0 and running["loss"] > 0 and running["last_progress_at"]
    listed = service.expect(200, "GET", "/jobs")["jobs"]
    assert [(job["id"], job["state"]) for job in listed] == [(second, "queued"), (first, "running")]

    assert second in detail(service.admin("DELETE", "/models/start"), 409)
    assert first in detail(service.admin("POST", "/jobs", json=training(name="first")), 409)
    assert first in detail(service.admin("PUT", "/models/first", data=b"weights"), 409)
    assert "running" in detail(service.admin("DELETE", f"/jobs/{first}"), 409)
    assert "running" in detail(service.admin("GET", f"/jobs/{first}/report"), 409)

    service.expect(200, "POST", f"/jobs/{second}/cancel")
    service.expect(204, "DELETE", "/models/start")
    assert "no model 'start'" in detail(service.admin("POST", f"/jobs/{second}/resume"), 404)
    assert service.job(second)["attempts"] == 0


def test_a_job_gives_way_to_the_service_and_gets_no_token(small_site, service):
    service.await_training(service.start(endless()))
    [child] = service.children()
    assert os.sched_getscheduler(child) == os.SCHED_IDLE
    assert Path(f"/proc/{child}/oom_score_adj").read_text() == "1000\n"
    for part in ("environ", "cmdline"):
        assert TOKEN.encode() not in Path(f"/proc/{child}/{part}").read_bytes()
    assert not any("socket" in os.readlink(file) for file in Path(f"/proc/{child}/fd").iterdir())
    assert service.get("/readyz").status_code == 200
    service.segment(small_site.frame)


def test_events_follow_a_job_and_end_with_the_service_or_the_caller(service):
    id = service.start(endless())
    service.await_training(id)
    descriptors = Path(f"/proc/{service.process.pid}/fd")
    before = len(list(descriptors.iterdir()))
    for reply in [watch(service, id) for _ in range(5)]:
        reply.close()
    wait_until(lambda: len(list(descriptors.iterdir())) <= before)

    events = events_of(watch(service, id))
    first = next(events)["progress"]
    assert any(event["progress"] > first for event in events)
    service.process.terminate()
    assert {event["state"] for event in events} <= {"running"}
    assert service.process.wait(PATIENCE) == 0 and "giving up" not in service.log()


def test_a_job_that_fails_says_why_and_can_be_resumed(service):
    mask = service.store / "datasets" / "mine" / "masks" / "000003.png"
    whole = mask.read_bytes()
    mask.write_bytes(whole[:60])
    job = service.outcome(service.start(training()), "failed")
    assert (
        "1 of 12 frames" in job["error"] and "000003.png" in job["error"] and job["attempts"] == 1
    )
    mask.write_bytes(whole)
    assert service.expect(202, "POST", f"/jobs/{job['id']}/resume")["error"] is None
    service.outcome(job["id"])


def test_a_database_from_a_newer_release_is_refused_and_untouched(small_site, polypd, tmp_path):
    with small_site.service(tmp_path / "data") as service:
        path = service.store / "jobs" / "jobs.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    refusal = polypd(*service.command[1:], code=1, env=service.environment).stderr
    assert f"{path}: its format version 2 is from a newer polypd" in refusal
    assert path.read_bytes() == before


def test_a_data_directory_of_the_first_format_still_works(small_site, tmp_path):
    """Its service was killed in mid-job. Its model is left out: weights have other fixtures."""
    shutil.unpack_archive(FIXTURES / "data-dir-1.tar.xz", tmp_path / "data")
    shutil.copy(small_site.tiny, tmp_path / "data" / "models" / "tuned.safetensors")
    with small_site.service(tmp_path / "data") as service:
        assert service.expect(200, "GET", "/default-model")["name"] == "tuned"
        assert service.expect(200, "GET", "/datasets/mine")["pairs"] == 6
        jobs = service.expect(200, "GET", "/jobs")["jobs"]
        queued, interrupted, cancelled, failed, evaluated, trained = (job["id"] for job in jobs)

        assert service.job(trained)["result"]["name"] == "tuned"
        assert "epoch 1/1" in service.expect(200, "GET", f"/jobs/{trained}/log").text
        assert "<html" in service.expect(200, "GET", f"/jobs/{evaluated}/report").text
        assert "crashed" in service.outcome(failed, "failed")["error"]
        assert service.outcome(interrupted)["attempts"] == 2
        assert service.outcome(queued)["result"]["datasets"][0]["images"] == 6
        service.expect(202, "POST", f"/jobs/{cancelled}/resume")
        service.outcome(cancelled)
