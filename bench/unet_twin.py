"""The U-Nets in PyTorch, with and without GPM, on our own weight files.

tests/test_architectures.py holds their logits and gradients to the engine's.
"""

import json
import math
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from bench import twin

ARCHITECTURES = [
    name + ending
    for name in ("unet", "unet-bilinear", "unetpp", "unetpp-ds", "attention-unet", "resunet")
    for ending in ("", "-gpm")
]


def translate(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """To PyTorch's shapes, and to names without dots, which it would take for modules."""
    theirs = {}
    for name, value in ours.items():
        layer, kind = name.replace(".", "/").rsplit("/", 1)
        if kind == "weight":
            theirs[f"{layer}/weight"] = value.permute(3, 2, 0, 1).contiguous()
        elif kind == "bias":
            theirs[f"{layer}/bias"] = value.flatten()
        else:
            parts = ("scale", "shift") if kind == "affine" else ("mean", "variance")
            theirs |= {f"{layer}/{part}": value[0, 0, i].clone() for i, part in enumerate(parts)}
    return theirs


def enlarge(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)


class Unet(nn.Module):
    """Takes bytes, [count, 3, size, size], and depth maps. Gives the logits of every head."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
        self.kind = metadata["architecture"].removesuffix("-gpm")
        self.has_gpm = self.kind != metadata["architecture"]
        shallowest_first = json.loads(metadata["options"]).get("gpm_order") == "shallowest-first"
        self.order = [0, 1, 2, 3] if shallowest_first else [3, 2, 1, 0]
        for name, value in translate(load_file(path)).items():
            if name.endswith(("/mean", "/variance")):
                self.register_buffer(name, value)
            else:
                self.register_parameter(name, nn.Parameter(value))
        for name, values in (("mean", [0.485, 0.456, 0.406]), ("deviation", [0.229, 0.224, 0.225])):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def layer(self, name: str) -> tuple[Tensor, Tensor | None]:
        return getattr(self, f"{name}/weight"), getattr(self, f"{name}/bias", None)

    def convolve(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.layer(name)
        return functional.conv2d(x, weight, bias, padding=weight.shape[-1] // 2)

    def normed(self, name: str, x: Tensor) -> Tensor:
        parts = (getattr(self, f"{name}/bn/{p}") for p in ("mean", "variance", "scale", "shift"))
        return functional.batch_norm(self.convolve(f"{name}/conv", x), *parts, self.training)

    def block(self, name: str, x: Tensor) -> Tensor:
        y = self.normed(f"{name}/1", self.normed(f"{name}/0", x).relu_())
        if self.kind == "resunet":
            y = y + (x if x.shape == y.shape else self.normed(f"{name}/shortcut", x))
        return y.relu_()

    def gate(self, name: str, skip: Tensor, below: Tensor) -> Tensor:
        both = self.normed(f"{name}/below", below) + self.normed(f"{name}/skip", skip)
        return skip * self.normed(f"{name}/score", both.relu_()).sigmoid()

    def attend(self, name: str, x: Tensor) -> Tensor:
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        x = x * self.convolve(f"{name}/spatial", summary).sigmoid()
        summary = torch.cat([x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)], 3)
        scores = self.convolve(f"{name}/excite", self.convolve(f"{name}/squeeze", summary).relu())
        return x * scores.sum(3, keepdim=True).sigmoid()

    def refine(self, levels: list[Tensor], depth: Tensor) -> None:
        known = (depth > 0).float()
        depth = depth + (1 - known) * twin.weighted_mean(depth, known)
        depth = depth - depth.amin((2, 3), keepdim=True)
        depth = depth / (depth.amax((2, 3), keepdim=True) + 1e-6)
        prior = self.convolve("gpm/embed", twin.resize(depth, levels[3])).relu()
        for i in self.order:
            count, channels, side, _ = levels[i].shape
            prior = self.attend(f"gpm/{i}/prior", prior)
            geometry = self.attend(f"gpm/{i}/geometry", twin.resize(prior, levels[i])).flatten(2).mT
            features = self.attend(f"gpm/{i}/features1", levels[i])
            features = self.attend(f"gpm/{i}/features2", features).flatten(2).mT
            similarity = torch.softmax(features.mT @ geometry / math.sqrt(side * side), 2)
            refined = torch.baddbmm(features, geometry, similarity.mT)
            levels[i] = refined.view(count, side, side, channels).permute(0, 3, 1, 2)
            if i != self.order[-1]:
                texture = self.attend(f"gpm/{i}/texture", twin.resize(levels[i], prior))
                if texture.shape != prior.shape:
                    texture = self.convolve(f"gpm/{i}/project", texture)
                prior = prior + texture

    def decode(self, levels: list[Tensor]) -> list[Tensor]:
        x = levels[4]
        for i in (3, 2, 1, 0):
            skip = levels[i]
            if self.kind == "unet":
                x = functional.conv_transpose2d(x, *self.layer(f"up/{i}/enlarge"), stride=2)
            else:
                x = enlarge(x)
            if self.kind == "attention-unet":
                skip = self.gate(f"up/{i}/gate", skip, x)
            x = self.block(f"up/{i}", torch.cat([skip, x], 1))
        return [self.convolve("head", x)]

    def decode_nested(self, levels: list[Tensor]) -> list[Tensor]:
        rows = [[level] for level in levels]
        for j in range(1, 5):
            for i in range(5 - j):
                joined = torch.cat([*rows[i], enlarge(rows[i + 1][j - 1])], 1)
                rows[i].append(self.block(f"up/{i}/{j}", joined))
        if self.kind == "unetpp":
            return [self.convolve("head", rows[0][4])]
        return [self.convolve(f"heads/{j}/head", top) for j, top in enumerate(rows[0][1:])]

    def forward(self, images: Tensor, depths: Tensor) -> list[Tensor]:
        levels = [self.block("down/0", (images - self.mean) / self.deviation)]
        for i in range(1, 5):
            levels.append(self.block(f"down/{i}", functional.max_pool2d(levels[-1], 2)))
        if self.has_gpm:
            self.refine(levels, depths)
        return self.decode_nested(levels) if "unetpp" in self.kind else self.decode(levels)


load = Unet


def loss(network: Unet, batch: twin.Batch, bf16: bool) -> Tensor:
    """The batch's masks are at the images' own size."""
    with torch.autocast(batch.images.device.type, torch.bfloat16, enabled=bf16):
        heads = network(batch.images, batch.depths)
    return torch.stack([twin.structure_loss(head.float(), batch.masks) for head in heads]).mean()
