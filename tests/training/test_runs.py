import errno
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import threading
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from captionrl.errors import UserError
from captionrl.files import read_json
from captionrl.job_log import explain, job_log
from captionrl.run_inputs import RunInputs
from captionrl.training.learner import Learner
from captionrl.training.loop import train
from captionrl.training.setup import starting_model
from tests.stores import SMALL, prepared_run

METHODS = {"xe": "att2in2/xe", "ppo4": "fc/ppo4", "mixer_bcmr_a": "fc/mixer_bcmr_a", "pg_cider": "att2in2/pg_cider"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    for model in ("fc", "att2in2"):
        train(prepared_run(folder, f"{model}/xe"))
    return folder


def run_in(folder, store, name, **settings):
    run = prepared_run(store, name, {"methods": {name.split("/")[1]: settings}})
    return run.model_copy(update={"folder": folder / run.folder.name})


def outcome(run):
    """All that a run leaves, but for times."""
    validations = [check | {"seconds": 0} for check in read_json(run.folder / "run.json")["validations"]]
    files = ["model.safetensors", "train.csv", *(f"validation/{check['step']}.json" for check in validations)]
    state = {name: tensor.numpy().tobytes() for name, tensor in load_file(run.folder / "state.safetensors").items()}
    return validations, state, [(run.folder / name).read_bytes() for name in files]


def at_step(patch, number, action):
    step = Learner.step

    def watched(learner, features, rows, current, epoch):
        if current == number:
            action(learner)
        return step(learner, features, rows, current, epoch)

    patch(Learner, "step", watched)


def test_a_run_logs_its_diagnostics_and_keeps_its_best_checkpoint(store, tmp_path):
    train(run := run_in(tmp_path, store, "fc/ppo4", epochs=4))
    log, record = pd.read_csv(run.folder / "train.csv"), read_json(run.folder / "run.json")
    assert log["images"].tolist()[:5] == [8, 16, 24, 26, 34]
    assert log["reward"].mean() > log["advantage"].mean() and log["kl"].max() > 0 and log["clip_fraction"].max() > 0
    board = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    for key in ("reward", "advantage", "entropy", "length", "kl", "clip_fraction"):
        assert [event.value for event in board.Scalars(f"train/{key}")] == pytest.approx(log[key].tolist(), rel=1e-5)
    assert [(check["step"], check["updates"]) for check in record["validations"]] == [(4 * n, 16 * n) for n in range(5)]
    assert record["best_step"] == max(record["validations"][1:], key=lambda check: check["score"])["step"]
    (best,) = run.folder.glob("best-*")
    assert best.name == f"best-{record['best_step']}.safetensors"
    assert best.read_bytes() == (run.folder / "model.safetensors").read_bytes()
    assert record["settings"]["seed"] == 0 and record["environments"][0]["packages"]["torch"] and record["data"]


@pytest.mark.parametrize(("method", "step"), [("xe", 5), ("pg_cider", -2), ("pg_cider", 1)])
def test_sigterm_saves_first(store, tmp_path, monkeypatch, method, step):
    whole, stopped = (run_in(tmp_path / name, store, METHODS[method]) for name in ("whole", "stopped"))
    train(whole)
    at_step(monkeypatch.setattr, step, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(UserError, match=f"Saved at step {step + 1}"):
        train(stopped)
    train(stopped)  # Had it not saved, it would meet the signal again.
    assert outcome(stopped) == outcome(whole)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*METHODS.values(), "updown/scst", "transformer/scst"])
