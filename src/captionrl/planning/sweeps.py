"""The runs of one `model/method`: one for each seed, and for each value that is swept."""

from dataclasses import dataclass
from pathlib import Path

from captionrl.config.jobs import Run
from captionrl.files import read_json, write_json
from captionrl.planning.hashes import short_hash


def curves_file(run: Run) -> Path:
    return run.folder / f"curves-{short_hash('scores')}.json"


def write_choice(records: dict[str, Path], target: Path) -> None:
    """Of the runs' records, by their labels, name the one with the best validation score."""
    best = {}
    for label, path in records.items():
        record = read_json(path)
        best[label] = next(check["score"] for check in record["validations"] if check["step"] == record["best_step"])
    write_json(target, {"chosen": max(best, key=best.__getitem__), "scores": best}, indent=1)


@dataclass(frozen=True)
class Family:
    seeds: list[dict[str, Run]]  # For each seed, the runs by their labels.

    @property
    def swept(self) -> bool:
        return "" not in self.seeds[0]

    @property
    def choice(self) -> Path | None:
        """The file that names the best label, if one is to be chosen."""
        first = next(iter(self.seeds[0].values()))
        if not (self.swept and first.method.choose):
            return None
        identity = short_hash("run", {label: run.folder.name for label, run in self.seeds[0].items()})
        return first.folder.parents[1] / "choices" / f"{identity}.json"

    @property
    def validation_only(self) -> bool:
        return self.swept and not self.choice

    @property
    def tried(self) -> list[tuple[str, Run]]:
        """What is compared on validation."""
        return [each for runs in self.seeds[: 1 if self.choice else None] for each in runs.items() if self.swept]

    def chosen(self) -> str | None:
        """The label of what is tested. None for a sweep that chooses nothing, or has yet to."""
        if not self.swept:
            return ""
        return read_json(self.choice)["chosen"] if self.choice and self.choice.exists() else None

    def tested(self) -> list[Run]:
        return [] if (label := self.chosen()) is None else [runs[label] for runs in self.seeds]
