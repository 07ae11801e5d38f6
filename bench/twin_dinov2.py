"""DINOv2-S in plain PyTorch, with the tensors of models/dinov2.c."""

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH = 14
WIDTH = 384
HEADS = 6
BLOCKS = 12
PUBLISHED_GRID = 37
EPSILON = 1e-6


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if hasattr(functional, "scaled_dot_product_attention"):
        return functional.scaled_dot_product_attention(queries, keys, values)
    # Debian's PyTorch, which the tests use, is older than that.
    return torch.softmax(queries @ keys.mT / keys.shape[-1] ** 0.5, -1) @ values


class Embeddings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + PUBLISHED_GRID**2, WIDTH))

    def forward(self, images: Tensor) -> Tensor:
        patches = self.projection(images)
        places = self.position_embeddings[:, 1:].mT.unflatten(2, (PUBLISHED_GRID, PUBLISHED_GRID))
        patches = patches + functional.interpolate(places, patches.shape[2:], mode="bicubic")
        first = self.cls_token + self.position_embeddings[:, :1]
        return torch.cat([first.expand(len(images), 1, WIDTH), patches.flatten(2).mT], 1)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(WIDTH, EPSILON) for _ in range(2))
        self.qkv, self.dense = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.layer_scale1, self.layer_scale2 = (nn.Parameter(torch.ones(WIDTH)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        roles = self.qkv(self.norm1(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = attend(*roles.unbind())
        x = x + self.dense(attended.transpose(1, 2).flatten(2)) * self.layer_scale1
        return x + self.fc2(functional.gelu(self.fc1(self.norm2(x)))) * self.layer_scale2


class Dinov2(nn.Module):
    """Gives the patches' tokens after every third block, normalised, as maps."""

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = Embeddings()
        self.layer = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.layernorm = nn.LayerNorm(WIDTH, EPSILON)

    def forward(self, images: Tensor) -> list[Tensor]:
        x, taps, grid = self.embeddings(images), [], images.shape[-1] // PATCH
        for number, block in enumerate(self.layer, 1):
            x = block(x)
            if number % 3 == 0:
                taps.append(self.layernorm(x[:, 1:]).mT.unflatten(2, (grid, grid)))
        return taps
