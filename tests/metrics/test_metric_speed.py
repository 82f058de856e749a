"""The speed targets, with the benchmark's own cases."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks.harness import Context, measure
from benchmarks.rewards import CASES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    return Context(None, torch.device("cpu"), tmp_path_factory.mktemp("benchmarks"))


@pytest.mark.parametrize("case", [case for case in CASES if case.target], ids=lambda case: case.name)
def test_ratio_to_pycocoevalcap(java, context, case):
    timing = measure(case.build(context), rounds=1 if case.name == "reward_score_command" else 7)
    assert timing.ours / timing.peer >= case.target


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_preparing_cocos_training_captions_takes_under_2_minutes_and_2_gb(tmp_path):
    program = """
import pathlib, sys, time
from benchmarks.coco import training_set
from captionrl.metrics.reward import prepare_tables
references, start = training_set()[1], time.perf_counter()
for metric in ("cider", "bleu", "rouge_l", "rouge_n"):
    prepare_tables(metric, references, pathlib.Path(sys.argv[1], metric))
print(time.perf_counter() - start, pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], cwd=Path(__file__).parents[2])
    seconds, kilobytes = map(float, output.split())
    print(seconds, kilobytes)
    assert seconds < 120
    assert kilobytes < 2e6
