"""Scores a results file with this package's metrics. `captionrl score` is a thin layer over it."""

import csv
import warnings
from collections.abc import Sequence
from pathlib import Path

from captionrl.data.caption_files import coco_captions, read_pair, read_references
from captionrl.errors import UserError
from captionrl.files import replacing, spreadsheet_text
from captionrl.metrics.catalog import STANDARD_KEYS
from captionrl.metrics.scorer import Scorer, Scores, TooFewImages

BUILT_IN_CORPUS = "coco"
FEW_IMAGES = 100  # Scored 32 images at a time, one results file gains 10% in CIDEr.

_REMEDY = (
    f"Use a training set's statistics with --cider-corpus {BUILT_IN_CORPUS} or --cider-corpus FILE "
    "(cider_corpus= in Python), or leave CIDEr out of the metrics."
)


def score_files(
    results: Path | str,
    references: Path | str,
    metrics: Sequence[str] = STANDARD_KEYS,
    cider_corpus: Path | str | None = None,
) -> Scores:
    """Score a COCO results file against COCO annotations or a Karpathy file.

    CIDEr's document frequencies come from the scored images, or from `cider_corpus`: another references file, or
    "coco" for COCO's train2014.
    """
    captions, known = read_pair(Path(results), Path(references))
    corpus = None
    if cider_corpus is not None and "CIDEr" in metrics:
        built_in = cider_corpus == BUILT_IN_CORPUS
        corpus = coco_captions("train2014") if built_in else read_references(Path(cider_corpus), training_only=True)
    try:
        scores = Scorer(known, metrics, cider_corpus=corpus.values() if corpus else None).score(captions)
    except TooFewImages as error:
        raise UserError(f"{cider_corpus or results}: {error} {_REMEDY}") from error
    if "CIDEr" in metrics and (images := len(corpus or captions)) < FEW_IMAGES:
        warnings.warn(
            f"CIDEr's n-gram weights come from only {images} images, so it cannot be compared with published "
            f"scores. {_REMEDY}",
            stacklevel=2,
        )
    return scores


def write_per_image(scores: Scores, path: Path) -> None:
    ids = [spreadsheet_text(image) if isinstance(image, str) else image for image in scores.ids]
    columns = [column.tolist() for column in scores.per_image.values()]
    try:
        with (
            replacing(path) as scratch,
            scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
        ):
            csv.writer(file).writerows([["image_id", *scores.per_image], *zip(ids, *columns, strict=True)])
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}") from error
