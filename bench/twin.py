"""polyp, polyp-fast and their losses in PyTorch, on our own weight files.

tests/test_oracles.py holds its losses and gradients to the engine's, so the two do the same work.
"""

import math
import re
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import timm
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from bench.twin_dinov2 import PATCH, WIDTH, Dinov2

PRIOR_CHANNELS = 32
TOKEN_CHANNELS = 192

# From the names of docs/weights.md to the twin's.
RENAMINGS = (
    (r"^(depth|mask)\.(\d)\.(project|merge)\.", r"\1.\3.\2."),
    (r"^mask\.gpm\.embed", "embed"),
    (r"^mask\.gpm", "gpm"),
    (r"^neck\.(\d)\.tap", r"neck.tap.\1"),
    (r"^neck\.up\.(affine|moments)", r"neck.up_bn.\1"),
    (r"\.(residual|encoder|patch_embeddings|attention|output|mlp|lambda1)\b", ""),
)


def resize(x: Tensor, like: Tensor) -> Tensor:
    side, wanted = x.shape[-1], like.shape[-1]
    if wanted > side:
        x = functional.interpolate(x, (wanted, wanted), mode="bilinear", align_corners=False)
    elif wanted < side:
        x = functional.avg_pool2d(x, side // wanted)
    return x


def convolution_norm(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv=nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        bn=nn.BatchNorm2d(outputs),
        relu=nn.ReLU(inplace=True),
    )
    return nn.Sequential(layers)


class Pyramid(nn.Module):
    def __init__(self, inputs: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.project = nn.ModuleList(convolution_norm(inputs[i], widths[i], 1) for i in range(4))
        self.merge = nn.ModuleList(
            convolution_norm(widths[i], widths[max(i - 1, 0)], 3) for i in range(3)
        )
        self.head = nn.Conv2d(widths[0], 1, 1)

    def skips(self, features: list[Tensor]) -> list[Tensor]:
        return [project(x) for project, x in zip(self.project, features, strict=True)]

    def decode(self, skips: list[Tensor]) -> Tensor:
        x = skips[3]
        for i in (2, 1, 0):
            x = self.merge[i](resize(x, skips[i]) + skips[i])
        return self.head(x)


class AttentionUnit(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        self.squeeze = nn.Conv2d(channels, channels // 16, 1, bias=False)
        self.excite = nn.Conv2d(channels // 16, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        summary = torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True).values], 1)
        x = x * torch.sigmoid(self.spatial(summary))
        largest = functional.adaptive_max_pool2d(x, 1)
        summary = torch.cat([x.mean((2, 3), keepdim=True), largest], 3)
        scores = self.excite(torch.relu(self.squeeze(summary)))
        return x * torch.sigmoid(scores.sum(3, keepdim=True))


class GpmStage(nn.Module):
    def __init__(self, channels: int, last: bool) -> None:
        super().__init__()
        self.prior = AttentionUnit(PRIOR_CHANNELS)
        self.geometry = AttentionUnit(PRIOR_CHANNELS)
        self.features1 = AttentionUnit(channels)
        self.features2 = AttentionUnit(channels)
        self.texture = None if last else AttentionUnit(channels)
        narrows = channels != PRIOR_CHANNELS
        self.project = nn.Conv2d(channels, PRIOR_CHANNELS, 1) if narrows else nn.Identity()
        self.gain = nn.Parameter(torch.zeros(channels))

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
            prior = prior + self.project(self.texture(resize(refined, prior)))
        return skip + refined * self.gain.to(refined.dtype).view(-1, 1, 1), prior


class Twin(nn.Module):
    """Takes bytes, [count, 3, size, size], and gives the logits and the logarithm of depth."""

    def __init__(self, skips: Sequence[int], depth: Sequence[int], mask: Sequence[int]) -> None:
        super().__init__()
        self.depth = Pyramid(skips, depth)
        self.mask = Pyramid(skips, mask)
        self.embed = nn.Conv2d(1, PRIOR_CHANNELS, 3, padding=1)
        self.gpm = nn.ModuleList(GpmStage(mask[i], last=i == 0) for i in range(4))
        for name, values in (("mean", [0.485, 0.456, 0.406]), ("deviation", [0.229, 0.224, 0.225])):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    def features(self, images: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features((images - self.mean) / self.deviation)
        log_depth = self.depth.decode(self.depth.skips(features)).float()

        depth = log_depth.detach().exp()
        depth = depth - depth.amin((2, 3), keepdim=True)
        depth = depth / (depth.amax((2, 3), keepdim=True) + 1e-6)
        skips = self.mask.skips(features)
        prior = torch.relu(self.embed(resize(depth, skips[3])))
        for i in (3, 2, 1, 0):
            skips[i], prior = self.gpm[i](skips[i], prior)
        return self.mask.decode(skips).float(), log_depth


class PolypFast(Twin):
    def __init__(self) -> None:
        super().__init__((32, 64, 96, 960), depth=[16] * 4, mask=[32] * 4)
        self.trunk = timm.create_model("mobilenetv4_conv_small", features_only=True)

    def features(self, images: Tensor) -> list[Tensor]:
        return list(self.trunk(images)[-4:])


class Neck(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tap = nn.ModuleList(nn.Conv2d(WIDTH, TOKEN_CHANNELS, 1, bias=False) for _ in range(4))
        self.bn = nn.BatchNorm2d(TOKEN_CHANNELS)
        self.up = nn.ConvTranspose2d(TOKEN_CHANNELS, 64, 2, 2, bias=False)
        self.up_bn = nn.BatchNorm2d(64)
        self.down = convolution_norm(TOKEN_CHANNELS, 128, 3, 2)

    def forward(self, taps: list[Tensor], edges: Tensor) -> list[Tensor]:
        parts = [layer(tap) for layer, tap in zip(self.tap, taps, strict=True)]
        tokens = torch.relu(self.bn(sum(parts[1:], parts[0])))
        return [edges + torch.relu(self.up_bn(self.up(tokens))), tokens, self.down(tokens)]


class Polyp(Twin):
    def __init__(self) -> None:
        super().__init__((32, 64, TOKEN_CHANNELS, 128), (16, 32, 64, 64), (32, 64, 128, 128))
        self.trunk = Dinov2()
        widths = ((3, 16), (16, 32), (32, 64))
        self.stem = nn.ModuleList(convolution_norm(*pair, 3, 2) for pair in widths)
        self.neck = Neck()

    def features(self, images: Tensor) -> list[Tensor]:
        enlarged = functional.interpolate(images, images.shape[-1] // PATCH * 16, mode="bilinear")
        finest = self.stem[1](self.stem[0](enlarged))
        return [finest, *self.neck(self.trunk(images), self.stem[2](finest))]


def translate(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """From the names and shapes of docs/weights.md to the twin's, but for axes of size 1."""
    theirs = {}
    for name, value in ours.items():
        for pattern, replacement in RENAMINGS:
            name = re.sub(pattern, replacement, name)
        module, kind = name.rsplit(".", 1)
        if kind == "weight":
            theirs[f"{module}.weight"] = value.permute(3, 2, 0, 1)
        elif kind == "affine":
            theirs[f"{module}.weight"], theirs[f"{module}.bias"] = value[0, 0]
        elif kind == "moments":
            theirs[f"{module}.running_mean"], theirs[f"{module}.running_var"] = value[0, 0]
        else:
            theirs[f"{module}.{kind}"] = value.flatten()
    return theirs


def read_tensors(path: Path) -> dict[str, Tensor]:
    """In fp32, and without a prompt decoder."""
    stored = load_file(path)
    names = [name for name in stored if "#" not in name and not name.startswith("prompt.")]
    return {name: stored[name].float() * stored.get(f"{name}#scales", 1) for name in names}


def architecture_of(path: Path) -> str:
    with safe_open(path, "pt") as file:
        return str(file.metadata()["architecture"])


def depth_size(path: Path, size: int) -> int:
    return size // PATCH * 4 if architecture_of(path) == "polyp" else size // 4


def load(path: Path) -> Twin:
    twin = Polyp() if architecture_of(path) == "polyp" else PolypFast()
    own, tensors = twin.state_dict(), translate(read_tensors(path))
    twin.load_state_dict({name: value.reshape(own[name].shape) for name, value in tensors.items()})
    return twin


class Batch(NamedTuple):
    images: Tensor
    masks: Tensor  # at half the images' size
    depths: Tensor  # at the depth head's; 0 where it is not known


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
