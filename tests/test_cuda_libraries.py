"""What NVIDIA's real libraries can show without a card: that cuDNN has an engine for every layer,
that the back end loads, and that a broken installation is a message."""

import json
import os
import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

# Entered by hand from the cards' data sheets, in the form that cuDNN describes a card in.
H100 = {
    "deviceName": "NVIDIA H100 80GB HBM3",
    "deviceVer": 900,
    "multiProcessorCount": 132,
    "warpSize": 32,
    "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 232448,
    "reservedSharedMemoryPerBlock": 1024,
    "maxRegistersPerSM": 65536,
    "regsPerBlock": 65536,
    "maxCtasPerSM": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxBlockSize": [1024, 1024, 64],
    "maxGridSize": [2147483647, 65535, 65535],
    "totalGlobalMem": 85_000_000_000,
    "l2CacheSize": 50 << 20,
    "smClockRateKHz": 1_980_000,
    "memClockRateKHz": 2_619_000,
    "supportCoopLaunch": 1,
    "driverVer": 13000,
    "pciDeviceId": 0,
    "isTccDriver": 0,
    "cudaDeviceId": 0,
}
A100 = H100 | {
    "deviceName": "NVIDIA A100-SXM4-40GB",
    "deviceVer": 800,
    "multiProcessorCount": 108,
    "maxSharedMemoryPerBlockOptin": 166912,
    "totalGlobalMem": 42_000_000_000,
    "l2CacheSize": 40 << 20,
    "smClockRateKHz": 1_410_000,
    "memClockRateKHz": 1_215_000,
}
T4 = H100 | {
    "deviceName": "Tesla T4",
    "deviceVer": 750,
    "multiProcessorCount": 40,
    "maxSharedMemoryPerBlockOptin": 65536,
    "reservedSharedMemoryPerBlock": 0,
    "maxCtasPerSM": 16,
    "maxThreadsPerSM": 1024,
    "totalGlobalMem": 15_600_000_000,
    "l2CacheSize": 4 << 20,
    "smClockRateKHz": 1_590_000,
    "memClockRateKHz": 5_001_000,
}
PARTS = ["graph", "engines_precompiled", "engines_runtime_compiled", "heuristic"]
CONVOLUTIONS = {"convolution", "convolution_input_gradient", "convolution_weight_gradient"}
ATTENTION = {"attention", "attention_gradient"}

Planned = namedtuple("Planned", "architecture graph op type wanted got workspace")


@pytest.fixture(scope="module")
def back_end(program):
    library = program.parent / "libpolypd-cuda.so"
    if not library.exists():
        pytest.skip("the CUDA back end is built only where there is a toolkit with cuDNN")
    return library


def linked_library(back_end, name):
    linked = subprocess.run(["ldd", back_end], capture_output=True, text=True, check=True).stdout
    return Path(re.search(rf"{re.escape(name)}\S* => (\S+)", linked)[1])


@pytest.fixture
def plan_engines(back_end, tmp_path):
    """Holds each node to the form that it should have, and gives the columns as sets."""
    stub = linked_library(back_end, "libcudart.so").parent / "stubs/libcuda.so"
    if not stub.exists():
        pytest.skip("without the toolkit's stub for the driver, cuDNN offers no attention")
    (tmp_path / "libcuda.so.1").symlink_to(stub)
    variables = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "STAND_IN_IDLE": "1"}

    def run(card, *arguments):
        command = [back_end.parent / "plan_engines", json.dumps(card), *arguments]
        lines = subprocess.check_output(command, text=True, env=variables).splitlines()
        rows = [Planned(*line.split()) for line in lines]
        assert [row for row in rows if row.got != row.wanted] == []
        return Planned(*map(set, zip(*rows, strict=True)))

    return run


@pytest.mark.parametrize("architecture", ["polyp", "polyp-fast"])
@pytest.mark.parametrize(
    ("card", "precision", "types"),
    [
        pytest.param(H100, "bf16", {"bf16"}, id="H100-bf16"),
        pytest.param(H100, "fp32", {"fp32"}, id="H100-fp32"),
        pytest.param(A100, "bf16", {"bf16"}, id="A100-bf16"),
        pytest.param(A100, "fp32", {"fp32"}, id="A100-fp32"),
        pytest.param(T4, "bf16", {"fp16", "fp32"}, id="T4"),  # it trains in fp32
    ],
)
def test_cudnn_has_an_engine_for_every_layer(plan_engines, architecture, card, precision, types):
    planned = plan_engines(card, precision, architecture)
    attends = architecture == "polyp" and "bf16" in types
    assert planned.op == CONVOLUTIONS | (ATTENTION if attends else set())
    assert planned.graph == {"inference-1", "inference-32", "training-16"}
    assert planned.type == types
    assert planned.got == {"fused", "plain"}


def test_cudnn_has_engines_for_the_other_architectures(plan_engines):
    assert plan_engines(H100, "bf16").architecture >= {"unet", "unet-gpm", "dinov2-dpt"}


@pytest.fixture
def open_card(polypd, back_end, tmp_path):
    """Why the real back end opens no card, with libraries in tmp_path coming first."""

    def run(**variables):
        variables |= {
            "POLYPD_CUDA_LIBRARY": str(back_end),
            "LD_LIBRARY_PATH": str(tmp_path),
            "CUDA_VISIBLE_DEVICES": "",
        }
        arguments = ["serve", "--port", 0, "--device", "cuda:0"]
        return polypd(*arguments, code=1, env=os.environ | variables).stderr

    return run


def test_the_back_end_loads_and_finds_no_card(open_card):
    assert re.search("no NVIDIA driver is installed|no CUDA-capable device", open_card())


def test_a_cudnn_that_does_not_load_is_a_message(open_card, tmp_path):
    (tmp_path / "libcudnn.so.9").touch()
    assert re.search("does not load: .*libcudnn.so.9", open_card())


@pytest.mark.parametrize("missing", PARTS)
def test_a_missing_part_of_cudnn_is_a_message(open_card, back_end, tmp_path, missing):
    loader = linked_library(back_end, "libcudnn.so")
    shutil.copy(loader, tmp_path)
    for name in (f"libcudnn_{part}.so.9" for part in PARTS if part != missing):
        (tmp_path / name).symlink_to(loader.parent / name)
    assert re.search(f"cuDNN is incomplete: .*libcudnn_{missing}.so.9", open_card())


def test_an_old_cudnn_is_a_message(open_card, tmp_path):
    old = tmp_path / "old.so"
    source = "unsigned long cudnnGetVersion(void) { return 90501; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", old], input=source, text=True, check=True)
    assert "cuDNN 9.5.1 is too old; 9.15.1 or later" in open_card(LD_PRELOAD=str(old))
