"""The architectures on published trunks: narrow copies with random weights, against oracles."""

import json
import re

import formulas
import numpy as np
import onnx
import pytest
import torch
import transformers
import weight_files
from oracles import assert_agree, read_frames, run_engine, run_onnx, standardized, stir, unit_floats
from safetensors.numpy import load_file, save_file
from timm.models.pvt_v2 import PyramidVisionTransformerV2

WIDTH = 0.125
SKIPS = ["skip0", "skip1", "skip2", "skip3"]

# Worked out from the layer tables. GPM's last self-update would feed nothing, and is not built.
PARAMETERS = {
    "unet-v2": 25_145_036,
    "unet-v2-gpm": 24_953_388 - 226,
    "vm-unet-v2": 22_770_934,
    "vm-unet-v2-gpm": 22_348_278 - 386,
    "depth-anything-v2-s": 24_785_089,
    "vggt": 941_766_882,
}


def test_the_counts_are_those_of_the_layer_tables(polypd):
    listed = json.loads(polypd("models", "--json").stdout)["architectures"]
    rows = {row["name"]: row for row in listed}
    assert {name: rows[name]["parameters"] for name in PARAMETERS} == PARAMETERS
    assert rows["unet-v2"]["gmac"] == pytest.approx(5.312 + 0.243, abs=0.01)
    values = sum(blocks * 64**2 * 192 >> stage for stage, blocks in enumerate([2, 2, 9, 2]))
    scans = values * 4 * 16 * 3 / 1e9  # routes, states, and multiply-adds for each
    assert rows["vm-unet-v2"]["gmac"] - scans == pytest.approx(5.34, abs=0.01)
    assert rows["vggt"]["gmac"] == pytest.approx(1670, rel=0.01)


@pytest.fixture(autouse=True)
def seeded_inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def take_in(polypd, tmp_path):
    def run(tensors, arch, *options, code=0):
        source, out = tmp_path / "model.safetensors", tmp_path / "imported.safetensors"
        out.unlink(missing_ok=True)
        save_file({name: value.numpy() for name, value in tensors.items()}, source)
        result = polypd("import", source, "--arch", arch, "--out", out, *options, code=code)
        return result.stderr if code else out

    return run


@pytest.fixture
def check(polypd, program):
    """Holds the named maps to an oracle's, and the last of them to ONNX Runtime's too."""

    def run(model, images, expected):
        ours = run_engine(program, model, images, list(expected))
        assert_agree(ours, [map.numpy() for map in expected.values()])
        path = model.with_suffix(".onnx")
        polypd("export", model, "--out", path)
        onnx.checker.check_model(path)
        assert_agree(ours[-1:], run_onnx(path, images, list(expected)[-1:]))

    return run


def at_size(model, size):
    tensors, metadata = weight_files.read(model)
    return weight_files.write(model, tensors, metadata | {"input_size": str(size)})


def randomize(network):
    """Libraries start biases at 0 and scales at 1, which would hide a mistake."""
    for name, parameter in network.named_parameters():
        if name.endswith(".weight") and parameter.dim() > 1:
            parameter.normal_(0, parameter[0].numel() ** -0.5)
        else:
            parameter += 0.3 * torch.randn_like(parameter)
    return network.eval()


def head_of(model):
    tensors = {name: torch.from_numpy(value) for name, value in load_file(model).items()}
    for name, value in tensors.items():
        if name.endswith(".weight"):
            tensors[name] = value.permute(3, 2, 0, 1)
        elif name.endswith(".bias"):
            tensors[name] = value.flatten()
    return formulas.Checkpoint(tensors)


def named_maps(skips, logits):
    return dict(zip([*SKIPS, "logits"], map(formulas.first, [*skips, logits]), strict=True))


def narrow_pvt():
    return randomize(
        PyramidVisionTransformerV2(
            depths=(3, 4, 6, 3),
            embed_dims=[round(channels * WIDTH) for channels in (64, 128, 320, 512)],
            num_heads=(1, 2, 5, 8),
        )
    )


def test_unet_v2_agrees_with_timm_and_its_formulas(take_in, check, rendered):
    trunk = narrow_pvt()
    model = stir(take_in(trunk.state_dict(), "unet-v2", "--width", WIDTH), input_size="96")
    images = read_frames(rendered, model, 2)
    maps = trunk.forward_intermediates(torch.from_numpy(standardized(images)))[1]
    skips = [formulas.last(map) for map in maps]
    fine, coarse = formulas.sdi_head(head_of(model), skips, round(32 * WIDTH))
    check(model, images, named_maps(skips, fine + formulas.resize(coarse, 96)))


