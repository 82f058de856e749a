"""Every folder and job that a configuration asks for, checked before any job starts."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from captionrl.config.exported import ENCODER
from captionrl.config.jobs import Run
from captionrl.config.layers import FINETUNED
from captionrl.config.methods import Method, method_for
from captionrl.config.plugins import allow_project_modules, source_hash
from captionrl.config.settings import GROUPS, Encoder, Settings
from captionrl.errors import UserError
from captionrl.metrics.catalog import ENGLISH_KEYS, metrics_of
from captionrl.planning.checks import check_settings, require
from captionrl.planning.hashes import essentials, short_hash
from captionrl.planning.sources import Sources

SHARD_IMAGES = 16_384


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]", "-", text)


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

    @property
    def file_name(self) -> str:
        return f"{self.model}-{self.method}-seed{self.run.seed}"


class Plan:
    def __init__(self, settings: Settings) -> None:
        allow_project_modules()
        check_settings(settings)
        self.settings, self.sources = settings, Sources(settings)
        self.results = Path("results", settings.name)
        self.imported = settings.features and self.sources.imported_features(settings.features)
        self.encoders: dict[str, Encoder] = {}  # By the name of their features' folder.
        self.runs: dict[str, Run] = {}  # By the name of their folder. Includes those that others start from.
        self.rows = {
            group: [
                self._row(name, seed, group)
                for name in dict.fromkeys(getattr(settings, group))
                for seed in dict.fromkeys(settings.seeds)
            ]
            for group in GROUPS
        }
        self.estimators = self._estimators() if settings.policy_gradient else {}
        measured = {name: [run.folder.name, run.method.batch] for name, run in self.estimators.items()}
        self.variance = (
            settings.store / "variance" / f"{short_hash('variance', measured, settings.variance.repeats)}.json"
        )

    def weights(self, encoder: Encoder) -> Path:
        if self.settings.start_from and encoder is self.settings.encoders.get(FINETUNED):
            return self.settings.start_from / ENCODER
        return self.settings.store / "weights" / f"{_file_name(encoder.weights)}.safetensors"

    def shards(self, folder: Path) -> list[Path]:
        """The files that hold the rows of a folder of features."""
        if self.imported:
            return [folder / "imported.h5"]
        images = self.sources.image_count
        count = min(images, self.settings.feature_shards or math.ceil(images / SHARD_IMAGES))
        return [folder / f"shard-{number}-of-{count}.h5" for number in range(1, count + 1)]

    def _features(self, name: str) -> Path:
        if self.imported:
            return self.imported / "features.h5"
        encoder = self.settings.encoders[name]
        identity = short_hash("features", *self.sources.identity, essentials(encoder), self.settings.precision)
        folder = f"{_file_name(encoder.weights)}-{encoder.size}px-{identity}"
        self.encoders[folder] = encoder
        return self.settings.store / "features" / folder / "features.h5"

    def _require_english(self, needed_by: list[str], key: str) -> None:
        if needed_by and self.sources.own and self.sources.own.language != "english":
            raise UserError(
                f"{key}: {needed_by[0]} is for English, and the captions seem to be in another language. "
                "If they are English, set data.language to english."
            )

    def _describe(self, model_name: str, name: str, method: Method, seed: int, chain: tuple[str, ...] = ()) -> Run:
        settings, dataset = self.settings, self.sources.dataset
        model, reward = settings.models[model_name], settings.rewards[method.reward]
        start = self._run(model_name, method.start, seed, chain).folder if method.start else None
        features = self._features(model.encoder)
        metrics = metrics_of(key for key in reward if ":" not in key) if method.objective != "xe" else []
        tables = {metric: dataset / "tables" / f"{metric}-{short_hash('tables')}" for metric in metrics}
        own_code = {
            path: source_hash(path) for path in (model.decoder, method.objective, *sorted(reward)) if ":" in path
        }
        self._require_english([key for key in reward if key in ENGLISH_KEYS], f"methods.{name}.reward")
        identity = short_hash(
            "run",
            [features.parent.name, start and start.name, sorted(table.name for table in tables.values()), seed],
            [essentials(model, "encoder"), essentials(method, "epochs", "start", "reward"), reward],
            list(own_code.values()),
            settings.precision,
        )
        return Run(
            folder=settings.store / "runs" / f"{model_name}-{name}-seed{seed}-{identity}-{method.epochs}e",
            dataset=dataset,
            features=features,
            start=start,
            pretrained=None if start else settings.start_from,
            tables=tables,
            model=model,
            method=method,
            reward=reward,
            own_code=own_code,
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
        require(name, [f"{model}/{method}" for model in settings.models for method in settings.methods], key, "run")
        model, _, method = name.partition("/")
        run = self._run(model, method, seed)
        test = run.folder / f"beam{settings.test_beam or run.model.beam}"
        scorer = "official_spice" if settings.official_spice else "official" if settings.official_scores else "own"
        self._require_english(["pycocoevalcap"] * settings.official_scores, "official_scores")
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
        model = FINETUNED if settings.start_from else variance.model
        require(model, settings.models, "variance.model", "model")
        fixed = {"epochs": 1, "learning_rate": 1, "dropout": 0, "batch": variance.images, "samples": variance.samples}
        runs = {}
        for name, entry in variance.estimators.items():
            method = method_for(model, "variance.estimators", name, fixed | entry)
            require(method.reward, settings.rewards, f"variance.estimators.{name}.reward", "reward")
            require(method.start, settings.methods, f"variance.estimators.{name}.start", "method")
            runs[name] = self._describe(model, name, method, settings.seeds[0])
        return runs

    def target_files(self, *groups: str) -> list[Path]:
        """All that must be in the store before these groups of runs are published."""
        rows = [row for group in groups for row in self.rows[group]]
        files = [file for row in rows for file in (row.scores, row.curves, *row.server_files)]
        files += {self.weights(self.encoders[row.run.features.parent.name]) for row in rows if not self.imported}
        files += [] if self.imported else [self.sources.images_checked]
        return files + [self.variance] * (bool(self.estimators) and "policy_gradient" in groups)
