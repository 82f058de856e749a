"""Every folder and job that a configuration asks for, checked before any job starts."""

import math
from dataclasses import dataclass
from pathlib import Path

from captionrl.config.exported import ENCODER
from captionrl.config.finetuning import FINETUNED
from captionrl.config.jobs import Run, System
from captionrl.config.plugins import allow_project_modules
from captionrl.config.settings import GROUPS, Encoder, Settings
from captionrl.errors import UserError
from captionrl.planning.checks import ENSEMBLE, check_settings, require, run_names
from captionrl.planning.hashes import short_hash
from captionrl.planning.runs import RunBook, file_name
from captionrl.planning.sources import Sources
from captionrl.planning.sweeps import Family, curves_file

SHARD_IMAGES = 16_384


def run_labels(name: str, run: Run) -> tuple[str, str]:
    model, _, method = name.partition("/")
    return run.model.label or model, run.method.label or method


@dataclass(frozen=True)
class Row:
    """A run or an ensemble as a table lists it, with the files that its scores end up in."""

    model: str
    method: str
    system: System
    labels: tuple[str, str]  # Of the model and the method.
    against: str | None  # The row that it is tested against.
    captions: Path
    scores: Path
    extras: dict[str, Path]  # Captions of the gallery, and of val2014 and test2014 for the COCO test server.

    @property
    def run(self) -> Run:
        return self.system.runs[0]

    @property
    def name(self) -> str:
        return f"{self.model}/{self.method}"

    @property
    def file_name(self) -> str:
        return f"{self.model}-{self.method}-seed{self.run.seed}"

    @property
    def curves(self) -> Path | None:
        return None if self.model == ENSEMBLE else curves_file(self.run)


