"""Jobs that are killed, cancelled, stopped or out of room, and services that die under them."""

import contextlib
import itertools
import os
import random
import resource
import signal
import statistics
import time

import pytest
from admin import ENDED, RECIPE, endless, is_dead, status_of, training
from service import detail, wait_until

SAVING_OFTEN = training(epochs=6, recipe=RECIPE | {"checkpoint_seconds": 0})


@pytest.fixture(scope="module")
def unbroken(small_site, tmp_path_factory):
    """The weight file of SAVING_OFTEN, from a run that nothing disturbs."""
    with small_site.service(tmp_path_factory.mktemp("unbroken") / "data") as service:
        return weights_of(service, service.start(SAVING_OFTEN | {"recipe": RECIPE}))


@pytest.fixture
def service(small_site, tmp_path):
    with small_site.service(tmp_path / "data") as running:
        yield running


def weights_of(service, id):
    return service.expect(200, "GET", f"/models/{service.outcome(id)['result']['name']}").content


def kill(pid, how=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, how)


def await_child(service, id, other_than=None):
    """None if the job ends first."""
    found = []

    def look(job):
        found[:] = [pid for pid in service.children() if pid != other_than]
        return found

    service.await_job(id, look)
    return found[0] if found else None


def await_saves(service, id, child, count):
    """Returns while the child is writing its count-th checkpoint, or is gone."""
    folder = service.store / "jobs" / id
    seen = set(folder.glob(".polypd-*.tmp"))
    goal = len(seen) + count
    while len(seen) < goal and not is_dead(child):
        with contextlib.suppress(FileNotFoundError):
            seen |= {path for path in folder.glob(".polypd-*.tmp") if path.stat().st_size > 9999}
        time.sleep(0.001)


def test_kills_at_random_moments_lose_nothing(small_site, tmp_path, unbroken):
    dice = random.Random(7)
    victims = [{"service"}, {"job"}, {"service", "job"}] * 7
    dice.shuffle(victims)
    saves_to_await = itertools.cycle([0, 1, 3])  # the last lets the job get further
    ids, torn_saves, child = [], 0, None

    with contextlib.ExitStack() as stack:
        service = stack.enter_context(small_site.service(tmp_path / "data"))
        while victims:
            if not ids or service.job(ids[-1])["state"] in ENDED:
                ids.append(service.start(SAVING_OFTEN))
            if not (child := await_child(service, ids[-1], other_than=child)):
                continue
            saves = next(saves_to_await)
            await_saves(service, ids[-1], child, saves)
            time.sleep(dice.uniform(0, 0.2) if saves == 0 else 0)

            # If the job has just ended, the kill is an extra one, around its delivery.
            victim = {"service"} if is_dead(child) else victims.pop()
            if "job" in victim:
                kill(child)
            if "service" in victim:
                service.kill()
                wait_until(lambda: is_dead(child))
                torn_saves += any(service.store.glob("jobs/*/.polypd-*.tmp"))
                service = stack.enter_context(small_site.service(service.store))

        assert all(weights_of(service, id) == unbroken for id in ids)
        jobs = service.expect(200, "GET", "/jobs")["jobs"]
        assert [job["id"] for job in jobs] == ids[::-1]
        assert sum(job["attempts"] - 1 for job in jobs) >= 18 and torn_saves > 0
        logs = [service.expect(200, "GET", f"/jobs/{id}/log").text for id in ids]
        assert "resuming after step" in "".join(logs)
        assert not [name for name in service.files() if name.startswith("jobs/")]


def test_a_job_that_keeps_crashing_fails_with_the_reason(service):
    id, child = service.start(endless()), None
    while child := await_child(service, id, other_than=child):
        kill(child)
    job = service.outcome(id, "failed")
    assert "crashed 5 times" in job["error"] and "signal 9" in job["error"]
    assert service.expect(202, "POST", f"/jobs/{id}/resume")["state"] == "queued"
    service.await_training(id)


