"""What numba needs to read torch's CPU tensors, bf16 included, in loops that vectorise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from torch import Tensor

f32 = np.float32
FUSED_DTYPES = (torch.float32, torch.bfloat16)
# Sums may be reordered, but NaN must survive, so that a diverged run is noticed.
OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "cache": True}
inline = numba.njit(inline="always", **OPTIONS)
FLOAT, INT32, INT16 = ir.FloatType(), ir.IntType(32), ir.IntType(16)


PLAIN = ContextVar("plain", default=False)


@contextmanager
def plain_torch() -> Iterator[None]:
    """Compute in plain torch, with a GPU's fixed shapes. That is slower, but compiles nothing."""
    token = PLAIN.set(True)
    try:
        yield
    finally:
        PLAIN.reset(token)


def on_cpu(tensor: Tensor) -> bool:
    """Whether shapes may depend on values, which on a GPU would wait for the device."""
    return tensor.device.type == "cpu" and not PLAIN.get()


def fused(tensor: Tensor) -> bool:
    return on_cpu(tensor) and tensor.dtype in FUSED_DTYPES


def as_array(tensor: Tensor) -> np.ndarray:
    """NumPy has no bf16, so those tensors arrive as their 16 bits."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def kernel(loop: Callable[..., None]) -> Callable[..., None]:
    """Compile a loop that takes tensors and runs on as many threads as torch does. Outputs must be contiguous."""
    compiled = numba.njit(parallel=True, nogil=True, **OPTIONS)(loop)

    def call(*arguments: Any) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != threads:  # Starting numba's pool resets the OpenMP count that both share.
            torch.set_num_threads(threads)
        compiled(*(as_array(value) if isinstance(value, Tensor) else value for value in arguments))

    return call


@intrinsic
def widen(_: Any, value: Any) -> Any:
    """An element of an fp32 or bf16 array, as fp32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if value == types.float32:
            return arguments[0]
        return builder.bitcast(builder.shl(builder.zext(arguments[0], INT32), INT32(16)), FLOAT)

    return types.float32(value), generate


@intrinsic
def narrow(_: Any, value: Any, array: Any) -> Any:
    """An fp32 value as an element of `array`, rounded to nearest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.float32:
            return arguments[0]
        rounded = builder.add(builder.bitcast(arguments[0], INT32), INT32(0x8000))
        return builder.trunc(builder.lshr(rounded, INT32(16)), INT16)

    return array.dtype(types.float32, array), generate


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], INT32), INT32(127))
        return builder.bitcast(builder.shl(biased, INT32(23)), FLOAT)

    return types.float32(types.float32), generate


@inline
def exp(x: Any) -> Any:
    """Good to about 1e-6. The C library's exp would keep the loop from vectorising."""
    x = f32(-80) if x < f32(-80) else x
    x = f32(80) if x > f32(80) else x
    whole = np.floor(x * f32(1.442695041) + f32(0.5))
    r = x - whole * f32(0.693147181)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * series))) * _power_of_two(whole)


@inline
def sigmoid(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-x))


@inline
def tanh(x: Any) -> Any:
    return f32(2) * sigmoid(x + x) - f32(1)


@intrinsic
def _larger(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [FLOAT], ir.FunctionType(FLOAT, [FLOAT, FLOAT]))
        return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))

    return types.float32(types.float32, types.float32), generate


@numba.njit(**OPTIONS)
def largest(values: np.ndarray) -> Any:
    best = f32(-3e38)
    for index in range(len(values)):
        best = _larger(best, widen(values[index]))
    return best
