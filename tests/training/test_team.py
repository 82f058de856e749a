import itertools
import subprocess
import sys

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from captionrl.files import read_json, write_json
from captionrl.training.loop import train
from captionrl.training.team import Team
from tests.stores import prepared_run

RUNS = ["att2in2/xe", *(f"att2in2/{name}" for name in ("scst", "ppo4", "reinforce", "mixer_bcmr_a", "pg_cider"))]
# 26 images in batches of 5 leave a last batch of one, so the second process has none. SGD does not magnify rounding.
PLAIN = {"batch": 5, "optimizer": "sgd", "learning_rate": 0.1}
SETTINGS = {"precision": "fp32", "methods": {name.split("/")[1]: PLAIN for name in RUNS}}
WORKER = """
import os, sys, torch.distributed
from pathlib import Path
from captionrl.config.jobs import Run
from captionrl.training.loop import train
begin = torch.distributed.init_process_group
for job in sys.argv[1:]:  # One start-up serves all runs, each with a group of its own.
    store = torch.distributed.FileStore(job + ".store", 2)
    place = {"store": store, "rank": int(os.environ["RANK"]), "world_size": 2}
    torch.distributed.init_process_group = lambda *given, **options: begin(*given, **options, **place)
    train(Run.model_validate_json(Path(job).read_text()))
"""


def test_parts_cover_a_batch_once_and_every_process_has_as_many():
    for images, size, micro_batch in itertools.product(range(1, 12), range(1, 5), (None, 1, 2, 5)):
        teams = [Team(rank, size) for rank in range(size)]
        parts = [team.parts(images, micro_batch) for team in teams]
        assert [n for own in parts for part, weight in own if weight for n in range(images)[part]] == list(
            range(images)
        )
        assert len(set(map(len, parts))) == 1
        for team, own in zip(teams, parts, strict=True):
            share = team.share(images)
            assert all(share.start <= part.start < part.stop <= share.stop for part, _ in own)


@pytest.mark.slow
def test_two_processes_make_the_updates_of_one_for_every_method(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    alone, jobs = [prepared_run(tmp_path, name, SETTINGS) for name in RUNS], []
    for number, run in enumerate(alone):
        train(run)
        shared = run.model_dump(mode="json") | {"folder": str(tmp_path / "two" / run.folder.name)}
        shared["method"]["micro_batch"] = 2 if number % 2 else None
        write_json(job := tmp_path / f"{number}.json", shared)
        jobs.append(job)
    (tmp_path / "worker.py").write_text(WORKER)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node=2", tmp_path / "worker.py", *jobs], check=True, timeout=300)
    for run in alone:
        folders = run.folder, tmp_path / "two" / run.folder.name
        assert read_json(folders[1] / "run.json")["environments"][0]["processes"] == 2
        torch.testing.assert_close(*(load_file(each / "state.safetensors") for each in folders), atol=2e-4, rtol=1e-3)
        one, two = (pd.read_csv(each / "train.csv")[["images", "loss", "length"]] for each in folders)
        pd.testing.assert_frame_equal(one, two, atol=1e-3, check_dtype=False)
