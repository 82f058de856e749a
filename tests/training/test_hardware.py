import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import torch

from captionrl.errors import UserError
from captionrl.hardware import choose_hardware, claim_gpus
from captionrl.job_log import explain


@pytest.fixture
def three_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(tempfile, "gettempdir", lambda: tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")


def claim(count):
    with claim_gpus("auto", count) as gpus:
        return gpus


def test_jobs_spread_over_the_visible_gpus_and_wait_for_a_free_one(three_gpus):
    with ThreadPoolExecutor(1) as pool:
        with claim_gpus("auto", 1) as first, claim_gpus("auto", 1) as second:
            assert (first, second) == ({0: "4"}, {1: "6"})
            pair = pool.submit(claim, 2)
            assert wait([pair], timeout=0.5).not_done
            assert claim(1) == {2: "7"}  # The waiting job holds none.
        assert len(pair.result()) == 2
    with pytest.raises(UserError, match="gpus_per_run is 4, but this machine shows 3"):
        claim(4)


@pytest.mark.parametrize("variable", ["SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"])
def test_a_job_that_cannot_use_its_gpu_fails(monkeypatch, variable):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv(variable, "0")
    with pytest.raises(UserError, match=r"given GPU 0, but torch .* no usable GPU"):
        choose_hardware("auto", "auto")
    assert choose_hardware("cpu", "fp32").device.type == "cpu"


def test_running_out_of_gpu_memory_names_the_setting():
    assert "micro_batch" in explain(torch.OutOfMemoryError("CUDA out of memory"))
