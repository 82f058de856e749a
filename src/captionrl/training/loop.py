"""Trains one run to its end, from its checkpoint if it has one."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from filelock import FileLock, Timeout

from captionrl.config.jobs import Run
from captionrl.errors import UserError
from captionrl.hardware import claim_hardware
from captionrl.run_inputs import RunInputs
from captionrl.training.checkpoint import Progress, adopt_shorter_run, load_checkpoint
from captionrl.training.learner import Learner
from captionrl.training.recorder import Recorder
from captionrl.training.schedule import Schedule
from captionrl.training.setup import build_learner
from captionrl.training.team import connected, launched_team

LOCK_SECONDS = 60  # A pre-empted job may still be saving.


@contextmanager
def termination_request() -> Iterator[threading.Event]:
    """Turns SIGTERM, which SLURM sends before it pre-empts a job, into a flag that is read between steps."""
    requested = threading.Event()
    previous = signal.signal(signal.SIGTERM, lambda *_: requested.set())
    try:
        yield requested
    finally:
        signal.signal(signal.SIGTERM, previous)


def take_steps(learner: Learner, inputs: RunInputs, schedule: Schedule, first: int, recorder: Recorder | None) -> None:
    steps, team = range(first, schedule.steps), learner.team
    batches = inputs.features.batches(rows[team.share(len(rows))] for rows in map(schedule.rows, steps))
    with termination_request() as stop:
        for step in steps:
            started = time.perf_counter()
            logs = learner.step(next(batches), schedule.rows(step), step, schedule.epoch(step))
            stopping = team.any(stop.is_set(), learner.hardware.device)
            if recorder:
                recorder.step_taken(logs, time.perf_counter() - started, must_save=stopping)
            if stopping:
                team.any(True, learner.hardware.device)  # If one left before the save, torchrun would end the rest.
                raise UserError(f"Asked to stop. Saved at step {step + 1}; the same command goes on from there.")


def train(run: Run) -> None:
    """Leaves the best weights in model.safetensors and the run's record in run.json."""
    team = launched_team()
    with ExitStack() as stack:
        if team.leads:
            run.folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(run.folder / "lock", timeout=LOCK_SECONDS))
            except Timeout as error:
                raise UserError(f"Another job is training {run.folder}.") from error
            adopt_shorter_run(run)
        hardware = stack.enter_context(claim_hardware(run.device, run.precision))
        stack.enter_context(connected(team, hardware.device))
        inputs = RunInputs(run, hardware)
        inputs.features.keep_on_gpu()
        learner = build_learner(inputs, hardware, team)
        schedule = Schedule(len(inputs.dataset.rows("train")), run.method, run.seed)
        state = load_checkpoint(run, learner.optimizer) or Progress(-learner.objective.warmup_steps)
        recorder = stack.enter_context(closing(Recorder(inputs, learner, schedule, state))) if team.leads else None
        take_steps(learner, inputs, schedule, state.step, recorder)
        if recorder:
            recorder.finish()
