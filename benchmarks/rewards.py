"""The metrics against pycocoevalcap: as rewards, their preparation, and the whole `captionrl score` process."""

import atexit
import json
import subprocess
import sys
from contextlib import ExitStack
from functools import cache, partial
from itertools import cycle, islice

import numpy as np
import torch
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from benchmarks.coco import raw_captions, training_set
from benchmarks.harness import Case, Context, Sides
from benchmarks.models import VOCABULARY, hardware_of, image_rows, pretrained_model, reward_of, stand_in_features
from captionrl.data.vocabulary import EOS, UNK, to_text
from captionrl.decoding.sampling import FREE, sample
from captionrl.evaluation.official import OfficialMeteor
from captionrl.metrics.catalog import METRIC_OF_KEY, STANDARD_KEYS
from captionrl.metrics.reward import prepare_tables
from captionrl.models.dropout import NO_DROPOUT

IMAGES, SAMPLES, WIDTH = 64, 6, 20
BATCHES = 64  # Each call takes the next, so the processor's cache does not hold the answers.
TEST_IMAGES = 5_000

# A score of each metric, and the least ratio to pycocoevalcap's rate.
TARGETS = {"CIDEr": 100, "Bleu_4": 30, "ROUGE_L": 30, "ROUGE_2": 30, "METEOR": 10}


def references_of(image: int) -> list[np.ndarray]:
    _, references = training_set()
    starts = references.caption_starts[references.image_starts[image] : references.image_starts[image + 1] + 1]
    return np.split(references.tokens[starts[0] : starts[-1]], starts[1:-1] - starts[0])


def fluent_captions(images: np.ndarray, _: Context) -> np.ndarray:
    """Half of one reference and half of another: close to the references, as a trained model's captions are."""
    tokens, random = np.full((len(images), WIDTH), EOS, np.int32), np.random.default_rng(0)
    for row, image in zip(tokens, images, strict=True):
        captions = references_of(image)
        first, second = (captions[index] for index in random.choice(len(captions), 2, replace=False))
        spliced = np.concatenate([first[: len(first) // 2], second[len(second) // 2 :]])[:WIDTH]
        row[: len(spliced)] = spliced
    return tokens


def early_captions(images: np.ndarray, context: Context) -> np.ndarray:
    """Sampled from FC after a few updates. They ignore the image, repeat themselves and have rare words."""
    hardware = hardware_of(context)
    model = pretrained_model(context, "fc").to(hardware.device, hardware.dtype)
    embedded = model.embed(stand_in_features(IMAGES, None).to(hardware.device, hardware.dtype))
    rows = torch.arange(IMAGES * SAMPLES, device=hardware.device)
    plan = torch.full((len(rows), WIDTH), FREE, device=hardware.device)
    chance = torch.rand(len(images), WIDTH, generator=torch.Generator().manual_seed(0)).to(hardware.device)
    drawn = [sample(model, embedded, NO_DROPOUT, rows // SAMPLES, rows, plan, part) for part in chance.split(len(rows))]
    return torch.cat(drawn).int().cpu().numpy()


@cache
def batches(captions_of, context: Context) -> list[tuple[np.ndarray, np.ndarray]]:
    images = image_rows(BATCHES * IMAGES, 0).repeat(SAMPLES)
    tokens = captions_of(images, context)
    tokens[tokens >= VOCABULARY] = UNK
    return list(zip(np.split(tokens, BATCHES), np.split(images, BATCHES), strict=True))


def as_text(tokens: np.ndarray, images: np.ndarray) -> tuple[dict, dict]:
    words = training_set()[0].words
    truths = [[" ".join(words[token] for token in caption) for caption in references_of(image)] for image in images]
    return dict(enumerate(truths)), {row: [caption] for row, caption in enumerate(to_text(tokens, words))}


@cache
def official_meteor(context: Context) -> OfficialMeteor:
    stack = ExitStack()
    atexit.register(stack.close)
    meteor = stack.enter_context(OfficialMeteor())
    for batch in batches(fluent_captions, context)[-8:]:  # Java gets faster as it runs.
        meteor.compute_score(*as_text(*batch))
    return meteor


def official_scorer(metric: str, context: Context):
    if metric == "meteor":
        return official_meteor(context).compute_score
    # pycocoevalcap has no ROUGE-N, which is therefore held to BLEU's rate.
    bleu = partial(Bleu(4).compute_score, verbose=0)
    return {"cider": Cider().compute_score, "rouge_l": Rouge().compute_score, "bleu": bleu, "rouge_n": bleu}[metric]


def reward_sides(key: str, captions_of, context: Context) -> Sides:
    metric, reward = METRIC_OF_KEY[key], reward_of(context, {key: 1.0})
    ours, theirs = (
        cycle(batches(captions_of, context)),
        cycle([as_text(*batch) for batch in batches(captions_of, context)[:16]]),
    )
    official = official_scorer(metric, context)
    return Sides(lambda: reward(*next(ours)), lambda: official(*next(theirs)), IMAGES * SAMPLES)


def preparation_sides(metrics: tuple[str, ...], context: Context) -> Sides:
    _, references = training_set()

    def prepare() -> None:
        for metric in metrics:
            prepare_tables(metric, references, context.scratch / f"prepared-{metric}")

    return Sides(prepare, None, len(references.caption_starts) - 1)


def command_sides(context: Context) -> Sides:
    """Whole processes. Each image's first caption is scored against its others."""
    images = dict(islice(raw_captions().items(), TEST_IMAGES))
    results, references = context.scratch / "results.json", context.scratch / "references.json"
    results.write_text(json.dumps([{"image_id": image, "caption": texts[0]} for image, texts in images.items()]))
    annotations = [{"image_id": image, "caption": text} for image, texts in images.items() for text in texts[1:]]
    references.write_text(json.dumps({"annotations": annotations}))

    def process(program: str, *arguments):
        return partial(subprocess.run, [sys.executable, "-c", program, *arguments], check=True, capture_output=True)

    keys = ",".join(key for key in STANDARD_KEYS if key != "SPICE_approx")
    ours = "from captionrl.cli import main; main()"
    official = (
        "import sys, pathlib; from captionrl.evaluation.official import official_scores; "
        "official_scores(*map(pathlib.Path, sys.argv[1:]))"
    )
    return Sides(
        process(ours, "score", results, "--references", references, "--metrics", keys),
        process(official, results, references),
        TEST_IMAGES,
    )


CASES = [
    *(
        Case(f"reward_{METRIC_OF_KEY[key]}_{kind}", target, partial(reward_sides, key, captions_of))
        for key, target in TARGETS.items()
        for kind, captions_of in (("fluent", fluent_captions), ("early", early_captions))
    ),
    Case("reward_prepare_ngrams", None, partial(preparation_sides, ("cider", "bleu", "rouge_l", "rouge_n"))),
    Case("reward_prepare_meteor", None, partial(preparation_sides, ("meteor",))),
    Case("reward_score_command", 3, command_sides),
]