class Plan:
    def __init__(self, settings: Settings) -> None:
        allow_project_modules()
        check_settings(settings)
        self.settings, self.sources = settings, Sources(settings)
        self.results = Path("results", settings.name)
        self._book = book = RunBook(self.sources)
        # Both are by the name of their folder. The runs include those that others start from.
        self.imported, self.encoders, self.runs = book.imported, book.encoders, book.runs
        self.families: dict[str, Family] = {}  # By model/method.
        self.listed = {group: list(dict.fromkeys(getattr(settings, group))) for group in GROUPS}
        self.rows: dict[str, list[Row]] = {}
        self.read_choices()
        for name in self.listed["control"]:
            if self.families[name].validation_only:
                raise UserError(f"control: {name} is a sweep. Fix its values, or set its `choose`.")
        self.estimators = book.estimators() if settings.policy_gradient else {}
        measured = {name: [run.folder.name, run.method.batch] for name, run in self.estimators.items()}
        self.variance = (
            settings.store / "variance" / f"{short_hash('variance', measured, settings.variance.repeats)}.json"
        )

    def read_choices(self) -> None:
        """A sweep with `choose` has no rows until its choice is in the store."""
        for group, names in self.listed.items():
            self.rows[group] = [
                self._run_row(name, run) for name in names for run in self._family(name, group).tested()
            ]
        self.rows["runs"] += [row for name in self.settings.ensembles for row in self._ensemble_rows(name)]

    def weights(self, encoder: Encoder) -> Path:
        if self.settings.start_from and encoder is self.settings.encoders.get(FINETUNED):
            return self.settings.start_from / ENCODER
        return self.settings.store / "weights" / f"{file_name(encoder.weights)}.safetensors"

    def shards(self, folder: Path) -> list[Path]:
        """The files that hold the rows of a folder of features."""
        if self.imported:
            return [folder / "imported.h5"]
        images = self.sources.image_count
        count = min(images, self.settings.feature_shards or math.ceil(images / SHARD_IMAGES))
        return [folder / f"shard-{number}-of-{count}.h5" for number in range(1, count + 1)]

    def _family(self, name: str, key: str) -> Family:
        if name not in self.families:
            require(name, run_names(self.settings), key, "run")
            model, _, method = name.partition("/")
            seeds = dict.fromkeys(self.settings.seeds)
            self.families[name] = Family([self._book.variants(model, method, seed) for seed in seeds])
        return self.families[name]

    def _run_row(self, name: str, run: Run) -> Row:
        model, _, method = name.partition("/")
        against = run.method.against or run.method.start
        return self._row(model, method, [run], run_labels(name, run), against and f"{model}/{against}", run.folder)

    def _ensemble_rows(self, name: str) -> list[Row]:
        entry, key = self.settings.ensembles[name], f"ensembles.{name}.runs"
        families = [self._family(member, key) for member in entry.runs]
        if any(family.validation_only for family in families):
            raise UserError(f"{key}: a member is a sweep. Fix its values, or set its `choose`.")
        if len({run.model.min_count for family in families for run in family.seeds[0].values()}) > 1:
            raise UserError(f"{key}: the members differ in min_count, so they have different words")
        teams = [list(team) for team in zip(*(family.tested() for family in families), strict=False)]
        rows = []
        for runs in [[run for team in teams for run in team]] if entry.across_seeds and teams else teams:
            identity = short_hash("test", [run.folder.name for run in runs])
            folder = self.settings.store / "runs" / f"{ENSEMBLE}-{name}-seed{runs[0].seed}-{identity}"
            labels = ("Ensemble", entry.label or name)
            rows.append(self._row(ENSEMBLE, name, runs, labels, entry.against or entry.runs[0], folder))
        return rows

    def _row(
        self, model: str, method: str, runs: list[Run], labels: tuple[str, str], against: str | None, folder: Path
    ) -> Row:
        settings = self.settings
        system = System(runs=runs, beam=settings.test_beam or runs[0].model.beam, decoding=settings.decoding)
        usual = not settings.decoding.essentials() and settings.score_on == "test"
        ending = "" if usual else f"-{short_hash('test', settings.decoding.essentials(), settings.score_on)}"
        folder /= f"beam{system.beam}{ending}"
        scorer = "official_spice" if settings.official_spice else "official" if settings.official_scores else "own"
        self.sources.require_english(["pycocoevalcap"] * settings.official_scores, "official_scores")
        for_server = settings.data.split == "slides" and settings.score_on == "test"
        extras = {part: folder / f"{part}.json" for part in ("val2014", "test2014") if for_server}
        extras |= {"gallery": folder / f"gallery-{self.sources.gallery_identity}.json"} if settings.gallery else {}
        captions, scores = folder / f"{settings.score_on}.json", folder / f"scores-{scorer}-{short_hash('scores')}.json"
        return Row(model, method, system, labels, against, captions, scores, extras)

    def row_in(self, run: str, beam: str) -> Row:
        """By the names of the two folders that its captions lie in."""
        rows = (row for rows in self.rows.values() for row in rows)
        return next(row for row in rows if row.captions.parts[-3:-1] == (run, f"beam{beam}"))

    def choices(self, *groups: str) -> dict[Path, Family]:
        """Those that the rows of these groups wait for."""
        names = [name for group in groups for name in self.listed[group]]
        names += [name for entry in self.settings.ensembles.values() for name in entry.runs if "runs" in groups]
        return {family.choice: family for name in names if (family := self.families[name]).choice}

    def group_files(self, group: str) -> list[Path]:
        """What the store holds once a group is finished."""
        files = [file for row in self.rows[group] for file in (row.scores, row.curves, *row.extras.values()) if file]
        tried = [curves_file(run) for name in self.listed[group] for _, run in self.families[name].tried]
        return files + tried + list(self.choices(group))

    def row_weights(self, row: Row) -> list[Path]:
        runs = [] if self.imported else row.system.runs
        return [self.weights(self.encoders[run.features.parent.name]) for run in runs]

    def target_files(self, *groups: str) -> list[Path]:
        """All that must be in the store before these groups of runs are published."""
        files = [file for group in groups for file in self.group_files(group)]
        files += [path for group in groups for row in self.rows[group] for path in self.row_weights(row)]
        files += [] if self.imported else [self.sources.images_checked]
        files += [self.variance] * (bool(self.estimators) and "policy_gradient" in groups)
        return list(dict.fromkeys(files))
