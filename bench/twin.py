"""polyp-fast and its losses in PyTorch, on our own weight files.

tests/test_oracles.py holds its losses and gradients to the engine's, so the two do the same work.
"""

import math
import re
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

SKIP_CHANNELS = (32, 64, 96, 960)
DEPTH_CHANNELS = 16
MASK_CHANNELS = 32


def resize(x: Tensor, like: Tensor) -> Tensor:
    side, wanted = x.shape[-1], like.shape[-1]
    if wanted > side:
        x = functional.interpolate(x, (wanted, wanted), mode="bilinear", align_corners=False)
    elif wanted < side:
        x = functional.avg_pool2d(x, side // wanted)
    return x


def convolution_norm(inputs: int, outputs: int, size: int) -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        bn=nn.BatchNorm2d(outputs),
        relu=nn.ReLU(inplace=True),
    )
    return nn.Sequential(layers)


class Pyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.ModuleList(convolution_norm(each, channels, 1) for each in SKIP_CHANNELS)
        self.merge = nn.ModuleList(convolution_norm(channels, channels, 3) for _ in range(3))
        self.head = nn.Conv2d(channels, 1, 1)

    def skips(self, features: list[Tensor]) -> list[Tensor]:
        return [project(x) for project, x in zip(self.project, features, strict=True)]

    def decode(self, skips: list[Tensor]) -> Tensor:
        x = skips[3]
        for i in (2, 1, 0):
            x = self.merge[i](resize(x, skips[i]) + skips[i])
        return self.head(x)


class AttentionUnit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        self.squeeze = nn.Conv2d(MASK_CHANNELS, MASK_CHANNELS // 16, 1, bias=False)
        self.excite = nn.Conv2d(MASK_CHANNELS // 16, MASK_CHANNELS, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        summary = torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True).values], 1)
        x = x * torch.sigmoid(self.spatial(summary))
        largest = functional.adaptive_max_pool2d(x, 1)
        summary = torch.cat([x.mean((2, 3), keepdim=True), largest], 3)
        scores = self.excite(torch.relu(self.squeeze(summary)))
        return x * torch.sigmoid(scores.sum(3, keepdim=True))


class GpmStage(nn.Module):
    def __init__(self, last: bool) -> None:
        super().__init__()
        self.prior = AttentionUnit()
        self.geometry = AttentionUnit()
        self.features1 = AttentionUnit()
        self.features2 = AttentionUnit()
        self.texture = None if last else AttentionUnit()
        self.gain = nn.Parameter(torch.zeros(MASK_CHANNELS))

    def forward(self, skip: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        count, channels, height, width = skip.shape
        prior = self.prior(prior)
        # As [count, pixels, channels], which costs no copy in the channels-last layout.
        geometry = self.geometry(resize(prior, skip)).flatten(2).mT
        features = self.features2(self.features1(skip)).flatten(2).mT
        similarity = torch.softmax(features.mT @ geometry / math.sqrt(height * width), 2)
        refined = torch.baddbmm(features, geometry, similarity.mT)
        refined = refined.view(count, height, width, channels).permute(0, 3, 1, 2)
        if self.texture is not None:
            prior = prior + self.texture(resize(refined, prior))
        return skip + refined * self.gain.to(refined.dtype).view(-1, 1, 1), prior


class Twin(nn.Module):
    """Takes bytes, [count, 3, size, size], and gives the logits and the logarithm of depth."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = timm.create_model("mobilenetv4_conv_small", features_only=True)
        self.depth = Pyramid(DEPTH_CHANNELS)
        self.mask = Pyramid(MASK_CHANNELS)
        self.embed = nn.Conv2d(1, MASK_CHANNELS, 3, padding=1)
        self.gpm = nn.ModuleList(GpmStage(last=i == 0) for i in range(4))
        for name, values in (("mean", [0.485, 0.456, 0.406]), ("deviation", [0.229, 0.224, 0.225])):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk((images - self.mean) / self.deviation)[-4:]
        log_depth = self.depth.decode(self.depth.skips(features)).float()

        depth = log_depth.detach().exp()
        depth = depth - depth.amin((2, 3), keepdim=True)
        depth = depth / (depth.amax((2, 3), keepdim=True) + 1e-6)
        skips = self.mask.skips(features)
        prior = torch.relu(self.embed(resize(depth, skips[3])))
        for i in (3, 2, 1, 0):
            skips[i], prior = self.gpm[i](skips[i], prior)
        return self.mask.decode(skips).float(), log_depth


def translate(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """From the names and shapes of docs/weights.md to the twin's."""
    theirs = {}
    for name, value in ours.items():
        name = re.sub(r"\.(\d)\.(project|merge)\.", r".\2.\1.", name)
        name = name.replace("mask.gpm.embed", "embed").replace("mask.gpm", "gpm")
        module, kind = name.replace(".residual", "").rsplit(".", 1)
        if kind == "weight":
            theirs[f"{module}.weight"] = value.permute(3, 2, 0, 1)
        elif kind == "affine":
            theirs[f"{module}.weight"], theirs[f"{module}.bias"] = value[0, 0]
        elif kind == "moments":
            theirs[f"{module}.running_mean"], theirs[f"{module}.running_var"] = value[0, 0]
        else:
            theirs[f"{module}.{kind}"] = value.flatten()
    return theirs


def load(path: Path) -> Twin:
    twin = Twin()
    twin.load_state_dict(translate(load_file(path)))
    return twin


class Batch(NamedTuple):
    images: Tensor
    masks: Tensor  # at half the images' size
    depths: Tensor  # at a quarter; 0 where it is not known


def weighted_mean(x: Tensor, weights: Tensor, axes: tuple[int, ...] = (2, 3)) -> Tensor:
    return (x * weights).sum(axes, keepdim=True) / (weights.sum(axes, keepdim=True) + 1e-12)


def structure_loss(logits: Tensor, masks: Tensor) -> Tensor:
    radius = masks.shape[-1] // 20
    side = 2 * radius + 1
    blurred = functional.avg_pool2d(masks, (side, 1), 1, (radius, 0), count_include_pad=False)
    blurred = functional.avg_pool2d(blurred, (1, side), 1, (0, radius), count_include_pad=False)
    weights = 1 + 5 * (blurred - masks).abs()

    logits = resize(logits, masks)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, masks, reduction="none")
    predicted = torch.sigmoid(logits) * weights
    both = (predicted * masks).sum((2, 3))
    total = (predicted + masks * weights).sum((2, 3))
    iou = (both + 1) / (total - both + 1)
    return weighted_mean(cross_entropy, weights).mean() + 1 - iou.mean()


def depth_loss(log_depth: Tensor, depths: Tensor) -> Tensor:
    known = (depths > 0).float()
    logs = torch.log(depths + 1e-12)
    target = (logs - weighted_mean(logs, known)) * known
    weights = (0.9 * known + 0.1) * known.amax((2, 3), keepdim=True)
    return weighted_mean((log_depth - target).abs(), weights, (0, 2, 3)).squeeze()


def loss(twin: Twin, batch: Batch, bf16: bool) -> Tensor:
    with torch.autocast(batch.images.device.type, torch.bfloat16, enabled=bf16):
        logits, log_depth = twin(batch.images)
    return structure_loss(logits, batch.masks) + depth_loss(log_depth, batch.depths)
