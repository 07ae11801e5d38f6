"""The command line itself: help, and options as people mistype them."""

import re

import pytest
from service import Service, detail

ALL_SHARED = {"model", "device", "precision", "threads", "json"}
SHARED_IN_USE = {
    **dict.fromkeys(["serve", "segment", "evaluate", "bench", "doctor"], ALL_SHARED),
    **dict.fromkeys(["import", "export", "models"], frozenset({"json"})),
    "convert": ALL_SHARED - {"model"},
    "train": ALL_SHARED - {"model"},
    "render": {"threads", "json"},
}


@pytest.mark.parametrize("command", SHARED_IN_USE)
def test_help_offers_only_what_the_command_uses(polypd, command):
    text = polypd(command, "--help").stdout
    assert set(re.findall(r"^  --(\S+)", text, re.MULTILINE)) & ALL_SHARED == SHARED_IN_USE[command]
    assert ("cuda:N" in text) == ("device" in SHARED_IN_USE[command])
    assert polypd("help", command).stdout == text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("export polyp-fast --out a.onnx --precision bf16", "no --precision but fp32"),
        ("export polyp-fast --out a.onnx --model other", "takes no --model"),
        ("render --count 1 --out --json", "--out needs a value"),
        ("render --count 1 --out=", "--out: the value is empty"),
        ("render -xyz", "unknown option -x\n"),
        ("render --cuont 1", "unknown option --cuont\n"),
        ("serve --max-body 3GB", "--max-body: '3GB'"),
    ],
)
def test_wrong_usage_is_named_and_writes_nothing(polypd, tmp_path, words, cause):
    assert cause in polypd(*words.split(), cwd=tmp_path, code=2).stderr
    assert not list(tmp_path.iterdir())


def test_harmless_shared_options_suit_every_command(polypd):
    polypd("models", "--device", "cpu", "--precision", "fp32", "--threads", 1)


@pytest.mark.parametrize(("size", "limit"), [("2kB", 2000), ("2 KiB", 2048), ("0.5MB", 500_000)])
def test_a_size_is_read_in_its_unit(program, size, limit):
    with Service(program, "--max-body", size) as service:
        assert f" {limit} bytes" in detail(service.post(bytes(limit + 1)), 413)