def test_pvt_imports_by_its_original_names_too(take_in):
    def original(name):
        name = name.replace("patch_embed.", "stages.0.downsample.")
        parts = {"downsample": "patch_embed", "blocks": "block", "norm": "norm"}
        name = re.sub(r"stages\.(\d)\.(\w+)", lambda at: f"{parts[at[2]]}{int(at[1]) + 1}", name)
        return name.replace("dwconv", "dwconv.dwconv")

    tensors, options = narrow_pvt().state_dict(), ("unet-v2-gpm", "--width", WIDTH)
    by_timm = load_file(take_in(tensors, *options))
    renamed = {original(name): value for name, value in tensors.items()}
    assert {"patch_embed1.proj.bias", "block3.5.mlp.dwconv.dwconv.bias", "norm4.bias"} < {*renamed}
    model = take_in(renamed, *options, "--gpm-order", "shallowest-first")
    ours, metadata = weight_files.read(model)
    assert all(np.array_equal(ours[name], by_timm[name]) for name in ours if "trunk." in name)
    assert json.loads(metadata["options"]) == {"width": WIDTH, "gpm_order": "shallowest-first"}
    assert "no -gpm variant" in take_in(
        renamed, "unet-v2", "--gpm-order", "shallowest-first", code=2
    )
    assert "should be [64, 3, 7, 7]" in take_in(renamed, "unet-v2", code=1)


def test_vm_unet_v2_agrees_with_its_formulas(take_in, check, rendered):
    trunk = formulas.Checkpoint()
    formulas.vmamba(trunk, torch.zeros(1, 32, 32, 3), WIDTH)
    assert len(trunk.tensors) == 208
    model = stir(take_in(trunk.tensors, "vm-unet-v2", "--width", WIDTH), input_size="64")
    images = read_frames(rendered, model, 2) // 2 + 20  # so that stretching them matters

    x = formulas.last(torch.from_numpy(unit_floats(images)))
    x = x - x.amin((1, 2, 3), True)
    skips, head = formulas.vmamba(trunk, 255 * x / x.amax((1, 2, 3), True), WIDTH), head_of(model)
    fine, coarse = formulas.sdi_head(head, skips, round(48 * WIDTH))
    check(model, images, named_maps(skips, fine + head.transposed("merge", coarse, 3, 2, 1, 1)))


def test_depth_anything_agrees_with_transformers(take_in, check, rendered):
    width = round(384 * WIDTH)
    trunk = transformers.Dinov2Config(
        hidden_size=width,
        num_attention_heads=6,
        image_size=518,
        patch_size=14,
        out_indices=[3, 6, 9, 12],
        reshape_hidden_states=False,
    )
    config = transformers.DepthAnythingConfig(
        backbone_config=trunk,
        reassemble_hidden_size=width,
        neck_hidden_sizes=[width // 8, width // 4, width // 2, width],
        fusion_hidden_size=round(64 * WIDTH),
    )
    network = randomize(transformers.DepthAnythingForDepthEstimation(config))
    network.head.conv3.bias.fill_(1)
    model = at_size(take_in(network.state_dict(), "depth-anything-v2-s", "--width", WIDTH), 70)
    images = read_frames(rendered, model, 2)

    nearness = network(torch.from_numpy(standardized(images))).predicted_depth[:, None]
    depth = 1 / (nearness + 0.05 * nearness.mean((2, 3), True))
    depth /= depth.log().mean((2, 3), True).exp()
    check(model, images, {"nearness": nearness, "depth": depth})


def test_vggt_agrees_with_its_formulas(take_in, check, rendered):
    weights = formulas.Checkpoint()
    formulas.vggt(weights, torch.zeros(1, 14, 14, 3), WIDTH)
    assert len(weights.tensors) == 344 + 2 * 432 + 2 + 62
    model = at_size(take_in(weights.tensors, "vggt", "--width", WIDTH), 42)
    images = read_frames(rendered, model, 2)
    depth = formulas.vggt(weights, formulas.last(torch.from_numpy(standardized(images))), WIDTH)
    check(model, images, {"depth": formulas.first(depth)})
