"""What jobs ask of the machine or the cluster."""

import os
from collections.abc import Callable


def job_threads(setting: int | None, cores: int | None) -> int:
    """Two jobs side by side get more from the cores than one job on them all."""
    return setting or max(1, min(8, (cores or os.cpu_count() or 2) // 2))


def grown(first: int) -> Callable[..., int]:
    """A resource that grows by half with each retry."""
    return lambda wildcards, attempt: int(first * 1.5 ** (attempt - 1))
