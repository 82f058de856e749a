"""How well each metric agrees with people's ratings, on Flickr8k-Expert and on THumB."""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau, pearsonr

from captionrl.files import read_json
from captionrl.metrics.catalog import STANDARD_KEYS
from captionrl.metrics.scorer import Scorer
from captionrl.reporting.results import metric_label
from captionrl.reporting.table import Cell, Table

RESAMPLES = 1000


def per_caption(captions: list[str], images: list[str], references: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """CIDEr counts each image once, however many of its captions were rated."""
    scorer = Scorer(dict(enumerate(map(references.get, images))), STANDARD_KEYS, cider_corpus=references.values())
    return scorer.score(dict(enumerate(captions))).per_image


def with_interval(correlate, scores: np.ndarray, ratings: np.ndarray, images: np.ndarray) -> Cell:
    """Images are resampled, each with all its captions."""
    members = [np.flatnonzero(images == image) for image in np.unique(images)]
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    picks = (np.concatenate([members[number] for number in draw]) for draw in draws)
    spread = np.std([correlate(scores[pick], ratings[pick]) for pick in picks])
    return Cell(f"{correlate(scores, ratings):.3f}", f"±{1.96 * spread:.3f}")


def _tau(scores: np.ndarray, ratings: np.ndarray) -> float:
    return kendalltau(scores, ratings, variant="c")[0]


def _pearson(scores: np.ndarray, ratings: np.ndarray) -> float:
    return pearsonr(scores, ratings)[0]


def flickr_column(path: Path) -> dict[str, Cell]:
    """Each of a caption's three ratings is a pair of its own, as SPICE's authors have it."""
    entries = read_json(path)
    images, references = [entry["image_id"] for entry in entries], {each["image_id"]: each["refs"] for each in entries}
    scores = per_caption([entry["test"] for entry in entries], images, references)
    scores["SPICE"] = np.array([entry["f"] for entry in entries])
    ratings, repeated = np.ravel([entry["ratings"] for entry in entries]), np.repeat(images, 3)
    return {key: with_interval(_tau, values.repeat(3), ratings, repeated) for key, values in scores.items()}


def thumb_columns(ratings_file: Path, references_file: Path) -> list[dict[str, Cell]]:
    """Without the captions that people wrote, then with them."""
    entries, known = (list(map(json.loads, path.read_bytes().splitlines())) for path in (ratings_file, references_file))
    images = np.array([each["seg_id"] for each in entries])
    references = {each["seg_id"]: each["refs"] for each in known}
    scores = per_caption([entry["hyp"] for entry in entries], list(images), references)
    ratings = np.array([entry["human_score"] for entry in entries])
    by_systems = np.array([entry["SYS"] != "Human" for entry in entries])
    return [
        {key: with_interval(_pearson, values[kept], ratings[kept], images[kept]) for key, values in scores.items()}
        for kept in (by_systems, slice(None))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.human_agreement", description=__doc__)
    parser.add_argument("experts", type=Path, help="Flickr8k-Expert captions with ratings and Java SPICE scores")
    parser.add_argument("thumb", type=Path, help="mscoco_THumB-1.0.jsonl")
    parser.add_argument("thumb_references", type=Path, help="mscoco_THumB_references.jsonl")
    arguments = parser.parse_args()
    columns = [flickr_column(arguments.experts), *thumb_columns(arguments.thumb, arguments.thumb_references)]
    rows = [[metric_label(key), *(column.get(key, "") for column in columns)] for key in columns[0]]
    header = ["Metric", "Flickr8k-Expert, Kendall's τc", "THumB systems, Pearson", "THumB with people's captions"]
    caption = "Correlation with people's ratings of single captions, with 95% intervals over images."
    print(Table(caption, header, rows, 1).markdown())


if __name__ == "__main__":
    main()
