"""Times two ways of doing the same work, interleaved, so that both see the same machine."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from captionrl.hardware import choose_hardware

Work = Callable[[], object]
LEAST_SECONDS = 3


@dataclass(frozen=True)
class Context:
    peer: Path | None  # A checkout of ImageCaptioning.pytorch, if the user named one.
    device: torch.device
    scratch: Path  # An empty folder that is removed afterwards.

    def at_both_precisions(self, name: str, targets: tuple[float, float, float], build: Callable) -> list["Case"]:
        """`targets` are for a CPU with bf16, for both sides in fp32, and for a GPU. The peer's default is fp32."""
        with_bf16, in_fp32, on_gpu = targets
        if self.device.type == "cuda":
            return [Case(name, on_gpu, partial(build, "auto"))]
        default = with_bf16 if choose_hardware("cpu", "auto").dtype == torch.bfloat16 else in_fp32
        return [Case(name, default, partial(build, "auto")), Case(f"{name}_fp32", in_fp32, partial(build, "fp32"))]


@dataclass(frozen=True)
class Sides:
    ours: Work
    peer: Work | None
    amount: float  # Units of work (images, captions) in one call of either side.
    dtype: torch.dtype | None = None  # Given where ours should be held against the machine's matrix-product rate.


@dataclass(frozen=True)
class Case:
    name: str
    target: float | None  # The least ratio of our rate to the peer's.
    build: Callable[[Context], Sides]  # Called only if the case is selected.


@dataclass(frozen=True)
class Timing:
    ours: float  # Work per second, from the median call.
    peer: float | None
    first_call: float  # Seconds of our first call, which includes any compilation.


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(sides: Sides, rounds: int) -> Timing:
    """Each round calls the peer once, then ours for about as long, at most five times. Quick cases get more rounds."""
    first_call = seconds(sides.ours)
    repeats = 5
    if sides.peer:
        repeats = max(1, min(repeats, round(seconds(sides.peer) / seconds(sides.ours))))
    ours, peer = [], []
    while len(ours) < rounds * repeats or sum(ours) + sum(peer) < LEAST_SECONDS:
        if sides.peer:
            peer.append(seconds(sides.peer))
        ours += [seconds(sides.ours) for _ in range(repeats)]
    peer_rate = sides.amount / statistics.median(peer) if peer else None
    return Timing(sides.amount / statistics.median(ours), peer_rate, first_call)
