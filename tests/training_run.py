"""Drives `polypd train` on a few frames at a small input size."""

import json
import shutil
import signal
import subprocess
import time

SMALL = {"input_size": 64, "batch": 4, "epochs": 4, "rate": 3e-3, "validation_share": 0.2}
SHAPE_CHANGES = ("flip", "turn", "warp", "close_up", "crop", "cover", "paste", "decoy")
LOOK_CHANGES = ("colour", "blur", "motion", "noise")
UNAUGMENTED = {f"{change}_chance": 0 for change in SHAPE_CHANGES + LOOK_CHANGES}


def write_recipe(path, **changes):
    path.write_text("".join(f"{key} = {value}\n" for key, value in (SMALL | changes).items()))
    return path


def files_of(folder):
    return sorted(folder.iterdir())


def subset(rendered, folder, numbers):
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
        for number in numbers:
            shutil.copy(files_of(rendered / part)[number], folder / part)
    return folder


class Run:
    """One training command, in a folder of its own. Keywords change its options."""

    def __init__(self, program, data, folder, **recipe):
        self.program, self.settings = program, recipe
        self.out = folder / "out" / "model.safetensors"
        self.checkpoint = folder / "out" / "model.safetensors.checkpoint"
        self.recipe = write_recipe(folder / "small.recipe", **recipe)
        self.options = {
            "arch": "polyp-fast",
            "data": data,
            "out": self.out,
            "recipe": self.recipe,
            "threads": 1,
        }

    def command(self, **changes):
        words = [self.program, "train", "--json"]
        for key, value in (self.options | changes).items():
            if value is not None:
                name = "from" if key == "start" else key
                words += [f"--{name}", *(value if isinstance(value, list) else [value])]
        return list(map(str, words))

    def execute(self, code, changes, **options):
        command = self.command(**changes)
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert result.returncode == code, result.stderr
        return result

    def finish(self, **changes):
        result = self.execute(0, changes)
        return json.loads(result.stdout) | {"log": result.stderr}

    def refusal(self, code=1, **changes):
        return self.execute(code, changes).stderr

    def saved_at(self):
        return self.checkpoint.stat().st_mtime_ns if self.checkpoint.exists() else None

    def begin(self, **changes):
        """Starts the command, saving after every step, and returns once it has saved."""
        write_recipe(self.recipe, checkpoint_seconds=0, **self.settings)
        before = self.saved_at()
        process = subprocess.Popen(self.command(**changes), stderr=subprocess.PIPE, text=True)
        while self.saved_at() == before:
            assert process.poll() is None, process.communicate()[1]
            time.sleep(0.002)
        write_recipe(self.recipe, **self.settings)
        return process

    def interrupt(self, how=signal.SIGTERM):
        process = self.begin()
        process.send_signal(how)
        log = process.communicate()[1]
        assert not self.out.exists()
        return process.returncode, log
