"""Trains a run in this process or, on several devices of this machine, through torchrun."""

import os
import signal
import subprocess
import sys

from captionrl.config.jobs import Run
from captionrl.errors import UserError
from captionrl.files import write_json
from captionrl.hardware import claim_gpus
from captionrl.training.loop import train


def launch(run: Run, processes: int, threads: int) -> None:
    if processes == 1:
        train(run)
        return
    job = run.folder / "job.json"
    write_json(job, run.model_dump(mode="json"))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, f"--nproc-per-node={processes}", "-m", "captionrl.training", str(job)]
    with claim_gpus(run.device, processes) as gpus:
        environment = os.environ | {"OMP_NUM_THREADS": str(max(1, threads // processes))}
        environment |= {"CUDA_VISIBLE_DEVICES": ",".join(gpus.values())} if gpus else {}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as child:
            signal.signal(signal.SIGTERM, lambda *_: child.terminate())  # The workers then save.
            sys.stderr.writelines(child.stderr or ())
    if child.returncode:
        raise UserError(f"torchrun ended with status {child.returncode}. Its processes' messages are above.")
