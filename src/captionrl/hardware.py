"""Chooses the device and the precision of a job."""

import ctypes
import os
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from captionrl.config.settings import Device, Precision
from captionrl.errors import UserError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    def __str__(self) -> str:
        on_gpu = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if on_gpu else "CPU"
        return f"{name}, {'bf16' if self.dtype == torch.bfloat16 else 'fp32'}"


def choose_hardware(device: Device, precision: Precision, gpu: int = 0) -> Hardware:
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("device is 'cuda', but torch finds no usable GPU. Check the driver, or set device: cpu.")
    if device != "cpu" and torch.cuda.is_available():
        chosen, has_bf16 = torch.device("cuda", gpu), torch.cuda.get_device_capability(gpu)[0] >= 8
    else:
        chosen, has_bf16 = torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()
    use_bf16 = precision == "bf16" or (precision == "auto" and has_bf16)
    return Hardware(chosen, torch.bfloat16 if use_bf16 else torch.float32)


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the kernel, which would zero them again at every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 1 << 30)


@contextmanager
def free_gpu(names: list[str]) -> Iterator[int]:
    """Wait for a GPU that no other job of this user holds. Snakemake counts GPUs but assigns none."""
    for index, name in cycle(enumerate(names)):
        lock = FileLock(Path(tempfile.gettempdir(), f"captionrl-{os.getuid()}-gpu-{name.replace('/', '-')}.lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            time.sleep(0.2)
            continue
        try:
            yield index
        finally:
            lock.release()
        return


@contextmanager
def claim_hardware(device: Device, precision: Precision) -> Iterator[Hardware]:
    """The hardware of one job. SLURM gives each job GPUs of its own; elsewhere, jobs take one each."""
    keep_freed_memory()
    if device == "cpu" or not torch.cuda.is_available() or "SLURM_JOB_ID" in os.environ:
        yield choose_hardware(device, precision)
        return
    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    with free_gpu(visible.split(",")[:count] if visible else [str(index) for index in range(count)]) as gpu:
        torch.cuda.set_device(gpu)
        yield choose_hardware(device, precision, gpu)
