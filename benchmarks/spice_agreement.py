"""How well SPICE_approx agrees with the Java scorer and with spaCy. docs/spice.md gives the command and results."""

import argparse
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import kendalltau, pearsonr

from benchmarks.coco import raw_captions
from captionrl.data.karpathy import read_karpathy
from captionrl.data.ptb import tokenize
from captionrl.files import read_json
from captionrl.metrics.scorer import Scorer
from captionrl.metrics.spice.curriculum import FAULTS, Words
from captionrl.metrics.spice.features import describe_words
from captionrl.metrics.spice.graphs import count_matches, merge_tuples
from captionrl.metrics.spice.lexicon import build_lexicon
from captionrl.metrics.spice.metric import f_scores
from captionrl.metrics.spice.parser import parse, shipped_weights
from captionrl.metrics.spice.syntax import Trees
from captionrl.metrics.spice.treebank import Treebank
from captionrl.metrics.spice.tuples import extract_tuples

KEY = "SPICE_approx"
IMAGES = 2_000
SEARCHED_IMAGES, SEARCH_WIDTH = 300, 64

REPETITIONS: dict[str, Callable[[Words], Words]] = {
    "said twice": lambda words: words * 2,
    "said five times": lambda words: words * 5,
    "every word doubled": lambda words: [word for word in words for _ in range(2)],
    "last word four times": lambda words: words + words[-1:] * 3,
    "last three words four times": lambda words: words + words[-3:] * 3,
    "said twice with 'and'": lambda words: [*words, "and", *words],
}


def spice(captions: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    return Scorer(dict(enumerate(references)), [KEY]).score(dict(enumerate(captions))).per_image[KEY]


def is_held_out(entry: dict) -> bool:
    """The rules were developed on the other images."""
    return zlib.crc32(entry["image_id"].encode()) % 4 != 0


def agreement_with_java(entries: Sequence[dict]) -> dict[str, float]:
    """Kendall's τc takes each of a caption's three ratings as a separate pair, as SPICE's authors did."""
    ours = spice([entry["test"] for entry in entries], [entry["refs"] for entry in entries])
    java = np.array([entry["f"] for entry in entries])
    ratings = np.ravel([entry["ratings"] for entry in entries])
    tau, java_tau = (100 * kendalltau(scores.repeat(3), ratings, variant="c")[0] for scores in (ours, java))
    means = {"mean": ours.mean(), "java_mean": java.mean()}
    return {"captions": len(entries), "pearson": pearsonr(ours, java)[0], "tau": tau, "java_tau": java_tau, **means}


def score_of_results(path: Path) -> float:
    results = read_json(path)
    references = [raw_captions()[entry["image_id"]] for entry in results]
    return spice([entry["caption"] for entry in results], references).mean()


def our_trees(treebank: Treebank) -> Trees:
    weights = shipped_weights()
    return parse(treebank.captions, describe_words(treebank.words, weights.known, weights.usual_tags), weights)


def compare_parsers(teacher, captions: list[Words], references: list[list[Words]]) -> tuple[np.ndarray, dict]:
    """Scores [2, captions] from our trees and from spaCy's, and how alike the captions' trees are.

    The captions divide evenly among the images, in order.
    """
    treebank = teacher.label(captions + [caption for image in references for caption in image])
    lexicon, ours, theirs = build_lexicon(treebank.words), our_trees(treebank), treebank.trees
    image_starts = np.cumsum([len(captions), *map(len, references)])
    images = np.arange(len(references)).repeat(len(captions) // len(references))
    scores = []
    for trees in (ours, theirs):
        concepts, starts = extract_tuples(treebank.captions, trees, lexicon)
        candidates = merge_tuples(concepts, starts[: len(captions) + 1], lexicon)
        truths = merge_tuples(concepts, starts[image_starts], lexicon)
        scores.append(f_scores(count_matches(candidates, truths, images, lexicon)))
    tags, heads, labels = np.equal(ours, theirs)[:, : treebank.captions.starts[len(captions)]]
    return np.array(scores), {"tags": tags.mean(), "arcs": (heads & labels).mean()}


def check_against_spacy(karpathy: Path) -> None:
    """Each validation image's first caption, damaged in some way, is scored against its others."""
    from captionrl.metrics.spice.teacher import Teacher

    teacher, random = Teacher(), Random(0)
    images = [[tokenize(raw) for raw in image.raw] for image in read_karpathy(karpathy) if image.split == "val"]
    firsts, references = [image[0] for image in images[:IMAGES]], [image[1:] for image in images[:IMAGES]]

    def damaged(fault) -> Callable[[Words], Words]:
        return lambda words: fault(words, random.choice(firsts), random)

    changes = {
        "unchanged": list,
        **{fault.__name__: damaged(fault) for fault in FAULTS},
        "shuffled": lambda words: random.sample(words, len(words)),
        **REPETITIONS,
    }
    for name, change in changes.items():
        (ours, theirs), trees = compare_parsers(teacher, [change(words) for words in firsts], references)
        report(name, {**trees, "pearson": pearsonr(ours, theirs)[0], "mean": ours.mean(), "spacy_mean": theirs.mean()})

    # Picking the best of many, as a policy does, would expose gains that only our parser's mistakes pay for.
    searched = firsts[:SEARCHED_IMAGES]
    variants = [damaged(random.choice(FAULTS))(words) for words in searched for _ in range(SEARCH_WIDTH)]
    ours, theirs = compare_parsers(teacher, variants, references[: len(searched)])[0].reshape(2, -1, SEARCH_WIDTH)
    for name, judge in (("our", ours), ("spaCy's", theirs)):
        picked = np.arange(len(judge)), judge.argmax(axis=1)
        means = {"mean": ours[picked].mean(), "spacy_mean": theirs[picked].mean()}
        report(f"{name} best of {SEARCH_WIDTH}", means)


def report(name: str, figures: dict[str, float]) -> None:
    print(f"{name:28}", *(f"{key} {value:<7.4g}" for key, value in figures.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experts", type=Path, help="Flickr8k-Expert captions with ratings and Java SPICE scores")
    parser.add_argument("--results", type=Path, help="a COCO results file to score against COCO's references")
    parser.add_argument("--karpathy", type=Path, help="dataset_coco.json, for the comparison with spaCy")
    arguments = parser.parse_args()
    if arguments.experts:
        entries = read_json(arguments.experts)
        held_out = [entry for entry in entries if is_held_out(entry)]
        seen = {entry["test"] for entry in entries if not is_held_out(entry)}
        report("held-out images", agreement_with_java(held_out))
        report("and unseen captions", agreement_with_java([entry for entry in held_out if entry["test"] not in seen]))
        report("all images", agreement_with_java(entries))
    if arguments.results:
        report(arguments.results.name, {KEY: score_of_results(arguments.results)})
    if arguments.karpathy:
        check_against_spacy(arguments.karpathy)


if __name__ == "__main__":
    main()
