"""Every folder and job that a configuration asks for, checked before any job starts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from captionrl.config.jobs import Run
from captionrl.config.methods import Method, method_for
from captionrl.config.settings import Encoder, Settings
from captionrl.config.strict import check, unknown
from captionrl.errors import UserError
from captionrl.metrics.catalog import METRIC_OF_KEY, metrics_of
from captionrl.planning.hashes import essentials, short_hash, source_hash
from captionrl.planning.sources import Sources

DOCUMENTS = ("scst_ppo", "policy_gradient")


@dataclass(frozen=True)
class Row:
    """A run as a table lists it, with the files that its scores end up in."""

    model: str
    method: str
    run: Run
    captions: Path
    scores: Path
    curves: Path
    server_files: list[Path]

    @property
    def name(self) -> str:
        return f"{self.model}/{self.method}"


def _require(name: object, valid: Any, key: str, kind: str) -> None:
    if name not in valid:
        raise UserError(f"{key}: {unknown(kind, name, valid)}")


class Plan:
    def __init__(self, config: dict[str, Any]) -> None:
        self.settings = settings = check(Settings, config)
        self._check_names()
        self.sources = Sources(settings)
        self.results = Path("results", settings.name)
        self.examples = settings.store / "examples" / short_hash("features", *self._image_identities())
        self.encoders: dict[str, Encoder] = {}  # By the name of their features' folder.
        self.runs: dict[str, Run] = {}  # By the name of their folder. Includes those that others start from.
        self.rows = {
            group: [
                self._row(name, seed, group)
                for name in dict.fromkeys(getattr(settings, group))
                for seed in settings.seeds
            ]
            for group in (*DOCUMENTS, "runs")
        }
        self.estimators = self._estimators() if settings.policy_gradient else {}
        measured = {name: [run.folder.name, run.method.batch] for name, run in self.estimators.items()}
        self.variance = (
            settings.store / "variance" / f"{short_hash('variance', measured, settings.variance.repeats)}.json"
        )

    def _check_names(self) -> None:
        settings = self.settings
        for name, model in settings.models.items():
            _require(model.encoder, settings.encoders, f"models.{name}.encoder", "encoder")
            if model.decoder == "att2in2" and not settings.encoders[model.encoder].spatial:
                raise UserError(f"models.{name}: attention needs encoders.{model.encoder}.spatial to be true")
        for name, weights in settings.rewards.items():
            for key in weights:
                if ":" not in key:
                    _require(key, METRIC_OF_KEY, f"rewards.{name}", "metric")
        for name, entry in settings.methods.items():
            for key, value in entry.items():
                for model_name in value if isinstance(value, dict) else ():
                    _require(model_name, [*settings.models, "default"], f"methods.{name}.{key}", "model")
            for model_name in settings.models:
                method = method_for(model_name, "methods", name, entry)
                _require(method.reward, settings.rewards, f"methods.{name}.reward", "reward")
                if method.start is not None:
                    _require(method.start, settings.methods, f"methods.{name}.start", "method")
        if settings.official_spice and not settings.official_scores:
            raise UserError("official_spice: needs official_scores to be true")
        if min(settings.data.sizes.values()) < 2:
            raise UserError("data.sizes: CIDEr needs at least 2 images in each split")

    def _image_identities(self) -> list[Any]:
        return [self.sources.dataset.name, self.sources.images_identity]

    def weights(self, encoder: Encoder) -> Path:
        name = "".join(letter if letter.isalnum() or letter in "._" else "-" for letter in encoder.weights)
        return self.settings.store / "weights" / f"{name}.safetensors"

    def _features(self, name: str) -> Path:
        encoder = self.settings.encoders[name]
        identity = short_hash("features", *self._image_identities(), essentials(encoder), self.settings.precision)
        folder = f"{self.weights(encoder).stem}-{encoder.size}px-{identity}"
        self.encoders[folder] = encoder
        return self.settings.store / "features" / folder / "features.h5"

    def _describe(self, model_name: str, name: str, method: Method, seed: int, chain: tuple[str, ...] = ()) -> Run:
        settings, dataset = self.settings, self.sources.dataset
        model, reward = settings.models[model_name], settings.rewards[method.reward]
        start = self._run(model_name, method.start, seed, chain).folder if method.start else None
        features = self._features(model.encoder)
        metrics = metrics_of(key for key in reward if ":" not in key) if method.objective != "xe" else []
        tables = {metric: dataset / "tables" / f"{metric}-{short_hash('tables')}" for metric in metrics}
        identity = short_hash(
            "run",
            [features.parent.name, start and start.name, sorted(table.name for table in tables.values()), seed],
            [essentials(model, "encoder"), essentials(method, "epochs", "start", "reward"), reward],
            [source_hash(key, f"rewards.{method.reward}") for key in sorted(reward) if ":" in key],
        )
        return Run(
            folder=settings.store / "runs" / f"{model_name}-{name}-seed{seed}-{identity}-{method.epochs}e",
            dataset=dataset,
            features=features,
            start=start,
            tables=tables,
            model=model,
            method=method,
            reward=reward,
            seed=seed,
            device=settings.device,
            precision=settings.precision,
        )

    def _run(self, model: str, name: str, seed: int, chain: tuple[str, ...] = ()) -> Run:
        if name in chain:
            raise UserError(f"methods.{name}.start: {' starts from '.join([*chain, name])}, which is a circle")
        method = method_for(model, "methods", name, self.settings.methods[name])
        run = self._describe(model, name, method, seed, (*chain, name))
        return self.runs.setdefault(run.folder.name, run)

    def _row(self, name: str, seed: int, key: str) -> Row:
        settings = self.settings
        _require(name, [f"{model}/{method}" for model in settings.models for method in settings.methods], key, "run")
        model, _, method = name.partition("/")
        run = self._run(model, method, seed)
        test = run.folder / f"beam{settings.test_beam or run.model.beam}"
        scorer = "official_spice" if settings.official_spice else "official" if settings.official_scores else "own"
        server = ["val2014", "test2014"] if settings.data.split == "slides" else []
        return Row(
            model,
            method,
            run,
            captions=test / "test.json",
            scores=test / f"scores-{scorer}-{short_hash('scores')}.json",
            curves=run.folder / f"curves-{short_hash('scores')}.json",
            server_files=[test / f"{part}.json" for part in server],
        )

    def _estimators(self) -> dict[str, Run]:
        """Each is described as a run whose policy never moves."""
        settings, variance = self.settings, self.settings.variance
        _require(variance.model, settings.models, "variance.model", "model")
        fixed = {"epochs": 1, "learning_rate": 1, "dropout": 0, "batch": variance.images, "samples": variance.samples}
        runs = {}
        for name, entry in variance.estimators.items():
            method = method_for(variance.model, "variance.estimators", name, fixed | entry)
            _require(method.reward, settings.rewards, f"variance.estimators.{name}.reward", "reward")
            _require(method.start, settings.methods, f"variance.estimators.{name}.start", "method")
            runs[name] = self._describe(variance.model, name, method, settings.seeds[0])
        return runs

    def target_files(self, *groups: str) -> list[Path]:
        """All that must be in the store before these groups of runs are published."""
        rows = [row for group in groups for row in self.rows[group]]
        files = [file for row in rows for file in (row.scores, row.curves, *row.server_files)]
        return files + [self.examples] + [self.variance] * (bool(self.estimators) and "policy_gradient" in groups)
