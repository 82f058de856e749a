"""Times whole commands, start-up included."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable

import psutil

from captionrl.project import ROOT

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "all", "--quiet", "all"]


def timed(stage: str, command: list, stop_when: Callable[[], bool] | None = None) -> None:
    """Prints the seconds, and the peak memory of the largest process."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, psutil.Popen(command, stdout=output, stderr=output) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, *(each.memory_info().rss for each in (process, *process.children(recursive=True))))
                if stop_when and stop_when():
                    process.terminate()
                    process.wait()
                process.wait(0.25)  # Looking more often would take time from the command.
        output.seek(0)
        messages = output.read()
        assert process.returncode == 0 or "Asked to stop" in messages, messages
    print(f"{stage:44} {time.perf_counter() - start:6.1f} s {peak / 1e9:5.2f} GB", flush=True)
