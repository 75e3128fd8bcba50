"""GGUF's block formats, decoded with tensor operations. A packed tensor has a row of bytes for each block."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor


@dataclass
class Format:
    block_len: int
    block_size: int
    decode: Callable[[Tensor, torch.dtype], Tensor]

    def random(self, weights: int) -> Tensor:
        # The mask clears the bits that would make an f16 scale large.
        return torch.randint(256, (weights // self.block_len, self.block_size), dtype=torch.uint8) & 0xAF


def half(blocks: Tensor, at: int, dtype: torch.dtype) -> Tensor:
    return blocks[:, at : at + 2].view(torch.float16).to(dtype)


def bits(packed: Tensor, width: int, run: int) -> Tensor:
    """Fields of `width` bits, which fill the lowest bits of `run` bytes, then their next bits, and so on."""
    shifts = torch.arange(0, 8, width, dtype=torch.uint8, device=packed.device)
    return ((packed.unflatten(1, (-1, 1, run)) >> shifts[:, None]) & ((1 << width) - 1)).flatten(1)


def scale_groups(blocks: Tensor, levels: Tensor, dtype: torch.dtype) -> Tensor:
    low, nibbles = blocks[:, 4:12].unflatten(1, (2, 4)), bits(blocks[:, 12:16], 4, 4).unflatten(1, (2, 4))
    scales, minima = torch.cat([low & 63, (low >> 6 << 4) | nibbles], 2).unbind(1)
    scales, minima = half(blocks, 0, dtype) * scales, half(blocks, 2, dtype) * minima
    return levels.unflatten(1, (8, 32)) * scales[..., None] - minima[..., None]


def q4_k(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    return scale_groups(blocks, bits(blocks[:, 16:], 4, 32), dtype)


def q5_k(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    return scale_groups(blocks, bits(blocks[:, 16:48], 1, 32) << 4 | bits(blocks[:, 48:], 4, 32), dtype)


def q6_k(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    levels = (bits(blocks[:, 128:192], 2, 32) << 4 | bits(blocks[:, :128], 4, 64)).view(torch.int8) - 32
    scales = half(blocks, 208, dtype) * blocks[:, 192:208].view(torch.int8)
    return levels.unflatten(1, (16, 16)) * scales[..., None]


def q8_0(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    return half(blocks, 0, dtype) * blocks[:, 2:].view(torch.int8)


def q5_0(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    levels = bits(blocks[:, 2:6], 1, 1) << 4 | bits(blocks[:, 6:], 4, 16)
    return half(blocks, 0, dtype) * (levels.view(torch.int8) - 16)


def q4_0(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    return half(blocks, 0, dtype) * (bits(blocks[:, 2:], 4, 16).view(torch.int8) - 8)


def q4_1(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    return half(blocks, 0, dtype) * bits(blocks[:, 4:], 4, 16) + half(blocks, 2, dtype)


def q5_1(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    levels = bits(blocks[:, 4:8], 1, 1) << 4 | bits(blocks[:, 8:], 4, 16)
    return half(blocks, 0, dtype) * levels + half(blocks, 2, dtype)


def q2_k(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    scales, minima = half(blocks, 80, dtype) * (blocks[:, :16] & 15), half(blocks, 82, dtype) * (blocks[:, :16] >> 4)
    return bits(blocks[:, 16:80], 2, 32).unflatten(1, (16, 16)) * scales[..., None] - minima[..., None]


def q3_k(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    levels = (bits(blocks[:, :32], 1, 32) << 2 | bits(blocks[:, 32:96], 2, 32)).view(torch.int8) - 4
    factors = (bits(blocks[:, 104:108], 2, 4) << 4 | bits(blocks[:, 96:104], 4, 8)).view(torch.int8) - 32
    return levels.unflatten(1, (16, 16)) * (half(blocks, 108, dtype) * factors)[..., None]


@cache
def get_codebook(device: torch.device) -> Tensor:
    """Cached, because a CUDA graph cannot capture the upload."""
    values = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
    return torch.tensor(values, dtype=torch.int8, device=device)


def look_up_levels(packed: Tensor) -> Tensor:
    return get_codebook(packed.device)[bits(packed, 4, 16).int()]


def iq4_nl(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    return half(blocks, 0, dtype) * look_up_levels(blocks[:, 2:])


def iq4_xs(blocks: Tensor, dtype: torch.dtype) -> Tensor:
    factors = (bits(blocks[:, 2:4], 2, 1) << 4 | bits(blocks[:, 4:8], 4, 1)).view(torch.int8) - 32
    return look_up_levels(blocks[:, 8:]).unflatten(1, (8, 32)) * (half(blocks, 0, dtype) * factors)[..., None]


FORMATS = {
    "q4_k": Format(256, 144, q4_k),
    "q5_k": Format(256, 176, q5_k),
    "q6_k": Format(256, 210, q6_k),
    "q8_0": Format(32, 34, q8_0),
    "q5_0": Format(32, 22, q5_0),
    "q4_0": Format(32, 18, q4_0),
    "q4_1": Format(32, 20, q4_1),
    "q5_1": Format(32, 24, q5_1),
    "q2_k": Format(256, 84, q2_k),
    "q3_k": Format(256, 110, q3_k),
    "iq4_nl": Format(32, 18, iq4_nl),
    "iq4_xs": Format(256, 136, iq4_xs),
}
