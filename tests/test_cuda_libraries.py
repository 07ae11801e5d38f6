"""What NVIDIA's real libraries can show without a card: that cuDNN has an engine for every layer,
that the back end loads, and that a broken installation is a message."""

import json
import os
import re
import shutil
import subprocess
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


@pytest.fixture(scope="module")
def back_end(program):
    library = program.parent / "libpolypd-cuda.so"
    if not library.exists():
        pytest.skip("the CUDA back end is built only where there is a toolkit with cuDNN")
    return library


@pytest.mark.parametrize(
    ("card", "precisions", "types"),
    [
        pytest.param(H100, ["bf16", "fp32"], {"bf16", "fp32"}, id="H100"),
        pytest.param(A100, ["bf16", "fp32"], {"bf16", "fp32"}, id="A100"),
        pytest.param(T4, ["bf16"], {"fp16", "fp32"}, id="T4"),  # it trains in fp32
    ],
)
def test_cudnn_has_an_engine_for_every_layer(back_end, card, precisions, types):
    command = [back_end.parent / "plan_engines", json.dumps(card), *precisions]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    _, graphs, ops, planned_types, wanted, got, _ = zip(
        *map(str.split, lines.splitlines()), strict=True
    )
    assert got == wanted, lines
    assert set(graphs) == {"inference-1", "inference-32", "training-16"}
    assert len(set(ops)) == 3
    assert set(planned_types) == types
    assert set(got) == {"fused", "plain"}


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
    linked = subprocess.run(["ldd", back_end], capture_output=True, text=True, check=True).stdout
    loader = Path(re.search(r"libcudnn\.so\.9 => (\S+)", linked)[1])
    shutil.copy(loader, tmp_path)
    for name in (f"libcudnn_{part}.so.9" for part in PARTS if part != missing):
        (tmp_path / name).symlink_to(loader.parent / name)
    assert re.search(f"cuDNN is incomplete: .*libcudnn_{missing}.so.9", open_card())


def test_an_old_cudnn_is_a_message(open_card, tmp_path):
    old = tmp_path / "old.so"
    source = "unsigned long cudnnGetVersion(void) { return 90501; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", old], input=source, text=True, check=True)
    assert "cuDNN 9.5.1 is too old; 9.12.0 or later" in open_card(LD_PRELOAD=str(old))
