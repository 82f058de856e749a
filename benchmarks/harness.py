"""Times two ways of doing the same work, interleaved, so that both see the same machine."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from captionrl.hardware import choose_hardware

Work = Callable[[], object]
LEAST_SECONDS = 2
FP32 = "_fp32"  # Ends the name of a case that is timed together with its twin, against one peer.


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
        return [Case(name, default, partial(build, "auto")), Case(f"{name}{FP32}", in_fp32, partial(build, "fp32"))]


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


def measure(variants: Sequence[Sides], rounds: int) -> list[Timing]:
    """The variants share the last one's peer.

    Each round calls the peer once, then each of ours for about a sixth as long, from two to five times. Quick
    cases get more rounds.
    """
    peer, first_calls = variants[-1].peer, [seconds(sides.ours) for sides in variants]
    allowed = seconds(peer) / 6 if peer else 0
    repeats = [max(2, min(5, round(allowed / first))) for first in first_calls]
    ours: list[list[float]] = [[] for _ in variants]
    theirs, start = [], time.perf_counter()
    while len(theirs) < rounds or time.perf_counter() - start < LEAST_SECONDS:
        theirs.append(seconds(peer) if peer else 0)
        for sides, count, times in zip(variants, repeats, ours, strict=True):
            times += [seconds(sides.ours) for _ in range(count)]
    peer_rate = variants[-1].amount / statistics.median(theirs) if peer else None
    return [
        Timing(sides.amount / statistics.median(times), peer_rate, first)
        for sides, times, first in zip(variants, ours, first_calls, strict=True)
    ]
