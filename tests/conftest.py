"""What every black-box test shares: the built program, and rendered frames to feed it."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import tiny_models
from admin import SmallSite
from training_run import Run

ROOT = Path(__file__).resolve().parent.parent

# Otherwise importing ONNX Runtime reports to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The tests expect `--device auto` to choose the CPU, even where there is a card.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


def link_all(source, target, but):
    target.mkdir()
    for path in source.iterdir():
        if path.name != but:
            (target / path.name).symlink_to(path)


@pytest.fixture(scope="session", autouse=True)
def data_home(tmp_path_factory):
    """Keeps services out of the user's own data directory."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data-home"))


@pytest.fixture(scope="session")
def built_program():
    """The program in its place, where it finds every shipped model."""
    return Path(os.environ.get("POLYPD", ROOT / "build" / "polypd")).resolve()


@pytest.fixture(scope="session")
def program(built_program, tmp_path_factory):
    """The program in a checkout that lacks `polyp`, which is slow to load and to run.

    So its default, and all that a service loads, is `polyp-fast`.
    """
    checkout = tmp_path_factory.mktemp("checkout")
    link_all(built_program.parent, checkout / "build", but=built_program.name)
    link_all(ROOT / "weights", checkout / "weights", but="polyp.safetensors")
    (checkout / "studies").symlink_to(ROOT / "studies")
    return Path(shutil.copy(built_program, checkout / "build"))


@pytest.fixture(scope="session")
def polypd(program):
    """Runs a command to its end, and checks its exit code."""

    def run(*arguments, code=0, **options):
        command = [program, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert result.returncode == code, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def rendered(polypd, tmp_path_factory):
    """A data set of 24 rendered frames. Tests copy what they want to change."""
    folder = tmp_path_factory.mktemp("rendered") / "colon"
    polypd("render", "--count", 24, "--seed", 1001, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def stand_in(program):
    """The variables that give polypd a card that is not there: see tests/cuda/runtime.h."""
    library = program.parent / "libpolypd-stand-in.so"
    if not library.exists():
        pytest.skip("the CUDA stand-in is built only where there is a toolkit with cuDNN")
    return {"POLYPD_CUDA_LIBRARY": str(library)}


@pytest.fixture(scope="session")
def small_site(program, polypd, tmp_path_factory):
    """What the tests of admin routes share: see tests/admin.py."""
    return SmallSite(program, polypd, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def tiny_set(rendered, tmp_path_factory):
    return tiny_models.make_set(rendered, tmp_path_factory.mktemp("tiny") / "set")


@pytest.fixture(scope="session")
def train_tiny(program, tiny_set, tmp_path_factory):
    """Gives the file of an architecture that has learnt that set. Keywords are recipe keys."""

    @functools.cache
    def train(arch, depth_model=None, **changes):
        run = Run(program, tiny_set, tmp_path_factory.mktemp(arch), **tiny_models.TINY | changes)
        run.finish(**{"arch": arch, "depth-model": depth_model})
        return run.out.rename(run.out.with_stem(arch))

    return train
