"""Runs a job so that its messages reach both the terminal and its log, and expected faults show no traceback."""

import errno
import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import TextIO

from captionrl.config.plugins import allow_project_modules
from captionrl.errors import UserError


class _Both(io.TextIOBase):
    def __init__(self, *streams: TextIO) -> None:
        self._streams = streams

    def write(self, text: str) -> int:
        for stream in self._streams:
            stream.write(text.strip("\r "))  # Jobs share the terminal, so none may redraw a line.
            stream.flush()
        return len(text)


def explain(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full ({error}). Free some space and run again: work goes on from its last checkpoint."
    if type(error).__name__ == "OutOfMemoryError":  # By name, as most jobs never import torch.
        return "The GPU is out of memory. Lower the method's micro_batch, or max_rows for rollouts."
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
    with Path(path).open("w", encoding="utf-8") as log, redirect_stderr(_Both(sys.stderr, log)), explained():
        yield
