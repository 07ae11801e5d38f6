"""Networks that timm and transformers lack, stated from their papers' formulas.

Each asks a Checkpoint for its tensors by their published names and shapes. Maps have their
channels last.
"""

import math

import torch
from torch.nn import functional


class Checkpoint:
    """Makes up each tensor when it is first asked for, well away from any usual start."""

    def __init__(self, tensors=None, prefix=""):
        self.tensors, self.prefix = {} if tensors is None else tensors, prefix

    def within(self, name):
        return Checkpoint(self.tensors, f"{self.prefix}{name}.")

    def get(self, name, *shape, mean=0.0, spread=0.3):
        name = self.prefix + name
        if name not in self.tensors:
            self.tensors[name] = mean + spread * torch.randn(shape)
        return self.tensors[name]

    def layer(self, name, shape, outputs, bias):
        weight = self.get(f"{name}.weight", *shape, spread=(outputs / math.prod(shape)) ** 0.5)
        return weight, self.get(f"{name}.bias", outputs) if bias else None

    def linear(self, name, x, outputs, bias=True):
        return functional.linear(x, *self.layer(name, (outputs, x.shape[-1]), outputs, bias))

    def conv(self, name, x, outputs, size, stride=1, padding=0, groups=1, bias=True):
        layer = self.layer(name, (outputs, x.shape[-1] // groups, size, size), outputs, bias)
        return last(functional.conv2d(first(x), *layer, stride, padding, groups=groups))

    def transposed(self, name, x, size, stride, padding=0, extra=0, bias=True):
        channels = x.shape[-1]
        layer = self.layer(name, (channels, channels, size, size), channels, bias)
        return last(functional.conv_transpose2d(first(x), *layer, stride, padding, extra))

    def norm(self, name, x, epsilon=1e-5):
        size = x.shape[-1]
        scale, shift = self.get(f"{name}.weight", size, mean=1), self.get(f"{name}.bias", size)
        return functional.layer_norm(x, [size], scale, shift, epsilon)


def first(x):
    return x.permute(0, 3, 1, 2)


def last(x):
    return x.permute(0, 2, 3, 1)


def resize(x, size, mode="bilinear", **options):
    return last(functional.interpolate(first(x), size, mode=mode, **options))


def selective_scans(weights, x, rank):
    count, side, _, inner = x.shape
    forwards = torch.stack([x, x.transpose(1, 2)], 1).flatten(2, 3)
    u = torch.cat([forwards, forwards.flip(2)], 1)  # [frame, route, time, channel]
    selected = u @ weights.get("x_proj_weight", 4, rank + 32, inner, spread=inner**-0.5).mT
    d, b, c = selected.split([rank, 16, 16], -1)
    bias = weights.get("dt_projs_bias", 4, inner, mean=-2, spread=1)
    s = functional.softplus(d @ weights.get("dt_projs_weight", 4, inner, rank).mT + bias[:, None])
    a = -weights.get("A_logs", 4 * inner, 16, spread=1).exp().view(4, inner, 16)

    h, y = 0, weights.get("Ds", 4 * inner).view(4, 1, inner) * u
    for t in range(side * side):
        step = s[:, :, t, :, None]
        h = (step * a).exp() * h + step * b[:, :, t, None] * u[:, :, t, :, None]
        y[:, :, t] += (h * c[:, :, t, None]).sum(-1)
    rows, columns = (y[:, :2] + y[:, 2:].flip(2)).view(count, 2, side, side, inner).unbind(1)
    return rows + columns.transpose(1, 2)


def vss_block(weights, x):
    channels, mixer = x.shape[-1], weights.within("self_attention")
    a, z = mixer.linear("in_proj", weights.norm("ln_1", x), 4 * channels, bias=False).chunk(2, -1)
    u = functional.silu(mixer.conv("conv2d", a, 2 * channels, 3, 1, 1, groups=2 * channels))
    y = mixer.norm("out_norm", selective_scans(mixer, u, math.ceil(channels / 16)))
    return x + mixer.linear("out_proj", y * functional.silu(z), channels, bias=False)


def vmamba(weights, image, width):
    """The input of each stage."""
    x = weights.conv("patch_embed.proj", image, round(96 * width), 4, 4)
    x, skips = weights.norm("patch_embed.norm", x), []
    for number, blocks in enumerate([2, 2, 9, 2]):
        stage = weights.within(f"layers.{number}")
        skips.append(x)
        for i in range(blocks):
            x = vss_block(stage.within(f"blocks.{i}"), x)
        if number < 3:
            cells = [x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
            merged = stage.norm("downsample.norm", torch.cat(cells, -1))
            x = stage.linear("downsample.reduction", merged, 2 * x.shape[-1], bias=False)
    return skips


def gate_and_project(weights, x, channels):
    def excite(pooled):
        hidden = weights.conv("squeeze", pooled, max(x.shape[-1] // 16, 1), 1, bias=False)
        return weights.conv("excite", hidden.relu(), x.shape[-1], 1, bias=False)

    x = x * (excite(x.mean((1, 2), True)) + excite(x.amax((1, 2), True))).sigmoid()
    summary = torch.cat([x.mean(-1, True), x.amax(-1, True)], -1)
    x = x * weights.conv("spatial", summary, 1, 7, 1, 3, bias=False).sigmoid()
    x = weights.conv("project.conv", x, channels, 1, bias=False)
    scale, shift = weights.get("project.bn.affine")[0, 0]
    mean, variance = weights.get("project.bn.moments")[0, 0]
    return (x - mean) / (variance + 1e-5).sqrt() * scale + shift


def sdi_head(weights, skips, channels):
    """The two finest maps of logits. No head is imported, so these names are our own."""
    sources = [gate_and_project(weights.within(f"skip.{i}"), skips[i], channels) for i in range(4)]
    y, logits = None, []
    for i in reversed(range(4)):
        side, product = sources[i].shape[1], 1
        for j, x in enumerate(sources):
            x = resize(x, side, "area") if j < i else resize(x, side, align_corners=True)
            product = product * weights.conv(f"sdi.{i}.{j}.conv", x, channels, 3, 1, 1)
        y = (
            product
            if i == 3
            else product + weights.transposed(f"up.{i}.enlarge", y, 4, 2, 1, bias=False)
        )
        logits.insert(0, resize(weights.conv(f"up.{i}.head", y, 1, 1), 4 * side))
    return logits[:2]


def rotate(heads, places):
    """[frame, head, token, 64], by [token, (row, column)]"""
    halves = []
    for half, place in zip(heads.chunk(2, -1), places.T, strict=True):
        angle = place[:, None] * 100 ** (-torch.arange(16) / 16)
        low, high = half.chunk(2, -1)
        halves += [low * angle.cos() - high * angle.sin(), high * angle.cos() + low * angle.sin()]
    return torch.cat(halves, -1)


def vit_block(weights, x, epsilon, places=None):
    count, tokens, width = x.shape
    all_three = weights.linear("attn.qkv", weights.norm("norm1", x, epsilon), 3 * width)
    q, k, v = all_three.view(count, tokens, 3, -1, 64).permute(2, 0, 3, 1, 4)
    if places is not None:
        q = rotate(weights.norm("attn.q_norm", q), places)
        k = rotate(weights.norm("attn.k_norm", k), places)
    y = ((q @ k.mT / 8).softmax(-1) @ v).transpose(1, 2).flatten(2)
    x = x + weights.get("ls1.gamma", width) * weights.linear("attn.proj", y, width)
    y = functional.gelu(weights.linear("mlp.fc1", weights.norm("norm2", x, epsilon), 4 * width))
    return x + weights.get("ls2.gamma", width) * weights.linear("mlp.fc2", y, width)


def behind(special, patches):
    return torch.cat([torch.cat(special, 1).expand(len(patches), -1, -1), patches], 1)


def dinov2_with_registers(weights, image, width):
    x = weights.conv("patch_embed.proj", image, width, 14, 14)
    table = weights.get("pos_embed", 1, 1370, width, spread=3)
    x = x + resize(table[:, 1:].view(1, 37, 37, width), x.shape[1], "bicubic", antialias=True)
    weights.get("mask_token", 1, width)
    special = [
        weights.get("cls_token", 1, 1, width) + table[:, :1],
        weights.get("register_tokens", 1, 4, width),
    ]
    x = behind(special, x.flatten(1, 2))
    for i in range(24):
        x = vit_block(weights.within(f"blocks.{i}"), x, 1e-6)
    return weights.norm("norm", x, 1e-6)[:, 5:]


def aggregate(weights, image, width):
    grid = image.shape[1] // 14
    special = [
        weights.get("camera_token", 1, 2, 1, width),
        weights.get("register_token", 1, 2, 4, width),
    ]
    patches = dinov2_with_registers(weights.within("patch_embed"), image, width)
    x = behind([tokens[:, 0] for tokens in special], patches)
    places = torch.tensor([(0, 0)] * 5 + [(r + 1, c + 1) for r in range(grid) for c in range(grid)])
    taps = []
    for i in range(24):
        framed = vit_block(weights.within(f"frame_blocks.{i}"), x, 1e-5, places)
        x = vit_block(weights.within(f"global_blocks.{i}"), framed, 1e-5, places)
        if i in (4, 11, 17, 23):
            taps.append(torch.cat([framed, x], -1)[:, 5:].unflatten(1, (grid, grid)))
    return taps


def with_positions(x):
    _, side, _, channels = x.shape
    places = (2 * torch.arange(side) + 1 - side) / side / math.sqrt(2)
    v, u = torch.meshgrid(places, places, indexing="ij")
    rates = 100 ** (-torch.arange(channels // 4) / (channels // 4))
    waves = [wave(axis[..., None] * rates) for axis in (u, v) for wave in (torch.sin, torch.cos)]
    return x + 0.1 * torch.cat(waves, -1)


def residual_unit(weights, x):
    y = weights.conv("conv1", x.relu(), x.shape[-1], 3, 1, 1)
    return weights.conv("conv2", y.relu(), x.shape[-1], 3, 1, 1) + x.relu()


def vggt(weights, image, width):
    """Depth, from a standardised image."""
    head, scratch = weights.within("depth_head"), weights.within("depth_head.scratch")
    taps = aggregate(weights.within("aggregator"), image, round(1024 * width))
    fusion, maps = round(256 * width), []
    for i, channels in enumerate([fusion, 2 * fusion, 4 * fusion, 4 * fusion]):
        x = with_positions(head.conv(f"projects.{i}", head.norm("norm", taps[i]), channels, 1))
        if i < 2:
            x = head.transposed(f"resize_layers.{i}", x, 4 >> i, 4 >> i)
        if i == 3:
            x = head.conv("resize_layers.3", x, channels, 3, 2, 1)
        maps.append(scratch.conv(f"layer{i + 1}_rn", x, fusion, 3, 1, 1, bias=False))

    x = maps[3]
    for i in reversed(range(4)):
        level = scratch.within(f"refinenet{i + 1}")
        if i < 3:
            x = x + residual_unit(level.within("resConfUnit1"), maps[i])
        x = residual_unit(level.within("resConfUnit2"), x)
        side = maps[i - 1].shape[1] if i > 0 else 2 * x.shape[1]
        x = level.conv("out_conv", resize(x, side, align_corners=True), fusion, 1)
    x = scratch.conv("output_conv1", x, fusion // 2, 3, 1, 1)
    x = with_positions(resize(x, image.shape[1], align_corners=True))
    x = scratch.conv("output_conv2.0", x, 32, 3, 1, 1).relu()
    return scratch.conv("output_conv2.2", x, 2, 1)[..., :1].exp()
