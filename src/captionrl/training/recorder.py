"""All that a run writes as it goes: logs, validation captions, checkpoints, and at the end its record."""

import shutil
import time

from captionrl.data.caption_files import write_results
from captionrl.files import replacing, write_json
from captionrl.models.saved import save_model
from captionrl.progress import progress
from captionrl.run_inputs import RunInputs
from captionrl.training.checkpoint import Progress, best_file, save_checkpoint
from captionrl.training.learner import Learner
from captionrl.training.log import Log
from captionrl.training.provenance import environment
from captionrl.training.schedule import Schedule
from captionrl.training.validation import ValidationScore

FORMAT = 1
CHECKPOINT_SECONDS = 600  # As well as at every validation.


class Recorder:
    def __init__(self, inputs: RunInputs, learner: Learner, schedule: Schedule, state: Progress) -> None:
        self.run, self.inputs, self.learner, self.schedule, self.state = inputs.run, inputs, learner, schedule, state
        self.score = ValidationScore(inputs.dataset, self.run.reward, inputs.blueprint.words)
        if state.step < schedule.steps:
            state.environments.append(environment(learner.hardware, learner.team.size))
        self.log = Log(self.run.folder, state.log_bytes, state.step)
        self.bar = progress(self.run.folder.name, total=schedule.steps, initial=max(state.step, 0), unit="step")
        self._saved_at = time.monotonic()
        if self.run.start and not state.validations:
            self.validate(0)  # Curves begin at the starting model's score.

    def close(self) -> None:
        self.bar.close()
        self.log.close()

    def validate(self, step: int) -> None:
        captions = self.inputs.caption(self.learner.model, self.inputs.dataset.rows("val"), self.run.model.beam)
        write_results(self.run.folder / "validation" / f"{step}.json", captions)
        score, images = self.score(captions), self.schedule.images_seen(step)
        spent = {"images": images, "updates": self.state.updates, "seconds": round(self.state.seconds, 2)}
        self.state.validations.append({"step": step, **spent, "score": score})
        self.log.validation(step, score)
        self.bar.set_postfix(validation=f"{score:.3f}", refresh=False)
        if self.state.best_step() == step:
            save_model(best_file(self.run.folder, step), self.learner.optimizer.masters, self.inputs.blueprint)

    def step_taken(self, logs: dict[str, float], seconds: float, must_save: bool) -> None:
        state, warming_up = self.state, self.state.step < 0
        state.step, state.seconds = state.step + 1, state.seconds + seconds
        state.updates += int(logs.pop("updates")) * (not warming_up)
        self.log.step(state.step, self.schedule.images_seen(state.step), logs)
        self.bar.update(not warming_up)
        if validating := self.schedule.validates_after(state.step):
            with self.learner.optimizer.averaged():
                self.validate(state.step)
        if must_save or validating or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            state.log_bytes = self.log.flush()
            save_checkpoint(self.run, self.learner.optimizer, state)
            self._saved_at = time.monotonic()

    def finish(self) -> None:
        best_step = self.state.best_step()
        with replacing(self.run.folder / "model.safetensors") as scratch:
            shutil.copyfile(best_file(self.run.folder, best_step), scratch)  # Snakemake needs today's date on it.
        record = {
            "format": FORMAT,
            "settings": self.run.model_dump(mode="json"),
            "best_step": best_step,
            "validations": self.state.validations,
            "environments": self.state.environments,
            "data": self.inputs.dataset.checksums(),
        }
        write_json(self.run.folder / "run.json", record, indent=1)
