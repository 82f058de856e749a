"""Sends a GPU's tensors to the Triton twins of the CPU's loops."""

import os
import pkgutil
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from captionrl.kernels.cpu import FUSED_DTYPES, PLAIN, fused

Loop = Callable[..., None]


@cache
def _named(twin: str) -> Loop:
    return pkgutil.resolve_name(f"captionrl.kernels.cuda.{twin}")


@cache
def _triton_works(device: torch.device, dtype: torch.dtype) -> bool:
    """It needs a recent GPU, a C compiler and Python's headers, which a cluster's nodes may lack."""
    try:
        _named("softmax:normalize")(torch.zeros(1, 1, device=device, dtype=dtype), *torch.empty(2, 1, device=device))
    except Exception as error:
        print(f"Triton cannot run here, so steps are slower. ({type(error).__name__}: {error})", file=sys.stderr)
        return False
    return True


def in_triton(tensor: Tensor) -> bool:
    wanted = tensor.is_cuda and tensor.dtype in FUSED_DTYPES and os.environ.get("CAPTIONRL_TRITON") != "0"
    return wanted and not PLAIN.get() and _triton_works(tensor.device, tensor.dtype)


def looped(tensor: Tensor) -> bool:
    """Whether a loop that has a twin can take this tensor."""
    return in_triton(tensor) or fused(tensor)


def twinned(twin: str) -> Callable[[Loop], Loop]:
    """`twin` is `module:function` in `cuda`, and takes the same arguments."""

    def join(loop: Loop) -> Loop:
        def call(first: Tensor, *others: Any) -> None:
            (_named(twin) if in_triton(first) else loop)(first, *others)

        return call

    return join
