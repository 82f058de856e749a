"""Runs a job so that its messages reach both the terminal and its log, and expected faults show no traceback."""

import errno
import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import TextIO

from captionrl.config.plugins import allow_project_modules
from captionrl.errors import UserError


class _Both(io.TextIOBase):
    def __init__(self, *streams: TextIO) -> None:
        self._streams = streams

    def write(self, text: str) -> int:
        for stream in self._streams:
            with suppress(OSError):  # The log may be on the disk whose filling up is being reported.
                stream.write(text.strip("\r "))  # Jobs share the terminal, so none may redraw a line.
                stream.flush()
        return len(text)


def explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full ({error}). Free some space and run again: work goes on from its last checkpoint."
    if type(error).__name__ == "OutOfMemoryError":  # By name, as most jobs never import torch.
        return (
            "The GPU is out of memory. In training, lower the method's micro_batch, or max_rows for rollouts: the "
            "update stays the same. Extraction and captioning need only a few GB, so see what else is using it."
        )
    return "".join(traceback.format_exception(error))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        sys.stderr.write(f"Error: {explain(error)}\n")
        sys.exit(1)


@contextmanager
def job_log(path: str | Path) -> Iterator[None]:
    allow_project_modules()
    unbuffered = Path(path).open("wb", buffering=0)  # noqa: SIM115  Closing it must not try a failed write again.
    with (
        io.TextIOWrapper(unbuffered, "utf-8", "backslashreplace", write_through=True) as log,
        redirect_stderr(_Both(sys.stderr, log)),
        explained(),
    ):
        yield