def test_a_run_on_a_gpu_resumes_exactly(tmp_path, monkeypatch, name):
    model = name.split("/")[0]
    settings = {"device": "cuda", "models": {model: SMALL}}
    if not name.endswith("/xe"):
        train(prepared_run(tmp_path, f"{model}/xe", settings))
    train(whole := prepared_run(tmp_path, name, settings))
    stopped = whole.model_copy(update={"folder": tmp_path / "stopped" / whole.folder.name})
    at_step(monkeypatch.setattr, 2, lambda _: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(UserError, match="Saved at step 3"):
        train(stopped)
    train(stopped)
    assert outcome(stopped) == outcome(whole)
    assert torch.cuda.get_device_name() in read_json(whole.folder / "run.json")["environments"][0]["device"]


def train_until_killed(run, step, delay):
    at_step(setattr, step, lambda _: threading.Timer(delay, os.kill, [os.getpid(), signal.SIGKILL]).start())
    at_step(setattr, 4 * run.method.epochs - 1, lambda _: threading.Event().wait())  # It must not finish first.
    train(run)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_run_killed_at_five_random_moments_ends_as_an_unbroken_one(store, tmp_path, method):
    whole, killed = (run_in(tmp_path / name, store, METHODS[method], epochs=30) for name in ("whole", "killed"))
    train(whole)
    chance, processes = random.Random(method), multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["captionrl.training.loop"])
    for _ in range(5):
        saved = [int(path.stem) for path in killed.folder.glob("validation/*.json")]
        step = min(max(saved, default=0) + chance.randrange(12), 116)
        child = processes.Process(target=train_until_killed, args=(killed, step, chance.uniform(0, 0.05)))
        child.start()
        child.join(120)
        assert child.exitcode == -signal.SIGKILL
    train(killed)
    assert outcome(killed) == outcome(whole)
    assert len(list(killed.folder.glob("best-*"))) == 1 and not list(killed.folder.glob("*.tmp"))


def test_a_longer_run_starts_from_a_finished_ones_last_state(store, tmp_path, monkeypatch):
    train(whole := run_in(tmp_path / "whole", store, "fc/scst", epochs=3))
    train(short := run_in(tmp_path, store, "fc/scst", epochs=2))
    before = outcome(short)
    at_step(monkeypatch.setattr, 7, lambda _: pytest.fail("A step of the shorter run was taken again."))
    train(longer := run_in(tmp_path, store, "fc/scst", epochs=3))
    assert outcome(longer) == outcome(whole) and outcome(short) == before


def test_a_full_disk_leaves_the_last_checkpoint_whole(store, tmp_path, monkeypatch):
    whole, cut = (run_in(tmp_path / name, store, "fc/scst") for name in ("whole", "cut"))
    train(whole)
    write, saves = Path.write_bytes, itertools.count()

    def filling_up(path, content):
        if path.name.startswith("state") and next(saves) == 1:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling_up)
    with pytest.raises(OSError) as raised:
        train(cut)
    assert explain(raised.value).startswith("The disk is full")
    at_step(monkeypatch.setattr, 3, lambda _: pytest.fail("The checkpoint at step 4 was lost."))
    train(cut)
    assert outcome(cut) == outcome(whole)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_explained_even_if_the_log_is_on_it(capsys):
    with pytest.raises(SystemExit, match="1"), job_log("/dev/full"):
        Path("/dev/full").write_text("weights")
    assert capsys.readouterr().err.startswith("Error: The disk is full")


def test_a_diverged_run_stops_with_the_step_and_keeps_its_checkpoint(store, tmp_path, monkeypatch):
    at_step(monkeypatch.setattr, 6, lambda learner: learner.model.words.data.fill_(torch.nan))
    with pytest.raises(UserError, match=r"At step 6 the loss .* stopped being finite"):
        train(run := run_in(tmp_path, store, "fc/scst"))
    assert all(tensor.isfinite().all() for tensor in load_file(run.folder / "state.safetensors").values())
    assert not (run.folder / "run.json").exists()


def test_state_from_other_settings_is_never_resumed(store, tmp_path):
    train(first := run_in(tmp_path, store, "fc/scst"))
    shutil.copytree(first.folder, (second := run_in(tmp_path, store, "fc/scst", dropout=0.1)).folder)
    with pytest.raises(UserError, match="holds a run with other settings"):
        train(second)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"models": {"fc": {"min_count": 20}}}, r"with (\d+) words.* but .* with (?!\1)\d+ words.*differ in: words"),
        ({"encoders": {"resnet": {"size": 96}}}, r"features test_resnet-64px.* but .*features test_resnet-96px"),
    ],
)
def test_a_checkpoint_of_another_vocabulary_or_other_features_is_refused(store, other, message):
    mixed = prepared_run(store, "fc/scst", other).model_copy(update={"start": prepared_run(store, "fc/xe").folder})
    with pytest.raises(UserError, match=message):
        train(mixed)


def test_sharpen_multiplies_the_starting_models_logits(tmp_path):
    train(prepared_run(tmp_path, "att2in2/xe"))
    runs = [prepared_run(tmp_path, "att2in2/scst", {"methods": {"scst": {"sharpen": each}}}) for each in (1, 3)]
    hidden = torch.randn(4, 16)
    plain, sharp = (starting_model(RunInputs(run, None)).output(hidden) for run in runs)
    torch.testing.assert_close(sharp, 3 * plain)
