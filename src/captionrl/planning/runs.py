"""The training runs that settings describe, each with the folder that its hash names."""

import re

from captionrl.config.finetuning import FINETUNED
from captionrl.config.jobs import Run, course
from captionrl.config.methods import Method
from captionrl.config.plugins import source_hash
from captionrl.config.settings import Encoder
from captionrl.config.sweeps import MAX_VARIANTS, variants
from captionrl.errors import UserError
from captionrl.metrics.catalog import ENGLISH_KEYS, metrics_of
from captionrl.planning.checks import require
from captionrl.planning.hashes import short_hash
from captionrl.planning.sources import Sources


def file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]", "-", text)


class RunBook:
    """Remembers all that it was asked for, as the workflow's rules look runs and features up by their folder."""

    def __init__(self, sources: Sources) -> None:
        self.settings, self.sources = sources.settings, sources
        self.imported = self.settings.features and sources.imported_features(self.settings.features)
        self.encoders: dict[str, Encoder] = {}
        self.runs: dict[str, Run] = {}

    def variants(self, model: str, name: str, seed: int, chain: tuple[str, ...] = ()) -> dict[str, Run]:
        """By what is swept, here or in the methods that it starts from. Without a sweep, the one label is empty."""
        if name in chain:
            raise UserError(f"methods.{name}.start: {' starts from '.join([*chain, name])}, which is a circle")
        methods, found = variants(model, "methods", name, self.settings.methods[name]), {}
        for label, method in methods.items():
            for earlier, start in self._starts(model, name, method, seed, chain).items():
                run = self._describe(model, name, method, seed, start)
                found[", ".join(filter(None, [earlier, label]))] = self.runs.setdefault(run.folder.name, run)
            if len(found) > MAX_VARIANTS:
                raise UserError(f"methods.{name}: with the lists of its start, it has over {MAX_VARIANTS} runs")
        return found

    def _starts(
        self, model: str, name: str, method: Method, seed: int, chain: tuple[str, ...]
    ) -> dict[str, Run | None]:
        if method.start is None:
            return {"": None}
        starts = self.variants(model, method.start, seed, (*chain, name))
        if any(label and run.method.choose for label, run in starts.items()):
            raise UserError(f"methods.{name}.start: '{method.start}' has `choose`. Run it first, then fix its values.")
        return {label and f"{method.start}: {label}": run for label, run in starts.items()}

    def estimators(self) -> dict[str, Run]:
        """Those of gradient variance. Each is described as a run whose policy never moves."""
        settings, variance = self.settings, self.settings.variance
        model, seed = FINETUNED if settings.start_from else variance.model, settings.seeds[0]
        require(model, settings.models, "variance.model", "model")
        fixed = {"epochs": 1, "learning_rate": 1, "dropout": 0, "batch": variance.images, "samples": variance.samples}
        runs = {}
        for name, entry in variance.estimators.items():
            for label, method in variants(model, "variance.estimators", name, fixed | entry).items():
                require(method.reward, settings.rewards, f"variance.estimators.{name}.reward", "reward")
                require(method.start, settings.methods, f"variance.estimators.{name}.start", "method")
                if start := self._starts(model, name, method, seed, ()).get(""):  # A sweep has no one checkpoint.
                    runs[f"{name} {label}".strip()] = self._describe(model, name, method, seed, start)
        return runs

    def _describe(self, model_name: str, name: str, method: Method, seed: int, start: Run | None) -> Run:
        settings, dataset = self.settings, self.sources.dataset
        model, reward = settings.models[model_name], settings.rewards[method.reward]
        if self.imported:
            features = self.imported
        else:
            encoder = settings.encoders[model.encoder]
            identity = short_hash("features", *self.sources.identity, encoder.essentials(), settings.precision)
            features = settings.store / "features" / f"{file_name(encoder.weights)}-{encoder.size}px-{identity}"
            self.encoders[features.name] = encoder
        metrics = metrics_of(key for key in reward if ":" not in key) if method.objective != "xe" else []
        tables = {metric: dataset / "tables" / f"{metric}-{short_hash('tables')}" for metric in metrics}
        own_code = {
            path: source_hash(path) for path in (model.decoder, method.objective, *sorted(reward)) if ":" in path
        }
        self.sources.require_english([key for key in reward if key in ENGLISH_KEYS], f"methods.{name}.reward")
        identity = short_hash(
            "run",
            [features.name, start and start.folder.name, sorted(table.name for table in tables.values()), seed],
            [*course(model, method), reward],
            list(own_code.values()),
            settings.precision,
        )
        return Run(
            folder=settings.store / "runs" / f"{model_name}-{name}-seed{seed}-{identity}-{method.epochs}e",
            dataset=dataset,
            features=features / "features.h5",
            start=start.folder if start else None,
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
