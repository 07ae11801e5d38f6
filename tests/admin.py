"""Services that start in an instant and train in a second, and how to drive their jobs."""

import os
import shutil
from pathlib import Path

from service import Service, wait_until

TOKEN = "the-admin-token"
RECIPE = {"batch": 4, "validation_share": 0.25, "validate_every": 1}
ENDED = ("succeeded", "failed", "cancelled")


class SmallSite:
    """The program without its shipped models, 12 small frames, and `tiny`, a model of 32 pixels."""

    def __init__(self, program, polypd, folder):
        (folder / "bin").mkdir()
        self.program = shutil.copy(program, folder / "bin")
        self.frames, self.models = folder / "frames", folder / "models"
        self.tiny = self.models / "tiny.safetensors"
        polypd("render", "--count", 12, "--size", 64, "--seed", 7, "--out", self.frames)
        self.frame = (self.frames / "images" / "000000.png").read_bytes()
        recipe = folder / "recipe"
        recipe.write_text("input_size = 32\nbatch = 4\nepochs = 1\nvalidation_share = 0\n")
        arguments = ["--arch", "polyp-fast", "--data", self.frames, "--recipe", recipe]
        polypd("train", *arguments, "--out", self.tiny, "--threads", 1)

    def service(self, data_dir, *arguments, **variables):
        """It has the model `tiny` and the data set `mine`."""
        if not data_dir.exists():
            shutil.copytree(self.frames, data_dir / "datasets" / "mine")
        arguments = (
            "--data-dir",
            data_dir,
            "--models-dir",
            self.models,
            "--threads",
            1,
            *arguments,
        )
        variables = {"POLYPD_ADMIN_TOKEN": TOKEN, "POLYPD_MODEL": "tiny"} | variables
        service = AdminService(self.program, *arguments, **variables)
        service.store = data_dir
        return service


def training(**fields):
    usual = {"kind": "train", "datasets": ["mine"], "from": "tiny", "epochs": 2, "recipe": RECIPE}
    return usual | fields


def endless(**fields):
    return training(epochs=100000, **fields)


class AdminService(Service):
    def expect(self, status, method, path, **options):
        reply = self.admin(method, path, **options)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.headers.get("Content-Type") == "application/json" else reply

    def start(self, fields):
        return self.expect(202, "POST", "/jobs", json=fields)["id"]

    def job(self, id):
        return self.expect(200, "GET", f"/jobs/{id}")

    def await_job(self, id, condition):
        """Until the condition holds, or the job ends."""

        def look():
            job = self.job(id)
            return (job["state"] in ENDED or condition(job)) and job

        return wait_until(look)

    def await_training(self, id):
        job = self.await_job(id, lambda job: job["stage"] == "training")
        assert job["state"] == "running", job
        return job

    def outcome(self, id, state="succeeded"):
        job = self.await_job(id, lambda job: False)
        assert job["state"] == state, job
        return job

    def children(self):
        """Their process ids, dead ones that nobody has reaped included."""
        statuses = map(status_of, filter(str.isdigit, os.listdir("/proc")))
        return [int(each["Pid"]) for each in statuses if each.get("PPid") == str(self.process.pid)]

    def files(self):
        """What the data directory holds, besides its records."""
        paths = (path for path in self.store.rglob("*") if not path.name.startswith("jobs.sqlite"))
        return sorted(str(path.relative_to(self.store)) for path in paths)


def status_of(pid):
    """Empty once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def is_dead(pid):
    return status_of(pid).get("State", "Z").startswith("Z")