def pause_while_saving(service, id, other_than=None):
    """Returns the child, which cannot finish while the test takes its time."""
    child = await_child(service, id, other_than)
    await_saves(service, id, child, 1)
    kill(child, signal.SIGSTOP)
    return child


def test_stopping_and_cancelling_keep_the_work(small_site, tmp_path, unbroken):
    with small_site.service(tmp_path / "data") as service:
        id = service.start(SAVING_OFTEN)
        child = pause_while_saving(service, id)
        kill(child, signal.SIGTERM)  # as an init system does, to every process at once
        kill(child, signal.SIGCONT)

        child = pause_while_saving(service, id, other_than=child)
        service.process.terminate()
        wait_until(lambda: int(status_of(child)["ShdPnd"], 16) >> (signal.SIGTERM - 1) & 1)
        kill(child, signal.SIGCONT)

    with small_site.service(service.store) as service:
        pause_while_saving(service, id)
        service.expect(200, "POST", f"/jobs/{id}/cancel")
        wait_until(lambda: len(os.listdir(service.store / "jobs" / id)) == 1)  # the checkpoint
        service.expect(202, "POST", f"/jobs/{id}/resume")
        assert weights_of(service, id) == unbroken
        log = service.expect(200, "GET", f"/jobs/{id}/log").text
        assert log.count("resuming after step") == 3 and "the service died" not in log


def test_twenty_cancels_leave_nothing_behind(small_site, service):
    def start_and_cancel(round):
        id = service.start(endless())
        if round % 4 == 0:
            service.await_training(id)
        if round % 2 == 0:
            kill(await_child(service, id), signal.SIGSTOP)  # even one that hangs
        reply = service.admin("POST", f"/jobs/{id}/cancel")
        assert reply.json()["state"] == "cancelled"
        service.segment(small_site.frame)
        return reply.elapsed.total_seconds()

    def holdings():
        descriptors = len(os.listdir(f"/proc/{service.process.pid}/fd"))
        return service.children(), service.files(), descriptors

    def kibibytes():
        return int(status_of(service.process.pid)["RssAnon"].split()[0])

    service.segment(small_site.frame)
    before = holdings()
    start_and_cancel(0)
    memory = kibibytes()
    assert statistics.median(map(start_and_cancel, range(20))) < 2
    wait_until(lambda: holdings() == before)
    assert kibibytes() < memory + 2048


def limit_file_size(pid, size):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_job_out_of_room_fails_and_resumes_when_there_is_some(service, unbroken):
    id = service.start(SAVING_OFTEN)
    child = await_child(service, id)
    await_saves(service, id, child, 2)
    limit_file_size(child, 1 << 20)
    assert "cannot write model.safetensors.checkpoint" in service.outcome(id, "failed")["error"]
    service.expect(202, "POST", f"/jobs/{id}/resume")
    assert weights_of(service, id) == unbroken


def test_a_service_out_of_room_refuses_jobs_yet_cancels_and_serves(small_site, tmp_path):
    with small_site.service(tmp_path / "data") as service:
        id = service.start(endless())
        service.await_training(id)
        limit_file_size(service.process.pid, 4096)
        detail(service.admin("POST", "/jobs", json=training()), 507)
        assert service.expect(200, "POST", f"/jobs/{id}/cancel")["state"] == "cancelled"
        wait_until(lambda: not service.children())
        service.segment(small_site.frame)
        limit_file_size(service.process.pid, resource.RLIM_INFINITY)
        later = service.start({"kind": "evaluate", "datasets": ["mine"]})
        service.outcome(later)
        service.kill()

    with small_site.service(service.store) as service:
        jobs = service.expect(200, "GET", "/jobs")["jobs"]
        assert [(job["id"], job["state"]) for job in jobs] == [
            (later, "succeeded"),
            (id, "cancelled"),
        ]
