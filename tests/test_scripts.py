"""The project's own checks must be able to fail."""

import os
import shutil
import subprocess

import pytest
from conftest import ROOT


def check_folders(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([ROOT / "scripts/check-folders", root], capture_output=True, text=True)


def test_allowed_includes_pass(tmp_path):
    files = {
        "models/a.c": '#include "models/a.h"\n#include "inference/plan.h"\n#include <sys/stat.h>\n',
        "server/a.c": '#include "base/error.h"\n',
        "tests/unit/a.c": '#include "cli/options.h"\n',
    }
    result = check_folders(tmp_path, files)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "line", "complaint"),
    [
        ("server/a.c", '#include "api/routes.h"', "a.c:2: server/ may not include api/routes.h"),
        ("base/a.h", "# include <models/model.h>", "base/ may not include models/model.h"),
        ("inference/cuda/a.cu", '#include "imaging/a.h"', "inference/ may not include"),
        ("api/a.c", '#include "training/step.h"', "api/ may not include"),
        ("cli/a.c", '#include "tests/unit/a.h"', "cli/ may not include"),
        ("models/a.c", '#include "../cli/options.h"', "by its path from the root"),
        ("utilities/a.c", "int x;", "utilities has no row"),
    ],
)
def test_forbidden_includes_fail(tmp_path, name, line, complaint):
    result = check_folders(tmp_path, {name: f"#include <stdio.h>\n{line}\n"})
    assert result.returncode == 1
    assert complaint in result.stderr


def test_without_apt_setup_lists_what_is_missing(tmp_path):
    for tool in ("dirname", "id"):
        os.symlink(shutil.which(tool), tmp_path / tool)
    command = [ROOT / "scripts/setup.sh", "build"]
    result = subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)
    assert result.returncode == 1
    assert "gcc" in result.stderr and "libvips-dev" in result.stderr
    assert "libcmocka-dev" not in result.stderr


@pytest.mark.parametrize(
    ("headers", "complaint"),
    [
        ({"cuda_runtime_api.h": "#define CUDART_VERSION 11080"}, "needs CUDA 12"),
        ({"cudnn.h": "#define CUDNN_VERSION 8907"}, "needs cuDNN 9"),
    ],
)
def test_a_toolkit_that_will_not_do_is_left_out(tmp_path, headers, complaint):
    (tmp_path / "include").mkdir()
    for name in ("cublasLt.h", "cuda_runtime_api.h", "cudnn.h"):
        (tmp_path / "include" / name).write_text(headers.get(name, "") + "\n")

    def make(*goals):
        command = ["make", f"CUDA_HOME={tmp_path}", f"BUILD={tmp_path}/build", *goals]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)

    assert "libpolypd-cuda" not in make("--dry-run", "all").stdout
    assert complaint in make("cuda-if-possible").stderr
