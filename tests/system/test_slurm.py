"""The demo on a real SLURM of one node. It needs root, and Debian's slurm-wlm and munge."""

import json
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from tests.stores import ROOT, SCENES, TINY, snakemake, write_untrained_weights

pytestmark = pytest.mark.slow

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
GresTypes=gpu
KillWait=20
MinJobAge=3600
NodeName={host} NodeAddr=127.0.0.1 CPUs=3 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP
"""
# This cluster is small and has no accounting database.
OPTIONS = [
    *("--workflow-profile", ROOT / "profiles/slurm", "--slurm-no-account", "--slurm-status-command=squeue"),
    *("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2", "--set-threads"),
    *(f"{rule}=1" for rule in ("check_images", "extract_features", "train", "measure_variance", "caption_images")),
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ask(environment, *command):
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return found


@pytest.fixture(scope="module")
def cluster():
    """The environment in which SLURM's commands reach it."""
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))):
        pytest.skip("needs root, and Debian's slurm-wlm and munge")
    with ExitStack() as stack:
        folder, host = Path(stack.enter_context(tempfile.TemporaryDirectory())), socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, folder=folder, ports=[free_port(), free_port()])
        )
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        for name in ("gpu0", "gpu1"):
            os.mknod(folder / name, 0o666 | stat.S_IFCHR, os.makedev(1, 3))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        # Snakemake removes SLURM_CONF before it calls srun.
        (folder / "srun").write_text(f'#!/bin/sh\nSLURM_CONF={folder}/slurm.conf exec {shutil.which("srun")} "$@"\n')
        (folder / "srun").chmod(0o755)
        environment = os.environ | {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": f"{folder}:{os.environ['PATH']}"}
        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = ["munged", "-Ff", *(f"--{option}={folder}/munge.{ending}" for option, ending in files.items())]
        for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
            stack.callback(stack.enter_context(subprocess.Popen(command, env=environment)).terminate)
            wait_for((folder / "munge.sock").exists, 20)
        stack.callback(wait_for, lambda: not ask(environment, "squeue", "-h"), 60)
        stack.callback(ask, environment, "scancel", "--user=root")
        wait_for(lambda: "idle" in ask(environment, "sinfo", "-h"), 60)
        yield environment


def submitted(cluster):
    """What each job asked for, by its rule and wildcards."""
    lines = ask(cluster, "scontrol", "--oneliner", "show", "jobs").splitlines()
    return [(re.search(r"Comment=rule_(\S+)", line)[1], dict(re.findall(r"(\S+?)=(\S+)", line))) for line in lines]


def test_the_demo_runs_and_a_cancelled_training_job_resumes(cluster, tmp_path):
    demo = ["--configfile", ROOT / "workflow/presets/demo.yaml", "--config", "device=cpu"]
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", *OPTIONS, *demo]
    with (
        (tmp_path / "output").open("w") as output,
        subprocess.Popen(command, cwd=tmp_path, env=cluster, stdout=output, stderr=output) as running,
    ):
        try:
            wait_for(
                lambda: running.poll() or len(list(tmp_path.glob("store/runs/att2in2-xe-*/validation/*.json"))) > 1, 400
            )
            assert running.poll() is None, (tmp_path / "output").read_text()[-4000:]
            (job,) = (job for name, job in submitted(cluster) if name.startswith("train_wildcards_att2in2-xe"))
            ask(cluster, "scancel", job["JobId"])
            assert running.wait(1200) == 0, (tmp_path / "output").read_text()[-4000:]
        finally:
            running.kill()
    first, second = (job for name, job in submitted(cluster) if name.startswith("train_wildcards_att2in2-xe"))
    assert (first["JobState"], second["JobState"]) == ("CANCELLED", "COMPLETED")
    assert (first["TimeLimit"], second["TimeLimit"]) == ("12:00:00", "18:00:00")
    assert (first["MinMemoryNode"], second["MinMemoryNode"]) == ("12000M", "18000M")
    assert not [name for name, _ in submitted(cluster) if name.startswith(("fetch_weights", "all"))]
    assert len(json.loads((tmp_path / "results/demo/runs.json").read_text())["att2in2-xe-seed0"]["environments"]) == 2
    steps = pd.read_csv(next(tmp_path.glob("store/runs/att2in2-xe-*/train.csv")))["step"].tolist()
    assert steps == list(range(1, len(steps) + 1)) and len(pd.read_csv(tmp_path / "results/demo/scores.csv")) == 11


def test_a_job_gets_one_gpu_and_fails_at_once_if_it_cannot_use_it(cluster, tmp_path):
    if shutil.which("nvidia-smi"):
        pytest.skip("the cluster's GPUs are made up, which a real one would hide")
    write_untrained_weights(tmp_path / "store/weights/test_resnet.safetensors")
    settings = TINY | SCENES | {"runs": ["fc/xe"]}
    snakemake(tmp_path, "jobs", settings=settings)
    done = snakemake(
        tmp_path, *OPTIONS, "--retries=0", settings=settings | {"device": "auto"}, env=cluster, check=False
    )
    assert done.returncode and "was given GPU 0" in next(tmp_path.glob("store/logs/train/*.log")).read_text()
    name, job = submitted(cluster)[-1]
    assert name.startswith("train") and job["TresPerJob"] == "gres:gpu:1"
