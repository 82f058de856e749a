"""Works out, from each row's captions, its intervals, its tests, its behaviour and where it gained and lost most."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from captionrl.data.dataset import Dataset, ImageId
from captionrl.evaluation.behaviour import Behaviour
from captionrl.evaluation.run_scores import split_scorer
from captionrl.evaluation.significance import Estimate, lead, resample_counts, resampled_scores
from captionrl.reporting.results import REFERENCES, write_csv

EXTREMES = 3


@dataclass(frozen=True)
class Entry:
    """One seed of a row."""

    name: str
    seed: int
    against: str | None
    captions: dict[ImageId, str]


def row_keys(name: str) -> dict[str, str]:
    return dict(zip(("model", "method"), name.split("/"), strict=True))


class Evidence:
    def __init__(self, dataset: Dataset, split: str, entries: Sequence[Entry]) -> None:
        self._dataset, self._split, self._entries = dataset, split, entries
        self._images = [dataset.ids[row] for row in dataset.rows(split)]
        names = {entry.name for entry in entries}
        self._against = {each.name: each.against for each in entries if each.against in names - {each.name}}
        words = sorted({word for entry in entries for caption in entry.captions.values() for word in caption.split()})
        scorer, counts = split_scorer(dataset, split, words), resample_counts(len(self._images))
        self._resampled: dict[str, dict[str, dict[int, np.ndarray]]] = {}  # By row, key and seed.
        self._cider: dict[str, np.ndarray] = {}  # For each image, of the first seed.
        self.corpus: dict[str, dict[str, float]] = {}
        for entry in entries:
            scores = scorer.score({image: entry.captions[image] for image in self._images})
            self._cider.setdefault(entry.name, scores.per_image["CIDEr"])
            self.corpus.setdefault(entry.name, scores.corpus)
            for key, values in resampled_scores(scores.statistics, counts).items():
                self._resampled.setdefault(entry.name, {}).setdefault(key, {})[entry.seed] = values

    def _estimates(self, name: str, key: str) -> dict[str, object]:
        by_seed = self._resampled[name][key]
        own = Estimate.of(np.array(list(by_seed.values())))
        found: dict[str, object] = {"metric": key, "seeds": own.seeds, "mean": own.mean, "margin": own.margin()}
        if against := self._against.get(name):
            ahead = lead(by_seed, self._resampled[against][key])
            found |= {"against": against, "paired_seeds": ahead.seeds, "lead": ahead.mean}
            found |= {"lead_margin": ahead.margin(), "p": ahead.p_value()}
        return found

    def write(self, folder: Path) -> None:
        rows = [row_keys(name) | self._estimates(name, key) for name, keys in self._resampled.items() for key in keys]
        tests = ["against", "paired_seeds", "lead", "lead_margin", "p"]
        columns = ["model", "method", "metric", "seeds", "mean", "margin", *tests]
        write_csv(folder / "evidence.csv", pd.DataFrame(rows, columns=columns))
        measure = Behaviour(self._dataset)
        people = {image: captions[0] for image, captions in self._dataset.references(self._split).items()}
        entries = [*self._entries, Entry(REFERENCES, 0, None, people)]
        measured = [row_keys(each.name) | {"seed": each.seed} | measure(each.captions.values()) for each in entries]
        write_csv(folder / "behaviour.csv", pd.DataFrame(measured))

    def extremes(self, names: Sequence[str]) -> dict[str, list[ImageId]]:
        """The images on which these rows, on average, gain and lose most CIDEr against their baselines."""
        changes = [self._cider[name] - self._cider[against] for name in names if (against := self._against.get(name))]
        if not changes:
            return {}
        change = np.mean(changes, 0)
        order = change.argsort(kind="stable")
        return {
            "gains": [self._images[n] for n in order[::-1][:EXTREMES] if change[n] > 0],
            "losses": [self._images[n] for n in order[:EXTREMES] if change[n] < 0],
        }
