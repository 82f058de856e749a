"""Scores the captions that a run left behind."""

from collections.abc import Iterable
from pathlib import Path

from captionrl.data.caption_files import read_results
from captionrl.data.dataset import Dataset
from captionrl.data.language import TOKENIZERS
from captionrl.evaluation.official import check_agreement, official_scores
from captionrl.files import read_json, write_json
from captionrl.metrics.catalog import ENGLISH_KEYS, STANDARD_KEYS
from captionrl.metrics.scorer import Scorer


def split_scorer(dataset: Dataset, split: str, words: Iterable[str] = ()) -> Scorer:
    keys = [key for key in STANDARD_KEYS if dataset.language == "english" or key not in ENGLISH_KEYS]
    return Scorer(dataset.references(split), keys, words, tokenize=TOKENIZERS[dataset.language])


def score_validations(record: Path, dataset: Path, target: Path) -> None:
    """Every metric at every validation of the run whose run.json is `record`."""
    checks = read_json(record)["validations"]
    captions = [read_results(record.parent / "validation" / f"{check['step']}.json") for check in checks]
    words = sorted({word for each in captions for caption in each.values() for word in caption.split()})
    scorer = split_scorer(Dataset(dataset), "val", words)
    write_json(
        target, [check | scorer.score(each).corpus for check, each in zip(checks, captions, strict=True)], indent=1
    )


def score_test(results: Path, dataset: Path, scorer: str, target: Path) -> None:
    """`results` is named after its split. `scorer` is own, official or official_spice, with which ours must agree."""
    data, split = Dataset(dataset), results.stem
    scores = split_scorer(data, split).score(read_results(results)).corpus
    if scorer != "own":
        theirs = official_scores(results, data.references_file(split), spice=scorer == "official_spice")
        check_agreement(scores, theirs)
        scores |= theirs
    write_json(target, scores, indent=1)
