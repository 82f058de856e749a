"""How much of the machine's matrix-product rate a piece of work reaches."""

import math
import os
from functools import cache
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import Work, seconds
from captionrl.kernels.linear import packed, product


@cache
def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second, in the best of 20 large products."""
    size = 2048 if device.type == "cpu" else 8192
    left, right = torch.randn(2, size, size, device=device).to(dtype)
    right = packed(right)
    return 2 * size**3 / min(seconds(lambda: product(left, right)) for _ in range(20))


def operations(work: Work) -> int:
    """In the matrix products that one call really makes."""

    def linear(inputs, *_, out_shape, **__) -> int:
        return 2 * math.prod(inputs) * out_shape[-1]

    counter = FlopCounterMode(display=False, custom_mapping={torch.ops.mkldnn._linear_pointwise: linear})
    with counter, patch.dict(os.environ, CAPTIONRL_CUDA_GRAPHS="0"):  # A graph's products would go unseen.
        work()
    return counter.get_total_flops()
