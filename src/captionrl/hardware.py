"""Chooses the device and the precision of a job."""

import ctypes
import os
import platform
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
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


def uses_gpu(device: Device) -> bool:
    if device == "cpu" or torch.cuda.is_available():
        return device != "cpu"
    given = os.environ.get("SLURM_JOB_GPUS") or os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if device == "cuda" or given not in ("", "-1", "NoDevFiles"):
        why = "device is 'cuda'" if device == "cuda" else f"This job was given GPU {given}"
        raise UserError(
            f"{why}, but torch {torch.__version__} finds no usable GPU. Check the driver and that torch is a CUDA "
            "build, or set device: cpu."
        )
    return False


def choose_hardware(device: Device, precision: Precision, gpu: int = 0) -> Hardware:
    if uses_gpu(device):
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
def claim_gpus(device: Device, count: int) -> Iterator[dict[int, str]]:
    """Wait for GPUs that no other job of this user holds. Snakemake counts GPUs but assigns none.

    Gives their names in CUDA_VISIBLE_DEVICES by torch's index, or none on the CPU.
    """
    if not uses_gpu(device):
        yield {}
        return
    visible, present = os.environ.get("CUDA_VISIBLE_DEVICES"), torch.cuda.device_count()
    names = dict(enumerate(visible.split(",")[:present] if visible else map(str, range(present))))
    if count > present:
        raise UserError(f"gpus_per_run is {count}, but this machine shows {present} GPUs.")
    owner = f"captionrl-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"  # SLURM numbers each job's from 0.
    while True:
        with ExitStack() as locks:  # All or none, or two jobs could each wait for the other's.
            held: dict[int, str] = {}
            for index, name in names.items():
                with suppress(Timeout):
                    path = Path(tempfile.gettempdir(), f"{owner}-gpu-{name.strip().replace('/', '-')}.lock")
                    locks.enter_context(FileLock(path, timeout=0))
                    held[index] = name
                if len(held) == count:
                    yield held
                    return
        time.sleep(0.2)


@contextmanager
def claim_hardware(device: Device, precision: Precision) -> Iterator[Hardware]:
    """The hardware of one process. Under torchrun, the launcher has claimed the GPUs."""
    keep_freed_memory()
    with ExitStack() as stack:
        if "TORCHELASTIC_RUN_ID" in os.environ:
            gpu = int(os.environ["LOCAL_RANK"])
        else:
            gpu = next(iter(stack.enter_context(claim_gpus(device, 1))), 0)
        hardware = choose_hardware(device, precision, gpu)
        if hardware.device.type == "cuda":
            torch.cuda.set_device(gpu)
        yield hardware
